//! The parts of the benchmarks that encrypt nothing: a simulated pool of workers, and the baseline
//! circuits. They are a library so that testing them does not compile the benchmark program.

pub mod paper;
pub mod round;
pub mod simulation;

/// The longest message that Keccak-256 absorbs as one block.
pub const BLOCK: [u8; 135] = [0xa5; 135];
