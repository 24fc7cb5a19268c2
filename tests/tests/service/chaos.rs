//! Jobs under random kills. The choices are seeded; the timing is the machine's.

use std::time::Duration;

use crate::support::*;

async fn chaos(jobs: usize, kills: usize) {
    let mut service = Service::start(2).await;
    let mut dice = blake3::Hasher::new().update(b"chaos").finalize_xof();
    let mut roll = |sides: u8| {
        let mut byte = [0];
        dice.fill(&mut byte);
        byte[0] % sides
    };
    let messages: Vec<Vec<u8>> =
        (0..jobs).map(|_| (0..=roll(40)).map(|_| roll(255)).collect()).collect();
    let hashes: Vec<Hash> = messages.iter().map(|message| service.keccak(message)).collect();

    // Submissions go on between the kills, so that those meet jobs at every point of their lives.
    let mut ids = Vec::new();
    let mut coordinator_kills = 0;
    for wave in hashes.chunks(jobs.div_ceil(kills)) {
        let done = service.coordinator.metric("jobs_ended_total{state=\"succeeded\"}");
        ids.extend(
            service.client.submit_all(wave.to_vec()).await.unwrap().into_iter().map(|job| job.id),
        );
        until("a job ends", async || {
            service.coordinator.metric("jobs_ended_total{state=\"succeeded\"}") > done
        })
        .await;
        tokio::time::sleep(Duration::from_millis(2 * u64::from(roll(255)))).await;
        match roll(4) {
            0 => {
                service.cluster.restart(&mut service.coordinator).await;
                coordinator_kills += 1;
            }
            victim => {
                service.workers[usize::from(victim % 2)] =
                    service.cluster.worker(&service.coordinator)
            }
        }
    }

    for (id, message) in ids.iter().zip(&messages) {
        assert_eq!(service.decrypted_result(id).await, keccak256(message));
    }
    assert_eq!(service.client.jobs().await.unwrap().len(), jobs);
    println!(
        "{jobs} jobs, none lost and none wrong, through {kills} kills, {coordinator_kills} of them of the coordinator"
    );
}

#[tokio::test]
async fn short() {
    chaos(24, 8).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn long() {
    chaos(500, 100).await;
}
