//! Why a key cannot be loaded, or a run ends without a result.

/// Why a key cannot be loaded, or a run ends without a result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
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
    Card(#[from] CardError),
    #[error("the run was cancelled")]
    Cancelled,
}

/// Why a card cannot be used, or has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum CardError {
    #[error("the NVIDIA driver is missing: libcuda.so.1 cannot be loaded")]
    NoDriver,
    #[error("the NVIDIA driver offers no card")]
    NoCard,
    #[error("NVRTC is missing: neither libnvrtc.so.12 nor .13 is in LD_LIBRARY_PATH")]
    NoCompiler,
    #[error("it has compute capability {0}.{1}, and 8.0 is the least that is supported")]
    TooOld(i32, i32),
    #[error("NVRTC cannot compile the kernels: {0}")]
    Compile(String),
    #[error("it gives other bytes than the processor does, in the shape of the {0} parameters")]
    Miscalculates(&'static str),
    #[error("CUDA failed: {0}")]
    Driver(String),
}
