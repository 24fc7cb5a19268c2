//! Tests of the whole engine.

mod blocks;
mod bridge;
mod fixture;
mod groups;
mod noise;
mod pinned;

pub use fixture::Fixture;
use veilhash_keys::{BatchParameters, Catalogue, Parameters};

/// Wires of the real shape, on a small ring with no security.
pub static TOY: Parameters =
    Parameters { batch: &BatchParameters::INSECURE_TOY, ..Parameters::COMPACT };
static CATALOGUE: Catalogue = Catalogue(std::slice::from_ref(&TOY));
