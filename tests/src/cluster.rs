//! Coordinators and workers on loopback, over one store.

use std::io::Write;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use crate::{Process, free_port};

/// A temporary folder, and the settings that every process of a test gets.
#[derive(Debug)]
pub struct Cluster {
    executable: PathBuf,
    folder: TempDir,
    /// The whole environment of its processes.
    pub environment: Vec<(String, String)>,
    logs: AtomicUsize,
}

/// A running `veilhash-server`.
#[derive(Debug)]
pub struct Coordinator {
    /// The coordinator's process.
    pub process: Process,
    /// Where clients connect, as `host:port`.
    pub address: String,
    /// Where workers connect.
    pub worker_address: String,
    /// Where the probes and the metrics are served.
    pub metrics_address: String,
}

impl Cluster {
    /// Makes a cluster whose programs are all runs of `executable`, which must call
    /// [`crate::act_as_named`].
    pub fn new(executable: impl Into<PathBuf>) -> Self {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let mut cluster = Self {
            executable: executable.into(),
            folder,
            environment: Vec::new(),
            logs: AtomicUsize::new(0),
        };
        cluster.set("VEILHASH_DATA", cluster.path("data").display());
        cluster.set("VEILHASH_HOME", cluster.path("home").display());
        if let Ok(folders) = std::env::var("LD_LIBRARY_PATH") {
            cluster.set("LD_LIBRARY_PATH", folders);
        }
        cluster
    }

    /// Sets a variable for the processes that start from now on.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.environment.retain(|(other, _)| other != name);
        self.environment.push((name.to_owned(), value.to_string()));
    }

    /// A variable's value, if it is set.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.environment.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }

    /// The path of `name` in the cluster's folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One of the three programs, ready for its arguments.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(&self.executable);
        command
            .arg0(program)
            .env_clear()
            .envs(self.environment.iter().cloned())
            .current_dir(&self.folder);
        command
    }

    /// Starts a coordinator on new ports, and waits until it is ready.
    pub async fn coordinator(&self) -> Coordinator {
        self.coordinator_at([(); 3].map(|()| format!("127.0.0.1:{}", free_port()))).await
    }

    /// Starts a coordinator that should refuse to start, and gives its log as the error if it does.
    pub async fn refusal_to_start(&self) -> Result<(), String> {
        let mut command = self.command("veilhash-server");
        command.args(["--listen=127.0.0.1:0", "--worker-listen=127.0.0.1:0"]);
        let mut process = Process::start(&mut command, self.log("server"));
        while !process.log().contains("listening") {
            if process.status().is_some() {
                return Err(process.log());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// Kills a coordinator, and starts another on its ports.
    pub async fn restart(&self, coordinator: &mut Coordinator) {
        coordinator.process.kill();
        let addresses =
            [&coordinator.address, &coordinator.worker_address, &coordinator.metrics_address];
        *coordinator = self.coordinator_at(addresses.map(String::clone)).await;
    }

    /// Starts a worker on one thread of the processor.
    pub fn worker(&self, coordinator: &Coordinator) -> Process {
        self.worker_with(&[
            "--coordinator",
            &coordinator.worker_address,
            "--backend=cpu",
            "--threads=1",
        ])
    }

    /// Starts a worker with these arguments.
    pub fn worker_with(&self, arguments: &[&str]) -> Process {
        Process::start(self.command("veilhash-worker").args(arguments), self.log("worker"))
    }

    async fn coordinator_at(
        &self,
        [address, worker_address, metrics_address]: [String; 3],
    ) -> Coordinator {
        let arguments = [
            "--listen",
            &address,
            "--worker-listen",
            &worker_address,
            "--metrics-listen",
            &metrics_address,
        ];
        let process =
            Process::start(self.command("veilhash-server").args(arguments), self.log("server"));
        let mut coordinator = Coordinator { process, address, worker_address, metrics_address };
        while !coordinator.is_ready() {
            assert_eq!(coordinator.process.status(), None, "the coordinator did not start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        coordinator
    }

    fn log(&self, role: &str) -> PathBuf {
        self.path(format!("{role}-{}.log", self.logs.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Coordinator {
    /// Whether `/readyz` answers that the coordinator is ready.
    pub fn is_ready(&self) -> bool {
        self.get("/readyz").is_ok_and(|reply| reply.contains(" 200 "))
    }

    /// A metric's value, by its name and labels after `veilhash_`. One that is absent is zero.
    pub fn metric(&self, name: &str) -> f64 {
        let page = self.get("/metrics").expect("the metrics are served");
        let prefix = format!("veilhash_{name} ");
        page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or(0.0)
    }

    fn get(&self, path: &str) -> std::io::Result<String> {
        let mut connection = TcpStream::connect(&self.metrics_address)?;
        connection.set_read_timeout(Some(Duration::from_secs(30)))?;
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        std::io::read_to_string(connection)
    }
}
