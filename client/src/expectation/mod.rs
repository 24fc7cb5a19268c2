//! What a job's result must be, so that a server's wrong answer never reaches the caller.

mod clear;

use std::fmt;

#[cfg(feature = "command")]
pub(crate) use clear::clear_result;
pub(crate) use clear::result_of;
use lru::LruCache;
use veilhash_keys::{ResultEncoding, ResultFile};

use crate::rows::RowsExpectation;
use crate::{Error, Job, KeyId, Plaintext, ResultShape, SecretKey};

/// How many jobs a client remembers: as many as a server lets a tenant leave unfinished, by
/// default.
const MAX_REMEMBERED_JOBS: usize = 100_000;

/// All that the client knows of a result before it arrives. What is `None` is not checked.
#[derive(Clone)]
pub(crate) struct Expectation {
    pub key_id: KeyId,
    pub form: Option<ResultEncoding>,
    pub shape: Option<ResultShape>,
    /// The result computed in the clear, which takes every part's value.
    pub plaintext: Option<Plaintext>,
    pub secret_key: Option<SecretKey>,
    /// Set if the result has a value for each row. `shape` is then each row's.
    pub rows: Option<RowsExpectation>,
}

impl Expectation {
    /// The expectation for a job that this client did not submit, from the server's description
    /// alone.
    pub fn of_description(job: &Job) -> Self {
        Self {
            key_id: job.key_id,
            form: job
                .result
                .map(|_| job.format.map_or(ResultEncoding::Native, ResultEncoding::TfheRs)),
            shape: job.result,
            plaintext: None,
            secret_key: None,
            rows: (job.result_rows > 0).then(|| RowsExpectation::of_count(job.result_rows)),
        }
    }

    /// Says what is wrong with a result. It never tells what the result decrypts to, or whether it
    /// decrypts at all: a dishonest server can make either depend on the message or on the key.
    pub fn check(&self, file: &[u8]) -> Result<(), String> {
        if self.check_form(file)?.rows() != 1 {
            return Err("it holds rows, not one value".to_owned());
        }
        match (&self.secret_key, &self.plaintext) {
            (Some(key), Some(expected)) if key.decrypt(file).as_ref() != Ok(expected) => {
                Err("it differs from the result computed in the clear".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// Says what is wrong with a result, as far as that shows without the secret key.
    pub fn check_form(&self, file: &[u8]) -> Result<ResultFile, String> {
        let result = ResultFile::read(file).ok_or("it is not an encrypted result")?;
        if let Some(form) = self.form.filter(|&form| form != result.form()) {
            return Err(format!("it is {}, not {form}", result.form()));
        }
        if result.key().is_some_and(|key| key != self.key_id) {
            return Err("it is under another key".to_owned());
        }
        match self.shape {
            Some(ResultShape::Boolean) if !result.holds_boolean() => {
                return Err("it does not hold one boolean".to_owned());
            }
            Some(ResultShape::Bytes(length)) if !result.holds_bytes(length) => {
                return Err(format!("it does not hold {length} bytes"));
            }
            _ => {}
        }
        Ok(result)
    }

    fn contradicts(&self, other: &Self) -> bool {
        let plaintexts = self.plaintext.as_ref().zip(other.plaintext.as_ref());
        self.key_id != other.key_id
            || self.shape != other.shape
            || self.rows.is_some() != other.rows.is_some()
            || self
                .rows
                .as_ref()
                .zip(other.rows.as_ref())
                .is_some_and(|(one, other)| one.contradicts(other))
            || plaintexts.is_some_and(|(one, other)| one != other)
    }
}

/// The expectations of the latest jobs that one client submitted, by job id.
pub(crate) struct Expectations {
    jobs: LruCache<String, Expectation>,
}

impl Expectations {
    pub fn new() -> Self {
        Self { jobs: LruCache::unbounded() }
    }

    pub fn get(&mut self, job_id: &str) -> Option<Expectation> {
        self.jobs.get(job_id).cloned()
    }

    /// Remembers a job's expectation. A submission that is repeated under its request id finds its
    /// job here already.
    pub fn insert(&mut self, job_id: &str, mut expectation: Expectation) -> Result<(), Error> {
        if let Some(earlier) = self.get(job_id) {
            if earlier.contradicts(&expectation) {
                return Err(Error::BadReply("it gives two different jobs the same id"));
            }
            expectation.plaintext = expectation.plaintext.or(earlier.plaintext);
            expectation.rows = earlier.rows.filter(RowsExpectation::is_known).or(expectation.rows);
            expectation.secret_key = expectation.secret_key.or(earlier.secret_key);
        }
        expectation.secret_key = expectation.secret_key.map(|key| self.shared_copy(key));
        self.jobs.put(job_id.to_owned(), expectation);
        if self.jobs.len() > MAX_REMEMBERED_JOBS {
            self.jobs.pop_lru();
        }
        Ok(())
    }

    pub fn remove(&mut self, job_id: &str) {
        self.jobs.pop(job_id);
    }

    /// Prefers a copy of the key that a remembered job holds, as a caller may open its key afresh
    /// for every job.
    fn shared_copy(&self, key: SecretKey) -> SecretKey {
        let mut held = self.jobs.iter().filter_map(|(_, job)| job.secret_key.as_ref());
        held.find(|held| held.id() == key.id()).cloned().unwrap_or(key)
    }
}

/// Leaves the clear digests out.
impl fmt::Debug for Expectations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Expectations").finish_non_exhaustive()
    }
}
