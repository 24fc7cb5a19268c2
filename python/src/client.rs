//! The service's calls.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use tokio::sync::mpsc;
use veilhash::{Catalogue, Coordinators, Embedded, Job, KeyId};

use crate::errors::{Error, exception, refuse};
use crate::keys::{Home, SecretKey};
use crate::parts::Secrecy;
use crate::replies;
use crate::tasks::{self, Task, run, wait};
use crate::values::Object;
use crate::work::{Description, Work};

/// How long a call that was interrupted or has timed out waits for the server's last word.
const LAST_CALL_TIMEOUT: Duration = Duration::from_secs(1);

/// An embedded service that has stopped never comes back, but it may be busy for a moment.
const EMBEDDED_RETRY_TIMEOUT: Duration = Duration::from_secs(5);

const CHUNK_BYTES: u64 = 1 << 20;

/// It holds `None` once it is closed.
#[pyclass(frozen, module = "veilhash._native")]
pub struct Client(Mutex<Option<(veilhash::Client, Option<Embedded>)>>);

#[pyclass(module = "veilhash._native")]
pub struct RowsResult(veilhash::RowsResult);

#[pymethods]
impl Client {
    #[staticmethod]
    fn connect(
        py: Python<'_>,
        url: &str,
        token: Option<&str>,
        ca: Option<PathBuf>,
        retry_timeout: f64,
    ) -> PyResult<Self> {
        let retry_timeout = seconds(retry_timeout)?;
        let coordinators = Coordinators::new(url, ca.as_deref(), token).map_err(exception)?;
        let client = run(py, veilhash::Client::connect_to(coordinators))?;
        Ok(Self(Mutex::new(Some((client.with_retry_timeout(retry_timeout), None)))))
    }

    #[staticmethod]
    fn embedded(py: Python<'_>) -> PyResult<Self> {
        let (service, client) = run(py, Embedded::start(Catalogue::SECURE))?;
        let client = client.with_retry_timeout(EMBEDDED_RETRY_TIMEOUT);
        Ok(Self(Mutex::new(Some((client, Some(service))))))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let open = self.lock().take();
        if tasks::is_forked() {
            // The connection and the service's folder are the parent's.
            std::mem::forget(open);
        } else if let Some((_, Some(service))) = open {
            run(py, async {
                service.stop().await;
                Ok(())
            })?;
        }
        Ok(())
    }

    fn status<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        replies::status(py, &self.call(py, |client| async move { client.status().await })?)
    }

    fn upload_home_key(&self, py: Python<'_>, home: &Home) -> PyResult<String> {
        let home = home.0.clone();
        if py.detach(|| home.batch_key()).map_err(exception)?.is_some() {
            self.check_batch_memory()?;
        }
        Ok(self.call(py, |client| async move { client.upload_home_key(&home).await })?.to_string())
    }

    fn upload_key(
        &self,
        py: Python<'_>,
        path: PathBuf,
        public_key: Option<PyBackedBytes>,
    ) -> PyResult<String> {
        let id = self.call(py, |client| async move {
            client.upload_key_file(path, public_key.as_deref()).await
        })?;
        Ok(id.to_string())
    }

    fn upload_batch_key(&self, py: Python<'_>, key: &str, path: PathBuf) -> PyResult<()> {
        let key = key_id(key)?;
        self.check_batch_memory()?;
        self.call(py, |client| async move { client.upload_batch_key_file(key, path).await })
    }

    fn accept_tags(&self, py: Python<'_>, key: &str, tags: Vec<PyBackedBytes>) -> PyResult<()> {
        let key = key_id(key)?;
        self.call(py, |client| async move { client.accept_tags(key, tags).await.map(drop) })
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let keys = self.call(py, |client| async move { client.keys().await })?;
        keys.iter().map(|key| replies::key(py, key)).collect()
    }

    fn delete_key(&self, py: Python<'_>, key: &str) -> PyResult<()> {
        let key = key_id(key)?;
        self.call(py, |client| async move { client.delete_key(key).await })
    }

    fn submit<'py>(
        &self,
        key: &str,
        secret: Option<&SecretKey>,
        work: Description<'py>,
        options: Bound<'py, PyDict>,
    ) -> PyResult<Object<'py>> {
        let py = options.py();
        let client = self.client()?;
        let secrecy = secret.map_or(Secrecy::Refuse, SecretKey::secrecy);
        let job = match Work::read(work, &options, key_id(key)?, secrecy)? {
            Work::One(hash) => run(py, async move { client.submit(hash).await }),
            Work::Each(rows, hash) => {
                rows.submit(py, hash, |rows| async move { client.submit_rows(rows).await })
            }
            Work::Tree(rows, hash) => {
                rows.submit(py, hash, |rows| async move { client.submit_merkle_root(rows).await })
            }
        };
        replies::job(py, &job?)
    }

    fn job<'py>(&self, py: Python<'py>, id: String) -> PyResult<Object<'py>> {
        replies::job(py, &self.call(py, |client| async move { client.job(&id).await })?)
    }

    fn jobs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let jobs = self.call(py, |client| async move { client.jobs().await })?;
        jobs.iter().map(|job| replies::job(py, job)).collect()
    }

    fn wait<'py>(
        &self,
        py: Python<'py>,
        id: String,
        progress: Option<Object<'py>>,
        timeout: Option<f64>,
    ) -> PyResult<Object<'py>> {
        let client = self.client()?;
        let timeout = timeout.map_or(Ok(Duration::MAX), seconds)?;
        let too_long = PyTimeoutError::new_err(format!("job {id} has not ended, and goes on"));
        let (sender, mut reports) = mpsc::unbounded_channel();
        let task = Task::spawn(async move {
            let report = |job: &Job| drop(sender.send(job.clone()));
            if let Ok(ended) = tokio::time::timeout(timeout, client.watch(&id, report)).await {
                return ended.map(Some);
            }
            // A short timeout, such as zero, ends before the first report of a job that has ended.
            let job = tokio::time::timeout(LAST_CALL_TIMEOUT, client.job(&id)).await;
            let job = job.ok().transpose()?;
            Ok(job.filter(|job| job.end_time.is_some()).inspect(report))
        })?;
        while let Some(job) = wait(py, reports.recv())? {
            if let Some(progress) = &progress {
                progress.call1((replies::job(py, &job)?,))?;
            }
        }
        replies::job(py, &task.join(py)?.ok_or(too_long)?)
    }

    fn result(&self, py: Python<'_>, id: String) -> PyResult<Vec<u8>> {
        self.call(py, |client| async move { client.result(&id).await })
    }

    fn result_rows(&self, py: Python<'_>, id: String) -> PyResult<RowsResult> {
        self.call(py, |client| async move { client.result_rows(&id).await.map(RowsResult) })
    }

    fn cancel<'py>(&self, py: Python<'py>, id: String) -> PyResult<Object<'py>> {
        replies::job(py, &self.call(py, |client| async move { client.cancel(&id).await })?)
    }

    /// Cancels a job if the server answers at once.
    fn abandon(&self, py: Python<'_>, id: String) -> PyResult<()> {
        self.call(py, |client| async move {
            _ = tokio::time::timeout(LAST_CALL_TIMEOUT, client.cancel(&id)).await;
            Ok(())
        })
    }

    fn delete_job(&self, py: Python<'_>, id: String) -> PyResult<()> {
        self.call(py, |client| async move { client.delete_job(&id).await })
    }
}

impl Client {
    fn call<T: Send + 'static, Call>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(veilhash::Client) -> Call,
    ) -> PyResult<T>
    where
        Call: Future<Output = Result<T, veilhash::Error>> + Send + 'static,
    {
        run(py, call(self.client()?))
    }

    /// An embedded service without the memory would leave jobs on the batch engine waiting for ever.
    fn check_batch_memory(&self) -> PyResult<()> {
        match &*self.lock() {
            Some((_, Some(service))) => service.check_batch_memory().map_err(exception),
            _ => Ok(()),
        }
    }

    fn client(&self) -> PyResult<veilhash::Client> {
        let client = self.lock().as_ref().map(|(client, _)| client.clone());
        client.ok_or_else(|| Error::new_err("the client is closed"))
    }

    fn lock(&self) -> MutexGuard<'_, Option<(veilhash::Client, Option<Embedded>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl RowsResult {
    fn next_chunk(&mut self, py: Python<'_>) -> PyResult<Vec<u8>> {
        py.check_signals()?;
        let mut bytes = Vec::new();
        py.detach(|| self.0.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes))?;
        Ok(bytes)
    }
}

fn key_id(text: &str) -> PyResult<KeyId> {
    text.parse().map_err(refuse)
}

fn seconds(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| refuse("a timeout is a finite number of seconds, from 0"))
}
