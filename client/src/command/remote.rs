//! The commands that queue a job, and that fetch its result.

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use veilhash_keys::CiphertextShape;

use super::arguments::{
    CompareArguments, DigestOptions, FormatName, JobOptions, QueueOptions, SubmitArguments,
};
use super::message::{PartReader, Proofs, parse_hex, proven};
use super::progress::ProgressDisplay;
use super::rows::{Column, TableRows};
use super::work::{NO_PARTS, check_tree};
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::rows::inner_files;
use crate::{Client, FileKind, Hash, KeyId, Layout, Part, Rows};

/// The options of a job to be queued.
pub(super) struct Submission<'a> {
    pub digest: &'a DigestOptions,
    pub queue: &'a QueueOptions,
    pub job: &'a JobOptions,
    pub proofs: Proofs,
    pub environment: &'a Environment,
}

/// What `submit` has read.
enum Submitted {
    One(Hash),
    Rows(Rows),
}

pub(super) async fn submit(arguments: SubmitArguments, environment: &Environment) -> Result<()> {
    let SubmitArguments { input, rows, merkle, digest, proofs, queue, job, server } = arguments;
    let submission = Submission {
        digest: &digest,
        queue: &queue,
        job: &job,
        proofs: proofs.read()?,
        environment,
    };
    let submitted = if let Some(path) = rows {
        let (layout, parts) = input.parts().context(NO_PARTS)?;
        merkle.then(|| check_tree(layout, &digest)).transpose()?;
        Submitted::Rows(submission.table(&path, layout, parts)?)
    } else if let Some(path) = input.file() {
        let check = |header: &[u8]| {
            FileKind::Rows.expect(header).or_else(|_| CiphertextShape::check_header(header))
        };
        let (kind, file) = files::open(path, check)?;
        submission.file(kind, file).with_context(|| path.display().to_string())?
    } else {
        let reader = submission.reader();
        let (layout, parts) = input.read(&reader)?;
        let parts = proven(parts, &submission.proofs.fixed_pieces(&reader)?)?;
        Submitted::One(submission.hash(reader.key()?, layout, parts))
    };
    let client = server.connect().await?;
    let job = match submitted {
        Submitted::One(hash) => client.submit(hash).await?,
        Submitted::Rows(rows) if merkle => client.submit_merkle_root(rows).await?,
        Submitted::Rows(rows) => client.submit_rows(rows).await?,
    };
    output::line(job.id)
}

pub(super) async fn compare(arguments: CompareArguments, environment: &Environment) -> Result<()> {
    let CompareArguments { job, other, queue, options, server } = arguments;
    let client = server.connect().await?;
    let key = match queue.key {
        Some(key) => key,
        None => {
            client
                .job(job.trim_start_matches("job:").split(['#', ':']).next().unwrap_or_default())
                .await?
                .key_id
        }
    };
    let reader = PartReader::new(Some(key), environment);
    let earlier_result =
        |job: &str| reader.part(&format!("job:{}", job.trim_start_matches("job:")));
    let hash = match other.as_str() {
        _ if other.to_lowercase().starts_with("0x") => {
            let value = parse_hex(&other).map_err(anyhow::Error::msg).context("the value")?;
            Hash::compare(key, [earlier_result(&job)?]).equals(value)
        }
        other => Hash::compare(key, [earlier_result(&job)?, earlier_result(other)?]),
    };
    output::line(client.submit(queue.apply(options.apply(hash))).await?.id)
}

pub(super) async fn fetch(client: &Client, id: &str, output: &Path) -> Result<()> {
    if ProgressDisplay::new().until_ended(client, id).await?.result_rows == 0 {
        return files::write(output, &client.result(id).await?);
    }
    let mut result = client.result_rows(id).await?;
    files::write_with(output, |file| Ok(io::copy(&mut result, file).map(drop)?))
}

impl Submission<'_> {
    /// The rows of a table, whose secret cells hold values to encrypt or name ciphertexts.
    pub fn table(&self, path: &Path, layout: Layout, parts: &[String]) -> Result<Rows> {
        let reader = self.reader();
        // The metadata is read as further parts of each row, since it may name columns too.
        let texts = [parts, &self.proofs.pieces].concat();
        let message_parts = parts.len();
        let table = TableRows::open(path, layout, &texts, |text| reader.part(text))?;
        let cell_reader = reader.clone();
        let part = move |column: &Column, cell: &str| {
            cell_reader.of_texts(column.texts(cell)?, column.is_public)
        };
        // The first row shows the key.
        let mut rows = table.map_cells(part).map(move |row| {
            let mut parts = row?;
            let pieces = parts.split_off(message_parts);
            proven(parts, &pieces)
        });
        let first = rows.next().expect("a file of no rows gives an error")?;
        Ok(self
            .hash(reader.key()?, layout, Vec::new())
            .try_rows([Ok(first)].into_iter().chain(rows)))
    }

    /// A file that `encrypt` or the `tfhe` crate wrote.
    fn file(&self, kind: Option<FileKind>, file: Box<dyn Read + Send>) -> Result<Submitted> {
        let reader = self.reader();
        let pieces = self.proofs.fixed_pieces(&reader)?;
        if kind != Some(FileKind::Rows) {
            let part = reader.ciphertext(files::read_rest(file, MAX_CIPHERTEXT_BYTES)?)?;
            let parts = proven(vec![part], &pieces)?;
            return Ok(Submitted::One(self.hash(reader.key()?, Layout::Packed, parts)));
        }
        let mut files = inner_files(FileKind::Rows, file);
        let first = reader.ciphertext(files.next().context("it has no rows")??)?;
        let rows = [Ok(first)].into_iter().chain(files.map(|file| file.map(Part::encrypted)));
        let template = self.hash(reader.key()?, Layout::Packed, Vec::new());
        Ok(Submitted::Rows(template.try_rows(rows.map(move |part| proven(vec![part?], &pieces)))))
    }

    fn reader(&self) -> PartReader {
        PartReader::new(self.queue.key, self.environment)
    }

    fn hash(&self, key: KeyId, layout: Layout, parts: Vec<Part>) -> Hash {
        let hash = self.proofs.apply(self.digest.hash(key, layout, parts));
        self.queue.apply(self.job.apply(hash))
    }
}

impl JobOptions {
    pub fn apply(&self, hash: Hash) -> Hash {
        let arithmetic = self.arithmetic.clone().unwrap_or_default();
        hash.engine(self.engine.engine).checked(self.checked).arithmetic(arithmetic)
    }
}

impl QueueOptions {
    pub fn is_default(&self) -> bool {
        self.key.is_none() && self.request_id.is_none() && matches!(self.format, FormatName::Uint)
    }

    fn apply(&self, hash: Hash) -> Hash {
        hash.format(self.format.into()).request_id(self.request_id.clone().unwrap_or_default())
    }
}
