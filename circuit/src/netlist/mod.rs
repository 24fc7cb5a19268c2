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
pub(crate) use builder::{Builder, Value};
pub use circuit::{Circuit, MessageWire, Stage};
pub(crate) use gate::Margin;
pub use gate::{Gate, TAPS, Table};
pub(crate) use routine::RoutineBuilder;
pub use slice::Slice;
pub(crate) use slice::SliceBuilder;
pub(crate) use sum::Sum;
pub use torus::Torus;
