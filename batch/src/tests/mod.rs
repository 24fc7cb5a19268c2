//! Tests of the whole engine.

mod groups;

use veilhash_keys::{BatchParameters, Catalogue, Parameters};

/// Wires of the real shape, on a small ring with no security.
static TOY: Parameters =
    Parameters { batch: &BatchParameters::INSECURE_TOY, ..Parameters::COMPACT };
static CATALOGUE: Catalogue = Catalogue(std::slice::from_ref(&TOY));
