//! Starts a coordinator's tasks, and stops them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::{Identity, ServerTlsConfig};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use veilhash_keys::Catalogue;
use veilhash_proto::v1::FILE_DESCRIPTOR_SET;
use veilhash_proto::v1::veilhash_service_server::{SERVICE_NAME, VeilhashServiceServer};
use veilhash_proto::worker::worker_service_server::WorkerServiceServer;
use veilhash_runtime::{CONNECTION_WINDOW, FRAME_BYTES, KEEPALIVE, STREAM_WINDOW};

use crate::api::{Access, ClientApi, Guard, WorkerApi};
use crate::child::Children;
use crate::intake::Intake;
use crate::plans::Plans;
use crate::proofs::Proofs;
use crate::services::Services;
use crate::store::Store;
use crate::stored_jobs::StoredJobs;
use crate::{Config, Dispatcher, net, secrets, upkeep};

/// The most calls on one connection, which bounds what a peer without a token can hold open.
const MAX_CALLS_PER_CONNECTION: u32 = 2048;

/// How long stopping waits for the jobs to be given back, and for calls in progress.
const STOP_TIMEOUT: Duration = Duration::from_secs(8);

/// A running coordinator. If any of its tasks ends or panics, all of them stop.
pub struct Server {
    /// Where clients connect.
    pub client_address: SocketAddr,
    /// Where workers connect.
    pub worker_address: SocketAddr,
    services: Arc<Services>,
    tasks: JoinSet<()>,
}

impl Server {
    /// Opens the stores and starts listening.
    ///
    /// `program` is an executable that calls [`crate::main`]; `tfhe-rs` keys are read in a run of it.
    /// Without one, only native keys are taken.
    pub fn start(
        config: Config,
        catalogue: Catalogue,
        program: Option<PathBuf>,
    ) -> BoxFuture<'static, Result<Self>> {
        // Unboxed, the whole coordinator would be compiled again in every crate that awaits this.
        Box::pin(Self::launch(config, catalogue, program))
    }

    /// Waits until one of the coordinator's tasks has ended by itself, after which the coordinator
    /// does no more work.
    pub async fn failure(&self) {
        self.services.stopping.cancelled().await;
    }

    /// Checkpoints the running jobs and gives them up, so that another coordinator, or this one's
    /// next run, can go on with them at once. SQLite's file is then whole by itself.
    pub async fn stop(mut self) {
        tracing::info!("stopping");
        self.services.stopping.cancel();
        let all_ended = async { while self.tasks.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(STOP_TIMEOUT, all_ended).await;
        self.tasks.shutdown().await;
        self.services.store.database.close().await;
    }

    async fn launch(
        config: Config,
        catalogue: Catalogue,
        program: Option<PathBuf>,
    ) -> Result<Self> {
        let tls = config.tls.as_deref().map(secrets::identity).transpose()?;
        for address in
            [config.listen, config.worker_listen].into_iter().chain(config.metrics_listen)
        {
            ensure!(
                tls.is_some() || address.ip().is_loopback(),
                "{address} is beyond loopback, which needs TLS and tokens: run `veilhash-server init DIR`, then give --tls DIR/server"
            );
        }
        let store = Store::open(&config.store).await?;
        let guard = guard(&config, &store).await?;
        let clients = net::bind(config.listen).await?;
        let workers = net::bind(config.worker_listen).await?;

        let services = Arc::new(Services {
            store,
            catalogue,
            limits: config.limits,
            timing: config.timing,
            plans: Plans::new(),
            metrics: Arc::default(),
            stopping: CancellationToken::new(),
            result_lost: Notify::new(),
        });
        let mut server = Self {
            client_address: clients.local_addr()?,
            worker_address: workers.local_addr()?,
            services: Arc::clone(&services),
            tasks: JoinSet::new(),
        };
        let (dispatcher, event_loop) = Dispatcher::start(
            StoredJobs::new(Arc::clone(&services)),
            config.timing,
            Arc::clone(&services.metrics),
            services.stopping.clone(),
        )
        .await?;
        server.supervise(event_loop);
        server.supervise_until_stopped(upkeep::run(Arc::clone(&services), dispatcher.clone()));
        let (reporter, health) = tonic_health::server::health_reporter();
        server.supervise_until_stopped(report_health(reporter, dispatcher.clone()));

        let access = Arc::new(Access::new(services.store.database.clone(), guard, config.limits));
        let children = Children { program, memory: config.limits.key_intake_memory };
        let client_api = ClientApi {
            services: Arc::clone(&services),
            dispatcher: dispatcher.clone(),
            access: Arc::clone(&access),
            intake: Arc::new(Intake::new(catalogue, children.clone())),
            proofs: Arc::new(Proofs::new(children)),
        };
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let routes = Routes::new(VeilhashServiceServer::new(client_api))
            .add_service(health.clone())
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        server.serve(clients, routes, tls.clone(), guard)?;

        let worker_api =
            WorkerApi { services: Arc::clone(&services), dispatcher: dispatcher.clone(), access };
        let routes = Routes::new(WorkerServiceServer::new(worker_api)).add_service(health);
        server.serve(workers, routes, tls.clone(), guard)?;

        if let Some(address) = config.metrics_listen {
            let metrics = Arc::clone(&services.metrics);
            let probes = net::serve_probes(net::bind(address).await?, metrics, dispatcher);
            server.supervise_until_stopped(probes);
        }
        tracing::info!(
            clients = %server.client_address,
            workers = %server.worker_address,
            tls = tls.is_some(),
            "listening"
        );
        Ok(server)
    }

    /// Runs a task that ends by itself once the coordinator is stopping.
    fn supervise(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stops_the_rest = self.services.stopping.clone().drop_guard();
        self.tasks.spawn(async move {
            let _guard = stops_the_rest;
            task.await;
        });
    }

    /// Runs a task that would go on for ever.
    fn supervise_until_stopped(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.services.stopping.clone();
        self.supervise(async move { stopping.run_until_cancelled(task).await.unwrap_or(()) });
    }

    fn serve(
        &mut self,
        listener: TcpListener,
        routes: Routes,
        tls: Option<Identity>,
        guard: Guard,
    ) -> Result<()> {
        let mut server = tonic::transport::Server::builder()
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(FRAME_BYTES)
            .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(2 * KEEPALIVE));
        if let Some(identity) = tls {
            let tls = ServerTlsConfig::new().identity(identity).timeout(KEEPALIVE);
            server = server.tls_config(tls).context("the certificate or its key cannot be used")?;
        }
        let connections = net::connections(listener, guard == Guard::OwnUser);
        let stopping = self.services.stopping.clone().cancelled_owned();
        let serving = server.add_routes(routes).serve_with_incoming_shutdown(connections, stopping);
        self.supervise(async {
            serving.await.unwrap_or_else(|error| tracing::error!(%error, "a listener failed"))
        });
        Ok(())
    }
}

/// Chooses how callers are admitted. TLS and tokens come together or not at all.
async fn guard(config: &Config, store: &Store) -> Result<Guard> {
    let has_tokens = !store.database.credentials().await?.is_empty();
    if config.tls.is_some() {
        ensure!(
            has_tokens,
            "this store has no tokens, so nobody could get in; run `veilhash-server init` on it"
        );
        return Ok(Guard::Tokens);
    }
    ensure!(!has_tokens, "this store has tokens, which only --tls enforces; give --tls");
    Ok(if config.allow_other_users { Guard::None } else { Guard::OwnUser })
}

/// Keeps gRPC's health service in step with the dispatcher's readiness.
async fn report_health(reporter: HealthReporter, dispatcher: Dispatcher) {
    let mut status = dispatcher.status();
    loop {
        let is_ready = status.borrow_and_update().is_ready;
        let serving = if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in ["", SERVICE_NAME] {
            reporter.set_service_status(service, serving).await;
        }
        if status.wait_for(|status| status.is_ready != is_ready).await.is_err() {
            return;
        }
    }
}
