//! Veilhash's worker. It dials a coordinator, takes tasks, and runs them on an engine. It keeps
//! nothing but a cache of keys, so it can be added, stopped or lost at any time.

mod assignment;
mod backends;
mod batch;
mod cache;
mod command;
mod executor;
mod gates;
mod keys;
mod memory;
mod session;
mod speed;
mod task;
mod worker;

pub use backends::BackendOption;
pub use command::main;
pub use memory::NotEnoughMemory;
pub use worker::{Options, Worker};
