//! A hash that identifies a circuit, so that a saved state is never resumed by another one.

use std::collections::HashMap;
use std::io::BufWriter;
use std::sync::Arc;

use bincode::Options;
use serde::Serialize;

use super::{Circuit, Stage};

impl Circuit {
    /// A BLAKE3 hash of everything that decides what the state between stages means, and what is
    /// computed from it. It is the same in every process and on every platform.
    pub fn fingerprint(&self) -> [u8; 32] {
        // The patterns name every field, so that a new one cannot be left out by mistake.
        let Self { stages, outputs, output_encoding } = self;
        let mut routines = HashMap::new();
        let stages: Vec<_> = (stages.iter())
            .map(|Stage { routine, arguments, kept }| {
                let shared = routines.entry(Arc::as_ptr(routine));
                (*shared.or_insert_with(|| hash(&**routine)), arguments, kept)
            })
            .collect();
        hash(&(stages, outputs, output_encoding))
    }
}

/// Hashes a value's `bincode` form, which depends on neither byte order nor pointer width.
fn hash(value: &impl Serialize) -> [u8; 32] {
    let mut hasher = BufWriter::new(blake3::Hasher::new());
    bincode::options().serialize_into(&mut hasher, value).expect("a circuit serialises");
    hasher.into_inner().expect("a hasher takes any bytes").finalize().into()
}
