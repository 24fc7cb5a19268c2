//! Does the store's housekeeping, which concerns no running job. Every coordinator does it. Each
//! chore runs on its own, so that a blob store that hangs delays no chore in the database.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::Dispatcher;
use crate::dispatch::{Chore, Notice};
use crate::services::Services;
use crate::store::{Ending, Holder, JobFailure, JobState, StoreError, Stranded};

/// Runs the chores for ever.
pub(crate) async fn run(services: Arc<Services>, dispatcher: Dispatcher) {
    let services = &*services;
    let never = &Notify::new();
    tokio::join!(
        repeat(services, "fail stranded jobs", &services.result_lost, || {
            fail_stranded_jobs(services, &dispatcher)
        }),
        repeat(services, "count jobs", never, || count_jobs(services)),
        repeat(services, "delete expired jobs", never, || async {
            while services.store.expire_jobs(services.timing.retention).await? > 0 {}
            Ok(())
        }),
        repeat(services, "delete unused batch keys", never, || {
            services.store.delete_unused_batch_keys()
        }),
        repeat(services, "sweep blobs", never, || async {
            while services.store.sweep_blobs().await? > 0 {}
            Ok(())
        }),
    );
}

/// Fails the jobs that wait for a result that will never come, and those that wait for theirs.
async fn fail_stranded_jobs(
    services: &Services,
    dispatcher: &Dispatcher,
) -> Result<(), StoreError> {
    let store = &services.store;
    let mut stranded = store.stranded_jobs(None).await?;
    while let Some(Stranded { tenant, job, source }) = stranded.pop() {
        let failure = JobFailure::stranded(source, store.job(&tenant, source).await?.as_ref());
        if services.end_job(&Holder::new(&tenant, job), None, &Ending::Failed(failure)).await? {
            dispatcher.notify(Notice::JobGone(job));
            stranded.extend(store.stranded_jobs(Some(job)).await?);
        }
    }
    Ok(())
}

async fn count_jobs(services: &Services) -> Result<(), StoreError> {
    let (queued, running) = services.store.count_jobs(None).await?;
    for (state, count) in [(JobState::Queued, queued), (JobState::Running, running)] {
        services.metrics.jobs.get_or_create(&[("state", state.name())]).set(count as i64);
    }
    Ok(())
}

/// Does a chore once a period, and in between whenever it is woken.
async fn repeat<Work>(
    services: &Services,
    name: &'static str,
    wake: &Notify,
    work: impl Fn() -> Work,
) where
    Work: Future<Output = Result<(), StoreError>>,
{
    let mut chore = Chore::new(name);
    let mut ticks = services.timing.ticks();
    loop {
        tokio::select! {
            _ = ticks.tick() => chore.tick(),
            () = wake.notified() => chore.wake(),
        }
        if chore.start() {
            chore.finish(work().await.err().as_ref());
        }
    }
}
