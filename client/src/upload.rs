//! Uploads a key's file a chunk at a time, so that a large one is never in memory whole.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use veilhash_keys::{BatchKeyInfo, HEADER_LENGTH, KeyInfo};
use veilhash_proto::v1 as api;
use veilhash_runtime::{CHUNK_BYTES, chunks};

use crate::connection::{Stub, call_with_stream};
use crate::{Error, KeyId};

/// The bytes of an upload: those on disk, if any, and then those in memory. Their header has been
/// checked, so they are no secret key.
pub(crate) struct KeyFile {
    on_disk: Option<Arc<OpenFile>>,
    in_memory: Bytes,
    role: Role,
}

/// What a file is uploaded as.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// An evaluation key, or a `tfhe-rs` server key.
    Key,
    BatchKeyOf(KeyId),
}

struct OpenFile {
    file: File,
    path: PathBuf,
    size: u64,
}

impl Role {
    /// Refuses a file whose header shows that it cannot have this role.
    pub fn check(self, header: &[u8]) -> Result<(), Error> {
        match self {
            Self::Key => Ok(KeyInfo::kind_of_upload(header).map(drop)?),
            Self::BatchKeyOf(expected) => match BatchKeyInfo::of_header(header)? {
                info if info.may_be_of(expected) => Ok(()),
                info => Err(Error::ForeignBatchKey { expected, actual: info.key }),
            },
        }
    }
}

impl KeyFile {
    pub fn of_bytes(bytes: Bytes, role: Role) -> Result<Self, Error> {
        role.check(&bytes)?;
        Ok(Self { on_disk: None, in_memory: bytes, role })
    }

    /// Reads no more of the file than its header.
    pub fn open(path: &Path, role: Role) -> Result<Self, Error> {
        let mut header = Vec::new();
        let mut open = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if !metadata.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            (&file).take(HEADER_LENGTH as u64).read_to_end(&mut header)?;
            Ok(OpenFile { file, path: path.to_owned(), size: metadata.len() })
        };
        let file = open().map_err(Error::file(path))?;
        role.check(&header)?;
        Ok(Self { on_disk: Some(Arc::new(file)), in_memory: Bytes::new(), role })
    }

    /// Adds a `tfhe-rs` public key after a file on disk.
    pub fn with_public_key(self, public_key: Option<&[u8]>) -> Result<Self, Error> {
        public_key.map(KeyInfo::check_public_key).transpose()?;
        let in_memory = Bytes::copy_from_slice(public_key.unwrap_or_default());
        Ok(Self { in_memory, ..self })
    }

    pub fn size(&self) -> u64 {
        self.size_on_disk() + self.in_memory.len() as u64
    }

    /// Computes the key's id, which reads the whole file.
    pub async fn id(&self) -> Result<KeyId, Error> {
        let mut hasher = blake3::Hasher::new();
        let mut chunks = self.chunks_from(0);
        while let Some(chunk) = chunks.try_next().await? {
            hasher.update(&chunk);
        }
        Ok(KeyId(hasher.finalize().into()))
    }

    /// Sends what the server lacks of the file, whose id is `id`. `kept` rises to the bytes that the
    /// server has of it already.
    pub async fn send(
        &self,
        mut stub: Stub,
        id: KeyId,
        tags: &[Bytes],
        kept: &AtomicU64,
    ) -> Result<(), Error> {
        let earlier = stub.get_key_upload(api::GetKeyUploadRequest { key_id: id.to_string() });
        let received = earlier.await?.into_inner().received_bytes;
        kept.fetch_max(received, Ordering::Relaxed);
        let offset = if received <= self.size() { received } else { 0 };
        let first = api::UploadKeyRequest {
            key_id: id.to_string(),
            size: self.size(),
            offset,
            chunk: Bytes::new(),
            accepted_tags: tags.to_vec(),
            batch_key_of: match self.role {
                Role::Key => String::new(),
                Role::BatchKeyOf(key) => key.to_string(),
            },
        };
        let rest = (self.chunks_from(offset))
            .map_ok(|chunk| api::UploadKeyRequest { chunk, ..Default::default() });
        let messages = stream::iter([Ok(first)]).chain(rest);
        call_with_stream(messages, |messages| stub.upload_key(messages)).await.map(drop)
    }

    fn size_on_disk(&self) -> u64 {
        self.on_disk.as_ref().map_or(0, |file| file.size)
    }

    fn chunks_from(&self, offset: u64) -> BoxStream<'static, Result<Bytes, Error>> {
        let on_disk = self.on_disk.clone().into_iter().flat_map(move |file| {
            (offset..file.size).step_by(CHUNK_BYTES).map(move |at| Arc::clone(&file).chunk_at(at))
        });
        let in_memory = self.in_memory.slice(offset.saturating_sub(self.size_on_disk()) as usize..);
        stream::iter(on_disk).buffered(1).chain(stream::iter(chunks(in_memory)).map(Ok)).boxed()
    }
}

impl OpenFile {
    async fn chunk_at(self: Arc<Self>, offset: u64) -> Result<Bytes, Error> {
        let open = Arc::clone(&self);
        let read = tokio::task::spawn_blocking(move || {
            let mut chunk = vec![0; (open.size - offset).min(CHUNK_BYTES as u64) as usize];
            open.file.read_exact_at(&mut chunk, offset).map(|()| Bytes::from(chunk))
        });
        read.await.map_err(io::Error::from).flatten().map_err(Error::file(&self.path))
    }
}
