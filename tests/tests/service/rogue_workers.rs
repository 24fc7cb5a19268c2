//! Workers that are played by the test, and misbehave.

use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use veilhash::WorkerState;
use veilhash_proto::worker::worker_service_client::WorkerServiceClient;
use veilhash_proto::worker::{self as api, attend_request, attend_response};

use crate::support::*;

/// The bytes of Keccak's state under the toy key.
const STATE: usize = 1600 * 513 * 4;

struct Rogue {
    client: WorkerServiceClient<veilhash_runtime::Authorized>,
    orders: tonic::Streaming<api::AttendResponse>,
    _heart: tokio::task::JoinSet<()>,
}

impl Rogue {
    async fn join(service: &Service, name: &str) -> Self {
        let (sender, outgoing) = mpsc::unbounded_channel();
        let say = move |content| sender.send(api::AttendRequest { content: Some(content) }).is_ok();
        let version = service.client.status().await.unwrap().version;
        say(attend_request::Content::Hello(api::Hello {
            version,
            name: name.into(),
            backend: "rogue".into(),
            arithmetic: "kernel-1".into(),
            threads: 1,
            width: 1,
            gates_per_second: 300.0,
            ..Default::default()
        }));
        let mut client = WorkerServiceClient::new(dial(&service.coordinator.worker_address).await);
        let orders =
            client.attend(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
        let mut heart = tokio::task::JoinSet::new();
        heart.spawn(async move {
            while say(attend_request::Content::Heartbeat(api::Heartbeat::default())) {
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            }
        });
        Self { client, orders, _heart: heart }
    }

    async fn task(&mut self) -> api::Task {
        loop {
            if let Some(attend_response::Content::Assignment(mut assignment)) =
                self.orders.message().await.unwrap().unwrap().content
            {
                return assignment.tasks.remove(0);
            }
        }
    }

    async fn answer(&mut self, task: &api::Task, wires: usize) -> Result<(), tonic::Status> {
        let message = api::ReturnOutputRequest {
            ticket: task.ticket.clone(),
            wires: vec![0; wires].into(),
            ..Default::default()
        };
        self.client.return_output(futures::stream::iter([message])).await.map(drop)
    }
}

#[tokio::test]
async fn a_malformed_or_duplicate_result() {
    let mut service = Service::start(0).await;
    let mut rogue = Rogue::join(&service, "rogue").await;
    let hash = long_hash();
    let id = service.submit(&hash).await;
    let task = rogue.task().await;
    assert_refused(rogue.answer(&task, STATE - 4).await, "malformed");
    assert_refused(rogue.answer(&task, STATE).await, "the ticket is not held");
    drop(rogue);
    service.add_worker().await;
    service.assert_undisturbed(&id).await;
}

#[tokio::test]
async fn a_task_that_kills_every_worker() {
    let service = Service::start(0).await;
    let id = service.submit(&service.keccak(b"a")).await;
    for life in 1..=3 {
        Rogue::join(&service, &life.to_string()).await.task().await;
    }
    assert_refused(
        service.result(&id).await,
        "failed 3 times, the last because worker local/3 was lost",
    );
}

/// Starts a checked job on one honest worker and one that lies.
async fn lie(service: &Service) -> (Rogue, api::Task, String) {
    let mut liar = Rogue::join(service, "liar").await;
    let id = service.submit(&service.keccak(&[7; 135]).checked(true)).await;
    let task = liar.task().await;
    (liar, task, id)
}

#[tokio::test]
async fn a_worker_that_lies_is_outvoted_set_aside_and_reported() {
    let mut service = Service::start(1).await;
    let (mut liar, task, id) = lie(&service).await;
    service.add_worker().await;
    liar.answer(&task, STATE).await.unwrap();
    assert_eq!(service.decrypted_result(&id).await, keccak256(&[7; 135]));

    let workers = service.client.status().await.unwrap().workers;
    let set_aside: Vec<_> = workers
        .iter()
        .filter(|worker| worker.state() == WorkerState::SetAside)
        .map(|worker| &worker.name)
        .collect();
    assert_eq!(set_aside, ["local/liar"]);
    assert_eq!(service.coordinator.metric("workers{state=\"set_aside\"}"), 1.0);

    service.workers.clear();
    service.cluster.restart(&mut service.coordinator).await;
    let _liar = Rogue::join(&service, "liar").await;
    let is = async |state| {
        let workers = service.client.status().await.unwrap().workers;
        workers.len() == 1 && workers[0].state() == state
    };
    until("it is set aside after the restart too", async || is(WorkerState::SetAside).await).await;
    let set_aside = |arguments: &[&str]| {
        run(service.cluster.command("veilhash-server").arg("set-aside").args(arguments))
    };
    assert_eq!(set_aside(&["list"]).unwrap(), format!("local/liar  outvoted on job {id}"));
    assert_refused(set_aside(&["readmit", "liar"]), "no worker of that name");
    set_aside(&["readmit", "local/liar"]).unwrap();
    until("it is readmitted", async || is(WorkerState::Idle).await).await;
}

#[tokio::test]
async fn a_name_cannot_reorder_a_terminals_text() {
    let service = Service::start(0).await;
    let _rogue = Rogue::join(&service, "a\u{202e}b").await;
    let names = async || {
        service
            .stub()
            .await
            .get_status(veilhash_proto::v1::GetStatusRequest {})
            .await
            .unwrap()
            .into_inner()
            .workers
    };
    until("it is listed", async || !names().await.is_empty()).await;
    assert_eq!(names().await[0].name, "local/a b");
    let mut create = service.cluster.command("veilhash-server");
    assert_refused(
        run(create.args(["token", "create", "--tenant=a\u{202e}b"])),
        "printable characters",
    );
}

#[tokio::test]
async fn a_mismatch_with_nobody_to_decide_fails_the_job() {
    let service = Service::start(1).await;
    let (mut liar, task, id) = lie(&service).await;
    liar.answer(&task, STATE).await.unwrap();
    assert_refused(service.result(&id).await, "no other worker to decide");
}
