//! Lists that are encrypted under a public key, at toy size and without a service.

use tfhe::core_crypto::prelude::NormalizedHammingWeightBound;
use tfhe::integer::U256;
use tfhe::integer::ciphertext::DataKind;
use tfhe::shortint::parameters::{
    DecompositionLevelCount, ReRandomizationParameters, ShortintKeySwitchingParameters,
};
use tfhe::xof_key_set::CompressedXofKeySet;
use tfhe::{
    ClientKey, CompactCiphertextList, CompactPublicKey, CompressedServerKey, ConfigBuilder, Tag,
    shortint,
};
use veilhash_circuit::{Algorithm, Encoding, Request, Torus};
use veilhash_gates::{BackendChoice, Evaluator, Progress};
use veilhash_keys::{
    Error, JobDescription, KeyId, KeyInfo, OpenedList, ResultFormat, Wire, prepare_key,
};
use veilhash_tests::{serialized as file, toy};

/// A key as a coordinator and a worker hold it, and its secret.
struct Key {
    client: ClientKey,
    info: KeyInfo,
    worker: Evaluator,
}

impl Key {
    /// A key that was uploaded with its public key.
    fn new(config: ConfigBuilder) -> Self {
        let client = ClientKey::generate(config);
        let upload =
            [file(&CompressedServerKey::new(&client)), file(&CompactPublicKey::new(&client))];
        Self::of_upload(&client, &upload.concat())
    }

    fn of_upload(client: &ClientKey, upload: &[u8]) -> Self {
        let (info, prepared) =
            prepare_key(upload, upload.len() as u64, KeyId::of(upload), toy::CATALOGUE).unwrap();
        let worker = Evaluator::load(&prepared, toy::CATALOGUE, &BackendChoice::cpu()).unwrap();
        assert!(*worker.info() == info);
        Self { client: client.clone(), info, worker }
    }

    fn open(&self, list: &[u8]) -> Result<OpenedList, Error> {
        OpenedList::open(list, &self.info, &toy::TFHE_RS)
    }

    /// The wires of a list's value, in a job whose parts have the hash `seed`.
    fn wires(&self, list: &OpenedList, index: usize, seed: u8) -> Vec<Wire> {
        let value = list.value(Some(index as u64)).unwrap();
        let parts = vec![value.shape.part(None).unwrap()];
        let request = Request { parts, ..Request::secret_bytes(Algorithm::Keccak256, 0) };
        let job = JobDescription::new(request, ResultFormat::Uint, &[[seed; 32]]);
        let indices = Vec::from_iter(0..4 * value.shape.length());
        self.worker.read_part(&job, 0, &value.file, &indices, &Progress::default()).unwrap()
    }

    /// The bytes of a list's value. Every wire must hold a clean block.
    fn bytes(&self, list: &OpenedList, index: usize) -> Vec<u8> {
        let client = self.client.clone().into_raw_parts().0.into_raw_parts();
        let secret = client.encryption_key();
        let phase = |wire: &Wire| {
            let masked =
                wire.iter().zip(secret.as_ref()).map(|(&word, &bit)| bit as i32 * Torus(word));
            let phase = masked.fold(Torus(wire[wire.len() - 1]), |phase, term| phase - term);
            let blocks = phase.to_f64() * 32.0;
            let is_near = |block: f64| (blocks - block).abs() < 0.01;
            assert!([0.0, 1.0, 2.0, 3.0, 32.0].into_iter().any(is_near), "a wire holds {blocks}");
            phase
        };
        Encoding::Blocks.decode(&Vec::from_iter(self.wires(list, index, 0).iter().map(phase)))
    }

    /// Checks a packed list and an unpacked one. Their values start in both halves of a ciphertext,
    /// and one is longer than a run.
    fn check_lists(&self) {
        let wide: [u8; 32] = std::array::from_fn(|at| 200 - 5 * at as u8);
        let mut number = U256::ZERO;
        number.copy_from_be_byte_slice(&wide);
        let mut builder = CompactCiphertextList::builder(&CompactPublicKey::new(&self.client));
        builder.push(0x1be4u16).push(true).push(number).push(-3i8).push(false).push(true);
        let expected: [&[u8]; 6] = [&[0x1b, 0xe4], &[1], &wide, &[0xfd], &[0], &[1]];
        for list in [builder.build_packed(), builder.build()] {
            let list = self.open(&file(&list)).unwrap();
            for (index, expected) in expected.iter().enumerate() {
                assert_eq!(self.bytes(&list, index), *expected, "value {index}");
            }
        }
    }
}

fn cast_to_small() -> ConfigBuilder {
    toy::config().use_dedicated_compact_public_key_parameters((toy::PUBLIC_KEY, toy::CASTING))
}

/// A list whose ciphertexts hold any numbers up to 31, as only a dishonest sender makes one.
fn forged(client: &ClientKey, numbers: &[u64], kinds: &[DataKind]) -> Vec<u8> {
    let public_key = CompactPublicKey::new(client).into_raw_parts().0.into_raw_parts();
    let mut list: shortint::ciphertext::CompactCiphertextList =
        public_key.encrypt_slice_with_modulus(&vec![0; numbers.len()], 16);
    for (body, number) in list.ct_list.as_mut().iter_mut().rev().zip(numbers.iter().rev()) {
        *body = body.wrapping_add(number << 59);
    }
    let parts = bincode::serialize(&(list, kinds, Tag::default())).unwrap();
    file(&bincode::deserialize::<CompactCiphertextList>(&parts).unwrap())
}

#[test]
fn every_kind_of_public_key_gives_the_values_that_were_encrypted() {
    let derived = ReRandomizationParameters::DerivedCPKWithoutKeySwitch;
    for config in [
        toy::config(),
        toy::network(),
        cast_to_small(),
        toy::with_public_key(toy::LEGACY),
        toy::with_public_key(derived),
    ] {
        Key::new(config).check_lists();
    }
}

#[test]
fn every_type_of_upload_keeps_the_casting_key() {
    let client = ClientKey::generate(cast_to_small());
    let compressed = CompressedServerKey::new(&client);
    for upload in [file(&compressed), file(&compressed.decompress())] {
        let key = Key::of_upload(&client, &upload);
        key.check_lists();
        assert_eq!(key.info.public_key(), Err(Error::NoPublicKeyForProofs));
    }
    let weight = NormalizedHammingWeightBound::new(1.0).unwrap();
    let (client, set) = CompressedXofKeySet::generate(
        toy::network().build(),
        vec![1; 16],
        128,
        weight,
        Tag::default(),
    )
    .unwrap();
    let key = Key::of_upload(&client, &file(&set));
    key.check_lists();
    assert!(key.info.public_key().is_ok());
}

#[test]
fn a_list_is_rerandomised_by_its_job_and_by_nothing_else() {
    let key = Key::new(cast_to_small());
    let list = CompactCiphertextList::builder(&CompactPublicKey::new(&key.client))
        .push(7u8)
        .build_packed();
    let list = key.open(&file(&list)).unwrap();
    assert!(key.wires(&list, 0, 1) == key.wires(&list, 0, 1));
    assert!(key.wires(&list, 0, 1) != key.wires(&list, 0, 2));
}

#[test]
fn a_dishonest_list_still_gives_blocks_and_booleans() {
    let key = Key::new(toy::network());
    let numbers = Vec::from_iter(0..32);
    let booleans = key.open(&forged(&key.client, &numbers, &[DataKind::Boolean; 64])).unwrap();
    for index in 0..64 {
        let (number, is_high) = (index / 2, index % 2 == 1);
        let block = if is_high { number / 4 % 4 } else { number % 4 };
        let expected = (block != 0) == (number < 16);
        assert_eq!(key.bytes(&booleans, index), [u8::from(expected)], "block {index}");
    }
    let byte = DataKind::Unsigned(4.try_into().unwrap());
    let bytes = key.open(&forged(&key.client, &[16, 31], &[byte])).unwrap();
    assert_eq!(key.bytes(&bytes, 0), [0x0f]);
}

#[test]
fn a_list_that_does_not_fit_gets_a_clear_error() {
    let key = Key::new(toy::network());
    let list_of = |client: &ClientKey| {
        file(
            &CompactCiphertextList::builder(&CompactPublicKey::new(client))
                .push(1u8)
                .push(2u8)
                .build_packed(),
        )
    };
    let mut tagged = key.client.clone();
    tfhe::prelude::Tagged::tag_mut(&mut tagged).set_u64(9);
    let blocks = |count: usize| DataKind::Unsigned(count.try_into().unwrap());
    let text = DataKind::String { n_chars: 1, padded: false };
    let empty = CompactCiphertextList::builder(&CompactPublicKey::new(&key.client)).build_packed();
    let good = list_of(&key.client);
    for (list, index, words) in [
        (good.clone(), None, "holds 2 values; name one"),
        (good.clone(), Some(2), "none at index 2"),
        (good[..good.len() - 9].to_vec(), Some(0), "cut short: it ends too early"),
        ([&good[..], &[0]].concat(), Some(0), "1 bytes follow it"),
        (file(&empty), Some(0), "at least one value"),
        (list_of(&tagged), Some(0), "--accept-tag"),
        (
            list_of(&ClientKey::generate(toy::with_public_key(toy::LEGACY))),
            Some(0),
            "other parameters",
        ),
        (forged(&key.client, &[0], &[blocks(4)]), Some(0), "differ in number"),
        (forged(&key.client, &[0], &[blocks(usize::MAX), blocks(3)]), Some(1), "differ in number"),
        (forged(&key.client, &[0], &[blocks(2)]), None, "has 4 bits"),
        (forged(&key.client, &[0; 514], &[blocks(1028)]), None, "has 2056 bits"),
        (forged(&key.client, &[0; 2], &[text]), None, "it is a tfhe-rs string"),
    ] {
        let error = key.open(&list).and_then(|list| list.value(index)).err().expect(words);
        assert!(error.to_string().contains(words), "expected {words:?} in: {error}");
    }
    assert_eq!(Key::new(toy::config()).open(&good).err(), Some(Error::NoCastingKey));
}

#[test]
fn a_casting_key_with_too_much_noise_is_not_used() {
    let coarse =
        ShortintKeySwitchingParameters { ks_level: DecompositionLevelCount(1), ..toy::CASTING };
    let config =
        toy::config().use_dedicated_compact_public_key_parameters((toy::PUBLIC_KEY, coarse));
    let client = ClientKey::generate(config);
    let key = Key::of_upload(&client, &file(&CompressedServerKey::new(&client)));
    let list = CompactCiphertextList::builder(&CompactPublicKey::new(&client)).push(1u8).build();
    assert_eq!(key.open(&file(&list)).err(), Some(Error::NoCastingKey));
}

#[test]
fn no_changed_byte_makes_reading_a_list_panic() {
    let key = Key::new(toy::network());
    let public_key = CompactPublicKey::new(&key.client);
    let list =
        file(&CompactCiphertextList::builder(&public_key).push(true).push(1u8).build_packed());
    let mut refused = 0;
    for (at, byte) in (0..list.len()).flat_map(|at| [0, 1, 0xff].map(|byte| (at, byte))) {
        let mut changed = list.clone();
        changed[at] = byte;
        refused += usize::from(key.open(&changed).and_then(|list| list.value(Some(1))).is_err());
    }
    assert!(refused > 300, "{refused}");
}
