//! The commands that make keys, and a CRS.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use super::arguments::{CrsArguments, KeygenArguments};
use super::{Environment, files, output};
use crate::home::batch_key_of;
use crate::{Error, Home, KeyKind, Parameters};

pub(super) fn keygen(arguments: KeygenArguments, environment: &Environment) -> Result<()> {
    let KeygenArguments { parameters: name, batch, from, server_key, output } = arguments;
    if let Some(client_key) = from {
        return batch_key_from(&client_key, server_key, output, environment);
    }
    let parameters = environment.parameters(name.as_deref())?;
    let home = environment.home()?;
    match generate(&home, parameters) {
        Err(Error::KeyExists(_)) if batch => {}
        outcome => outcome?,
    }
    let actual = match home.key_kind() {
        Some(KeyKind::TfheRs) => home.client_key()?.parameters().name,
        _ => home.secret_key()?.parameters().name,
    };
    ensure!(
        name.is_none_or(|name| name == actual),
        "the key at hand has the parameters {actual}; leave out --parameters to add a batch key to it"
    );
    if batch {
        home.generate_batch_key()?;
    }
    output::line(home.key_id()?)
}

fn batch_key_from(
    client_key: &Path,
    server_key: Option<PathBuf>,
    output: Option<PathBuf>,
    environment: &Environment,
) -> Result<()> {
    let key = environment.client_key(client_key)?;
    let beside = || Some(client_key.with_file_name("server.key")).filter(|path| path.exists());
    let server_key = server_key.or_else(beside);
    let Some(path) = output else {
        let path = environment.home()?.generate_batch_key_from(&key, server_key.as_deref());
        return output::line(match path {
            Err(error @ Error::KeyExists(_)) => bail!("{error}, or give -o FILE"),
            path => path?.display().to_string(),
        });
    };
    files::check_writable(&path)?;
    files::write(&path, &batch_key_of(&key, server_key.as_deref())?)
}

pub(super) fn crs(arguments: CrsArguments, environment: &Environment) -> Result<()> {
    let CrsArguments { public_key, bits, output } = arguments;
    let public_key = match public_key {
        Some(path) => environment.public_key(&path)?,
        None => environment.home()?.public_key()?,
    };
    files::check_writable(&output)?;
    files::write(&output, &public_key.generate_crs(bits)?)
}

fn generate(home: &Home, parameters: &'static Parameters) -> Result<(), Error> {
    match parameters.kind {
        KeyKind::Native => home.generate(parameters).map(drop),
        KeyKind::TfheRs => home.generate_client_key(parameters).map(drop),
    }
}

impl Environment {
    /// The user's home folder, with a key that is made now if there is none.
    pub fn home_with_key(&self) -> Result<Home> {
        let home = self.home()?;
        if !home.has_key() {
            eprintln!("Making a key, on first use");
            // If another process makes a key first, use that one.
            if let Err(error) = generate(&home, &self.catalogue.0[0])
                && !matches!(error, Error::KeyExists(_))
            {
                return Err(error.into());
            }
        }
        Ok(home)
    }

    /// Finds the parameter set of this name, or the default one.
    pub fn parameters(&self, name: Option<&str>) -> Result<&'static Parameters> {
        let Some(name) = name else { return Ok(self.default_parameters()) };
        self.catalogue.find(name).map_err(|_| {
            let names: Vec<&str> = self.catalogue.0.iter().map(|set| set.name).collect();
            anyhow!("unknown parameters {name:?}; choose one of {}", names.join(", "))
        })
    }
}
