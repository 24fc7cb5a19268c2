//! The kernels of `kernels/rotation.cu` that rotate, and which of them suits a layer.

use super::compile::{KernelShape, THREADS};

#[derive(Clone, Copy, Debug)]
pub(super) enum RotationKernel {
    Narrow,
    Wide,
    Dense,
    LowNoise,
}

impl RotationKernel {
    pub const ALL: [Self; 4] = [Self::Narrow, Self::Wide, Self::Dense, Self::LowNoise];

    /// The kernel that gives each block a multiprocessor of its own with the fewest packs in it, or
    /// the dense one if there are too many packs for that.
    pub fn for_packs(packs: usize, shape: KernelShape, multiprocessors: usize) -> Self {
        [Self::Narrow, Self::Wide]
            .into_iter()
            .find(|kernel| packs <= multiprocessors * kernel.packs_a_block(shape))
            .unwrap_or(Self::Dense)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Narrow => "rotate_narrow",
            Self::Wide => "rotate_wide",
            Self::Dense => "rotate_dense",
            Self::LowNoise => "rotate_low_noise",
        }
    }

    pub fn packs_a_block(self, shape: KernelShape) -> usize {
        match self {
            Self::Narrow | Self::LowNoise => 1,
            // A thread then holds several frequencies of each pack, and has registers for one pack.
            Self::Dense if shape.points > THREADS => 1,
            // A thread takes sixteen points.
            Self::Wide | Self::Dense => THREADS * 16 / (shape.rows * shape.points),
        }
    }

    /// A block's dynamic shared memory.
    pub fn shared_bytes(self, shape: KernelShape) -> usize {
        shape.shared_bytes(self.packs_a_block(shape))
    }
}
