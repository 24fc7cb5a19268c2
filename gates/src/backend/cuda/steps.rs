//! The steps of a gate, on buffers in the GPU's memory. Each launches kernels from `kernels/`, and
//! returns before they have run.
//!
//! A copy from the host may wait for every kernel before it. So only `sum`, a layer's first step,
//! copies anything, and the later steps take what is already on the GPU.

#![expect(unsafe_code, reason = "a launch cannot be checked against its kernel")]

use bytemuck::{Pod, Zeroable, cast};
use cudarc::driver::{CudaSlice, LaunchConfig, PushKernelArg};
use veilhash_keys::Parameters;
use veilhash_keys::evaluation::{KEYSWITCH_BAND, RotationKey};

use super::GpuKey;
use super::compile::{KernelShape, THREADS};
use super::rotation_kernel::RotationKernel;
use crate::Error;

// The keyswitch's tiling, as in `kernels/keyswitch.cu`.
pub(super) const SLAB: usize = 64;
const PACKS_A_TILE: usize = 16;
const COLUMNS_A_WARP: usize = 8;
const BLOCK: [usize; 3] = [THREADS / 32 * COLUMNS_A_WARP, 4 * PACKS_A_TILE, 32 * SLAB];

pub(super) type Words = CudaSlice<u32>;

/// A parameter set's sizes. It mirrors `Sizes` in `kernels/common.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sizes {
    lwe_dimension: u32,
    slots: u32,
    first_switched: u32,
    switched: u32,
    base_log: u32,
    levels: u32,
    rows: u32,
    pub columns: u32,
    is_folded: u32,
}

impl Sizes {
    pub fn of(parameters: &Parameters) -> Self {
        Self {
            lwe_dimension: parameters.lwe_dimension.0 as u32,
            slots: parameters.slots as u32,
            first_switched: parameters.switched_coefficients().start as u32,
            switched: parameters.switched_coefficients().len() as u32,
            base_log: parameters.keyswitch_base_log.0 as u32,
            levels: parameters.keyswitch_levels.0 as u32,
            rows: (parameters.keyswitch_bands() * KEYSWITCH_BAND) as u32,
            columns: parameters.switched_size().next_multiple_of(COLUMNS_A_WARP) as u32,
            is_folded: parameters.is_folded.into(),
        }
    }

    fn argument(self) -> [u32; 9] {
        cast(self)
    }
}

/// Launches a kernel of `shape` on a grid of blocks, each with so much dynamic shared memory.
macro_rules! launch {
    ($key:expr, $shape:expr, $kernel:expr, $grid:expr, $shared:expr; $($argument:expr),+) => {{
        let function = $key.gpu.module($shape).load_function($kernel)?;
        let config = LaunchConfig {
            grid_dim: $grid.map(|blocks: usize| blocks as u32).into(),
            block_dim: (THREADS as u32, 1, 1),
            shared_mem_bytes: $shared as u32,
        };
        $key.gpu.stream().launch_builder(&function)$(.arg($argument))+.launch(config)?;
    }};
}

impl GpuKey {
    pub(super) fn wire_length(&self) -> usize {
        self.parameters.wire_dimension().0 + 1
    }

    pub(super) fn download(&self, words: &Words) -> Result<Vec<u32>, Error> {
        let copy = self.gpu.stream().clone_dtoh(words)?;
        self.gpu.stream().synchronize()?;
        Ok(copy)
    }

    /// A wire for each sum: its constant, and the range of its terms, each an address and a factor.
    ///
    /// # Safety
    /// The ranges lie within `terms`, and each address is that of a live wire on this GPU.
    pub(super) unsafe fn sum(&self, sums: &[[u32; 3]], terms: &[[u64; 2]]) -> Result<Words, Error> {
        let stream = self.gpu.stream();
        let grid = self.grid_of_wires(sums.len());
        // The driver refuses to allocate nothing.
        let terms = stream.clone_htod(if terms.is_empty() { &[[0; 2]][..] } else { terms })?;
        let sizes = self.sizes.argument();
        let sums = stream.clone_htod(sums)?;
        let mut wires = stream.alloc_zeros(sums.len() * self.wire_length())?;
        // SAFETY: there is a sum and room for a wire for each block, and the caller vouches for the rest.
        unsafe { launch!(self, self.shape(), "sum", grid, 0; &sizes, &sums, &terms, &mut wires) };
        Ok(wires)
    }

    /// For whole packs of wires, what [`crate::backend::Backend::keyswitch`] gives, in padded rows.
    pub(super) fn multiply_digits(&self, wires: &Words) -> Result<Words, Error> {
        let stream = self.gpu.stream();
        let Sizes { slots, rows, columns, switched, .. } = self.sizes;
        let packs = self.packs_of(wires);
        let depth = (slots * rows) as usize;
        let padded_packs = packs.next_multiple_of(PACKS_A_TILE);
        let mut digits = stream.alloc_zeros::<i8>(padded_packs * depth)?;
        let mut products = stream.alloc_zeros(packs * columns as usize)?;

        let by_wires = [packs * slots as usize, (switched as usize).div_ceil(THREADS), 1];
        let extent = [columns as usize, packs, depth];
        let by_tiles: [usize; 3] = std::array::from_fn(|axis| extent[axis].div_ceil(BLOCK[axis]));
        let sizes = self.sizes.argument();
        let packs = packs as u32;
        let padded_packs = padded_packs as u32;
        // SAFETY: the key, the digits and the products all have the padded sizes that are passed.
        unsafe {
            launch!(self, self.shape(), "decompose", by_wires, 0; &sizes, wires, &padded_packs, &mut digits);
            launch!(self, self.shape(), "keyswitch", by_tiles, 0;
                &sizes, &digits, &self.keyswitch, &packs, &padded_packs, &mut products);
        }
        Ok(products)
    }

    /// Each pack's exponents, and the accumulator that it starts from, given a table for each wire.
    pub(super) fn open_gates(
        &self,
        wires: &Words,
        tables: &CudaSlice<[u32; 4]>,
    ) -> Result<[Words; 2], Error> {
        let stream = self.gpu.stream();
        let packs = self.packs_of(wires);
        let shape = self.shape();
        assert_eq!(tables.len(), packs * self.parameters.slots);
        let products = self.multiply_digits(wires)?;
        let mut masks = stream.alloc_zeros(packs * self.parameters.lwe_dimension.0)?;
        let mut words = stream.alloc_zeros(packs * shape.rows * 2 * shape.points)?;
        let sizes = self.sizes.argument();
        // SAFETY: every buffer has a share for each pack, and there is a block for each.
        unsafe {
            launch!(self, shape, "switch_modulus", [packs, 1, 1], 0;
                &sizes, wires, &products, tables, &mut masks, &mut words);
        }
        Ok([masks, words])
    }

    /// For each accumulator and slot, a GLWE ciphertext under the first slot's key. The exponents
    /// are `[step][pack]`.
    pub(super) fn rotate_and_merge(
        &self,
        key: RotationKey,
        is_low_noise: bool,
        masks: &Words,
        mut words: Words,
    ) -> Result<Words, Error> {
        let stream = self.gpu.stream();
        let key = self.spectra(key);
        let shape = key.shape;
        let twiddles = key.twiddles();
        let packs = words.len() / (shape.rows * 2 * shape.points);
        assert_eq!(masks.len(), packs * key.steps);
        assert!(u32::try_from(masks.len() + THREADS).is_ok(), "exponents have 32-bit indices");
        let kernel = match is_low_noise {
            true => RotationKernel::LowNoise,
            false => RotationKernel::for_packs(packs, shape, self.gpu.multiprocessors()),
        };
        let grid = [packs.div_ceil(kernel.packs_a_block(shape)), 1, 1];
        let shared = kernel.shared_bytes(shape);
        let steps = key.steps as u32;
        let count = packs as u32;
        // SAFETY: each pack has an accumulator and an exponent for each of the key's steps.
        unsafe {
            launch!(self, shape, kernel.name(), grid, shared;
                &twiddles, &key.points, &steps, masks, &count, &mut words);
        }

        let slots = self.parameters.slots;
        if slots == 1 {
            return Ok(words);
        }
        let mut glwes =
            stream.alloc_zeros(packs * slots * (shape.rows - slots + 1) * 2 * shape.points)?;
        let key = self.spectra(RotationKey::Merge);
        // SAFETY: the merge key has a step for each slot but the first, in the accumulators' shape.
        unsafe {
            launch!(self, shape, "merge", [packs, slots, 1], shape.shared_bytes(1);
                &twiddles, &key.points, &words, &mut glwes);
        }
        Ok(glwes)
    }

    /// A wire for each pair of a GLWE ciphertext's place and one of its coefficients.
    ///
    /// # Safety
    /// Each place lies within `glwes`, and each coefficient within a polynomial.
    pub(super) unsafe fn extract(
        &self,
        glwes: &Words,
        taps: &CudaSlice<[u32; 2]>,
    ) -> Result<Words, Error> {
        let stream = self.gpu.stream();
        let mut wires = stream.alloc_zeros(taps.len() * self.wire_length())?;
        let sizes = self.sizes.argument();
        let grid = self.grid_of_wires(taps.len());
        // SAFETY: the taps are in range, and there is one, and room for a wire, for each block.
        unsafe { launch!(self, self.shape(), "extract", grid, 0; &sizes, glwes, taps, &mut wires) };
        Ok(wires)
    }

    pub(super) fn shape(&self) -> KernelShape {
        KernelShape::of(&self.parameters)
    }

    fn packs_of(&self, wires: &Words) -> usize {
        wires.len() / (self.parameters.slots * self.wire_length())
    }

    fn grid_of_wires(&self, wires: usize) -> [usize; 3] {
        [wires, self.wire_length().div_ceil(THREADS), 1]
    }
}
