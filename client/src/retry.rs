//! Repeats a call through an outage.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::Instant;

use crate::Error;

/// The pauses between attempts. Jitter keeps the clients of a restarted server from arriving at once.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(1))
    .with_jitter()
    .without_max_times();

/// Makes attempts until one succeeds, one fails for good, or an outage has lasted for `timeout`.
///
/// A long call raises `advances` whenever it gets further, which ends the outage. Its duration
/// shows nothing, as a server may wait for minutes on a silent store before it fails.
pub(crate) async fn retry<T, Attempt>(
    timeout: Duration,
    advances: &AtomicU64,
    mut attempt: impl FnMut() -> Attempt,
) -> Result<T, Error>
where
    Attempt: Future<Output = Result<T, Error>>,
{
    let mut outage = None;
    loop {
        let before = advances.load(Ordering::Relaxed);
        let error = match attempt().await {
            Err(error) if error.is_transient() => error,
            outcome => return outcome,
        };
        outage.take_if(|_| advances.load(Ordering::Relaxed) > before);
        let (since, pauses) = outage.get_or_insert_with(|| {
            tracing::warn!("{error}; trying again");
            (Instant::now(), BACKOFF.build())
        });
        let pause = pauses.next().filter(|_| since.elapsed() < timeout).ok_or(error)?;
        tokio::time::sleep(pause).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many attempts are made, if each fails after two minutes and the twentieth succeeds.
    async fn attempts(advance: u64) -> u64 {
        let count = AtomicU64::new(0);
        let advances = AtomicU64::new(0);
        let attempt = async || {
            tokio::time::sleep(Duration::from_secs(120)).await;
            advances.fetch_add(advance, Ordering::Relaxed);
            match count.fetch_add(1, Ordering::Relaxed) {
                19 => Ok(()),
                _ => Err(Error::Connection(String::new())),
            }
        };
        let _ = retry(Duration::from_secs(300), &advances, attempt).await;
        count.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn slow_failures_are_one_outage_unless_the_call_gets_further() {
        assert_eq!(attempts(0).await, 4);
        assert_eq!(attempts(1).await, 20);
    }
}
