//! Connects to the server that the options name, or starts one inside the process.

use anyhow::{Context, Result};

use super::arguments::ServerOptions;
use super::{Environment, files};
#[cfg(feature = "embedded")]
use crate::Embedded;
use crate::{Client, Coordinators};

const DEFAULT_SERVER: &str = "http://127.0.0.1:7810";

/// Far more than any token takes.
const MAX_TOKEN_BYTES: u64 = 4096;

/// What `hash` runs its job on.
pub(super) struct Service {
    pub client: Client,
    #[cfg(feature = "embedded")]
    embedded: Option<Embedded>,
}

impl ServerOptions {
    pub async fn connect(&self) -> Result<Client> {
        let url = self.url().unwrap_or(DEFAULT_SERVER);
        let coordinators = Coordinators::new(url, self.ca.as_deref(), self.token()?.as_deref())?;
        Ok(Client::connect_to(coordinators).await?)
    }

    pub fn url(&self) -> Option<&str> {
        self.server.as_deref().filter(|url| !url.is_empty())
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(path) = &self.token_file else { return Ok(self.token.clone()) };
        let token = String::from_utf8(files::read(path, MAX_TOKEN_BYTES)?).ok();
        let token = token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned());
        (token.filter(|token| !token.is_empty()).map(Some))
            .with_context(|| format!("{}: it holds no token", path.display()))
    }
}

#[cfg(feature = "embedded")]
impl Service {
    pub async fn open(server: &ServerOptions, environment: &Environment) -> Result<Self> {
        if server.url().is_some() {
            return Ok(Self { client: server.connect().await?, embedded: None });
        }
        let program = std::env::current_exe().ok();
        let (embedded, client) = Embedded::start_with(environment.catalogue, program).await?;
        Ok(Self { client, embedded: Some(embedded) })
    }

    /// Fails if a job on the batch engine would wait for ever. A server may yet get a larger worker.
    pub fn check_batch_memory(&self) -> Result<()> {
        Ok(self.embedded.iter().try_for_each(Embedded::check_batch_memory)?)
    }

    pub async fn close(self) {
        if let Some(embedded) = self.embedded {
            embedded.stop().await;
        }
    }
}

#[cfg(not(feature = "embedded"))]
impl Service {
    pub async fn open(server: &ServerOptions, _: &Environment) -> Result<Self> {
        server.url().context("this build has no server of its own; give --server")?;
        Ok(Self { client: server.connect().await? })
    }

    pub fn check_batch_memory(&self) -> Result<()> {
        Ok(())
    }

    pub async fn close(self) {}
}
