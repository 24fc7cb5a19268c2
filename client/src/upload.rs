//! Uploads a key's file a chunk at a time, so that a large one is never in memory whole.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt, TryStreamExt, stream};
use veilhash_keys::{HEADER_LENGTH, KeyInfo};
use veilhash_proto::v1 as api;
use veilhash_runtime::{CHUNK_BYTES, chunks};

use crate::connection::Stub;
use crate::{Error, KeyId};

/// The bytes of an upload: those on disk, if any, and then those in memory. Their header has been
/// checked, so they are no secret key.
pub(crate) struct KeyFile {
    on_disk: Option<Arc<OpenFile>>,
    in_memory: Bytes,
}

struct OpenFile {
    file: File,
    path: PathBuf,
    size: u64,
}

impl KeyFile {
    pub fn of_bytes(bytes: Bytes) -> Result<Self, Error> {
        KeyInfo::kind_of_upload(&bytes)?;
        Ok(Self { on_disk: None, in_memory: bytes })
    }

    /// Reads no more of the file than its header.
    pub fn open(path: &Path, public_key: Option<&[u8]>) -> Result<Self, Error> {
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
        KeyInfo::kind_of_upload(&header)?;
        public_key.map(KeyInfo::check_public_key).transpose()?;
        let in_memory = Bytes::copy_from_slice(public_key.unwrap_or_default());
        Ok(Self { on_disk: Some(Arc::new(file)), in_memory })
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
            ..Default::default()
        };

        // A call's stream cannot fail, so a channel lets a failed read end the call from outside.
        let (mut sender, rest) = mpsc::channel(0);
        let feed = async {
            let mut chunks = self.chunks_from(offset);
            while let Some(chunk) = chunks.try_next().await? {
                let message = api::UploadKeyRequest { chunk, ..Default::default() };
                if sender.send(message).await.is_err() {
                    break;
                }
            }
            sender.close_channel();
            Ok::<_, Error>(())
        };
        tokio::select! {
            reply = stub.upload_key(stream::iter([first]).chain(rest)) => Ok(reply.map(drop)?),
            Err(error) = feed => Err(error),
        }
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
