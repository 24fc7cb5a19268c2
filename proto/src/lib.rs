//! Veilhash's gRPC interfaces.

/// The `ErrorInfo.domain` of the service's errors.
pub const ERROR_DOMAIN: &str = "veilhash";

/// `veilhash.v1`, for clients.
#[allow(missing_docs, reason = "generated code documents only what the .proto files do")]
pub mod v1 {
    tonic::include_proto!("veilhash.v1");

    impl Algorithm {
        /// The name that users type, such as `sha3-256`.
        pub fn name(self) -> String {
            self.as_str_name().trim_start_matches("ALGORITHM_").replace('_', "-").to_lowercase()
        }

        /// The inverse of [`Algorithm::name`].
        pub fn from_name(name: &str) -> Option<Self> {
            Self::from_str_name(&format!("ALGORITHM_{}", name.replace('-', "_").to_uppercase()))
        }
    }

    /// The package's files, for reflection.
    pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptor");
}

/// `veilhash.worker.v1`, between a coordinator and workers of the same release.
#[allow(missing_docs, reason = "generated code documents only what the .proto files do")]
pub mod worker {
    tonic::include_proto!("veilhash.worker.v1");
}
