//! What the tests of the service share.

use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use object_store::{ObjectStore, ObjectStoreExt};
use proptest::test_runner::{Config, RngSeed};
use sha3::Digest;
use sqlx::{AssertSqlSafe, Connection};
use tokio::sync::OnceCell;
pub use veilhash::{
    Algorithm, Client, Error, Hash, Job, JobState, Part, Plaintext, SecretKey, Value,
};
use veilhash_proto::v1::veilhash_service_client::VeilhashServiceClient;
use veilhash_runtime::{Authorized, Coordinators};
pub use veilhash_tests::{Cluster, Coordinator, Process, toy};

/// How long a test waits for anything: far longer than any step takes, even on a busy machine.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The secret key and the evaluation key of every [`Service`].
pub static KEYS: LazyLock<(SecretKey, Vec<u8>)> =
    LazyLock::new(|| SecretKey::generate(&toy::NATIVE));

/// A coordinator with a key and some workers.
pub struct Service {
    pub workers: Vec<Process>,
    pub coordinator: Coordinator,
    pub cluster: Cluster,
    pub client: Client,
    pub key: &'static SecretKey,
}

/// A cluster on SQLite and a folder, with short tasks and timeouts.
pub fn local_cluster() -> Cluster {
    let mut cluster = Cluster::new(env!("CARGO_BIN_EXE_veilhash-toy"));
    for (name, value) in [
        ("TASK_TIME", "200ms"),
        ("CHECKPOINT_INTERVAL", "200ms"),
        ("WORKER_TIMEOUT", "4s"),
        ("LEASE", "2s"),
    ] {
        cluster.set(&format!("VEILHASH_{name}"), value);
    }
    cluster
}

/// A cluster like [`local_cluster`], on PostgreSQL and S3 if the environment names them.
pub async fn cluster() -> Cluster {
    let mut cluster = local_cluster();
    let name = format!(
        "test_{}",
        &blake3::hash(cluster.path("").as_os_str().as_encoded_bytes()).to_hex()[..12]
    );
    if let Ok(url) = std::env::var("VEILHASH_TEST_POSTGRES") {
        let mut connection = sqlx::PgConnection::connect(&format!("{url}/postgres")).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
        cluster.set("VEILHASH_DATABASE", format!("{url}/{name}"));
    }
    if let Ok(endpoint) = std::env::var("VEILHASH_TEST_S3") {
        cluster.set("VEILHASH_BLOBS", format!("s3://veilhash/{name}"));
        for (name, value) in [
            ("ENDPOINT", &*endpoint),
            ("ALLOW_HTTP", "true"),
            ("ACCESS_KEY_ID", "test"),
            ("SECRET_ACCESS_KEY", "test"),
        ] {
            cluster.set(&format!("AWS_{name}"), value);
        }
    }
    cluster
}

impl Service {
    pub async fn start(workers: usize) -> Self {
        Self::on(cluster().await, workers).await
    }

    pub async fn on(cluster: Cluster, workers: usize) -> Self {
        let service = Self::restored(cluster, workers).await;
        assert_eq!(service.client.upload_key(KEYS.1.clone()).await.unwrap(), service.key.id());
        service
    }

    /// Starts a service on a store that has the key already.
    pub async fn restored(cluster: Cluster, workers: usize) -> Self {
        let coordinator = cluster.coordinator().await;
        let client =
            Client::connect(&coordinator.address).await.unwrap().with_retry_timeout(TIMEOUT);
        let mut service = Self { workers: Vec::new(), coordinator, cluster, client, key: &KEYS.0 };
        for _ in 0..workers {
            service.add_worker().await;
        }
        service
    }

    pub async fn add_worker(&mut self) {
        let worker = self.cluster.worker(&self.coordinator);
        until("the worker joins", async || worker.log().contains("joined")).await;
        self.workers.push(worker);
    }

    pub fn keccak(&self, message: &[u8]) -> Hash {
        Hash::keccak256(self.key.id(), [Part::encrypted(self.key.encrypt(message))])
    }

    pub async fn submit(&self, hash: &Hash) -> String {
        self.client.submit(hash.clone()).await.unwrap().id.into()
    }

    pub async fn result(&self, id: &str) -> Result<Vec<u8>, Error> {
        tokio::time::timeout(TIMEOUT, self.client.result(id)).await.expect("the job ends")
    }

    pub async fn decrypted_result(&self, id: &str) -> Plaintext {
        self.key.decrypt(&self.result(id).await.unwrap()).unwrap()
    }

    pub async fn decrypted(&self, hash: Hash) -> Plaintext {
        self.decrypted_result(&self.submit(&hash).await).await
    }

    /// Submits the job of [`long_hash`], and waits until it is under way.
    pub async fn long_job_under_way(&self) -> String {
        let id = self.submit(&long_hash()).await;
        self.until_job(&id, "the job is under way", |job| job.bootstraps_done > 0).await;
        id
    }

    /// Asserts that a job of [`long_hash`] ends right, with the bytes of a run that nothing disturbs.
    pub async fn assert_undisturbed(&self, id: &str) {
        static UNDISTURBED: OnceCell<Vec<u8>> = OnceCell::const_new();
        let result = self.result(id).await.unwrap();
        assert_eq!(self.key.decrypt(&result).unwrap(), keccak256(&LONG));
        let run = async || {
            let calm = Self::on(local_cluster(), 1).await;
            calm.result(&calm.submit(&long_hash()).await).await.unwrap()
        };
        assert!(result == *UNDISTURBED.get_or_init(run).await);
    }

    pub async fn until_job(&self, id: &str, what: &str, holds: impl Fn(&Job) -> bool) {
        until(what, async || holds(&self.client.job(id).await.unwrap())).await;
    }

    /// The API without the library's checks and retries.
    pub async fn stub(&self) -> VeilhashServiceClient<Authorized> {
        VeilhashServiceClient::new(dial(&self.coordinator.address).await)
    }

    /// The names of the stored objects in one role, or with "" in all.
    pub async fn objects(&self, role: &str) -> Vec<object_store::path::Path> {
        self.object_store()
            .list(Some(&role.into()))
            .map_ok(|object| object.location)
            .try_collect()
            .await
            .unwrap()
    }

    /// Flips a bit in every stored object of a role.
    pub async fn damage(&self, role: &str) {
        let store = self.object_store();
        let objects = self.objects(role).await;
        assert!(!objects.is_empty(), "there is no {role}");
        for path in objects {
            let mut bytes = store.get(&path).await.unwrap().bytes().await.unwrap().to_vec();
            bytes[100] ^= 1;
            store.put(&path, bytes.into()).await.unwrap();
        }
    }

    fn object_store(&self) -> Arc<dyn ObjectStore> {
        let variables = &self.cluster.environment;
        let Some(url) = self.cluster.get("VEILHASH_BLOBS") else {
            return Arc::new(
                object_store::local::LocalFileSystem::new_with_prefix(
                    self.cluster.path("data/blobs"),
                )
                .unwrap(),
            );
        };
        let settings = variables.iter().filter(|(name, _)| name.starts_with("AWS_"));
        let builder =
            settings.fold(object_store::aws::AmazonS3Builder::new(), |builder, (name, value)| {
                builder.with_config(name.to_lowercase().parse().unwrap(), value)
            });
        Arc::new(object_store::prefix::PrefixStore::new(
            builder.with_bucket_name("veilhash").build().unwrap(),
            url.rsplit('/').next().unwrap(),
        ))
    }
}

/// Reaches into a cluster's SQLite file.
pub trait Rows {
    async fn connection(&self) -> sqlx::SqliteConnection;

    async fn execute(&self, statement: &'static str) {
        sqlx::raw_sql(statement).execute(&mut self.connection().await).await.unwrap();
    }

    /// Counts the rows of a table. `rows` is the table's name, which a condition may follow.
    async fn count(&self, rows: &str) -> i64 {
        let count = sqlx::query_scalar(AssertSqlSafe(format!("SELECT count(*) FROM {rows}")));
        count.fetch_one(&mut self.connection().await).await.unwrap()
    }
}

impl Rows for Cluster {
    async fn connection(&self) -> sqlx::SqliteConnection {
        let url = format!("sqlite://{}", self.path("data/veilhash.sqlite").display());
        sqlx::SqliteConnection::connect(&url).await.unwrap()
    }
}

/// A message of four blocks.
const LONG: [u8; 500] = [7; 500];

/// A job of some seconds. It has the same ciphertext in every test, and so the same result.
pub fn long_hash() -> Hash {
    static CIPHERTEXT: LazyLock<Vec<u8>> = LazyLock::new(|| KEYS.0.encrypt(&LONG));
    Hash::keccak256(KEYS.0.id(), [Part::encrypted(CIPHERTEXT.clone())])
}

/// A job that takes long to compile, and that shares none of that work with another `seed`.
pub fn slow_to_compile(key: &SecretKey, seed: u8) -> Hash {
    let mut bytes = vec![0; 30_000];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    Hash::keccak256(key.id(), [Part::encrypted(key.encrypt(b"a")), Part::public(bytes)])
}

pub async fn dial(address: &str) -> Authorized {
    Coordinators::new(address, None, None).unwrap().connect(0).await.unwrap()
}

pub async fn upload_new_key(client: &Client) -> SecretKey {
    let (key, file) = SecretKey::generate(&toy::NATIVE);
    assert_eq!(client.upload_key(file).await.unwrap(), key.id());
    key
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

pub fn keccak256(message: &[u8]) -> Plaintext {
    Plaintext::Bytes(sha3::Keccak256::digest(message).to_vec())
}

/// Runs a command, and gives its standard output if it succeeds, or else its standard error.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug, E: std::fmt::Display>(
    outcome: Result<T, E>,
    words: &str,
) {
    match outcome {
        Ok(value) => panic!("expected a refusal with {words:?}, got {:.200}", format!("{value:?}")),
        Err(error) => assert!(error.to_string().contains(words), "expected {words:?} in: {error}"),
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
