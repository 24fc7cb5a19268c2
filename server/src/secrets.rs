//! Makes a new cluster's certificates and tokens, and reads the coordinator's certificate.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use tonic::transport::Identity;

use crate::api::DEFAULT_TENANT;
use crate::store::{Database, Principal, create_private};

const CERTIFICATE: &str = "server.pem";
const PRIVATE_KEY: &str = "server.key";

/// Writes the secrets of the server, the workers and the client, each into a folder of its own, and
/// registers the tokens. Files that are there already are kept, so this can run before every start.
pub(crate) async fn init(database: &Database, folder: &Path, hosts: Vec<String>) -> Result<()> {
    let [server, worker, client] = ["server", "worker", "client"].map(|role| folder.join(role));
    // The certificate is written last, so a run that was cut short starts over.
    if !server.join(CERTIFICATE).exists() {
        let [authority, certificate, private_key] = certificates(hosts)?;
        write_private(&worker.join("ca.pem"), &authority)?;
        write_private(&client.join("ca.pem"), &authority)?;
        write_private(&server.join(PRIVATE_KEY), &private_key)?;
        write_private(&server.join(CERTIFICATE), &certificate)?;
    }
    for (folder, principal) in [
        (worker, Principal::Worker("pool".to_owned())),
        (client, Principal::Tenant(DEFAULT_TENANT.to_owned())),
    ] {
        let path = folder.join("token");
        if !path.exists() {
            write_private(&path, &new_token()?)?;
        }
        let id = database.add_token(read(&path)?.trim(), &principal).await?;
        eprintln!("Token {id} for {principal} is in {}", path.display());
    }
    eprintln!("Start the coordinator with --tls {}", server.display());
    Ok(())
}

/// The coordinator's certificate and its key.
pub(crate) fn identity(folder: &Path) -> Result<Identity> {
    Ok(Identity::from_pem(read(&folder.join(CERTIFICATE))?, read(&folder.join(PRIVATE_KEY))?))
}

pub(crate) fn new_token() -> Result<String> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|error| anyhow::anyhow!("the system gives no randomness: {error}"))?;
    Ok(format!("veilhash_{}", hex::encode(secret)))
}

/// An authority's certificate, and the one certificate that it ever signs, with its key. The
/// authority's own key is not kept.
fn certificates(mut hosts: Vec<String>) -> Result<[String; 3]> {
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Veilhash cluster");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    hosts.retain(|host| !host.is_empty());
    hosts.extend(["localhost", "127.0.0.1", "::1"].map(String::from));
    let mut server = CertificateParams::new(hosts).context("--host is not a host's name")?;
    let key = KeyPair::generate()?;
    server.distinguished_name.push(DnType::CommonName, "Veilhash coordinator");
    server.use_authority_key_identifier_extension = true;
    Ok([authority.pem(), server.signed_by(&key, &authority)?.pem(), key.serialize_pem()])
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || {
        create_private(path.parent().unwrap_or(path))?;
        let unfinished = path.with_extension("new");
        let mut file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&unfinished)?;
        writeln!(file, "{}", text.trim_end())?;
        file.sync_all()?;
        fs::rename(unfinished, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
