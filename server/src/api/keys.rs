//! Describing, listing and deleting keys.

use veilhash_keys::KeyId;
use veilhash_proto::v1 as api;

use super::{Call, Refusal, convert};
use crate::store::KeyRecord;

impl Call {
    pub async fn get_key(
        self,
        request: api::GetKeyRequest,
    ) -> Result<api::GetKeyResponse, Refusal> {
        let key = self.key(convert::key_id(&request.key_id)?).await?;
        Ok(api::GetKeyResponse { key: Some(convert::key(key, self.services().catalogue)) })
    }

    pub async fn list_keys(
        self,
        request: api::ListKeysRequest,
    ) -> Result<api::ListKeysResponse, Refusal> {
        let (size, after) = convert::page(request.page_size, &request.page_token)?;
        let mut keys = self.store().keys(&self.tenant, after, size + 1).await?;
        let next_page_token = convert::end_page(&mut keys, size, |key| key.info.id.to_string());
        let keys = keys.into_iter().map(|key| convert::key(key, self.services().catalogue));
        Ok(api::ListKeysResponse { keys: keys.collect(), next_page_token })
    }

    pub async fn delete_key(
        self,
        request: api::DeleteKeyRequest,
    ) -> Result<api::DeleteKeyResponse, Refusal> {
        let id = convert::key_id(&request.key_id)?;
        match self.store().jobs_using(&self.tenant, id).await? {
            0 if self.store().delete_key(&self.tenant, id).await? => {
                self.store().delete_unused_batch_keys().await?;
                Ok(api::DeleteKeyResponse {})
            }
            0 => Err(Refusal::NoKey(id)),
            jobs => Err(Refusal::KeyInUse(jobs)),
        }
    }

    pub async fn key(&self, id: KeyId) -> Result<KeyRecord, Refusal> {
        self.store().key(&self.tenant, id).await?.ok_or(Refusal::NoKey(id))
    }
}
