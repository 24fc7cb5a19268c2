//! Claims jobs from the shared queue: as many as this coordinator's workers can use, and a fair
//! number for each tenant. The rest of the queue costs no memory.

use std::collections::{BTreeMap, BTreeSet};

use veilhash_keys::EngineKind;
use veilhash_scheduler::MAX_BUNDLE_JOBS;

use super::JobStore;
use super::event_loop::{Answer, EventLoop};
use crate::engine_of;
use crate::store::{JobRecord, StoreError, Vacancy};

/// How many workers of different names there are of each arithmetic version.
type Pools = BTreeMap<String, usize>;

/// The jobs that one pass claimed, and the error that cut it short, if any.
pub(super) struct Admitted {
    /// Each job, with the arithmetic version of the workers that it was claimed for.
    jobs: Vec<(JobRecord, String)>,
    error: Option<StoreError>,
}

/// What counts of a job that this coordinator holds, towards its tenant's quota.
struct Occupant {
    tenant: String,
    engine: EngineKind,
    arithmetic: Option<String>,
    size_class: u32,
    is_running: bool,
}

impl<J: JobStore> EventLoop<J> {
    /// Claims more jobs if that is due. It needs the lease, or other coordinators would requeue them.
    pub fn admit_if_due(&mut self) {
        if !self.status.borrow().is_ready || !self.admission.start() {
            return;
        }
        let pools = self.pools();
        if pools.is_empty() {
            return self.admission.finish(None);
        }
        let occupants: Vec<Occupant> = (self.jobs.values())
            .map(|job| Occupant {
                tenant: job.record.tenant.clone(),
                engine: job.record.engine,
                arithmetic: job.arithmetic.clone(),
                size_class: job.record.size_class,
                is_running: self.scheduler.is_running(job.record.id),
            })
            .collect();
        self.call(|store| async move {
            let mut jobs = Vec::new();
            let error = claim_jobs(&*store, &pools, &occupants, &mut jobs).await.err();
            Answer::Admitted(Admitted { jobs, error })
        });
    }

    pub fn on_admitted(&mut self, admitted: Admitted) {
        self.admission.finish(admitted.error.as_ref());
        let pools = self.pools();
        for (record, claimed_for) in admitted.jobs {
            // A job whose checkpoint no worker here can go on from, as after an upgrade, starts over.
            let needed = if record.checked { 2 } else { 1 };
            let has_workers =
                |arithmetic| pools.get(arithmetic).is_some_and(|&count| count >= needed);
            let bound = record
                .arithmetic
                .as_ref()
                .filter(|&own| !record.any_arithmetic || has_workers(own));
            // Left unbound, a job would take its worker's first engine, which is gates.
            let of_batch = (record.engine == EngineKind::Batch).then_some(claimed_for);
            let arithmetic = bound.cloned().or(of_batch);
            self.load(record, arithmetic);
        }
        self.requeue_orphans();
    }

    fn pools(&self) -> Pools {
        let mut names: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for worker in self.scheduler.workers_in_service() {
            for engine in &worker.engines {
                names.entry(&engine.arithmetic).or_default().insert(&worker.name);
            }
        }
        names.into_iter().map(|(arithmetic, names)| (arithmetic.to_owned(), names.len())).collect()
    }
}

async fn claim_jobs(
    store: &impl JobStore,
    pools: &Pools,
    occupants: &[Occupant],
    claimed: &mut Vec<(JobRecord, String)>,
) -> Result<(), StoreError> {
    let tenants = store.tenants_with_queued_jobs().await?;
    for tenant in &tenants {
        for (arithmetic, &workers) in pools {
            // Beside the jobs that are running, a whole bundle is ready for the next free worker.
            let running = (occupants.iter())
                .filter(|job| job.is_running && job.arithmetic.as_ref() == Some(arithmetic))
                .count();
            let quota = (MAX_BUNDLE_JOBS + running.max(2 * workers)).div_ceil(tenants.len());
            let mut classes: Vec<u32> = (occupants.iter())
                .filter(|job| job.tenant == *tenant && job.engine == engine_of(arithmetic))
                .filter(|job| job.arithmetic.iter().all(|own| own == arithmetic))
                .map(|job| job.size_class)
                .collect();
            loop {
                // Past its quota, a tenant still gets in a job that is shorter than those it has.
                classes.sort_unstable();
                let below_class = classes.get(quota - 1).copied().unwrap_or(u32::MAX);
                let vacancy = Vacancy { tenant, below_class, arithmetic, workers };
                let Some(record) = store.claim(vacancy).await? else { break };
                classes.push(record.size_class);
                claimed.push((record, arithmetic.clone()));
            }
        }
    }
    Ok(())
}
