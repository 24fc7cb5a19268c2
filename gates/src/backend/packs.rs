//! Groups gates into *packs* of [`veilhash_keys::Parameters::slots`].
//!
//! The keyswitch puts a pack's wires behind one mask, each under an LWE key of its own, and one
//! blind rotation serves them all.

use veilhash_circuit::{Gate, Taps};

use crate::Error;

/// Gates that share a blind rotation, with their inputs.
pub(super) type Pack<'a, V> = &'a [(&'a Gate, V)];

/// Cuts layers into packs, and calls `run` on each sequence of packs that need the same kind of
/// rotation. Its second argument is whether that is the low-noise kind.
pub(super) fn in_packs<V>(
    layers: &[Vec<(&Gate, V)>],
    slots: usize,
    run: impl Fn(&[Pack<'_, V>], bool) -> Result<Vec<Taps<V>>, Error>,
) -> Result<Vec<Taps<V>>, Error> {
    let packs: Vec<_> = layers.iter().flat_map(|layer| layer.chunks(slots)).collect();
    let is_low_noise = |pack: Pack<'_, V>| pack.iter().any(|(gate, _)| gate.is_low_noise);
    let mut taps = Vec::new();
    for alike in packs.chunk_by(|one, next| is_low_noise(one) == is_low_noise(next)) {
        taps.extend(run(alike, is_low_noise(alike[0]))?);
    }
    Ok(taps)
}
