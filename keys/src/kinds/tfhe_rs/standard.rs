//! Gets a `tfhe-rs` key's keyswitch and bootstrap keys into the standard domain.

use rayon::prelude::*;
use tfhe::core_crypto::commons::generators::MaskRandomGenerator;
use tfhe::core_crypto::commons::math::random::CompressionSeed;
use tfhe::core_crypto::fft_impl::fft64::math::polynomial::FourierPolynomial;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, ComputationBuffers, DefaultRandomGenerator, EncryptionMaskByteCount, Fft,
    LweBootstrapKey, LweBootstrapKeyOwned, LweKeyswitchKey, LweKeyswitchKeyOwned, Polynomial,
    SeededLweKeyswitchKeyOwned, decompress_seeded_lwe_keyswitch_key_with_pre_seeded_generator,
    par_decompress_seeded_lwe_bootstrap_key_with_pre_seeded_generator,
};
use tfhe::integer::compression_keys::{
    CompressedDecompressionKey, CompressionKey, DecompressionKey,
};
use tfhe::integer::{CompactPublicKey, CompressedServerKey, ServerKey};
use tfhe::shortint::atomic_pattern::AtomicPatternServerKey;
use tfhe::shortint::atomic_pattern::compressed::CompressedAtomicPatternServerKey;
use tfhe::shortint::server_key::{ShortintBootstrappingKey, ShortintCompressedBootstrappingKey};
use tfhe::shortint::{CarryModulus, MessageModulus, PBSOrder};

use crate::Error;

type Generator = MaskRandomGenerator<DefaultRandomGenerator>;

/// The keys that gates need, as plain words: neither seeded nor in the Fourier domain.
pub(super) struct StandardKeys {
    pub keyswitch: LweKeyswitchKeyOwned<u64>,
    pub bootstrap: LweBootstrapKeyOwned<u64>,
    pub decompression: Option<LweBootstrapKeyOwned<u64>>,
    pub encoding: (MessageModulus, CarryModulus, PBSOrder),
}

/// Where seeded keys get their masks.
pub(super) enum Masks {
    /// Each key has a seed of its own.
    OwnSeeds,
    /// All keys draw from one stream, as in an XOF set.
    Stream(Box<Generator>),
}

impl Masks {
    /// An XOF set's stream, past the masks of the public key and the compression key.
    pub fn after(
        mut stream: Generator,
        public_key: &CompactPublicKey,
        compression: Option<&CompressionKey>,
    ) -> Self {
        let mut words = public_key.parameters().encryption_lwe_dimension.0;
        if let Some(compression) = compression {
            let packing = compression.clone().into_raw_parts().packing_key_switching_key;
            let glwe_size = packing.output_glwe_size().0;
            words += packing.as_ref().len() / glwe_size * (glwe_size - 1);
        }
        stream.skip(EncryptionMaskByteCount(words * size_of::<u64>()));
        Self::Stream(Box::new(stream))
    }

    fn draw(&mut self, own_seed: CompressionSeed, fill: impl FnOnce(&mut Generator)) {
        match self {
            Self::OwnSeeds => fill(&mut Generator::new(own_seed)),
            Self::Stream(stream) => fill(stream),
        }
    }

    fn keyswitch(&mut self, seeded: &SeededLweKeyswitchKeyOwned<u64>) -> LweKeyswitchKeyOwned<u64> {
        let mut key = LweKeyswitchKey::new(
            0,
            seeded.decomposition_base_log(),
            seeded.decomposition_level_count(),
            seeded.input_key_lwe_dimension(),
            seeded.output_key_lwe_dimension(),
            seeded.ciphertext_modulus(),
        );
        self.draw(seeded.compression_seed(), |masks| {
            decompress_seeded_lwe_keyswitch_key_with_pre_seeded_generator(&mut key, seeded, masks);
        });
        key
    }

    fn bootstrap(
        &mut self,
        key: ShortintCompressedBootstrappingKey<u64>,
    ) -> Result<LweBootstrapKeyOwned<u64>, Error> {
        let ShortintCompressedBootstrappingKey::Classic { bsk: seeded, .. } = key else {
            return Err(multi_bit());
        };
        let mut key = LweBootstrapKey::new(
            0,
            seeded.glwe_size(),
            seeded.polynomial_size(),
            seeded.decomposition_base_log(),
            seeded.decomposition_level_count(),
            seeded.input_lwe_dimension(),
            seeded.ciphertext_modulus(),
        );
        self.draw(seeded.compression_seed(), |masks| {
            par_decompress_seeded_lwe_bootstrap_key_with_pre_seeded_generator(
                &mut key, &seeded, masks,
            );
        });
        Ok(key)
    }
}

impl StandardKeys {
    /// Expands seeded keys, which gives their exact words.
    pub fn of_seeded(
        key: CompressedServerKey,
        decompression: Option<CompressedDecompressionKey>,
        masks: &mut Masks,
    ) -> Result<Self, Error> {
        let key = key.into_raw_parts();
        let CompressedAtomicPatternServerKey::Standard(pattern) = key.compressed_ap_server_key
        else {
            return Err(narrow_keyswitch());
        };
        let (keyswitch, bootstrap, order) = pattern.into_raw_parts();
        // The fields are expanded in the order in which an XOF set's stream has their masks.
        Ok(Self {
            decompression: decompression
                .map(|key| masks.bootstrap(key.into_raw_parts().into_raw_parts().0))
                .transpose()?,
            keyswitch: masks.keyswitch(&keyswitch),
            bootstrap: masks.bootstrap(bootstrap)?,
            encoding: (key.message_modulus, key.carry_modulus, order),
        })
    }

    /// Transforms Fourier keys back. That leaves the rounding error of the crate's FFT, which the
    /// noise model allows for.
    pub fn of_fourier(
        key: ServerKey,
        decompression: Option<DecompressionKey>,
    ) -> Result<Self, Error> {
        let key = key.into_raw_parts();
        let AtomicPatternServerKey::Standard(pattern) = key.atomic_pattern else {
            return Err(narrow_keyswitch());
        };
        Ok(Self {
            decompression: decompression
                .map(|key| from_fourier(key.into_raw_parts().into_raw_parts().0))
                .transpose()?,
            keyswitch: pattern.key_switching_key,
            bootstrap: from_fourier(pattern.bootstrapping_key)?,
            encoding: (key.message_modulus, key.carry_modulus, pattern.pbs_order),
        })
    }

    /// Refuses an XOF set if the crate expands it to another keyswitch key than this one.
    pub fn check_keyswitch(&self, expected: ServerKey) -> Result<(), Error> {
        match expected.into_raw_parts().atomic_pattern {
            AtomicPatternServerKey::Standard(pattern)
                if pattern.key_switching_key == self.keyswitch =>
            {
                Ok(())
            }
            _ => Err(Error::Malformed {
                type_name: "CompressedXofKeySet".to_owned(),
                reason: "its masks are not in the known order".to_owned(),
            }),
        }
    }
}

fn from_fourier(key: ShortintBootstrappingKey<u64>) -> Result<LweBootstrapKeyOwned<u64>, Error> {
    let ShortintBootstrappingKey::Classic { bsk: fourier, .. } = key else {
        return Err(multi_bit());
    };
    let size = fourier.polynomial_size();
    let spectra = fourier.as_view().data();
    let fft = Fft::new(size);
    let mut words = vec![0; 2 * spectra.len()];
    let scratch = || {
        let mut buffers = ComputationBuffers::new();
        buffers.resize(fft.as_view().backward_scratch().unaligned_bytes_required());
        buffers
    };
    words.par_chunks_mut(size.0).zip(spectra.par_chunks(size.0 / 2)).for_each_init(
        scratch,
        |scratch, (words, data)| {
            fft.as_view().backward_as_torus(
                Polynomial::from_container(words),
                FourierPolynomial { data },
                scratch.stack(),
            );
        },
    );
    Ok(LweBootstrapKey::from_container(
        words,
        fourier.glwe_size(),
        size,
        fourier.decomposition_base_log(),
        fourier.decomposition_level_count(),
        CiphertextModulus::new_native(),
    ))
}

fn multi_bit() -> Error {
    Error::UnsupportedKey {
        actual: "a multi-bit bootstrap".to_owned(),
        supported: "a classic one".to_owned(),
    }
}

fn narrow_keyswitch() -> Error {
    Error::UnsupportedKey {
        actual: "a 32-bit keyswitch (KS32)".to_owned(),
        supported: "a 64-bit one".to_owned(),
    }
}
