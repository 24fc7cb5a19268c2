//! Prometheus metrics. None names a tenant.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use veilhash_scheduler::WorkerState;

use crate::store::WorkerRecord;

/// A metric with one label.
type By<M> = Family<[(&'static str, &'static str); 1], M>;

#[derive(Debug)]
pub(crate) struct Metrics {
    registry: Registry,
    pub jobs: By<Gauge>,
    pub jobs_ended: By<Counter>,
    pub job_seconds: Histogram,
    workers: By<Gauge>,
    pub gates: Counter,
    gates_per_second: Gauge,
    pub retries: Counter,
    pub task_bytes: Counter,
    pub assignments: Counter,
    pub key_cache_misses: Counter,
    key_cache_bytes: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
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

impl Metrics {
    /// Sets the gauges that describe this coordinator's workers.
    pub fn describe_workers(&self, workers: &[WorkerRecord]) {
        let in_state = |state| workers.iter().filter(move |worker| worker.state == state);
        for (state, name) in [
            (WorkerState::Idle, "idle"),
            (WorkerState::Busy, "busy"),
            (WorkerState::Draining, "draining"),
            (WorkerState::SetAside, "set_aside"),
        ] {
            self.workers.get_or_create(&[("state", name)]).set(in_state(state).count() as i64);
        }
        let speed: f64 = in_state(WorkerState::Busy).map(|worker| worker.gates_per_second).sum();
        self.gates_per_second.set(speed as i64);
        // Workers report these themselves, so a sum of integers could overflow.
        let cached: f64 = workers.iter().map(|worker| worker.cache_bytes as f64).sum();
        self.key_cache_bytes.set(cached as i64);
    }

    /// All metrics, in the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any text");
        text
    }
}
