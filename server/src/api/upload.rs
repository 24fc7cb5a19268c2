//! Uploading a key. It goes to the blob store in segments as it arrives, so that it takes little
//! memory and can be resumed, on any coordinator.

use bytes::BytesMut;
use bytesize::ByteSize;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tonic::Streaming;
use veilhash_keys::{HEADER_LENGTH, KeyId, KeyInfo, KeyKind};
use veilhash_proto::v1 as api;

use super::access::next;
use super::batch_key::ExpectedBatchKey;
use super::{Call, Refusal, convert};
use crate::child::ChildError;
use crate::intake::MAX_NATIVE_KEY;
use crate::store::{Blob, Holder, KeyRecord, Role, StoreError};

const SEGMENT_BYTES: usize = 8 << 20;

impl Call {
    pub async fn get_key_upload(
        self,
        request: api::GetKeyUploadRequest,
    ) -> Result<api::GetKeyUploadResponse, Refusal> {
        let upload = Holder::new(&self.tenant, convert::key_id(&request.key_id)?);
        Ok(api::GetKeyUploadResponse {
            received_bytes: length(&self.segments(&upload, u64::MAX).await?),
        })
    }

    pub async fn upload_key(
        self,
        mut stream: Streaming<api::UploadKeyRequest>,
    ) -> Result<api::UploadKeyResponse, Refusal> {
        let mut allowance = self.api.access.open_stream(&self.tenant)?;
        allowance.hold(SEGMENT_BYTES as u64)?;
        let mut first =
            next(&mut stream).await?.ok_or_else(|| Refusal::invalid("the upload is empty"))?;
        let accepted_tags = std::mem::take(&mut first.accepted_tags);
        let named =
            (!first.key_id.is_empty()).then(|| convert::key_id(&first.key_id)).transpose()?;
        let upload = Holder::new(
            &self.tenant,
            named.map_or_else(|| uuid::Uuid::new_v4().to_string(), |id| id.to_string()),
        );
        let batch_key = self.expect_batch_key(&first.batch_key_of).await?;
        let batch_key = batch_key.as_ref();

        // A message that only names tags has no file to bring an outdated key up to date with.
        let has_file = accepted_tags.is_empty() || first.size > 0 || !first.chunk.is_empty();
        let stored = match named {
            Some(id) if !has_file && batch_key.is_none() => {
                self.store().key(&self.tenant, id).await?
            }
            _ => self.uploaded(named, batch_key).await?,
        };
        let outcome = match stored {
            Some(key) => Ok(key),
            None => self.receive_key(&upload, named, batch_key, first, &mut stream).await,
        };
        // Another upload of the same key may have ended first, and taken the segments with it.
        let outcome = match outcome {
            Err(refusal) => self.uploaded(named, batch_key).await?.ok_or(refusal),
            done => done,
        };
        let can_resume = match &outcome {
            Err(Refusal::Store(StoreError::Damaged(_))) => false,
            Err(
                Refusal::UploadIncomplete { .. }
                | Refusal::Transport(_)
                | Refusal::Idle
                | Refusal::Store(_),
            ) => named.is_some(),
            _ => false,
        };
        if !can_resume {
            self.store().discard(&self.store().blobs(&upload, Role::Segment).await?).await?;
        }
        let mut key = outcome?;
        if !accepted_tags.is_empty() {
            let tags = accepted_tags.into_iter().map(Vec::from).collect();
            let parameters =
                self.services().catalogue.find(&key.info.parameters).map_err(Refusal::invalid)?;
            key.info.set_accepted_tags(parameters, tags).map_err(Refusal::invalid)?;
            self.store().update_key(&self.tenant, &key.info).await?;
        }
        Ok(api::UploadKeyResponse { key: Some(convert::key(key, self.services().catalogue)) })
    }

    /// The key, if the file that an upload names is here already, and is not outdated.
    async fn uploaded(
        &self,
        named: Option<KeyId>,
        batch_key: Option<&ExpectedBatchKey>,
    ) -> Result<Option<KeyRecord>, StoreError> {
        let Some(id) = named else { return Ok(None) };
        let key =
            self.store().key(&self.tenant, batch_key.map_or(id, |batch_key| batch_key.of)).await?;
        Ok(key.filter(|key| match batch_key {
            Some(_) => key.batch_key == named,
            None => !key.info.is_outdated(self.services().catalogue),
        }))
    }

    async fn receive_key(
        &self,
        upload: &Holder,
        named: Option<KeyId>,
        batch_key: Option<&ExpectedBatchKey>,
        first: api::UploadKeyRequest,
        stream: &mut Streaming<api::UploadKeyRequest>,
    ) -> Result<KeyRecord, Refusal> {
        let size = first.size;
        let limit = self.services().limits.max_key_size;
        check_size(size, limit)?;
        self.check_room(size.saturating_sub(first.offset)).await?;
        let mut segments = self.segments(upload, first.offset).await?;
        if length(&segments) != first.offset {
            return Err(Refusal::UploadIncomplete { received: length(&segments) });
        }

        let mut pending = BytesMut::from(first.chunk);
        let mut has_more = true;
        while has_more {
            match next(stream).await? {
                Some(message) => pending.extend_from_slice(&message.chunk),
                None => has_more = false,
            }
            if segments.is_empty() && (pending.len() >= HEADER_LENGTH || !has_more) {
                match batch_key {
                    Some(batch_key) => batch_key.check_start(&pending, size)?,
                    None => drop(kind_of(&pending)?),
                }
            }
            while pending.len() >= SEGMENT_BYTES || (!has_more && !pending.is_empty()) {
                let segment = pending.split_to(pending.len().min(SEGMENT_BYTES)).freeze();
                check_size(length(&segments) + segment.len() as u64, limit)?;
                self.check_room(segment.len() as u64).await?;
                segments
                    .push(self.store().write_segment(upload, length(&segments), segment).await?);
            }
        }
        if length(&segments) < size {
            return Err(Refusal::UploadIncomplete { received: length(&segments) });
        }
        match batch_key {
            Some(batch_key) => self.take_in_batch_key(batch_key, named, &segments).await,
            None => self.take_in(named, &segments).await,
        }
    }

    /// Checks a whole upload, and keeps the key that it holds.
    async fn take_in(&self, named: Option<KeyId>, segments: &[Blob]) -> Result<KeyRecord, Refusal> {
        let mut hasher = blake3::Hasher::new();
        let mut kind = None;
        let mut chunks = self.read(segments);
        while let Some(chunk) = chunks.try_next().await? {
            kind = Some(kind.map_or_else(|| kind_of(&chunk), Ok)?);
            hasher.update(&chunk);
        }
        let id = KeyId(hasher.finalize().into());
        let size = hasher.count();
        check_id(named, id)?;
        if let Some(key) = self.uploaded(Some(id), None).await? {
            return Ok(key);
        }

        let kind = kind.map_or_else(|| kind_of(&[]), Ok)?;
        if !kind.needs_preparing() {
            check_size(size, MAX_NATIVE_KEY)?;
        }
        let read = self.api.intake.read(&self.tenant, kind, (id, size), self.read(segments));
        let (mut info, file) = read.await.map_err(|error| match error {
            ChildError::Refused(reason) => Refusal::BadKey(reason),
            ChildError::Store(error) => error.into(),
        })?;
        // The upload's segments count against the quota already, and are about to be discarded. So
        // only the growth needs room.
        self.check_room((file.len() as u64).saturating_sub(size)).await?;
        let file =
            self.store().write_blob(&Holder::new(&self.tenant, id), Role::Key, 0, file).await?;
        match self.store().key(&self.tenant, id).await? {
            Some(outdated) if outdated.info.is_outdated(self.services().catalogue) => {
                info.accepted_tags = outdated.info.accepted_tags;
                self.store().replace_key(&self.tenant, &info, file).await?;
            }
            _ => self.store().add_key(&self.tenant, &info, file).await?,
        }
        tracing::info!(tenant = self.tenant, key = %id, parameters = info.parameters, "a key was taken in");
        self.key(id).await
    }

    /// The stored segments that follow on from the file's start without a gap, up to byte `end`.
    async fn segments(&self, upload: &Holder, end: u64) -> Result<Vec<Blob>, StoreError> {
        let mut stored = self.store().blobs(upload, Role::Segment).await?;
        stored.sort_by_key(|segment| (segment.place, std::cmp::Reverse(segment.size)));
        let mut segments = Vec::new();
        for segment in stored {
            if segment.place == length(&segments) && segment.place + segment.size <= end {
                segments.push(segment);
            }
        }
        Ok(segments)
    }

    pub fn read(&self, segments: &[Blob]) -> BoxStream<'static, Result<bytes::Bytes, StoreError>> {
        let store = self.store().clone();
        stream::iter(segments.to_vec()).flat_map(move |segment| store.stream_blob(segment)).boxed()
    }
}

/// Refuses a file that is not the one that its upload named.
pub(super) fn check_id(named: Option<KeyId>, actual: KeyId) -> Result<(), Refusal> {
    match named {
        Some(expected) if expected != actual => Err(Refusal::UploadMismatch { expected, actual }),
        _ => Ok(()),
    }
}

pub(super) fn length(segments: &[Blob]) -> u64 {
    segments.last().map_or(0, |last| last.place + last.size)
}

fn kind_of(header: &[u8]) -> Result<KeyKind, Refusal> {
    KeyInfo::kind_of_upload(header).map_err(|error| Refusal::BadKey(error.to_string()))
}

fn check_size(size: u64, limit: ByteSize) -> Result<(), Refusal> {
    if size <= limit.0 { Ok(()) } else { Err(Refusal::TooLarge { what: "key", limit }) }
}
