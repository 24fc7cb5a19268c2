//! Tokens, TLS, and keeping tenants apart.

use veilhash::Coordinators;

use crate::support::*;

/// A coordinator with TLS and tokens, that logs all that it can.
struct Secured {
    coordinator: Coordinator,
    cluster: Cluster,
}

impl Secured {
    async fn start() -> Self {
        let mut cluster = cluster().await;
        run(cluster.command("veilhash-server").args(["init", "secrets"])).unwrap();
        for (name, value) in [
            ("TLS", "secrets/server"),
            ("CA", "secrets/worker/ca.pem"),
            ("LOG_LEVEL", "trace"),
            ("LOG_JSON", "1"),
        ] {
            cluster.set(&format!("VEILHASH_{name}"), value);
        }
        Self { coordinator: cluster.coordinator().await, cluster }
    }

    fn token(&self, arguments: &[&str]) -> String {
        run(self.cluster.command("veilhash-server").arg("token").args(arguments)).unwrap()
    }

    fn revoke(&self, holder: &str) {
        let list = self.token(&["list"]);
        self.token(&["revoke", &list.lines().find(|line| line.ends_with(holder)).unwrap()[..12]]);
    }

    async fn client(&self, token: Option<&str>) -> Result<Client, Error> {
        Client::connect_to(Coordinators::new(
            &self.coordinator.address,
            Some(&self.cluster.path("secrets/client/ca.pem")),
            token,
        )?)
        .await
    }

    fn worker(&self, token: &str) -> Process {
        self.cluster.worker_with(&[
            "--coordinator",
            &self.coordinator.worker_address,
            "--token",
            token,
            "--threads=1",
        ])
    }
}

#[test]
fn beyond_loopback_it_starts_only_with_tls_and_tokens() {
    let cluster = local_cluster();
    let server = |arguments: &[&str]| run(cluster.command("veilhash-server").args(arguments));
    for flag in ["--listen", "--worker-listen", "--metrics-listen"] {
        assert_refused(server(&[flag, "0.0.0.0:0"]), "needs TLS and tokens");
    }
    server(&["init", "secrets"]).unwrap();
    assert_refused(server(&[]), "only --tls enforces");
    assert_refused(server(&["--tls=secrets/server", "--data=another"]), "has no tokens");
    assert_refused(
        Coordinators::new("http://hash.example:7810", None, Some("secret")),
        "not sent unencrypted",
    );
}

#[tokio::test]
async fn only_a_tenants_token_lets_a_client_in_until_it_is_revoked() {
    let secured = Secured::start().await;
    let (token, workers) =
        (secured.token(&["create", "--tenant=a"]), secured.token(&["create", "--worker=a"]));
    for wrong in [None, Some("veilhash_0000"), Some(&*workers)] {
        assert_refused(secured.client(wrong).await, "the token is missing, unknown, revoked");
    }
    assert!(
        Client::connect(&secured.coordinator.address).await.is_err(),
        "plain HTTP is not served"
    );

    let client = secured.client(Some(&token)).await.unwrap();
    let key = upload_new_key(&client).await;
    let job = client.submit(Hash::keccak256(key.id(), [])).await.unwrap();
    assert_refused(client.watch(&job.id, |_| secured.revoke("tenant a")).await, "revoked");
    assert_refused(client.status().await, "revoked");
}

#[tokio::test]
async fn workers_are_let_in_and_revoked_one_by_one_and_no_secret_is_written() {
    let secured = Secured::start().await;
    let tenant = std::fs::read_to_string(secured.cluster.path("secrets/client/token"))
        .unwrap()
        .trim()
        .to_owned();
    let tokens = [
        secured.token(&["create", "--worker=one"]),
        secured.token(&["create", "--worker=two"]),
        tenant,
    ];
    let [mut one, two, mut impostor] = tokens.each_ref().map(|token| secured.worker(token));
    assert!(!impostor.exit().await.success());
    until("the first joins", async || one.log().contains("joined")).await;
    secured.revoke("worker one");
    assert!(!one.exit().await.success());

    let client = secured.client(Some(&tokens[2])).await.unwrap();
    let key = upload_new_key(&client).await;
    let job = client.submit(Hash::keccak256(key.id(), [Part::secret("a", &key)])).await.unwrap();
    assert_eq!(key.decrypt(&client.result(&job.id).await.unwrap()).unwrap(), keccak256(b"a"));

    let logs = [secured.coordinator.process.log(), two.log()];
    for log in &logs {
        assert!(
            log.contains(job.id.as_str())
                && log.lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok())
        );
    }
    // On PostgreSQL and S3 there is no such folder.
    let files = std::fs::read_dir(secured.cluster.path("data"))
        .into_iter()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    let written = files
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .chain(logs)
        .chain([one.log(), impostor.log()])
        .collect::<String>();
    assert!(tokens.iter().all(|token| !written.contains(&token[9..])));
}

#[tokio::test]
async fn a_tenant_can_neither_see_nor_use_nor_detect_anothers_keys_and_jobs() {
    let secured = Secured::start().await;
    let owner = secured.client(Some(&secured.token(&["create", "--tenant=owner"]))).await.unwrap();
    let other = secured.client(Some(&secured.token(&["create", "--tenant=other"]))).await.unwrap();
    let (key, file) = SecretKey::generate(&toy::NATIVE);
    let hash = Hash::keccak256(key.id(), [Part::secret("a", &key)]).request_id("1");
    owner.upload_key(file.clone()).await.unwrap();
    let job = owner.submit(hash.clone()).await.unwrap().id;
    let own = upload_new_key(&other).await;

    let probe = async || {
        let chained = Hash::keccak256(own.id(), [Part::result_of(&job)]);
        [
            format!(
                "{:?}",
                (
                    other.key(key.id()).await,
                    other.delete_key(key.id()).await,
                    other.submit(hash.clone()).await
                )
            ),
            format!(
                "{:?}",
                (
                    other.job(&job).await,
                    other.result(&job).await,
                    other.cancel(&job).await,
                    other.delete_job(&job).await
                )
            ),
            format!(
                "{:?}",
                (
                    other.submit(chained).await,
                    other.jobs().await,
                    other.keys().await,
                    other.status().await
                )
            ),
        ]
    };
    let while_they_exist = probe().await;
    assert_eq!(owner.job(&job).await.unwrap().state(), JobState::Queued);
    owner.delete_job(&job).await.unwrap();
    owner.delete_key(key.id()).await.unwrap();
    assert_eq!(while_they_exist, probe().await);
}

#[tokio::test]
async fn one_tenants_long_compiles_do_not_hold_up_anothers_small_job() {
    let secured = Secured::start().await;
    let busy = secured.client(Some(&secured.token(&["create", "--tenant=busy"]))).await.unwrap();
    let other = secured.client(Some(&secured.token(&["create", "--tenant=other"]))).await.unwrap();
    let busy_key = upload_new_key(&busy).await;
    let small = Hash::keccak256(upload_new_key(&other).await.id(), [Part::public("a")]);
    let mut backlog = tokio::task::JoinSet::new();
    for seed in 0..16 {
        let hash = slow_to_compile(&busy_key, seed);
        let busy = busy.clone();
        backlog.spawn(async move { busy.submit(hash).await.unwrap() });
    }
    backlog.join_next().await;
    other.submit(small).await.unwrap();
    assert!(busy.status().await.unwrap().queued_jobs < 8);
}

#[tokio::test]
async fn a_worker_that_dials_the_port_for_clients_says_so_and_exits() {
    let service = Service::start(0).await;
    let mut worker = service.cluster.worker_with(&["--coordinator", &service.coordinator.address]);
    until("it exits", async || worker.status().is_some()).await;
    assert!(worker.log().contains("not a coordinator's port for workers"));
}
