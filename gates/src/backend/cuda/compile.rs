//! Compiles the kernels for one shape and one GPU, with NVRTC.

use veilhash_keys::Parameters;

use super::nvrtc::{Compiled, Nvrtc};
use super::rotation_kernel::RotationKernel;
use crate::GpuError;

/// The threads of a block, as in `kernels/common.cuh`.
pub(super) const THREADS: usize = 256;

/// Concatenates files of `kernels/`, keeping their names for the compiler's messages.
macro_rules! source {
    ($($file:literal),*) => {
        concat!($("#line 1 \"", $file, "\"\n", include_str!(concat!("kernels/", $file))),*)
    };
}

const SOURCE: &str =
    source!("common.cuh", "wires.cu", "keyswitch.cu", "fft.cuh", "accumulator.cuh", "rotation.cu");

/// What kernels are compiled for: accumulators of `rows` polynomials, of `points` points each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KernelShape {
    pub points: usize,
    pub rows: usize,
}

impl KernelShape {
    pub fn of(parameters: &Parameters) -> Self {
        Self { points: parameters.polynomial_size.0 / 2, rows: parameters.polynomials() }
    }

    /// The shared memory of a block with so many packs. Each segment has a spare point.
    pub fn shared_bytes(self, packs: usize) -> usize {
        packs * self.rows * (self.points + 16) * size_of::<[f64; 2]>()
    }

    /// Compiles for a compute capability. The log has `ptxas`'s report of each kernel.
    pub fn compile(self, nvrtc: Nvrtc, (major, minor): (i32, i32)) -> Result<Compiled, GpuError> {
        let options = [
            format!("--gpu-architecture=sm_{major}{minor}"),
            "--std=c++17".to_owned(),
            // Which operations fuse is part of the arithmetic's version.
            "--fmad=false".to_owned(),
            "--ptxas-options=--verbose".to_owned(),
            format!("-DPOINTS={}", self.points),
            format!("-DROWS={}", self.rows),
            format!("-DWIDE={}", RotationKernel::Wide.packs_a_block(self)),
            format!("-DDENSE={}", RotationKernel::Dense.packs_a_block(self)),
        ];
        nvrtc.compile(SOURCE, &options)
    }
}
