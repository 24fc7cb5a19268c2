//! What Veilhash's programs share: dialling a coordinator, cutting files into chunks, printing
//! untrusted text, logging, and ending the process.

mod dial;
#[cfg(feature = "logs")]
mod logs;
mod process;
mod text;

use bytes::Bytes;

pub use dial::{Authorized, Coordinators, DialError};
#[cfg(feature = "logs")]
pub use logs::LogOptions;
pub use process::{Signals, exit_on_panic, report};
pub use text::{describe, printable};

/// The size of the pieces that large values travel in, well within gRPC's default limit.
pub const CHUNK_BYTES: usize = 1 << 20;

/// HTTP/2's flow-control window for one stream, in bytes.
pub const STREAM_WINDOW: u32 = 4 << 20;

/// HTTP/2's window for a connection. It is wider than a few streams', so that a transfer that has
/// stalled cannot hold up the heartbeats beside it.
pub const CONNECTION_WINDOW: u32 = 8 * STREAM_WINDOW;

/// The largest HTTP/2 frame that each side takes. Each frame costs a system call or two, and at the
/// default of 16 KiB those are most of the time that a large value takes.
pub const FRAME_BYTES: u32 = 256 << 10;

/// How often each side of a connection pings the other, and how long it waits for the answer.
pub const KEEPALIVE: std::time::Duration = std::time::Duration::from_secs(10);

/// Cuts bytes into chunks, without copying.
pub fn chunks(mut bytes: Bytes) -> impl Iterator<Item = Bytes> + Send {
    std::iter::from_fn(move || {
        (!bytes.is_empty()).then(|| bytes.split_to(bytes.len().min(CHUNK_BYTES)))
    })
}
