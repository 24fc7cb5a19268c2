//! Starts and stops a coordinator.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::service::Routes;
use tonic::transport::ServerTlsConfig;
use tonic::transport::server::TcpIncoming;
use veilhash_keys::Catalogue;
use veilhash_proto::v1::FILE_DESCRIPTOR_SET;
use veilhash_proto::v1::veilhash_service_server::VeilhashServiceServer;
use veilhash_proto::worker::worker_service_server::WorkerServiceServer;
use veilhash_runtime::{CONNECTION_WINDOW, KEEPALIVE, STREAM_WINDOW};

use crate::api::{Access, ClientApi, WorkerApi};
use crate::dispatch::Dispatcher;
use crate::intake::Intake;
use crate::store::Store;
use crate::{Config, metrics, secrets};

/// The most calls on one connection, which bounds what a peer without a token can hold open.
const MAX_CALLS_PER_CONNECTION: u32 = 2048;

/// How long stopping waits for checkpoints, and then for calls in progress.
const STOP_TIMEOUT: Duration = Duration::from_secs(4);

/// A running coordinator.
pub struct Server {
    /// Where clients connect.
    pub client_address: SocketAddr,
    /// Where workers connect.
    pub worker_address: SocketAddr,
    dispatcher: Arc<Dispatcher>,
    upkeep: JoinSet<()>,
    listeners: JoinSet<()>,
}

impl Server {
    /// Opens the stores and starts listening.
    ///
    /// `program` is an executable that calls [`crate::main`]; `tfhe-rs` keys are read in a run of it.
    /// Without one, only native keys are taken.
    pub async fn start(
        config: Config,
        catalogue: Catalogue,
        program: Option<PathBuf>,
    ) -> Result<Self> {
        let tls = config.tls.as_deref().map(secrets::identity).transpose()?;
        for address in [Some(config.listen), Some(config.worker_listen), config.metrics_listen]
            .into_iter()
            .flatten()
        {
            ensure!(
                tls.is_some() || address.ip().is_loopback(),
                "{address} is beyond loopback, which needs TLS and tokens: run `veilhash-server init DIR`, then give --tls DIR/server"
            );
        }
        let store = Store::open(&config.store).await?;
        let has_tokens = !store.credentials().await?.is_empty();
        ensure!(
            tls.is_some() || !has_tokens,
            "this store has tokens, which only --tls enforces; give --tls"
        );
        ensure!(
            tls.is_none() || has_tokens,
            "this store has no tokens, so nobody could get in; run `veilhash-server init` on it"
        );

        let (clients, workers) = (bind(config.listen).await?, bind(config.worker_listen).await?);
        let (client_address, worker_address) = (clients.local_addr()?, workers.local_addr()?);
        let dispatcher = Dispatcher::new(store.clone(), catalogue, config.timing);
        let access = Arc::new(Access::new(store, tls.is_some(), config.limits));
        let intake = Intake::new(catalogue, program, config.limits.key_intake_memory);

        let (reporter, health) = tonic_health::server::health_reporter();
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let client_api =
            ClientApi::new(Arc::clone(&dispatcher), Arc::clone(&access), intake, config.limits);
        let client_routes = Routes::new(VeilhashServiceServer::new(client_api))
            .add_service(health.clone())
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?);
        let worker_api = WorkerApi { dispatcher: Arc::clone(&dispatcher), access };
        let worker_routes = Routes::new(WorkerServiceServer::new(worker_api)).add_service(health);

        let mut listeners = JoinSet::new();
        for (listener, routes) in [(clients, client_routes), (workers, worker_routes)] {
            let mut server = tonic::transport::Server::builder()
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
                .http2_keepalive_interval(Some(KEEPALIVE))
                .http2_keepalive_timeout(Some(2 * KEEPALIVE));
            if let Some(identity) = &tls {
                let tls = ServerTlsConfig::new().identity(identity.clone()).timeout(KEEPALIVE);
                server =
                    server.tls_config(tls).context("the certificate or its key cannot be used")?;
            }
            let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
            let stopping = dispatcher.stopping.clone().cancelled_owned();
            let serving =
                server.add_routes(routes).serve_with_incoming_shutdown(incoming, stopping);
            listeners.spawn(async {
                serving.await.unwrap_or_else(|error| tracing::error!(%error, "a listener failed"))
            });
        }

        let mut upkeep = dispatcher.start(reporter).await?;
        if let Some(address) = config.metrics_listen {
            upkeep.spawn(metrics::serve(bind(address).await?, Arc::clone(&dispatcher)));
        }
        tracing::info!(clients = %client_address, workers = %worker_address, tls = tls.is_some(), "listening");
        Ok(Self { client_address, worker_address, dispatcher, upkeep, listeners })
    }

    /// Checkpoints the running jobs and gives them up, so that another coordinator, or this one's
    /// next run, can go on with them at once.
    pub async fn stop(mut self) {
        tracing::info!("stopping");
        self.upkeep.shutdown().await;
        self.dispatcher.stopping.cancel();
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.dispatcher.resign()).await;
        let _ = tokio::time::timeout(STOP_TIMEOUT, self.listeners.join_all()).await;
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}
