//! Compiles the kernels for one shape and one GPU, with NVRTC.

use std::ffi::CString;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use veilhash_keys::Parameters;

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

    /// The most packs that a block has threads for, at sixteen points each.
    pub fn wide(self) -> usize {
        THREADS * 16 / (self.rows * self.points)
    }

    /// The shared memory of a block with so many packs. Each segment has a spare point.
    pub fn shared_bytes(self, packs: usize) -> usize {
        packs * self.rows * (self.points + 16) * size_of::<[f64; 2]>()
    }

    /// Compiles to machine code rather than PTX, which a driver older than NVRTC would refuse.
    pub fn compile(self, (major, minor): (i32, i32)) -> Result<Vec<u8>, GpuError> {
        #[expect(unsafe_code)]
        // SAFETY: loading NVIDIA's library runs its initialisers, which ask nothing of us.
        if !unsafe { sys::is_culib_present() } {
            return Err(GpuError::NoCompiler);
        }
        let options = [
            format!("--gpu-architecture=sm_{major}{minor}"),
            "--std=c++17".to_owned(),
            // Which operations fuse is part of the arithmetic's version.
            "--fmad=false".to_owned(),
            format!("-DPOINTS={}", self.points),
            format!("-DROWS={}", self.rows),
            format!("-DWIDE={}", self.wide()),
        ];
        machine_code(&options)
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(GpuError::Compile)
    }
}

/// Returns the code, or the compiler's log. `cudarc`'s safe interface gives PTX only.
#[expect(unsafe_code)]
fn machine_code(options: &[String]) -> Result<Result<Vec<u8>, String>, NvrtcError> {
    let source = CString::new(SOURCE).expect("the source is text");
    let program = result::create_program(&source, None)?;
    // SAFETY: the program lives until the last call, and the buffer has the size that NVRTC named.
    unsafe {
        let outcome = if result::compile_program(program, options).is_ok() {
            let mut size = 0;
            sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result()?;
            Ok(code)
        } else {
            let log = result::get_program_log(program)?;
            Err(String::from_utf8_lossy(bytemuck::cast_slice(&log))
                .trim_end_matches('\0')
                .to_owned())
        };
        result::destroy_program(program)?;
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use veilhash_keys::Catalogue;

    use crate::backend::cuda::gpu::shapes;

    #[test]
    #[ignore = "needs NVRTC: run tests/scripts/cuda.sh"]
    fn nvrtc_compiles_every_shape_for_ampere_and_later() {
        for shape in shapes(Catalogue::SECURE) {
            for capability in [(8, 0), (9, 0), (12, 0)] {
                let code = shape.compile(capability).unwrap_or_else(|error| panic!("{error}"));
                assert!(code.starts_with(b"\x7fELF"), "{shape:?} for {capability:?}");
            }
            // A block's share of shared memory on the smallest of those GPUs.
            assert!(shape.shared_bytes(shape.wide()) < 90_000);
        }
    }
}
