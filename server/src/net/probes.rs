//! Serves `/metrics`, `/readyz` and `/healthz` in plain HTTP.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::accept;
use crate::Dispatcher;
use crate::metrics::Metrics;

/// How many connections may be open before the oldest is closed. The port has no tokens, so anyone
/// can connect.
const MAX_CONNECTIONS: usize = 16;

/// How long a connection may take over its one request.
const TIMEOUT: Duration = Duration::from_secs(10);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve_probes(
    listener: TcpListener,
    metrics: Arc<Metrics>,
    dispatcher: Dispatcher,
) {
    let ready = async move || match dispatcher.is_ready() {
        true => StatusCode::OK,
        false => StatusCode::SERVICE_UNAVAILABLE,
    };
    let routes = Router::new()
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode())))
        .route("/readyz", get(ready))
        .route("/healthz", get(StatusCode::OK));

    let mut open: VecDeque<AbortOnDropHandle<_>> = VecDeque::new();
    loop {
        let stream = TokioIo::new(accept(&listener).await);
        let service = TowerToHyperService::new(routes.clone());
        let serving = http1::Builder::new().keep_alive(false).serve_connection(stream, service);
        open.retain(|connection| !connection.is_finished());
        open.push_back(AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(
            TIMEOUT, serving,
        ))));
        if open.len() > MAX_CONNECTIONS
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            let _ = oldest.await;
        }
    }
}
