//! Prometheus metrics, and the probes beside them. No metric names a tenant.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::net::TcpListener;

use crate::dispatch::Dispatcher;

type By<M> = Family<[(&'static str, &'static str); 1], M>;

#[derive(Debug)]
pub(crate) struct Metrics {
    registry: Registry,
    pub jobs: By<Gauge>,
    pub jobs_ended: By<Counter>,
    pub job_seconds: Histogram,
    pub workers: By<Gauge>,
    pub gates: Counter,
    pub gates_per_second: Gauge,
    pub retries: Counter,
    pub task_bytes: Counter,
    pub assignments: Counter,
    pub key_cache_misses: Counter,
    pub key_cache_bytes: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("veilhash");
        let to = &mut registry;
        Self {
            jobs: add(to, "jobs", "The whole cluster's unfinished jobs", Family::default()),
            jobs_ended: add(to, "jobs_ended", "Jobs that ended here", Family::default()),
            job_seconds: add(
                to,
                "job_seconds",
                "From submission to success",
                Histogram::new(exponential_buckets(0.25, 2.0, 18)),
            ),
            workers: add(to, "workers", "Workers connected here", Family::default()),
            gates: add(to, "gates", "Bootstraps that counted", Counter::default()),
            gates_per_second: add(
                to,
                "gates_per_second",
                "The speed of the busy workers",
                Gauge::default(),
            ),
            retries: add(
                to,
                "task_retries",
                "Tasks that were lost or failed, and run again",
                Counter::default(),
            ),
            task_bytes: add(
                to,
                "task_bytes",
                "Ciphertexts sent to workers and back",
                Counter::default(),
            ),
            assignments: add(
                to,
                "assignments",
                "Times that a worker was given tasks",
                Counter::default(),
            ),
            key_cache_misses: add(
                to,
                "key_cache_misses",
                "Assignments whose worker fetched the key",
                Counter::default(),
            ),
            key_cache_bytes: add(
                to,
                "key_cache_bytes",
                "Memory that the workers' cached keys take",
                Gauge::default(),
            ),
            registry,
        }
    }
}

pub(crate) async fn serve(listener: TcpListener, dispatcher: Arc<Dispatcher>) {
    let metrics = |State(dispatcher): State<Arc<Dispatcher>>| async move {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &dispatcher.metrics.registry)
            .expect("a String takes any text");
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
    };
    let ready = |State(dispatcher): State<Arc<Dispatcher>>| async move {
        if dispatcher.is_ready() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/readyz", get(ready))
        .route("/healthz", get(StatusCode::OK));
    if let Err(error) = axum::serve(listener, routes.with_state(dispatcher)).await {
        tracing::error!(%error, "the metrics listener failed");
    }
}
