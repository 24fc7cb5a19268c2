//! The module `veilhash._native`, which converts between Python and the `veilhash` crate. The
//! package's public classes are in `veilhash/*.py`, and `veilhash/_native.pyi` types this module.
#![cfg(feature = "module")]

mod client;
mod errors;
mod keys;
mod parts;
mod replies;
mod rows;
mod tasks;
mod values;
mod work;

// These are here only for their features, as Cargo.toml explains.
use {tfhe as _, veilhash_circuit as _};

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::client::{Client, RowsResult};
    #[pymodule_export]
    use crate::keys::{Home, PublicKey, SecretKey};
    #[pymodule_export]
    use crate::work::simulate;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
