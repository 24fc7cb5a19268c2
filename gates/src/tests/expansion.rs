//! Measures the noise with which a compact list's ciphertexts reach their blind rotations, under the
//! `tfhe` crate's default parameters.

use std::sync::Mutex;

use tfhe::shortint::client_key::atomic_pattern::AtomicPatternClientKey;
use tfhe::shortint::parameters::{
    PARAM_KEYSWITCH_TO_BIG_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as TO_BIG,
    PARAM_KEYSWITCH_TO_SMALL_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as TO_SMALL,
    PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as PUBLIC_KEY,
    ShortintKeySwitchingParameters,
};
use tfhe::{
    ClientKey, CompactCiphertextList, CompactPublicKey, CompressedServerKey, ConfigBuilder,
};
use veilhash_circuit::{FailureBound, MAX_LOG2_GATE_FAILURE};
use veilhash_keys::evaluation::{Engine, Lookup, RotationKey};

use super::noise::Estimate;
use super::tfhe_rs::{file, prepare};
use super::*;
use crate::backend::HostGates;

/// An engine that decrypts the inputs of blind rotations, and does none.
struct Probe<'a> {
    gates: HostGates<'a>,
    lwe_key: &'a [u64],
    phases: Mutex<Vec<Torus>>,
}

impl Engine for Probe<'_> {
    type Error = Error;

    fn keyswitch_wires(&self, wires: &[Wire]) -> Result<Vec<Vec<u32>>, Error> {
        self.gates.keyswitch_wires(wires)
    }

    fn look_up(&self, key: RotationKey, lookups: &[&Lookup]) -> Result<Vec<Wire>, Error> {
        let step = Torus::one_over(2 * key.shape(self.gates.parameters).polynomial_size.0 as u32);
        for Lookup { mask, body, .. } in lookups {
            let masked: usize =
                mask.iter().zip(self.lwe_key).map(|(a, &bit)| a * bit as usize).sum();
            // The modulus switch rounds down, so its result stands for the middle of a step.
            let phase = (*body as i32 - masked as i32) * step + Torus(step.0 / 2);
            self.phases.lock().unwrap().push(phase);
        }
        Ok(vec![vec![0]; lookups.len()])
    }
}

/// Casts so many ciphertexts of zeros, and holds their noise against the key's stated bound.
fn check(casting: ShortintKeySwitchingParameters, samples: usize) {
    let config =
        ConfigBuilder::default().use_dedicated_compact_public_key_parameters((PUBLIC_KEY, casting));
    let client = ClientKey::generate(config);
    let public_key = CompactPublicKey::new(&client);
    let key = prepare(&[file(&CompressedServerKey::new(&client)), file(&public_key)].concat());
    let evaluator =
        Evaluator::load(&key.unwrap(), Catalogue::SECURE, &BackendChoice::cpu()).unwrap();
    let AtomicPatternClientKey::Standard(secrets) =
        client.into_raw_parts().0.into_raw_parts().atomic_pattern
    else {
        unreachable!("the default is the standard pattern")
    };
    let (wire_key, lwe_key, ..) = secrets.into_raw_parts();

    let mut builder = CompactCiphertextList::builder(&public_key);
    let list = file(&builder.extend((0..samples / 32).map(|_| 0u128)).build_packed());
    let list = OpenedList::open(&list, evaluator.info(), &Parameters::TFHE_RS).unwrap();
    let progress = Progress::default();
    let gates = evaluator.gates(&progress);
    let probe = Probe { gates, lwe_key: lwe_key.as_ref(), phases: Mutex::default() };
    let low_blocks = Vec::from_iter((0..64).step_by(2));
    for index in 0..samples as u64 / 32 {
        let value = list.value(Some(index)).unwrap();
        let parts = vec![value.shape.part(None).unwrap()];
        let request = Request { parts, ..Request::secret_bytes(Algorithm::Keccak256, 0) };
        let job = JobDescription::new(request, ResultFormat::Uint, &[]);
        evaluator.codec().read_part(&probe, &job, 0, &value.file, &low_blocks).unwrap();
        if index == 0 {
            let wires =
                evaluator.read_part(&job, 0, &value.file, &Vec::from_iter(0..64), &progress);
            let errors = wires.unwrap().into_iter().map(|wire| phase(&wire, wire_key.as_ref()));
            assert!(Estimate::new(errors, 2).lower() <= Parameters::TFHE_RS.noise_model().block);
        }
    }

    // Zero's entry of the table is the first 32nd of the torus.
    let margin = Torus::one_over(64);
    let errors = probe.phases.into_inner().unwrap().into_iter().map(|phase| phase - margin);
    let measured = Estimate::new(errors, 1);
    let failure = |variance| FailureBound::of_gate(margin, variance).log2_per_gate;
    let stated = f64::from(evaluator.info().compact.as_ref().unwrap().log2_failure);
    println!("stated: 2^{stated}; as measured: 2^{:.1}", failure(measured.mean));
    assert!(stated <= MAX_LOG2_GATE_FAILURE);
    assert!(failure(measured.lower()) <= stated && stated < failure(1.2 * measured.upper()));
}

#[test]
fn casting_to_the_small_key_has_the_noise_that_is_accounted_for() {
    check(TO_SMALL, 8192);
}

#[test]
fn casting_to_the_big_key_has_the_noise_that_is_accounted_for() {
    check(TO_BIG, 2048);
}
