//! `encrypt`, which writes a whole message, rows of them, or a `tfhe-rs` list of values.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use veilhash_keys::RowsWriter;

use super::arguments::{DigestOptions, EncryptArguments};
use super::message::{ClearMessage, ClearPart, each_part};
use super::own_key::Encryptor;
use super::progress::ProgressDisplay;
use super::rows::ClearRows;
use super::work::Work;
use super::{Environment, files};
use crate::{Crs, FileKind, KeyKind, Layout, Parameters, Value};

pub(super) fn encrypt(arguments: EncryptArguments, environment: &Environment) -> Result<()> {
    let EncryptArguments { messages, parts, public_key, crs, metadata, output } = arguments;
    let is_tfhe_rs =
        public_key.is_some() || environment.default_parameters().kind == KeyKind::TfheRs;
    let encryptor = || match &public_key {
        Some(path) => Ok(Encryptor::TfheRs(environment.public_key(path)?, None)),
        None => Encryptor::of(&environment.home()?),
    };
    ensure!(
        is_tfhe_rs || (parts.is_empty() && crs.is_none()),
        "only a tfhe-rs key has lists and proofs, so give --public-key FILE; for one message of \
         several parts, use --packed or --abi"
    );

    let takes_parts = is_tfhe_rs && messages.rows.is_none();
    let values = match &messages.message.message {
        Some(first) if takes_parts && (ClearPart::is_meant_by(first) || !parts.is_empty()) => {
            let parts = [vec![first.clone()], parts].concat();
            let values = each_part(&parts, |text| ClearPart::parse(text)?.into_secret_values());
            match values {
                Err(error) if parts.len() == 1 => bail!("{error:#}; for a text, use --text"),
                values => values?.concat(),
            }
        }
        _ => {
            let work = messages.read()?;
            let (count, _) = work.check(&DigestOptions::default(), &Parameters::FAST)?;
            match work {
                Work::One(message) => vec![message.whole()?],
                Work::Each(rows) | Work::Tree(rows) => {
                    return write_rows(&rows, count, &encryptor()?, &output);
                }
            }
        }
    };

    let encryptor = encryptor()?;
    files::check_writable(&output)?;
    let file = match (&encryptor, crs) {
        (Encryptor::TfheRs(key, _), Some(crs)) => {
            let metadata = packed(&metadata).context("--metadata")?;
            let crs =
                Crs::open(&files::read_crs(&crs)?).with_context(|| crs.display().to_string())?;
            key.encrypt_with_proof(values, &crs, &metadata)?
        }
        (Encryptor::TfheRs(key, _), None) => key.encrypt(values)?,
        (Encryptor::Native(_), _) => match <[Value; 1]>::try_from(values) {
            Ok([message]) => encryptor.file(message)?,
            Err(_) => bail!("a native key encrypts one message"),
        },
    };
    files::write(&output, &file)
}

fn write_rows(rows: &ClearRows, count: u64, encryptor: &Encryptor, output: &Path) -> Result<()> {
    files::write_with(output, |file| {
        let progress = ProgressDisplay::new();
        let mut writer = RowsWriter::new(FileKind::Rows);
        let rows = rows.map(|message| encryptor.file(message.whole()?));
        for row in progress.while_encrypting(rows, count) {
            file.write_all(&writer.piece(&row?))?;
        }
        Ok(file.write_all(&writer.finish())?)
    })
}

/// `abi.encodePacked` of parts as typed.
fn packed(parts: &[String]) -> Result<Vec<u8>> {
    let parts = each_part(parts, ClearPart::parse)?;
    Ok(ClearMessage { layout: Layout::Packed, parts }.whole()?.bytes)
}
