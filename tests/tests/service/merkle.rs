//! Merkle roots, each as one job. On gates the leaves are public, so that only the nodes take time.

use sha3::{Digest, Keccak256};

use crate::grpc::api::Engine::{Batch, Gates};
use crate::grpc::*;
use crate::support::*;

/// The root of the leaves `uint8(0)`, `uint8(1)` and so on, as OpenZeppelin's `makeMerkleTree` fills
/// its array.
fn root(leaves: usize) -> Vec<u8> {
    let mut tree = vec![Vec::new(); 2 * leaves - 1];
    for (leaf, node) in tree.iter_mut().rev().take(leaves).enumerate() {
        *node =
            Keccak256::digest(Keccak256::digest([&[0; 31][..], &[leaf as u8]].concat())).to_vec();
    }
    for node in (0..leaves - 1).rev() {
        let mut pair = tree[2 * node + 1..=2 * node + 2].to_vec();
        pair.sort();
        tree[node] = Keccak256::digest(pair.concat()).to_vec();
    }
    tree.swap_remove(0)
}

async fn submit(
    service: &Service,
    spec: api::JobSpec,
    leaves: u8,
    part: fn(&[u8]) -> api::Part,
) -> api::Job {
    let spec = api::JobSpec { rows: api::RowsMode::MerkleRoot.into(), ..spec };
    let rows = (0..leaves).map(|leaf| vec![typed("uint8", part(&[leaf]))]).collect();
    service.send_rows(spec, rows).await.unwrap()
}

#[tokio::test]
async fn a_root_on_gates_is_one_value_that_later_jobs_take() {
    let service = Service::start(2).await;
    let tree = submit(&service, each_row(Gates), 3, public).await;
    assert_eq!((tree.rows, tree.result.unwrap().rows), (3, 0));
    let compared = message(Gates, vec![result_of(&tree, None)]);
    let compared = api::JobSpec { compare: true, equals: Some(root(3).into()), ..compared };
    let compared = service.send_message(compared).await.unwrap();
    assert_eq!(service.value(&tree).await, Plaintext::Bytes(root(3)));
    assert_eq!(service.value(&compared).await, Plaintext::Boolean(true));
    until("only the two results are left", async || service.objects("digest").await.len() == 2)
        .await;
}

#[tokio::test]
async fn a_slice_applies_to_the_root_even_if_that_is_a_leaf() {
    let service = Service::start(2).await;
    let spec = api::JobSpec { slice: Some(api::ByteRange { start: 1, end: 3 }), ..each_row(Gates) };
    for leaves in [1, 2] {
        let tree = submit(&service, spec.clone(), leaves, public).await;
        assert_eq!(
            service.value(&tree).await,
            Plaintext::Bytes(root(leaves.into())[1..3].to_vec())
        );
    }
}

#[tokio::test]
async fn a_root_on_the_batch_engine_spans_groups_and_uneven_levels() {
    let service = Service::with_batch_key(cluster().await, 2).await;
    let tree = submit(&service, each_row(Batch), 11, secret).await;
    assert_eq!(service.value(&tree).await, Plaintext::Bytes(root(11)));
}
