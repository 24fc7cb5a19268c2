//! The engine's errors.

/// Why a key cannot be loaded, or a run ends without a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum Error {
    #[error(transparent)]
    File(#[from] veilhash_keys::Error),
    #[error("part {0} was not supplied")]
    MissingPart(usize),
    #[error(
        "the message repeats a ciphertext so often that {0}; encrypt or re-randomise each of its \
         values separately"
    )]
    RepeatedCiphertexts(veilhash_circuit::NoiseError),
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error("the run was cancelled")]
    Cancelled,
}

/// Why a GPU cannot be used, or has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is described by its message")]
pub enum GpuError {
    #[error("the NVIDIA driver is missing: libcuda.so.1 cannot be loaded")]
    NoDriver,
    #[error("the NVIDIA driver offers no GPU")]
    NoGpu,
    #[error("NVRTC is missing: neither libnvrtc.so.12 nor .13 is in LD_LIBRARY_PATH")]
    NoCompiler,
    #[error("the driver is for CUDA {driver}, and cannot load what NVRTC {compiler} compiles")]
    CompilerTooNew { compiler: i32, driver: i32 },
    #[error("it has compute capability {0}.{1}, and 8.0 is the least that is supported")]
    TooOld(i32, i32),
    #[error("NVRTC cannot compile the kernels: {0}")]
    Compile(String),
    #[error("it gives other bytes than the CPU does, in the shape of the {0} parameters")]
    Miscalculates(&'static str),
    #[error("CUDA failed: {0}")]
    Driver(String),
}
