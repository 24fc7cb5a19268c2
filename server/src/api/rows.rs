//! Submitting a job that has rows. Each row is checked as it arrives, and stored with its page.

use std::collections::BTreeMap;

use tonic::Streaming;
use veilhash_circuit::merkle::{self, Node};
use veilhash_circuit::{Algorithm, Layout, Part, Request};
use veilhash_keys::CiphertextShape;
use veilhash_proto::v1 as api;
use veilhash_scheduler::JobId;

use super::access::Allowance;
use super::fingerprint::Fingerprint;
use super::pages::PageWriter;
use super::row_stream::RowStream;
use super::submission::{Secrets, Submission};
use super::{Call, Refusal, convert};
use crate::proofs::CrsFile;
use crate::rows::RowsMode;
use crate::store::{NewJob, Source, StoredSpec};

/// A job whose full digests would take more keeps none, and later jobs cannot take its rows. On
/// gates they are twenty times the size of the results, and most jobs' are never read.
const MAX_KEPT_DIGEST_BYTES: u64 = 8 << 30;

impl Call {
    /// Takes the rows that follow a spec, and queues their job unless it is a repeated one.
    pub async fn submit_rows(
        &self,
        spec: &api::JobSpec,
        crs: Option<CrsFile>,
        mode: RowsMode,
        stream: Streaming<api::SubmitJobRequest>,
        allowance: Allowance,
    ) -> Result<JobId, Refusal> {
        if !spec.parts.is_empty() {
            return Err(Refusal::invalid("a job that has rows has no parts in its spec"));
        }
        let mut rows = RowStream::new(stream, Fingerprint::new(spec, crs.as_ref())?, allowance);
        if self.store().job_by_request_id(&self.tenant, &spec.request_id).await?.is_some() {
            while rows.next().await?.is_some() {}
        } else {
            self.check_queue(1).await?;
            let mut submission = Submission::new(self, spec, crs).await?;
            let (job, _pages) = take_in(&mut submission, mode, &mut rows).await?;
            self.check_room(job.reserved).await?;
            if self.add_jobs(&[job]).await? {
                return Ok(submission.id);
            }
        }
        let earlier = self.repeated(&spec.request_id, &rows.fingerprint.finish()).await?;
        earlier.ok_or(Refusal::Dismissed("the job of that request id has just gone; submit again"))
    }
}

/// Writes all the rows' pages. They are discarded with the writer, unless the job is queued by then.
async fn take_in(
    submission: &mut Submission<'_>,
    mode: RowsMode,
    rows: &mut RowStream,
) -> Result<(NewJob, PageWriter), Refusal> {
    let mut sources = BTreeMap::new();
    let mut started: Option<(PageWriter, Request)> = None;
    while let Some(row) = rows.next().await? {
        let number = rows.count;
        let is_only_row = number == 1 && rows.has_ended;
        let add = async {
            let page_bytes = started.as_ref().map_or(0, |(pages, _)| pages.memory());
            let hold = |bytes| rows.hold_besides(page_bytes + bytes);
            let (parts, secrets) = submission.parts(&row.parts, Some(number), hold).await?;
            sources.extend(secrets.sources.iter().map(|source| (source.job, *source)));
            let request = match mode {
                RowsMode::Each => submission.request(parts)?,
                RowsMode::MerkleRoot => leaf(submission, parts, is_only_row)?,
            };
            let (pages, _) = match &mut started {
                Some(started) => started,
                None => {
                    let last = match mode {
                        RowsMode::Each => request.clone(),
                        RowsMode::MerkleRoot => as_root(submission, request.clone())?,
                    };
                    started.insert((
                        PageWriter::new(submission, mode, submission.engine(&last, !is_only_row)?),
                        last,
                    ))
                }
            };
            rows.hold_besides(pages.memory() + secrets.source_bytes + submission.list_bytes())?;
            pages.push(submission, request, secrets).await
        };
        add.await.map_err(|refusal| refusal.in_row(number))?;
    }
    let (mut pages, request) = started.ok_or_else(|| Refusal::invalid("the job has no rows"))?;
    if mode == RowsMode::MerkleRoot {
        add_nodes(submission, &mut pages, rows.count as usize).await?;
    }
    pages.finish(submission).await?;

    let mut groups = pages.groups.clone();
    let mut cost = pages.cost;
    if mode == RowsMode::MerkleRoot {
        // Only the last group's result is stored, and it has one row.
        cost.result_bytes = cost.result_bytes.div_ceil(groups.count());
    } else if cost.full_digest_bytes > MAX_KEPT_DIGEST_BYTES {
        groups.keeps_digests = false;
        cost.full_digest_bytes = 0;
    }
    let spec = StoredSpec {
        groups: Some(groups),
        ..submission.stored_spec(request, sources.into_values().collect())
    };
    let mut job = submission.new_job(rows.fingerprint.finish(), spec, pages.engine, cost).await?;
    job.summary.rows = rows.count;
    job.pages = pages.written;
    Ok((job, pages))
}

fn leaf(submission: &Submission<'_>, parts: Vec<Part>, is_root: bool) -> Result<Request, Refusal> {
    let leaf = Request::leaf_of_merkle_tree(parts, submission.parameters.kind.output_encoding());
    if is_root { as_root(submission, leaf) } else { Ok(leaf) }
}

/// A leaf or a node as the tree's root, to which the spec's slice and comparand apply.
fn as_root(submission: &Submission<'_>, node: Request) -> Result<Request, Refusal> {
    let spec = submission.spec;
    let is_standard = convert::algorithm(spec.algorithm)? == Algorithm::Keccak256
        && (spec.layout() == api::Layout::Unspecified
            || convert::layout(spec.layout)? == Layout::Abi)
        && !spec.compare;
    if !is_standard {
        return Err(Refusal::invalid("a Merkle tree's leaves are Keccak-256 of abi.encode"));
    }
    Ok(Request { layout: node.layout, ..submission.request(node.parts)? })
}

/// Adds a Merkle tree's inner nodes as further rows, from the last node to the root.
async fn add_nodes(
    submission: &Submission<'_>,
    pages: &mut PageWriter,
    leaves: usize,
) -> Result<(), Refusal> {
    let output = submission.parameters.kind.output_encoding();
    let any_leaf = Request::leaf_of_merkle_tree(Vec::new(), output);
    let child = CiphertextShape::of_result(&any_leaf).part(None).map_err(Refusal::invalid)?;
    let node = Request::node_of_merkle_tree([child.clone(), child], output);
    let source_bytes = 2 * submission.part_bytes(pages.engine, &node)?;
    let row_of = |node| match node {
        Node::Leaf(row) => row as u64,
        Node::Inner(position) => (2 * (leaves - 1) - position) as u64,
    };
    for level in merkle::levels(leaves) {
        pages.start_level(submission).await?;
        for position in level.rev() {
            let children = merkle::children(position, leaves).map(row_of).into_iter().enumerate();
            let sources =
                children.map(|(part, row)| Source { part, job: submission.id, row }).collect();
            let request =
                if position == 0 { as_root(submission, node.clone())? } else { node.clone() };
            pages
                .push(submission, request, Secrets { files: Vec::new(), sources, source_bytes })
                .await?;
        }
    }
    Ok(())
}
