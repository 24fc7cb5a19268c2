//! Reads the parts of `submit`, which may name ciphertexts and earlier jobs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use veilhash_keys::{CiphertextShape, ListKind};

use super::{SubmittedInput, each_part, read_typed_data, split_index, split_part};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::command::own_key::Encryptor;
use crate::command::{Environment, files};
use crate::hash::{Leaf, Node, Origin, Tree, eip191_parts};
use crate::typed_data::Field;
use crate::value::split_elements;
use crate::{FileKind, FormatError, KeyId, KeyKind, Layout, Part, SolidityType, Value};

/// Reads a submission's parts, and learns its key from them if none was named. Its clones share
/// what it has learnt.
#[derive(Clone)]
pub(in crate::command) struct PartReader {
    environment: Environment,
    key: Arc<OnceLock<KeyId>>,
    /// The user's own key, once a value has needed it.
    encryptor: Arc<OnceLock<Encryptor>>,
    lists: Arc<Mutex<ListFiles>>,
}

/// The lists that were read last, since many cells may name one.
#[derive(Default)]
struct ListFiles {
    files: HashMap<PathBuf, Bytes>,
    bytes: u64,
}

impl SubmittedInput {
    pub fn read(&self, reader: &PartReader) -> Result<(Layout, Vec<Part>)> {
        if let Some((layout, parts)) = self.parts() {
            return Ok((layout, each_part(parts, |text| reader.part(text))?));
        }
        let parts = if let Some(message) = &self.eip191 {
            eip191_parts(reader.file_or_part(message)?)?.into()
        } else if let Some(path) = &self.typed_data {
            read_typed_data(path)?.into_parts(&mut |kind, field| reader.leaf(kind, field))?
        } else if let [only] = &self.files[..] {
            vec![reader.file_or_part(only)?]
        } else {
            each_part(&self.files, |text| reader.part(&text.to_string_lossy()))?
        };
        Ok((Layout::Packed, parts))
    }

    /// The file, if the message is one whole file.
    pub fn file(&self) -> Option<&Path> {
        let [path] = &self.files[..] else { return None };
        (path.exists() || !path.to_string_lossy().contains([':', '#'])).then_some(path)
    }
}

impl PartReader {
    pub fn new(key: Option<KeyId>, environment: &Environment) -> Self {
        let key = Arc::new(key.map(OnceLock::from).unwrap_or_default());
        Self {
            environment: environment.clone(),
            key,
            encryptor: Arc::default(),
            lists: Arc::default(),
        }
    }

    /// The job's key: the one that was named or that the parts showed, or else the user's own.
    pub fn key(&self) -> Result<KeyId> {
        match self.key.get() {
            Some(&key) => Ok(key),
            None => Ok(self.environment.home()?.key_id().context("give --key ID")?),
        }
    }

    /// Reads `job:ID[#ROW][:TYPE]`, `public:TYPE:VALUE` or `TYPE:VALUE`. In the last, the value or
    /// any element may be `@FILE[#INDEX]`.
    pub fn part(&self, text: &str) -> Result<Part> {
        if let Some(job) = text.strip_prefix("job:") {
            return job_part(job);
        }
        let (kind, value, is_public) = split_part(text)?;
        self.of_texts(split_elements(&kind, value)?, is_public)
    }

    /// Reads the text of each value in a part. A secret one may be `@FILE[#INDEX]`.
    pub fn of_texts(&self, texts: Tree<String>, is_public: bool) -> Result<Part> {
        let mut leaf = |kind, text: String| {
            self.leaf(
                kind,
                match text.strip_prefix('@') {
                    _ if is_public => Field::Public(Value::parse(kind, &text)?.bytes),
                    Some(name) => Field::File(name.to_owned()),
                    None => Field::Secret(Value::parse(kind, &text)?.bytes),
                },
            )
        };
        texts.try_map(&mut leaf).map(Part)
    }

    /// A part of a ciphertext that has been read already.
    pub fn ciphertext(&self, file: Vec<u8>) -> Result<Part> {
        self.learn_key(&file)?;
        Ok(Part::encrypted(file))
    }

    fn file_or_part(&self, argument: &Path) -> Result<Part> {
        match argument.to_str() {
            Some(text) if text.contains(':') && !argument.exists() => {
                self.part(text).context("part 1")
            }
            text => {
                let (path, index) = text.map_or((argument, None), split_index);
                Ok(Part(Tree { kind: None, node: Node::Leaf(self.file(path, index)?) }))
            }
        }
    }

    fn leaf(&self, kind: SolidityType, field: Field) -> Result<Leaf> {
        match field {
            Field::Public(bytes) => Ok(Leaf::public(bytes)),
            Field::Secret(bytes) => self.encryptor()?.leaf(Value { kind, bytes }),
            Field::File(name) => {
                let (path, index) = split_index(&name);
                self.file(path, index)
            }
        }
    }

    fn encryptor(&self) -> Result<&Encryptor> {
        let advice = "a value is encrypted with your own key here; otherwise write TYPE:@FILE or \
                      public:TYPE:VALUE, or in typed data {\"file\": FILE} or {\"public\": VALUE}";
        if let Some(encryptor) = self.encryptor.get() {
            return Ok(encryptor);
        }
        let home = self.environment.home()?;
        let own = home.key_id().context(advice)?;
        ensure!(*self.key.get_or_init(|| own) == own, "the job is under another key: {advice}");
        let encryptor = Encryptor::of(&home)?;
        Ok(self.encryptor.get_or_init(|| encryptor))
    }

    fn file(&self, path: &Path, index: Option<u64>) -> Result<Leaf> {
        let file = self.read(path)?;
        self.learn_key(&file).with_context(|| path.display().to_string())?;
        Ok(Leaf { index, ..Origin::Encrypted(file).into() })
    }

    fn read(&self, path: &Path) -> Result<Bytes> {
        let lists = || self.lists.lock().expect("nothing panics under this lock");
        if let Some(file) = lists().files.get(path) {
            return Ok(file.clone());
        }
        let file = files::read_checked(path, MAX_CIPHERTEXT_BYTES, CiphertextShape::check_header)?;
        let file = Bytes::from(file);
        if ListKind::of(&file).is_some() {
            lists().keep(path, file.clone());
        }
        Ok(file)
    }

    fn learn_key(&self, ciphertext: &[u8]) -> Result<()> {
        if self.key.get().is_none() {
            let key = match KeyId::of_message(ciphertext) {
                Err(FormatError::WrongKind { actual: FileKind::TfheRs(_), .. }) => {
                    let home = self.environment.home().ok();
                    let home = home.filter(|home| home.key_kind() == Some(KeyKind::TfheRs));
                    (home.and_then(|home| home.key_id().ok()))
                        .context("a tfhe-rs value does not name its key; give --key ID")?
                }
                key => key?,
            };
            self.key.get_or_init(|| key);
        }
        Ok(())
    }
}

impl ListFiles {
    fn keep(&mut self, path: &Path, file: Bytes) {
        if self.bytes > MAX_CIPHERTEXT_BYTES {
            *self = Self::default();
        }
        self.bytes += file.len() as u64;
        self.files.insert(path.to_owned(), file);
    }
}

/// Reads `ID[#ROW][:TYPE]`.
fn job_part(text: &str) -> Result<Part> {
    let (job, kind) = text.split_once(':').map_or((text, None), |(job, kind)| (job, Some(kind)));
    let part = match job.split_once('#') {
        Some((id, row)) => {
            Part::result_of(id).index(row.parse().context("after #, give a row's number, from 0")?)
        }
        None => Part::result_of(job),
    };
    Ok(match kind {
        Some(kind) => part.of_type(kind.parse()?),
        None => part,
    })
}
