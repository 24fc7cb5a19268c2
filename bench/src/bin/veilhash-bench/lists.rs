//! Times lists that are encrypted under a public key, beside the `tfhe` crate's own functions.

use std::time::Instant;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tfhe::integer::ciphertext::DataKind;
use tfhe::shortint::parameters::{
    PARAM_KEYSWITCH_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as CASTING,
    PARAM_PKE_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128 as PUBLIC_KEY,
};
use tfhe::zk::{CompactPkeCrs, ZkComputeLoad};
use tfhe::{
    ClientKey, CompactCiphertextList, CompactCiphertextListBuilder, CompactPublicKey,
    CompressedServerKey, ConfigBuilder, ProvenCompactCiphertextList, Tag, shortint,
};
use veilhash::{Client, Hash, KeyId, Part};
use veilhash_circuit::{Algorithm, Request};
use veilhash_gates::{Evaluator, Progress};
use veilhash_keys::{Catalogue, JobDescription, OpenedList, ResultFormat, prepare_key};
use veilhash_tests::{Cluster, serialized};

use crate::measure::{heading, load, timed};

const VALUES: usize = 256;

/// The crate's larger figures are scaled up from this many values or lists.
const SAMPLE: usize = 4;

/// The bits that one proof covers, as in Zama's network.
const PROVEN_BITS: usize = 2048;

/// As long as fhEVM's: three addresses and a chain's id.
const METADATA: &[u8] = &[1; 92];

pub async fn table() -> Result<()> {
    let config =
        ConfigBuilder::default().use_dedicated_compact_public_key_parameters((PUBLIC_KEY, CASTING));
    let secret = ClientKey::generate(config.clone());
    let public_key = CompactPublicKey::new(&secret);
    let server_key = CompressedServerKey::new(&secret);
    let upload = [serialized(&server_key), serialized(&public_key)].concat();
    let builder = |values: usize| {
        let mut builder = CompactCiphertextList::builder(&public_key);
        builder.extend(0..values as u32);
        builder
    };
    let packed = |values| builder(values).build_packed();
    heading(
        "Lists of `uint32` under a public key, on all threads",
        &["Step", "1 value", "256 values in one list", "256 lists"],
    );

    let cluster = Cluster::new(std::env::current_exe()?);
    let coordinator = cluster.coordinator().await;
    let client = Client::connect(&coordinator.address).await?;
    let template = Hash::keccak256(client.upload_key(upload.clone()).await?, []);
    let part = |values| Part::encrypted(serialized(&packed(values)));
    // The first job compiles the circuit that the others share.
    client.submit_rows(template.clone().rows([[part(1)]])).await?;
    let lists = (0..VALUES).map(|_| part(1)).collect();
    row(
        "Submitting, without proofs",
        submit(&client, &template, part(1), part(VALUES), lists).await?,
    );

    let (info, prepared) =
        prepare_key(&upload[..], upload.len() as u64, KeyId::of(&upload), Catalogue::SECURE)?;
    let worker = load(&prepared)?;
    let list = OpenedList::open(&serialized(&packed(VALUES)), &info, worker.parameters())?;
    row("Expanding, on gates", [expand(&worker, &list, 1)?, expand(&worker, &list, VALUES)?]);
    tfhe::set_server_key(server_key.decompress());
    let crates_expand = |list: CompactCiphertextList| timed(|| list.expand().expect("it fits")).1;
    let all = crates_expand(packed(SAMPLE)) * (VALUES / SAMPLE) as f64;
    row("The crate's `expand` (256 from 4)", [crates_expand(packed(1)), all]);

    let crs = CompactPkeCrs::from_config(config.build(), PROVEN_BITS)?;
    let prove = |builder: &CompactCiphertextListBuilder| {
        builder.build_with_proof_packed(&crs, METADATA, ZkComputeLoad::Verify)
    };
    let (one, long) = (prove(&builder(1))?, prove(&builder(VALUES))?);
    let lists = relabelled(&prove(builder(1).extend([0u8; 8].into_iter()))?)?;
    let part =
        |list: &ProvenCompactCiphertextList| Part::encrypted(serialized(list)).proven(METADATA);
    let template = template.crs(serialized(&crs));
    let parts = lists.iter().map(part).collect();
    row(
        "Submitting, with proofs",
        submit(&client, &template, part(&one), part(&long), parts).await?,
    );
    let verify = |lists: &[ProvenCompactCiphertextList]| {
        let is_valid = |list: &ProvenCompactCiphertextList| {
            list.verify(&crs, &public_key, METADATA).is_valid()
        };
        let (are_valid, seconds) = timed(|| lists.iter().all(is_valid));
        ensure!(are_valid, "the crate refuses a proof");
        Ok(seconds)
    };
    let all = verify(&lists[..SAMPLE])? * (VALUES / SAMPLE) as f64;
    row("The crate's `verify` (256 lists from 4)", [verify(&[one])?, verify(&[long])?, all]);
    Ok(())
}

/// A step that does not depend on the number of lists has no figure in the last column.
fn row<const N: usize>(step: &str, seconds: [f64; N]) {
    let cell = |at| seconds.get(at).map(|seconds: &f64| format!("{seconds:.3} s"));
    println!("| {step} | {} |", [0, 1, 2].map(|at| cell(at).unwrap_or_default()).join(" | "));
}

/// The seconds to submit a row of `one`, a row for each value of `long`, and a row for each list.
async fn submit(
    client: &Client,
    template: &Hash,
    one: Part,
    long: Part,
    lists: Vec<Part>,
) -> Result<[f64; 3]> {
    let seconds = async |cells: Vec<Part>| {
        let start = Instant::now();
        client.submit_rows(template.clone().rows(cells.into_iter().map(|cell| [cell]))).await?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    Ok([
        seconds(vec![one]).await?,
        seconds((0..VALUES as u64).map(|index| long.clone().index(index)).collect()).await?,
        seconds(lists.into_iter().map(|list| list.index(0)).collect()).await?,
    ])
}

/// The seconds in which a worker turns a list's first values into wires. It gets each value in a
/// file of its own, so it cannot tell one list from many.
fn expand(worker: &Evaluator, list: &OpenedList, values: usize) -> Result<f64> {
    let expand_value = |index: usize| {
        let value = list.value(Some(index as u64))?;
        let parts = vec![value.shape.part(None)?];
        let request = Request { parts, ..Request::secret_bytes(Algorithm::Keccak256, 0) };
        let job = JobDescription::new(request, ResultFormat::Uint, &[]);
        worker.read_part(&job, 0, &value.file, &Vec::from_iter(0..16), &Progress::default())?;
        anyhow::Ok(())
    };
    let (outcome, seconds) = timed(|| (0..values).into_par_iter().try_for_each(expand_value));
    outcome.map(|()| seconds)
}

/// 256 distinct lists for the price of proving one, whose last eight values are bytes. A proof does
/// not cover the values' types, so each list calls other bytes signed, and must be verified anew.
fn relabelled(list: &ProvenCompactCiphertextList) -> Result<Vec<ProvenCompactCiphertextList>> {
    let (proven, kinds, tag): (
        shortint::ciphertext::ProvenCompactCiphertextList,
        Vec<DataKind>,
        Tag,
    ) = bincode::deserialize(&bincode::serialize(list)?)?;
    let relabel = |signs: usize| {
        let kinds = kinds.iter().enumerate().map(|(place, &kind)| match kind {
            DataKind::Unsigned(blocks) if (signs << 1) >> place & 1 == 1 => {
                DataKind::Signed(blocks)
            }
            kind => kind,
        });
        Ok(bincode::deserialize(&bincode::serialize(&(&proven, Vec::from_iter(kinds), &tag))?)?)
    };
    (0..VALUES).map(relabel).collect()
}
