//! A job's id.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// The id that a server gave a job. It prints as text and dereferences to `str`, so the methods of
/// [`Client`](crate::Client) take `&job.id` as well as an id that was stored as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(crate) String);

impl JobId {
    /// The id as text.
    pub fn as_str(&self) -> &str {
        self
    }
}

impl Deref for JobId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for JobId {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for JobId {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self)
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.0
    }
}

impl From<&JobId> for String {
    fn from(id: &JobId) -> Self {
        id.0.clone()
    }
}

impl PartialEq<String> for JobId {
    fn eq(&self, text: &String) -> bool {
        self.0 == *text
    }
}

impl PartialEq<JobId> for String {
    fn eq(&self, id: &JobId) -> bool {
        id == self
    }
}
