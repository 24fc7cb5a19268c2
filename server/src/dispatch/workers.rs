//! The loop's side of the workers: what they report goes to the scheduler, and what the scheduler
//! decides is carried out.

use tokio::sync::mpsc;
use veilhash_scheduler::{Action, Event, Failure, Task, TicketId, WorkerId, WorkerSpec};

use super::event_loop::EventLoop;
use super::{Heartbeat, JobStore, Order, Outcome, Output, Setback, Ticket};
use crate::store::{JobFailure, WorkerRecord};

pub(super) struct ConnectedWorker {
    orders: mpsc::UnboundedSender<Order>,
    record: WorkerRecord,
    /// The tickets of its latest assignment.
    assignment: Vec<TicketId>,
}

impl<J: JobStore> EventLoop<J> {
    pub fn join(
        &mut self,
        id: WorkerId,
        spec: WorkerSpec,
        record: WorkerRecord,
        orders: mpsc::UnboundedSender<Order>,
    ) {
        self.workers.insert(id, ConnectedWorker { orders, record, assignment: Vec::new() });
        self.schedule(Event::WorkerJoined(id, spec));
        self.admission.wake();
        self.lease.renewal.wake();
    }

    pub fn leave(&mut self, id: WorkerId) {
        self.schedule(Event::WorkerLeft(id));
        self.workers.remove(&id);
        self.lease.renewal.wake();
    }

    pub fn hear(&mut self, id: WorkerId, heartbeat: Heartbeat) {
        let Heartbeat { progress, gates_per_second, batch_gates_per_second, keys, cache_bytes } =
            heartbeat;
        if let Some(worker) = self.workers.get_mut(&id) {
            worker.record.gates_per_second = gates_per_second.unwrap_or(0.0);
            worker.record.batch_gates_per_second = batch_gates_per_second.unwrap_or(0.0);
            worker.record.cache_bytes = cache_bytes;
        }
        let speeds = vec![gates_per_second, batch_gates_per_second];
        self.schedule(Event::Heartbeat { worker: id, progress, speeds, keys });
    }

    pub fn task_and_snapshot(&mut self, ticket: Ticket) -> Option<(Task, J::Snapshot)> {
        let task = self.task(ticket)?;
        let snapshot = self.scheduled(task.job).snapshot.clone();
        Some((task, snapshot))
    }

    /// Counts an output, and tells whether its ticket was still held.
    pub fn accept(&mut self, ticket: Ticket, output: Output, hash: [u8; 32]) -> bool {
        let Some(task) = self.task(ticket) else { return false };
        let gates = self.scheduler.job(task.job).map_or(0, |job| task.work.gates(&job.stages));
        self.metrics.gates.inc_by(gates);
        self.scheduled(task.job).outputs.insert(ticket.number, output);
        self.schedule(Event::Returned(ticket.number, hash));
        true
    }

    pub fn fail_task(&mut self, ticket: Ticket, reason: String) {
        if self.task(ticket).is_some() {
            self.schedule(Event::Failed(ticket.number, reason));
        }
    }

    pub fn set_task_back(&mut self, ticket: Ticket, setback: Setback) {
        if let Some(task) = self.task(ticket) {
            self.set_back(task.job, setback);
        }
    }

    /// Sets back every job of the assignment that a ticket belongs to.
    pub fn set_assignment_back(&mut self, ticket: Ticket, setback: &Setback) {
        let assignment = self.workers.get(&ticket.worker).map(|worker| worker.assignment.clone());
        for number in assignment.filter(|all| all.contains(&ticket.number)).unwrap_or_default() {
            self.set_task_back(Ticket { number, ..ticket }, setback.clone());
        }
    }

    /// What the other coordinators and the status are told of the workers here.
    pub fn worker_records(&self) -> Vec<WorkerRecord> {
        let record = |(&id, worker): (&WorkerId, &ConnectedWorker)| {
            Some(WorkerRecord { state: self.scheduler.worker_state(id)?, ..worker.record.clone() })
        };
        let mut records: Vec<WorkerRecord> = self.workers.iter().filter_map(record).collect();
        records.sort_by(|one, other| one.name.cmp(&other.name));
        records
    }

    /// Hands the scheduler an event, and does what it says.
    pub fn schedule(&mut self, event: Event) {
        for action in self.scheduler.handle(self.started.elapsed(), event) {
            match action {
                Action::Assign(worker, tasks) => self.assign(worker, tasks),
                Action::Revoke(worker, ticket) => self.order(worker, Order::Revoke(ticket)),
                Action::Dismiss(worker, why) => self.order(worker, Order::Leave(why)),
                Action::Advance(id, tasks) => self.advance(id, &tasks),
                Action::Finish(id, ticket) => self.finish(id, ticket),
                Action::Fail(id, failure) => {
                    let reason = match failure {
                        Failure::Attempts { .. } => "TASK_KEEPS_FAILING",
                        Failure::Undecided(_) => "WORKERS_DISAGREE",
                    };
                    self.end(id, Outcome::Failed(JobFailure::new(reason, failure)));
                }
                Action::Retry(id, reason) => {
                    self.metrics.retries.inc();
                    tracing::warn!(job = %id, reason, "a task will run again");
                }
                Action::SetAside(worker, id) => {
                    tracing::error!(job = %id, worker, "a worker was outvoted, and is set aside");
                    self.lease.outvoted.insert(worker, id);
                    self.lease.renewal.wake();
                }
            }
        }
    }

    fn assign(&mut self, id: WorkerId, tasks: Vec<Task>) {
        let worker = self.workers.get_mut(&id).expect("the scheduler has only connected workers");
        worker.assignment = tasks.iter().map(|task| task.ticket).collect();
        let bound = self.scheduler.job(tasks[0].job).and_then(|job| job.arithmetic.clone());
        let arithmetic = bound.expect("an assignment binds its jobs");
        for task in &tasks {
            let job = self.jobs.get_mut(&task.job).expect("the scheduler has only held jobs");
            job.arithmetic = Some(arithmetic.clone());
        }
        if tasks.len() > 1 {
            // A bundle makes room for the jobs of the next one.
            self.admission.wake();
        }
        self.metrics.assignments.inc();
        let key = self.scheduled(tasks[0].job).key.clone();
        self.order(id, Order::Assign { key, arithmetic, tasks });
    }

    /// Sends a worker an order, unless its session has just ended.
    fn order(&self, worker: WorkerId, order: Order) {
        let _ = self.workers[&worker].orders.send(order);
    }

    fn task(&self, ticket: Ticket) -> Option<Task> {
        self.scheduler.task(ticket.worker, ticket.number).cloned()
    }
}
