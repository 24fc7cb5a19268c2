//! The coordinator's settings. Their docs are its `--help`.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{Args, Command, FromArgMatches};
use humantime::parse_duration;
use tokio::time::{Interval, MissedTickBehavior};

/// A coordinator's settings.
#[derive(Clone, Args)]
pub struct Config {
    /// Where clients connect. Beyond loopback this needs TLS
    #[arg(long, env = "VEILHASH_LISTEN", default_value = "127.0.0.1:7810", value_name = "ADDR", value_parser = parse_address)]
    pub(crate) listen: SocketAddr,

    /// Where workers connect. Beyond loopback this needs TLS
    #[arg(long, env = "VEILHASH_WORKER_LISTEN", default_value = "127.0.0.1:7811", value_name = "ADDR", value_parser = parse_address)]
    pub(crate) worker_listen: SocketAddr,

    /// Where to serve /metrics, /healthz and /readyz in plain HTTP [default: nowhere]
    #[arg(long, env = "VEILHASH_METRICS_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    pub(crate) metrics_listen: Option<SocketAddr>,

    /// The folder with server.pem and server.key, as `init` writes it. Turns on TLS and tokens
    #[arg(long, env = "VEILHASH_TLS", value_name = "DIR")]
    pub(crate) tls: Option<PathBuf>,

    /// Without --tls, serve every local user and not only the server's own, as a local proxy needs
    #[arg(long, env = "VEILHASH_ALLOW_OTHER_USERS", value_parser = BoolishValueParser::new())]
    pub(crate) allow_other_users: bool,

    #[command(flatten)]
    pub(crate) store: StoreConfig,

    #[command(flatten)]
    pub(crate) limits: Limits,

    #[command(flatten)]
    pub(crate) timing: Timing,
}

/// Where the rows and the blobs are. It is not `Debug`, as a database's URL may hold a password.
#[derive(Clone, Args)]
#[command(next_help_heading = "Storage")]
pub(crate) struct StoreConfig {
    /// The folder for SQLite and for blobs [default: veilhash/server in the user's data folder]
    #[arg(long, env = "VEILHASH_DATA", value_name = "DIR", global = true)]
    pub data: Option<PathBuf>,

    /// A postgres:// URL, instead of SQLite
    #[arg(
        long,
        env = "VEILHASH_DATABASE",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    pub database: Option<String>,

    /// An s3://BUCKET/PREFIX URL, instead of the folder. The AWS_* variables give the rest
    #[arg(long, env = "VEILHASH_BLOBS", value_name = "URL", global = true)]
    pub blobs: Option<String>,

    /// Lets the S3 client look for credentials in the cloud's metadata service
    #[arg(long, env = "VEILHASH_S3_AMBIENT_CREDENTIALS", global = true, value_parser = BoolishValueParser::new())]
    pub s3_ambient_credentials: bool,

    /// How long to wait for an answer from the database, before trying on a new connection
    #[arg(long, env = "VEILHASH_DATABASE_TIMEOUT", default_value = "10s", value_name = "TIME", value_parser = parse_period, global = true)]
    pub database_timeout: Duration,

    /// How long the blob store may take over one request, which moves at most 5 MiB
    #[arg(long, env = "VEILHASH_BLOB_TIMEOUT", default_value = "2m", value_name = "TIME", value_parser = parse_period, global = true)]
    pub blob_timeout: Duration,

    /// How long an interrupted upload can be resumed, and a half-written blob lies before it is swept
    #[arg(long, env = "VEILHASH_UPLOAD_LIFETIME", default_value = "6h", value_name = "TIME", value_parser = parse_period)]
    pub upload_lifetime: Duration,
}

#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Limits, for each tenant")]
pub(crate) struct Limits {
    /// The largest key file. A tfhe-rs ServerKey with noise squashing has 1.63 GB
    #[arg(long, env = "VEILHASH_MAX_KEY_SIZE", default_value = "2GiB", value_name = "SIZE")]
    pub max_key_size: ByteSize,

    /// What keys, uploads, jobs and results may take. A result counts from its submission
    #[arg(long, env = "VEILHASH_MAX_STORED", default_value = "100GiB", value_name = "SIZE")]
    pub max_stored: ByteSize,

    /// The most jobs that have not ended
    #[arg(long, env = "VEILHASH_MAX_QUEUED_JOBS", default_value_t = 100_000, value_name = "N")]
    pub max_queued_jobs: u64,

    /// The most uploads, submissions, watches and downloads at once, on each coordinator
    #[arg(long, env = "VEILHASH_MAX_STREAMS", default_value_t = 1000, value_name = "N")]
    pub max_streams: u32,

    /// The memory that those may hold, and so the largest submission. A FheUint256 has 2.1 MB
    #[arg(long, env = "VEILHASH_MAX_IN_FLIGHT", default_value = "256MiB", value_name = "SIZE")]
    pub max_in_flight: ByteSize,

    /// The memory of the process that reads a tfhe-rs key or verifies proofs: some four times the largest key
    #[arg(long, env = "VEILHASH_KEY_INTAKE_MEMORY", default_value = "8GiB", value_name = "SIZE")]
    pub key_intake_memory: ByteSize,
}

#[derive(Clone, Copy, Debug, Args)]
#[command(next_help_heading = "Timing")]
pub(crate) struct Timing {
    /// How long a job and its result are kept after it ends
    #[arg(long, env = "VEILHASH_RETENTION", default_value = "7days", value_name = "TIME", value_parser = parse_duration)]
    pub retention: Duration,

    /// About how long a task takes. Shorter loses less to a fault; longer moves fewer states
    #[arg(long, env = "VEILHASH_TASK_TIME", default_value = "10s", value_name = "TIME", value_parser = parse_period)]
    pub task_time: Duration,

    /// The least time between a job's checkpoints, each of which writes some 13 MB
    #[arg(long, env = "VEILHASH_CHECKPOINT_INTERVAL", default_value = "5s", value_name = "TIME", value_parser = parse_duration)]
    pub checkpoint_interval: Duration,

    /// How long a worker may be silent before its tasks go to others
    #[arg(long, env = "VEILHASH_WORKER_TIMEOUT", default_value = "15s", value_name = "TIME", value_parser = parse_period)]
    pub worker_timeout: Duration,

    /// How long a dead coordinator's jobs wait for another, or for its restart
    #[arg(long, env = "VEILHASH_LEASE", default_value = "10s", value_name = "TIME", value_parser = parse_period)]
    pub lease: Duration,

    /// What the link to the workers carries in a second. It decides when splitting a round pays
    #[arg(long, env = "VEILHASH_LINK_SPEED", default_value = "1250MB", value_name = "SIZE")]
    pub link_speed: ByteSize,
}

impl Config {
    /// The defaults, whatever the environment says, on free loopback ports and in `data`.
    pub fn embedded(data: &Path) -> Self {
        let command = Self::augment_args(Command::new("")).mut_args(|argument| argument.env(None));
        let matches =
            command.get_matches_from(["", "--listen=127.0.0.1:0", "--worker-listen=127.0.0.1:0"]);
        let mut config = Self::from_arg_matches(&matches).expect("the defaults are valid");
        config.store.data = Some(data.to_owned());
        config
    }
}

impl Timing {
    /// How often the coordinator does its chores: several times within each of its timeouts.
    pub fn period(&self) -> Duration {
        Duration::from_secs(1).min(self.lease / 5).min(self.worker_timeout / 5)
    }

    /// Ticks at once, and then every [`Self::period`].
    pub fn ticks(&self) -> Interval {
        let mut ticks = tokio::time::interval(self.period());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks
    }
}

impl StoreConfig {
    /// The same settings, for SQLite and blobs in another folder.
    pub fn in_folder(&self, folder: PathBuf) -> Self {
        Self { data: Some(folder), database: None, blobs: None, ..self.clone() }
    }

    /// The folder that `--data` names, or its default.
    pub fn folder(&self) -> io::Result<PathBuf> {
        let default = || Some(dirs::data_dir()?.join("veilhash/server"));
        self.data
            .clone()
            .or_else(default)
            .ok_or_else(|| io::Error::other("there is no home folder; give --data"))
    }
}

fn parse_address(text: &str) -> io::Result<SocketAddr> {
    std::net::ToSocketAddrs::to_socket_addrs(text)?
        .next()
        .ok_or_else(|| io::Error::other("the host has no address"))
}

fn parse_period(text: &str) -> Result<Duration, String> {
    let period = parse_duration(text).map_err(|error| error.to_string())?;
    match period < Duration::from_millis(1) {
        true => Err("it must be at least 1ms".to_owned()),
        false => Ok(period),
    }
}
