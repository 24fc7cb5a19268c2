//! Every parser of outside bytes, on damaged input: an answer or an error, and never a panic.

use std::assert_matches;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tfhe::prelude::*;
use tfhe::{CompressedFheBool, CompressedFheUint8, FheBool, FheUint8};
use veilhash::{KeyId, SolidityType};
use veilhash_circuit::Circuit;
use veilhash_gates::{BackendChoice, Evaluator, Parts, Progress, Run};
use veilhash_keys::{FileKind, KeyInfo, ResultFormat};
use veilhash_proto::v1 as api;

use crate::support::*;
use crate::tfhe_rs::{config, file, keys, list};

struct Samples {
    secret: SecretKey,
    evaluators: [Evaluator; 2],
    files: Vec<Vec<u8>>,
}

static SAMPLES: LazyLock<Samples> = LazyLock::new(|| {
    let (secret, native) = SecretKey::generate(&toy::NATIVE);
    let (client, server) = keys(config());
    let server = file(&server);
    let (_, prepared) = veilhash_keys::prepare_key(
        &server[..],
        server.len() as u64,
        KeyId::of(&server),
        toy::CATALOGUE,
    )
    .unwrap();
    let evaluators = [&native, &prepared]
        .map(|key| Evaluator::load(key, toy::CATALOGUE, &BackendChoice::cpu()).unwrap());

    let job = veilhash_keys::JobDescription::new(
        veilhash_circuit::Request::secret_bytes(Algorithm::Keccak256, 0),
        ResultFormat::Uint,
        &[],
    );
    let digest = evaluators[0]
        .evaluate(&job, &Circuit::new(&job.request).unwrap(), &Parts::new(), &Progress::default())
        .unwrap()
        .result;
    let byte = FheUint8::encrypt(1u8, &client);
    let bit = FheBool::encrypt(true, &client);
    let mut files = vec![
        secret.to_file().to_vec(),
        native,
        secret.encrypt(b"hello"),
        digest,
        file(&byte),
        file(&bit),
    ];
    files.extend([
        file(&byte.compress()),
        file(&bit.compress()),
        file(&list(byte)),
        file(&list(bit)),
    ]);
    files.extend([
        file(&CompressedFheUint8::encrypt(1u8, &client)),
        file(&CompressedFheBool::encrypt(true, &client)),
    ]);
    Samples { secret, evaluators, files }
});

/// Changes bytes near either end, where the structure is. Our own files get a fresh checksum.
fn damaged(sample: Index, edits: &[(bool, Index, u8, usize)], cut: Option<Index>) -> Vec<u8> {
    let mut file = sample.get(&SAMPLES.files).clone();
    let is_ours = file.starts_with(b"VEILHASH");
    file.truncate(file.len() - if is_ours { 32 } else { 0 });
    for &(from_the_end, at, byte, run) in edits {
        let at = at.index(file.len().min(400));
        let at = if from_the_end { file.len() - 1 - at } else { at };
        file[at..].iter_mut().take(run).for_each(|old| *old = byte);
    }
    file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
    if is_ours {
        file.extend(*blake3::hash(&file).as_bytes());
    }
    file
}

proptest! {
    #![proptest_config(seeded(12_000))]

    #[test]
    fn files(
        sample: Index,
        edits in prop::collection::vec((any::<bool>(), any::<Index>(), prop_oneof![Just(0), Just(1), Just(255), any::<u8>()], prop_oneof![4 => Just(1), 1 => Just(16)]), 1..3),
        cut in prop::option::weighted(0.1, any::<Index>()),
    ) {
        let file = damaged(sample, &edits, cut);
        let _ = (FileKind::of(&file), KeyId::of_message(&file), SecretKey::open(&file, toy::CATALOGUE), SAMPLES.secret.decrypt(&file));
        prop_assert_eq!(KeyInfo::of_native(&file, toy::CATALOGUE).is_ok(), Evaluator::load(&file, toy::CATALOGUE, &BackendChoice::cpu()).is_ok());

        // Whatever a coordinator accepts, a worker can read.
        for evaluator in &SAMPLES.evaluators {
            let Ok(shape) = evaluator.info().inspect(evaluator.parameters(), &file) else { continue };
            let request = veilhash_circuit::Request { parts: vec![shape.part(None).unwrap()], ..veilhash_circuit::Request::secret_bytes(Algorithm::Keccak256, 0) };
            let job = veilhash_keys::JobDescription::new(request, ResultFormat::Uint, &[]);
            let parts = Parts::from([(0, file.clone())]);
            let circuit = circuit_of(&job.request);
            let mut runs = [Run { job: &job, circuit: &circuit, parts: &parts, stages: 0..circuit.stages().len().min(1), state: Vec::new() }];
            prop_assert_eq!(evaluator.advance(&mut runs, &Progress::default()), Ok(()));
        }
    }
}

fn circuit_of(request: &veilhash_circuit::Request) -> std::rc::Rc<Circuit> {
    thread_local!(static COMPILED: std::cell::RefCell<std::collections::HashMap<veilhash_circuit::Request, std::rc::Rc<Circuit>>> = Default::default());
    COMPILED.with_borrow_mut(|compiled| {
        compiled
            .entry(request.clone())
            .or_insert_with(|| Circuit::new(request).unwrap().into())
            .clone()
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn typed_values(kind in "(u?int|bytes)[0-9]{0,3}|bool|address|string|.{0,6}", text in "-?(0x)?[0-9a-f]{0,66}|[0-9.e]{1,9}( ether)?|.{0,9}") {
        let _ = (text.parse::<Algorithm>(), text.parse::<KeyId>());
        if let Ok(kind) = kind.parse::<SolidityType>()
            && let Ok(value) = Value::parse(kind, &text)
        {
            prop_assert!(kind.length().is_none_or(|length| length == value.bytes.len()));
        }
    }
}

/// Random bytes are almost never a job, so this damages true descriptions.
#[test]
fn job_descriptions() {
    let plain = veilhash_circuit::Request::secret_bytes(Algorithm::Keccak256, 2);
    let public = veilhash_circuit::Part {
        kind: SolidityType::Bool,
        content: veilhash_circuit::Content::Public(vec![1]),
    };
    let with_every_option = veilhash_circuit::Request {
        algorithm: Algorithm::Shake128,
        length: Some(4),
        parts: vec![plain.parts[0].clone(), public],
        slice: Some(1..3),
        equals: Some(vec![0; 2]),
        ..plain.clone()
    };
    let mut unreadable = 0;
    let mut invalid = 0;
    let mut compiled = 0;
    for request in [plain, with_every_option] {
        let original =
            veilhash_keys::JobDescription::new(request, ResultFormat::Uint, &[]).encode();
        // The last 32 bytes are a seed, which may be anything.
        for (at, byte) in (0..original.len() - 32).flat_map(|at| [(at, 0), (at, 2), (at, 255)]) {
            let mut damaged = original.clone();
            if std::mem::replace(&mut damaged[at], byte) == byte {
                continue;
            }
            let Ok(job) = veilhash_keys::JobDescription::decode(&damaged) else {
                unreadable += 1;
                continue;
            };
            let outcome = Circuit::new(&job.request).map(drop);
            assert_eq!(outcome, job.request.check(), "byte {at} set to {byte}");
            *(if outcome.is_ok() { &mut compiled } else { &mut invalid }) += 1;
        }
    }
    println!("{unreadable} unreadable, {invalid} invalid, {compiled} compiled");
    assert!(unreadable > 50 && invalid > 50 && compiled > 10);
}

#[tokio::test]
async fn tfhe_rs_keys() {
    let service = Service::start(1).await;
    let (_, server) = keys(config());
    let originals = [file(&server), file(&server.decompress())];
    let mut runner = TestRunner::new(seeded(1));
    for original in originals.iter().cycle().take(60) {
        let (at, byte): (Index, u8) = any::<(Index, u8)>().new_tree(&mut runner).unwrap().current();
        // Aim at the file's small numbers, which are its dimensions and lengths.
        let shapes: Vec<usize> =
            (0..original.len() - 8).filter(|&at| original[at + 2..at + 8] == [0; 6]).collect();
        let mut damaged = original.clone();
        damaged[*at.get(&shapes)] = byte;
        match service.client.upload_key(damaged).await {
            // Whatever a coordinator accepts, a worker can load.
            Ok(key) => drop(service.client.hash(Hash::keccak256(key, [])).await.unwrap()),
            Err(error) => assert!(
                matches!(error, Error::Format(_)) || error.reason() == Some("INVALID_KEY"),
                "{error}"
            ),
        }
    }
}

#[tokio::test]
async fn job_specs() {
    let service = Service::start(0).await;
    let mut stub = service.stub().await;
    let mut runner = TestRunner::new(seeded(1));
    let text = || prop_oneof![4 => Just(String::new()), 1 => "[ -~]{0,9}", 1 => "(?s).{0,3}|\\x00|bool|int8"];
    let number = || prop_oneof![6 => 0..3u32, 1 => 0..40u32, 1 => any::<u32>()];
    let ciphertext = bytes::Bytes::from(service.key.encrypt(b"a"));
    let value = prop_oneof![
        3 => prop::collection::vec(any::<u8>(), 0..3).prop_map(|bytes| api::part::Value::PublicValue(bytes.into())),
        3 => Just(api::part::Value::Ciphertext(ciphertext)),
        1 => text().prop_map(api::part::Value::JobId),
    ];
    let parts = prop::collection::vec((text(), prop::option::weighted(0.95, value)), 0..3);
    let options =
        (prop::option::weighted(0.2, number()), prop::option::weighted(0.2, (number(), number())));
    let specs = (parts, (number(), number()), options, (text(), text()));

    let mut accepted = 0;
    for _ in 0..300 {
        let (parts, (algorithm, layout), (length, slice), (request_id, arithmetic)) =
            specs.new_tree(&mut runner).unwrap().current();
        let spec = api::JobSpec {
            key_id: service.key.id().to_string(),
            parts: parts
                .into_iter()
                .map(|(r#type, value)| api::Part { r#type, value, ..Default::default() })
                .collect(),
            algorithm: algorithm as i32,
            layout: layout as i32,
            slice: slice.map(|(start, end)| api::ByteRange { start, end }),
            length,
            request_id,
            arithmetic,
            ..Default::default()
        };
        let message = api::SubmitJobRequest {
            content: Some(api::submit_job_request::Content::Spec(spec.clone())),
        };
        match stub.submit_job(futures::stream::iter([message])).await {
            Ok(_) => accepted += 1,
            Err(status) => assert_matches!(
                status.code(),
                tonic::Code::InvalidArgument | tonic::Code::AlreadyExists,
                "{status} for {spec:?}"
            ),
        }
    }
    assert!(accepted > 20 && !service.coordinator.process.log().contains("panicked"));
}
