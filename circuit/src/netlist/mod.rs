//! What a circuit is made of, and how one is put together.

mod arguments;
mod builder;
mod circuit;
mod fingerprint;
mod gate;
mod routine;
mod schedule;
mod shard;
mod sum;
mod torus;

pub(crate) use arguments::{Arguments, Picks, Span};
pub(crate) use builder::Builder;
pub use builder::Signal;
pub use circuit::{Circuit, MessageWire, Stage};
pub use gate::{Gate, Margin, TAPS, Table};
pub use routine::RoutineBuilder;
pub use shard::{Shard, ShardBuilder};
pub use sum::Sum;
pub use torus::Torus;
