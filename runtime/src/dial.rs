//! Connects to a coordinator, with TLS and a token where they are given.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Request, Status};

use crate::{CONNECTION_WINDOW, FRAME_BYTES, KEEPALIVE, STREAM_WINDOW, describe, printable};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// The reason for a failed dial can quote the other side, such as the names in its certificate.
const MAX_REASON_CHARACTERS: usize = 600;

/// A connection whose calls carry the token.
pub type Authorized = InterceptedService<Channel, Bearer>;

/// The addresses of a cluster's coordinators, with the credentials to dial them. Each coordinator
/// serves every call.
#[derive(Clone, Debug)]
pub struct Coordinators {
    endpoints: Vec<Endpoint>,
    bearer: Bearer,
}

/// Why a coordinator cannot be dialled.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// The text is not an `http` or `https` URL.
    #[error(
        "{0:?} is not a server's URL, such as http://127.0.0.1:7810 or https://hash.example:7810"
    )]
    BadUrl(String),
    /// The certificate of the authority cannot be read.
    #[error("cannot use the CA certificate {}: {reason}", path.display())]
    BadCa {
        /// The certificate's file.
        path: PathBuf,
        /// The cause, in words.
        reason: String,
    },
    /// The token cannot be sent in an HTTP header.
    #[error("the token has characters that no token has")]
    BadToken,
    /// This URL has no TLS and is not on loopback, so others could read the token.
    #[error("a token is not sent unencrypted to {0}; use https://")]
    TokenInTheClear(String),
    /// No coordinator answered.
    #[error("cannot reach {url}: {reason}")]
    Unreachable {
        /// The URLs that were tried.
        url: String,
        /// Why the last of them failed.
        reason: String,
    },
}

impl Coordinators {
    /// Checks the addresses and the credentials, without dialling.
    ///
    /// `urls` are separated by commas. One without a scheme gets `https` if there is a `ca` or a
    /// `token`, and `http` otherwise. `ca` is the PEM certificate of the cluster's authority; without
    /// it, the system's roots are trusted.
    pub fn new(urls: &str, ca: Option<&Path>, token: Option<&str>) -> Result<Self, DialError> {
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        let header = |token: &str| {
            let mut value: AsciiMetadataValue =
                format!("Bearer {token}").parse().map_err(|_| DialError::BadToken)?;
            value.set_sensitive(true);
            Ok(value)
        };
        let endpoints = urls.split(',').map(|url| endpoint(url.trim(), ca, token.is_some()));
        Ok(Self {
            endpoints: endpoints.collect::<Result<_, _>>()?,
            bearer: Bearer(token.map(header).transpose()?),
        })
    }

    /// Dials the coordinators in turn until one answers. The turn starts at index `first`, which
    /// wraps around.
    pub async fn connect(&self, first: usize) -> Result<Authorized, DialError> {
        let mut urls = Vec::new();
        let mut reason = String::new();
        let count = self.endpoints.len();
        for endpoint in self.endpoints.iter().cycle().skip(first % count).take(count) {
            match tokio::time::timeout(CONNECT_TIMEOUT, endpoint.connect()).await {
                Ok(Ok(channel)) => {
                    return Ok(InterceptedService::new(channel, self.bearer.clone()));
                }
                Ok(Err(error)) => reason = explain(&error),
                Err(_) => reason = "no answer".to_owned(),
            }
            urls.push(endpoint.uri().to_string());
        }
        Err(DialError::Unreachable { url: urls.join(" or "), reason })
    }
}

/// Why a dial failed, with the cure if the cause is an unknown certificate authority.
fn explain(error: &tonic::transport::Error) -> String {
    let reason = printable(&describe(error), MAX_REASON_CHARACTERS);
    // A signature is bad if another cluster's authority has the same name as the trusted one.
    if ["UnknownIssuer", "BadSignature"].iter().any(|cause| reason.contains(cause)) {
        "its certificate is signed by an unknown certificate authority; give that cluster's ca.pem \
         with --ca or VEILHASH_CA"
            .to_owned()
    } else {
        reason
    }
}

fn endpoint(url: &str, ca: Option<&Path>, has_token: bool) -> Result<Endpoint, DialError> {
    let scheme = if ca.is_some() || has_token { "https" } else { "http" };
    let whole = if url.contains("://") { url.to_owned() } else { format!("{scheme}://{url}") };
    let uri: Uri = whole.parse().map_err(|_| DialError::BadUrl(url.to_owned()))?;
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let endpoint = Endpoint::from(uri.clone())
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(KEEPALIVE)
        .keep_alive_timeout(KEEPALIVE);

    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    match uri.scheme_str() {
        Some("http") if has_token && !is_loopback => Err(DialError::TokenInTheClear(whole)),
        Some("http") if !host.is_empty() => Ok(endpoint),
        Some("https") if !host.is_empty() => {
            let path = ca.unwrap_or(Path::new("of the system"));
            let bad_ca = |reason: String| DialError::BadCa { path: path.to_owned(), reason };
            let tls = ClientTlsConfig::new().domain_name(host);
            let tls = match ca {
                Some(path) => tls.ca_certificate(Certificate::from_pem(
                    std::fs::read(path).map_err(|error| bad_ca(error.to_string()))?,
                )),
                None => tls.with_native_roots(),
            };
            endpoint.tls_config(tls).map_err(|error| bad_ca(describe(&error)))
        }
        _ => Err(DialError::BadUrl(url.to_owned())),
    }
}

/// Adds the token to each call.
#[derive(Clone, Debug)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}
