//! A key in a GPU's memory, laid out as the kernels read it.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr};
use rayon::prelude::*;
use veilhash_keys::evaluation::{GateKeys, KEYSWITCH_BAND, RotationKey};
use veilhash_keys::{Parameters, Wire};

use super::Gpu;
use super::compile::{KernelShape, THREADS};
use super::resident::GpuGates;
use super::rotation_kernel::RotationKernel;
use super::steps::{SLAB, Sizes};
use crate::backend::cpu::{Number, Twiddles, transform};
use crate::backend::{Backend, Glwe, Rotation};
use crate::run::{self, ReadMessage};
use crate::{Error, InstructionSet, Progress, Run};

/// How many pieces of a key are prepared side by side before they go to the GPU.
const PIECES_AT_A_TIME: usize = 32;

/// The blocks of the transform's outer two levels, as in `kernels/accumulator.cuh`.
const OUTER_BLOCKS: usize = 1 + 4;

pub(crate) struct GpuKey {
    pub(super) gpu: Gpu,
    pub(super) parameters: Parameters,
    pub(super) sizes: Sizes,
    /// The keyswitch key as bytes, or *limbs*: `[slab][limb][column][row]`.
    pub(super) keyswitch: CudaSlice<u8>,
    /// The rotation keys, in the order of [`RotationKey::ALL`].
    rotations: Vec<Option<GpuSpectra>>,
}

/// A key in the Fourier domain, and the tables of its transform.
pub(super) struct GpuSpectra {
    pub shape: KernelShape,
    pub steps: usize,
    /// The spectra, as `[step][row][column][tail][thread]`.
    pub points: CudaSlice<Number>,
    outer_blocks: [[Number; 3]; OUTER_BLOCKS],
    roots: CudaSlice<Number>,
    blocks: CudaSlice<[Number; 3]>,
    frequencies: CudaSlice<u32>,
}

/// A transform's tables, as a kernel takes them. It mirrors `Twiddles` in `kernels/accumulator.cuh`.
#[repr(C, align(16))]
pub(super) struct TwiddleArgument {
    outer_blocks: [[Number; 3]; OUTER_BLOCKS],
    roots: u64,
    blocks: u64,
    frequencies: u64,
}

#[expect(unsafe_code)]
// SAFETY: it is plain numbers, laid out as in C.
unsafe impl DeviceRepr for TwiddleArgument {}

impl GpuKey {
    pub(crate) fn new(
        gpu: &Gpu,
        parameters: &Parameters,
        keys: &dyn GateKeys,
    ) -> Result<Self, Error> {
        assert!(parameters.keyswitch_base_log.0 < 8, "a GPU's digits are signed bytes");
        let stream = gpu.stream();
        let sizes = Sizes::of(parameters);
        let bands = parameters.keyswitch_bands();
        let band_length = KEYSWITCH_BAND * sizes.columns as usize * size_of::<u32>();
        let keyswitch =
            upload_pieces(stream, parameters.slots * bands, band_length, |index, limbs| {
                let band = keys.keyswitch_band(index / bands, index % bands);
                split_into_limbs(&band, parameters.switched_size(), sizes.columns as usize, limbs);
            })?;
        let spectra = |key: RotationKey| {
            let is_present = keys.steps(key) > 0;
            is_present
                .then(|| GpuSpectra::new(stream, &key.shape(parameters), keys, key))
                .transpose()
        };
        let rotations = RotationKey::ALL.into_iter().map(spectra).collect::<Result<_, _>>()?;
        Ok(Self { gpu: gpu.clone(), parameters: *parameters, sizes, keyswitch, rotations })
    }

    pub(super) fn spectra(&self, key: RotationKey) -> &GpuSpectra {
        self.rotations[key as usize].as_ref().expect("values that need a missing key were refused")
    }
}

/// A key may be dropped on any thread, and `cudarc` frees its memory without binding a context.
impl Drop for GpuKey {
    fn drop(&mut self) {
        self.gpu.bind_to_thread();
    }
}

impl GpuSpectra {
    pub fn twiddles(&self) -> TwiddleArgument {
        let stream = self.points.stream();
        TwiddleArgument {
            outer_blocks: self.outer_blocks,
            roots: self.roots.device_ptr(stream).0,
            blocks: self.blocks.device_ptr(stream).0,
            frequencies: self.frequencies.device_ptr(stream).0,
        }
    }

    /// Transforms a key on the CPU and uploads it, so that both have the same key to the last bit.
    fn new(
        stream: &Arc<CudaStream>,
        parameters: &Parameters,
        keys: &dyn GateKeys,
        key: RotationKey,
    ) -> Result<Self, Error> {
        let shape = KernelShape::of(parameters);
        let steps = keys.steps(key);
        let twiddles = Twiddles::new(shape.points);
        let entries = shape.rows.pow(2);
        let length = shape.points / 16;
        let tail = shape.points / THREADS;
        let points = upload_pieces(stream, steps, entries * shape.points, |step, by_thread| {
            let mut by_frequency = vec![Number::default(); by_thread.len()];
            transform(
                InstructionSet::detect(),
                &twiddles,
                &keys.step(key, step),
                &mut by_frequency,
            );
            for (index, point) in by_thread.iter_mut().enumerate() {
                let entry = index / shape.points;
                let at = index / THREADS % tail;
                let thread = index % THREADS;
                let frequency = thread % 16 * length + thread / 16 * tail + at;
                *point = by_frequency[frequency * entries + entry];
            }
        })?;
        let frequencies: Vec<u32> = twiddles.frequencies.iter().map(|&e| e as u32).collect();
        Ok(Self {
            shape,
            steps,
            points,
            outer_blocks: std::array::from_fn(|block| twiddles.blocks[block]),
            roots: stream.clone_htod(&twiddles.roots)?,
            blocks: stream.clone_htod(&twiddles.blocks)?,
            frequencies: stream.clone_htod(&frequencies)?,
        })
    }
}

/// `keyswitch` and `rotate` copy from the host and back, and `advance` keeps the wires on the GPU.
impl Backend for GpuKey {
    fn lanes(&self) -> usize {
        self.gpu.multiprocessors() * RotationKernel::Wide.packs_a_block(self.shape())
    }

    fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error> {
        let mut words = Vec::new();
        for (pack, count) in packs.iter().zip(1..) {
            pack.iter().for_each(|wire| words.extend_from_slice(wire));
            words.resize(count * self.parameters.slots * self.wire_length(), 0);
        }
        let products =
            self.download(&self.multiply_digits(&self.gpu.stream().clone_htod(&words)?)?)?;
        let unpadded = |row: &[u32]| row[..self.parameters.switched_size()].to_vec();
        Ok(products.chunks(self.sizes.columns as usize).map(unpadded).collect())
    }

    fn rotate(
        &self,
        key: RotationKey,
        is_low_noise: bool,
        rotations: &[Rotation],
    ) -> Result<Vec<Vec<Glwe>>, Error> {
        let masks: Vec<u32> = (0..self.spectra(key).steps)
            .flat_map(|step| rotations.iter().map(move |rotation| rotation.mask[step] as u32))
            .collect();
        let words: Vec<u32> =
            rotations.iter().flat_map(|rotation| &rotation.accumulator).copied().collect();
        let stream = self.gpu.stream();
        let masks = stream.clone_htod(&masks)?;
        let words = stream.clone_htod(&words)?;
        let glwes = self.download(&self.rotate_and_merge(key, is_low_noise, &masks, words)?)?;
        let slots = |words: &[u32]| {
            words.chunks(words.len() / self.parameters.slots).map(<[u32]>::to_vec).collect()
        };
        Ok(glwes.chunks(glwes.len() / rotations.len()).map(slots).collect())
    }

    fn advance(
        &self,
        runs: &mut [Run<'_>],
        read_message: ReadMessage<'_>,
        progress: &Progress,
    ) -> Result<(), Error> {
        run::advance(self.gates(progress), GpuGates::upload, GpuGates::download, runs, read_message)
    }
}

/// Rewrites rows of `width` words as slabs of `[limb][column][row]`.
fn split_into_limbs(words: &[u32], width: usize, columns: usize, limbs: &mut [u8]) {
    for (words, slab) in words.chunks(SLAB * width).zip(limbs.chunks_mut(4 * columns * SLAB)) {
        for (row, words) in words.chunks(width).enumerate() {
            for (column, word) in words.iter().enumerate() {
                for (limb, byte) in word.to_le_bytes().into_iter().enumerate() {
                    slab[(limb * columns + column) * SLAB + row] = byte;
                }
            }
        }
    }
}

/// Uploads `count` pieces of `length` elements, which `fill` is handed as zeros.
fn upload_pieces<T: Pod + DeviceRepr + Send>(
    stream: &Arc<CudaStream>,
    count: usize,
    length: usize,
    fill: impl Fn(usize, &mut [T]) + Sync,
) -> Result<CudaSlice<T>, Error> {
    #[expect(unsafe_code)]
    // SAFETY: every element is written before the memory is returned.
    let mut memory = unsafe { stream.alloc(count * length) }?;
    for first in (0..count).step_by(PIECES_AT_A_TIME) {
        let mut pieces = bytemuck::zeroed_vec(PIECES_AT_A_TIME.min(count - first) * length);
        pieces.par_chunks_mut(length).enumerate().for_each(|(at, piece)| fill(first + at, piece));
        stream.memcpy_htod(&pieces, &mut memory.slice_mut(first * length..))?;
    }
    Ok(memory)
}
