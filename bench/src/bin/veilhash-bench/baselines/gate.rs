//! Times the `tfhe` crate's keyswitch and its batched bootstrap.

use tfhe::core_crypto::commons::math::random::{RandomGenerator, Seed};
use tfhe::core_crypto::prelude::*;
use veilhash_keys::Parameters;

use crate::measure::timed;

const BATCH: usize = 32;
const BATCHES: usize = 4;

/// The seconds of one gate, for a set with one slot. Time does not depend on the keys being real.
pub fn seconds(parameters: &Parameters) -> f64 {
    let &Parameters {
        lwe_dimension: n,
        polynomial_size: size,
        keyswitch_base_log,
        keyswitch_levels,
        ..
    } = parameters;
    let wire = parameters.wire_dimension();
    let glwe = parameters.glwe_dimension.to_glwe_size();
    let native = CiphertextModulus::new_native();
    let base_log = DecompositionBaseLog(23);
    let levels = DecompositionLevelCount(1);
    let mut random = RandomGenerator::<DefaultRandomGenerator>::new(Seed(0));

    let mut keyswitch =
        LweKeyswitchKey::new(0u64, keyswitch_base_log, keyswitch_levels, wire, n, native);
    let mut standard = LweBootstrapKey::new(0u64, glwe, size, base_log, levels, n, native);
    let mut wires =
        LweCiphertextList::new(0u64, wire.to_lwe_size(), LweCiphertextCount(BATCH), native);
    let mut tables = GlweCiphertextList::new(0u64, glwe, size, GlweCiphertextCount(BATCH), native);
    for words in [keyswitch.as_mut(), standard.as_mut(), wires.as_mut(), tables.as_mut()] {
        random.fill_slice_with_random_uniform(words);
    }
    let mut bootstrap = FourierLweBootstrapKey::new(n, glwe, size, base_log, levels);
    convert_standard_lwe_bootstrap_key_to_fourier(&standard, &mut bootstrap);

    let fft = Fft::new(size);
    let mut scratch = ComputationBuffers::new();
    let needed = batch_programmable_bootstrap_lwe_ciphertext_mem_optimized_requirement::<u64>(
        glwe,
        size,
        CiphertextCount(BATCH),
        fft.as_view(),
    );
    scratch.resize(needed.unaligned_bytes_required());
    let mut switched =
        LweCiphertextList::new(0u64, n.to_lwe_size(), LweCiphertextCount(BATCH), native);
    let ((), seconds) = timed(|| {
        for _ in 0..BATCHES {
            wires.iter().zip(switched.iter_mut()).for_each(|(wire, mut small)| {
                keyswitch_lwe_ciphertext(&keyswitch, &wire, &mut small)
            });
            batch_programmable_bootstrap_lwe_ciphertext_mem_optimized(
                &switched,
                &mut wires,
                &tables,
                &bootstrap,
                fft.as_view(),
                scratch.stack(),
            );
        }
    });
    seconds / (BATCH * BATCHES) as f64
}
