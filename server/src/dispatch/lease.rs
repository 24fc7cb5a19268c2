//! Renews the coordinator's lease, and with each renewal reconciles the loop's jobs with their rows.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;
use veilhash_scheduler::{Event, JobId};

use super::chore::Chore;
use super::event_loop::{Answer, EventLoop};
use super::{ClusterStatus, JobStore};
use crate::store::{Claim, Renewal, Report, Requeue, StoreError};

pub(super) struct Lease {
    pub renewal: Chore,
    /// Workers that were outvoted here, and that the store may not know of yet.
    pub outvoted: BTreeMap<String, JobId>,
    /// When the last renewal that succeeded was sent.
    renewed: Instant,
    /// The claims that the store counted as this coordinator's at the last renewal.
    stored_claims: BTreeSet<Claim>,
}

impl Lease {
    pub fn new() -> Self {
        Self {
            renewal: Chore::new("renew the lease"),
            outvoted: BTreeMap::new(),
            renewed: Instant::now(),
            stored_claims: BTreeSet::new(),
        }
    }
}

impl<J: JobStore> EventLoop<J> {
    /// The first renewal. It comes before any worker can join, as it says which are set aside.
    pub async fn take_lease(&mut self) -> Result<(), StoreError> {
        let sent = Instant::now();
        let report = self.report();
        let renewal = self.store.renew(&report).await?;
        self.on_renewed(sent, &report, Ok(renewal));
        Ok(())
    }

    pub fn renew_if_due(&mut self) {
        if self.lease.renewal.start() {
            let sent = Instant::now();
            let report = self.report();
            self.metrics.describe_workers(&report.workers);
            self.call(|store| async move {
                let renewal = store.renew(&report).await;
                Answer::Renewed(sent, report, renewal)
            });
        }
    }

    /// Ends readiness when the lease runs out, even while a renewal still waits for its answer.
    pub fn check_lease(&mut self) {
        if self.lease.renewed.elapsed() >= self.timing.lease {
            self.status.send_modify(|status| status.is_ready = false);
        }
    }

    pub fn on_renewed(
        &mut self,
        sent: Instant,
        report: &Report,
        renewal: Result<Renewal, StoreError>,
    ) {
        self.lease.renewal.finish(renewal.as_ref().err());
        let Ok(renewal) = renewal else {
            return self.status.send_modify(|status| status.is_ready = false);
        };
        self.lease.renewed = sent;
        self.status.send_replace(ClusterStatus { is_ready: true, workers: renewal.workers });

        for (worker, _) in &report.outvoted {
            self.lease.outvoted.remove(worker);
        }
        let outvoted = self.lease.outvoted.keys().cloned();
        self.schedule(Event::SetAside(renewal.set_aside.into_iter().chain(outvoted).collect()));

        // A job is lost if it was cancelled elsewhere, or requeued when the lease lapsed. Only the
        // reported ones can be judged: others may have been claimed after the store answered.
        self.lease.stored_claims = renewal.claims.into_iter().collect();
        for job in &report.jobs {
            if !self.lease.stored_claims.contains(&job.claim) && self.held(job.claim).is_some() {
                self.forget(job.claim.job);
            }
        }
        self.requeue_orphans();
    }

    /// Requeues the jobs that are this coordinator's in the store alone, as when a claim took
    /// effect but its answer was lost. While jobs are being admitted, an answer may yet come.
    pub fn requeue_orphans(&mut self) {
        if self.admission.is_running() {
            return;
        }
        for claim in std::mem::take(&mut self.lease.stored_claims) {
            if self.held(claim).is_none() {
                let requeue = Requeue { delay: self.retry_delay(claim), ..Requeue::default() };
                self.call(|store| async move {
                    Answer::Released(claim, store.requeue(claim, &requeue).await)
                });
            }
        }
    }

    fn report(&mut self) -> Report {
        Report {
            lease: self.timing.lease,
            workers: self.worker_records(),
            jobs: self.job_progress(),
            outvoted: self.lease.outvoted.clone().into_iter().collect(),
        }
    }
}
