//! Times one block of Keccak-256, beside the `FheUint64` baseline and the schedules of the paper on
//! overlapped bootstrapping.

use anyhow::Result;
use veilhash_bench::paper;
use veilhash_circuit::Circuit;
use veilhash_gates::BackendChoice;

use crate::baselines;
use crate::case::Case;
use crate::measure::{COMPACT, FAST, SHARED, heading, megabytes, on_threads, thread_counts};

/// How a row's two figures are taken.
#[derive(Clone, Copy)]
enum Method {
    /// The whole job is run, and its result is checked.
    Whole,
    /// A few rounds are timed and scaled on one thread, and the whole job is run on all threads.
    Mixed,
    /// A few rounds of this many jobs at once are timed, and scaled to one whole job.
    Together(usize),
}

pub fn table() -> Result<()> {
    let [one, all] = thread_counts();
    heading(
        "One Keccak-256 block",
        &[
            "What",
            "Key",
            "Bootstraps",
            "Failure",
            "1 thread",
            "Ratio",
            &format!("{all} threads"),
            "Ratio",
        ],
    );
    let baseline = [baselines::keccak::block_seconds(one)?, baselines::keccak::block_seconds(all)?];
    let cells = |seconds: [f64; 2]| {
        let cell = |at: usize| format!("{:.1} s | {:.1}×", seconds[at], baseline[at] / seconds[at]);
        format!("{} | {}", cell(0), cell(1))
    };
    let tfhe_rs = Case::uint256()?;
    println!(
        "| `FheUint64` baseline | {} | | | {} |",
        megabytes(tfhe_rs.upload.len()),
        cells(baseline)
    );

    let row = |what: &str, case: &Case, method: Method| {
        let key = case.load(&BackendChoice::cpu())?;
        let circuit = &case.sample.circuit;
        let failure = circuit.failure_bound(&key.parameters().noise_model())?.log2_per_gate;
        let on = |threads: usize, is_whole: bool| {
            on_threads(threads, || match method {
                Method::Together(copies) => case.scaled_seconds(&key, copies),
                Method::Mixed if !is_whole => case.scaled_seconds(&key, 1),
                Method::Mixed | Method::Whole => case.whole_seconds(&key),
            })
        };
        println!(
            "| {}{what} | {} | {} | 2^{failure:.0} | {} |",
            case.name,
            megabytes(case.upload.len()),
            circuit.bootstraps(),
            cells([on(one, false)?, on(all, true)?])
        );
        anyhow::Ok(())
    };
    let mut fast = Case::native(&FAST)?;
    row("", &fast, Method::Whole)?;
    row("", &tfhe_rs, Method::Whole)?;
    row(", each of four at once", &fast, Method::Together(4))?;
    for key in [&COMPACT, &SHARED] {
        row("", &Case::native(key)?, Method::Mixed)?;
    }
    for (name, round) in paper::SCHEDULES {
        fast.sample.circuit = Circuit::with_keccak_round(&fast.sample.job.request, round)?;
        row(&format!(", the paper's {name}"), &fast, Method::Mixed)?;
    }
    Ok(())
}

/// One block under the default key on more and more threads.
pub fn threads_table() -> Result<()> {
    heading("One Keccak-256 block, `fast` key", &["Threads", "Time", "Gain"]);
    let case = Case::native(&FAST)?;
    let [_, all] = thread_counts();
    let key = case.load(&BackendChoice::cpu())?;
    let mut alone = None;
    for threads in (0..).map(|power| 1 << power).take_while(|&threads| threads < all).chain([all]) {
        let seconds = on_threads(threads, || case.whole_seconds(&key))?;
        println!(
            "| {threads} | {seconds:.1} s | {:.2}× |",
            *alone.get_or_insert(seconds) / seconds
        );
    }
    Ok(())
}
