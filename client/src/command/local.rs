//! The commands that need no server.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use veilhash_circuit::Shard;
use veilhash_keys::Plan;

use super::arguments::DigestOptions;
use super::message::ClearMessage;
use super::{Environment, files, output};
use crate::client::MAX_CIPHERTEXT_BYTES;
use crate::{Error, Parameters, SecretKey};

pub(super) fn simulate(message: ClearMessage, digest: &DigestOptions) -> Result<()> {
    output::line(message.simulate(digest)?)
}

pub(super) fn plan(
    message: ClearMessage,
    digest: &DigestOptions,
    parameters: Option<&str>,
    json: bool,
    environment: &Environment,
) -> Result<()> {
    let parameters = environment.parameters(parameters, |_| true)?;
    let request = message.request(digest, parameters);
    let Plan { circuit, failure } = Plan::new(&request, parameters)?;
    let depth = |shards: &[Shard]| shards.iter().map(Shard::depth).max().unwrap_or(0);
    // A bound stays a bound only if it is rounded up.
    let tenths = |log2: f64| (10.0 * log2).ceil() / 10.0;
    let facts = json!({
        "algorithm": request.algorithm.name(),
        "parameters": parameters.name,
        "message_bytes": request.message_length(),
        "bootstraps": circuit.bootstraps(),
        "layers": circuit.stages().iter().map(|stage| depth(stage.shards())).sum::<usize>(),
        "log2_failure": tenths(failure.log2_total),
        "log2_failure_per_bootstrap": tenths(failure.log2_per_gate),
    });
    output::facts(&facts, json)
}

pub(super) fn keygen(parameters: Option<&str>, environment: &Environment) -> Result<()> {
    let parameters = environment.parameters(parameters, |parameters| parameters.is_native())?;
    output::line(environment.home()?.generate(parameters)?.id())
}

pub(super) fn encrypt(
    message: ClearMessage,
    output: &Path,
    environment: &Environment,
) -> Result<()> {
    files::write(output, &message.encrypt(&environment.home()?.secret_key()?)?)
}

pub(super) fn decrypt(path: &Path, environment: &Environment) -> Result<()> {
    let file = files::read(path, MAX_CIPHERTEXT_BYTES)?;
    let key = environment.home()?.secret_key()?;
    output::line(key.decrypt(&file).with_context(|| path.display().to_string())?)
}

impl Environment {
    /// The user's key, made now if there is none.
    pub fn key_or_new(&self) -> Result<SecretKey> {
        let home = self.home()?;
        if !home.has_key() {
            eprintln!("Making a key, on first use");
            // If another process makes a key first, use that one.
            if let Err(error) = home.generate(&self.catalogue.0[0])
                && !matches!(error, Error::KeyExists(_))
            {
                return Err(error.into());
            }
        }
        Ok(home.secret_key()?)
    }

    /// Finds the parameter set of this name, or the first, among those that are `usable`.
    fn parameters(
        &self,
        name: Option<&str>,
        usable: fn(&&Parameters) -> bool,
    ) -> Result<&'static Parameters> {
        let sets = || self.catalogue.0.iter().filter(usable);
        sets().find(|parameters| name.is_none_or(|name| name == parameters.name)).ok_or_else(|| {
            let names: Vec<&str> = sets().map(|parameters| parameters.name).collect();
            anyhow!(
                "unknown parameters {:?}; choose one of {}",
                name.unwrap_or_default(),
                names.join(", ")
            )
        })
    }
}
