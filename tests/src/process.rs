//! A child process that does not outlive its test.

use std::fs::File;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};

/// A child process. It is killed when dropped, and its log is shown if the test is failing.
#[derive(Debug)]
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Starts a command, with standard error appended to `log`.
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file =
            File::options().create(true).append(true).open(&log).expect("the log can be written");
        Self {
            child: command.stdin(Stdio::null()).stderr(file).spawn().expect("the program starts"),
            log,
        }
    }

    /// What the process has logged so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the child has not been reaped");
    }

    /// Kills the process, and waits until it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    /// The process's exit status, if it has ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("the child can be asked")
    }

    /// Waits until the process ends by itself.
    pub async fn exit(&mut self) -> ExitStatus {
        loop {
            match self.status() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }

    /// Lowers the number of files that the process may have open.
    pub fn limit_files(&self, files: u64) {
        let limit = Rlimit { current: Some(files), maximum: Some(files) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit)
            .expect("a limit can be lowered");
    }

    /// The memory that the process holds now, in bytes. Linux only.
    pub fn memory(&self) -> u64 {
        memory(&self.child.id().to_string(), "VmRSS:").expect("the process is alive")
    }

    /// The most memory that the process has held, in bytes.
    pub fn peak_memory(&self) -> u64 {
        peak_memory(&self.child.id().to_string()).expect("the process is alive")
    }

    /// The processor time that the process has used, in seconds. Linux only.
    pub fn processor_seconds(&self) -> f64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id()))
            .expect("the process is alive");
        // The times in user and in system code are the 12th and 13th fields after the name.
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let hundredths = fields.skip(11).take(2).filter_map(|field| field.parse::<f64>().ok());
        hundredths.sum::<f64>() / 100.0
    }

    /// The sum of [`Self::peak_memory`] over its present children.
    pub fn peak_memory_of_children(&self) -> u64 {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.child.id()))
            .expect("the process is alive");
        let children: String = threads
            .filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("children")).ok())
            .collect();
        children.split_whitespace().filter_map(peak_memory).sum()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

fn peak_memory(process: &str) -> Option<u64> {
    memory(process, "VmHWM:")
}

fn memory(process: &str, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    Some(1024 * kibibytes?)
}

/// A loopback port that stays free across a restart: it is below those that the system hands out.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 20) as u16 * 1000;
    let mut ports = std::iter::repeat_with(|| first + TAKEN.fetch_add(1, Ordering::Relaxed));
    ports
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .expect("the search does not end")
}
