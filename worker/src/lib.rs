//! Veilhash's worker. It dials a coordinator, takes tasks, and runs them on the engine. It keeps
//! nothing but a cache of keys, so it can be added, stopped or lost at any time.

mod assignment;
mod backends;
mod cache;
mod command;
mod compute;
mod executor;
mod session;
mod worker;

pub use backends::BackendOption;
pub use command::main;
pub use worker::{Options, Worker};
