//! One block of Keccak-256 under each kind of key, and how to tell that its result is right.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use sha3::{Digest, Keccak256};
use tfhe::FheUint256;
use tfhe::integer::U256;
use tfhe::prelude::{FheDecrypt, FheEncrypt};
use tfhe::safe_serialization::safe_deserialize;
use veilhash::Hash;
use veilhash_bench::BLOCK;
use veilhash_circuit::{Algorithm, Content, Encoding, Part, Request, SolidityType};
use veilhash_gates::{BackendChoice, Evaluator, Progress};
use veilhash_keys::{Catalogue, KeyId, Plaintext, SecretKey, prepare_key};
use veilhash_tests::serialized;

use crate::measure::{KeyPair, Sample, TFHE_RS, stage_seconds, timed};

/// A key, and a job under it whose right result is known.
pub struct Case {
    pub name: String,
    /// The key's file, as a client uploads it.
    pub upload: Cow<'static, [u8]>,
    pub sample: Sample,
    /// The native secret key. A `tfhe-rs` case has none.
    secret: Option<&'static SecretKey>,
}

impl Case {
    /// The hash of [`BLOCK`] under a native key.
    pub fn native((secret, file): &'static KeyPair) -> Result<Self> {
        Ok(Self {
            name: format!("`{}`", secret.parameters().name),
            upload: file.into(),
            sample: Sample::native(Algorithm::Keccak256, &BLOCK, secret)?,
            secret: Some(secret),
        })
    }

    /// The hash of a `FheUint256` that holds the start of [`BLOCK`], as a `FheUint256`.
    pub fn uint256() -> Result<Self> {
        let part = Part {
            kind: SolidityType::Uint(32),
            content: Content::Secret { length: 32, encoding: Encoding::Blocks },
        };
        let request = Request {
            parts: vec![part],
            output: Encoding::Blocks,
            ..Request::secret_bytes(Algorithm::Keccak256, 0)
        };
        let value = FheUint256::encrypt(uint256(&BLOCK[..32]), &TFHE_RS.0);
        Ok(Self {
            name: "`tfhe-rs`, `FheUint256` in and out".to_owned(),
            upload: serialized(&TFHE_RS.1).into(),
            sample: Sample::new(request, serialized(&value))?,
            secret: None,
        })
    }

    pub fn load(&self, backend: &BackendChoice) -> Result<Evaluator> {
        let upload = &self.upload[..];
        let id = KeyId::of(&self.upload);
        let file = match self.secret {
            Some(_) => Cow::from(upload),
            None => prepare_key(upload, upload.len() as u64, id, Catalogue::SECURE)?.1.into(),
        };
        Ok(Evaluator::load(&file, Catalogue::SECURE, backend)?)
    }

    /// This case's job, as the client library describes one.
    pub fn hash(&self, key: KeyId) -> Hash {
        Hash::keccak256(key, [veilhash::Part::encrypted(self.sample.parts[&0].clone())])
    }

    pub fn check(&self, result: &[u8]) -> Result<()> {
        let is_right = match self.secret {
            Some(secret) => secret.decrypt(result)? == digest_of_block(),
            None => {
                let value: FheUint256 =
                    safe_deserialize(result, 1 << 30).map_err(anyhow::Error::msg)?;
                uint256(&Keccak256::digest(&BLOCK[..32])) == value.decrypt(&TFHE_RS.0)
            }
        };
        ensure!(is_right, "the digest under {} is wrong", self.name);
        Ok(())
    }

    /// The seconds of the whole job, whose result is then checked.
    pub fn whole_seconds(&self, key: &Evaluator) -> Result<f64> {
        let Sample { job, circuit, parts } = &self.sample;
        let (outcome, seconds) = timed(|| key.evaluate(job, circuit, parts, &Progress::default()));
        self.check(&outcome?.result)?;
        Ok(seconds)
    }

    /// The seconds for each of `copies` jobs. The rounds between the second and the last are not
    /// run: they do the same work as the second, so they are given its time.
    pub fn scaled_seconds(&self, key: &Evaluator, copies: usize) -> Result<f64> {
        let Sample { job, circuit, .. } = &self.sample;
        let mut runs: Vec<_> = (0..copies).map(|_| self.sample.run()).collect();
        let stages = circuit.stages().len();
        let mut seconds = Vec::new();
        for stage in 0..stages {
            let is_skipped = (3..stages - 2).contains(&stage);
            seconds.push(if is_skipped {
                seconds[2]
            } else {
                stage_seconds(key, &mut runs, stage)?
            });
        }
        let (finished, finishing) =
            timed(|| key.finish(job, circuit, runs.remove(0).state, &Progress::default()));
        finished?;
        Ok(seconds.iter().sum::<f64>() / copies as f64 + finishing)
    }
}

pub fn digest_of_block() -> Plaintext {
    Plaintext::Bytes(Keccak256::digest(BLOCK).to_vec())
}

pub fn uint256(bytes: &[u8]) -> U256 {
    let mut value = U256::default();
    value.copy_from_be_byte_slice(bytes);
    value
}
