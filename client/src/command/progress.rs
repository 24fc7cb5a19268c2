//! Shows a job's progress on standard error: a bar on a terminal, and otherwise a few lines.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Client, Error, Job, JobState};

pub(super) struct ProgressDisplay {
    bar: ProgressBar,
    /// When the job first reported bootstraps done, and how many.
    first_report: RefCell<Option<(Instant, u64)>>,
    /// The tenths of the job that were done at the last printed line, and the job's detail then.
    printed: RefCell<(u64, String)>,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, first_report: RefCell::default(), printed: RefCell::default() }
    }

    /// Shows how many of `total` rows have been taken from the iterator.
    pub fn while_encrypting<Rows: Iterator>(
        &self,
        rows: Rows,
        total: u64,
    ) -> impl Iterator<Item = Rows::Item> + use<Rows> {
        self.bar.set_length(total);
        self.bar.set_message("encrypting");
        let bar = self.bar.clone();
        rows.inspect(move |_| bar.inc(1))
    }

    /// Shows a job until it ends, and then clears the bar.
    pub async fn until_ended(self, client: &Client, id: &str) -> Result<Job, Error> {
        let job = client.watch(id, |job| self.show(job)).await;
        self.bar.finish_and_clear();
        job
    }

    fn show(&self, job: &Job) {
        if job.end_time.is_some() {
            return;
        }
        let words = match (job.detail.as_str(), self.time_left(job)) {
            ("", Some(left)) => format!("{} left", HumanDuration(left)),
            ("", None) if job.state == JobState::Queued => "queued".to_owned(),
            ("", None) => "starting".to_owned(),
            (detail, _) => detail.to_owned(),
        };
        let now =
            (job.bootstraps_done.saturating_mul(10) / job.bootstraps.max(1), job.detail.clone());
        if self.bar.is_hidden() && self.printed.replace(now.clone()) != now {
            eprintln!("{:.0}% done, {words}", (100.0 * job.progress()).floor());
        }
        self.bar.set_length(job.bootstraps);
        self.bar.set_position(job.bootstraps_done);
        self.bar.set_message(words);
    }

    /// Estimates the time to the job's end from its speed since the first bootstrap.
    fn time_left(&self, job: &Job) -> Option<Duration> {
        let done = Some(job.bootstraps_done).filter(|&done| done > 0)?;
        let (since, before) = *self.first_report.borrow_mut().get_or_insert((Instant::now(), done));
        let watched = Some(done.checked_sub(before)?).filter(|&bootstraps| bootstraps > 0)?;
        let left = job.bootstraps.saturating_sub(done) as f64;
        Duration::try_from_secs_f64(since.elapsed().as_secs_f64() * left / watched as f64).ok()
    }
}
