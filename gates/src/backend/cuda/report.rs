//! Compiles the kernels with the real NVRTC, and reads its assembler's report of each.

use rayon::prelude::*;
use veilhash_keys::Catalogue;

use super::compile::{KernelShape, THREADS};
use super::gpu::shapes;
use super::nvrtc::Nvrtc;
use super::rotation_kernel::RotationKernel;

/// A multiprocessor's registers.
const REGISTERS: usize = 64 << 10;
/// The shared memory that a block may have on the smallest supported GPU.
const BLOCK_SHARED_BYTES: usize = 99 << 10;
/// The shared memory of an A100's multiprocessor, and what the driver keeps of it for each block.
const MULTIPROCESSOR_SHARED_BYTES: usize = 164 << 10;
const RESERVED_SHARED_BYTES: usize = 1 << 10;

/// The A100's and the H100's. Later GPUs with slow 64-bit floats only have to compile.
const TUNED: [(i32, i32); 2] = [(8, 0), (9, 0)];

#[test]
#[ignore = "needs NVRTC: run tests/scripts/cuda.sh"]
fn nvrtc_compiles_every_shape_and_no_rotation_spills_or_loses_occupancy() {
    let nvrtc = Nvrtc::for_driver(i32::MAX).unwrap();
    let targets: Vec<_> = (shapes(Catalogue::SECURE).into_iter())
        .flat_map(|shape| TUNED.into_iter().chain([(12, 0)]).map(move |gpu| (shape, gpu)))
        .collect();
    targets.into_par_iter().for_each(|(shape, capability)| {
        let compiled = shape.compile(nvrtc, capability).unwrap_or_else(|error| panic!("{error}"));
        assert!(compiled.machine_code.starts_with(b"\x7fELF"), "{shape:?} for {capability:?}");
        if TUNED.contains(&capability) {
            RotationKernel::ALL.into_iter().for_each(|kernel| check(kernel, shape, &compiled.log));
        }
    });
}

fn check(kernel: RotationKernel, shape: KernelShape, log: &str) {
    let report = (log.split("Compiling entry function "))
        .find(|report| report.starts_with(&format!("'{}'", kernel.name())))
        .unwrap_or_else(|| panic!("no report of {kernel:?} in {log}"));
    let number_before = |label: &str| -> usize {
        let number = report.split_once(label).and_then(|(text, _)| text.split_whitespace().last());
        number.and_then(|number| number.parse().ok()).unwrap_or_else(|| panic!("{label}: {report}"))
    };

    // The report does not say where a spill is, and nearly all of a rotation is its step. Spills
    // go to the stack frame, and so does an array that could not be kept in registers.
    for label in ["bytes spill stores", "bytes spill loads", "bytes stack frame"] {
        assert_eq!(number_before(label), 0, "{label} in {shape:?}: {report}");
    }

    let blocks = if let RotationKernel::Dense = kernel { 2 } else { 1 };
    let registers = blocks * THREADS * number_before("registers");
    assert!(registers <= REGISTERS, "no registers for {blocks} blocks of {shape:?}: {report}");
    let shared = kernel.shared_bytes(shape) + number_before("bytes smem");
    assert!(
        shared <= BLOCK_SHARED_BYTES
            && blocks * (shared + RESERVED_SHARED_BYTES) <= MULTIPROCESSOR_SHARED_BYTES,
        "no room for {blocks} blocks of {shared} bytes in {shape:?}: {report}"
    );
}
