//! Works through a long sequence on all cores, with only a few of its items in memory.

use rayon::prelude::*;

/// How many items are worked on at once. It is small, as one row may take megabytes.
pub(crate) fn items_in_flight() -> usize {
    (4 * rayon::current_num_threads()).max(16)
}

/// Like [`Iterator::map`], on all cores.
pub(crate) fn map<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> impl Iterator<Item = U> {
    let mut items = items.fuse();
    let next_few = move || {
        let few: Vec<T> = items.by_ref().take(items_in_flight()).collect();
        (!few.is_empty()).then(|| few.into_par_iter().map(&work).collect::<Vec<U>>())
    };
    std::iter::from_fn(next_few).flatten()
}

/// Runs work that blocks on a thread of its own, so that the caller's other tasks go on.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
