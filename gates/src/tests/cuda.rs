//! The shipped parameters on a GPU, real or emulated. `tests/scripts/cuda.sh` runs these.

use super::gates::{chi_on_every_row, refreshing};
use super::*;

static GPU: LazyLock<BackendChoice> =
    LazyLock::new(|| BackendChoice::Cuda(Gpu::all(Catalogue::SECURE).unwrap().remove(0).unwrap()));

fn on_the_gpu(fixture: &Fixture) -> Evaluator {
    Evaluator::load(&fixture.file, Catalogue::SECURE, &GPU).unwrap()
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn chi_is_right_on_all_32_rows() {
    chi_on_every_row(&FAST, &on_the_gpu(&FAST));
}

/// A worker's cache drops a key on whichever thread used it last.
#[test]
#[ignore = "needs a GPU or its emulator"]
fn a_key_can_be_dropped_on_a_thread_that_has_never_used_the_gpu() {
    let key = on_the_gpu(&SHARED);
    std::thread::spawn(|| drop(key)).join().unwrap();
    GPU.check_alive().unwrap();
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn a_stage_that_stays_on_the_gpu_gives_the_cpus_bytes() {
    for fixture in [&FAST, &COMPACT, &SHARED] {
        let (request, _) = refreshing(1);
        let digest = sealed("fulldg", &(fixture.secret.id(), fixture.parities(&[0xb4])));
        let run = |evaluator| first_stage(evaluator, request.clone(), digest.clone());
        assert!(run(&on_the_gpu(fixture)) == run(&fixture.evaluator));
    }
}
