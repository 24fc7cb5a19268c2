//! What a circuit is made of, and how one is put together.

mod arguments;
mod builder;
mod circuit;
mod gate;
mod routine;
mod schedule;
mod slice;
mod sum;
mod torus;

pub(crate) use arguments::{Arguments, Picks, Run};
pub(crate) use builder::Builder;
pub use builder::Value;
pub use circuit::{Circuit, MessageWire, Stage};
pub use gate::{Gate, Margin, TAPS, Table};
pub use routine::RoutineBuilder;
pub use slice::{Slice, SliceBuilder};
pub use sum::Sum;
pub use torus::Torus;
