//! Runs a circuit on wires that stay in a GPU's memory.
//!
//! A sum is only written down. It is worked out when a gate reads it, straight from the taps that
//! it comes from, so a whole layer's inputs take one launch.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::DevicePtr;
use veilhash_circuit::{Algebra, Gate, Interpreter, TAPS, Taps, Torus};
use veilhash_keys::Wire;
use veilhash_keys::evaluation::RotationKey;

use super::GpuKey;
use super::steps::Words;
use crate::backend::packs::{Pack, in_packs};
use crate::{Error, Progress};

/// The interpreter whose values are wires on a GPU.
pub(super) struct GpuGates<'a> {
    key: &'a GpuKey,
    progress: &'a Progress,
}

/// A wire in the GPU's memory, or a sum of such wires that is still to be worked out.
#[derive(Clone, Default)]
pub(super) enum GpuWire {
    #[default]
    Zero,
    Stored {
        address: u64,
        _memory: Arc<Words>,
    },
    Sum(Torus, Arc<[(i32, GpuWire)]>),
}

impl GpuWire {
    /// Appends the terms of `factor` times this wire, and returns its constant.
    fn flatten(&self, factor: i32, terms: &mut Vec<[u64; 2]>) -> Torus {
        match self {
            Self::Zero => Torus::ZERO,
            Self::Stored { address, .. } => {
                terms.push([*address, factor.cast_unsigned().into()]);
                Torus::ZERO
            }
            Self::Sum(constant, own) => {
                own.iter().fold(factor * *constant, |sum, (inner, wire)| {
                    sum + wire.flatten(factor.wrapping_mul(*inner), terms)
                })
            }
        }
    }
}

/// What the `sum` kernel needs to work some wires out. It borrows them, so their memory is alive.
struct Sums<'a> {
    sums: Vec<[u32; 3]>,
    terms: Vec<[u64; 2]>,
    wires: PhantomData<&'a GpuWire>,
}

impl<'a> Sums<'a> {
    fn of(values: impl Iterator<Item = &'a GpuWire>) -> Self {
        let mut sums = Vec::new();
        let mut terms = Vec::new();
        for value in values {
            let first = terms.len() as u32;
            sums.push([value.flatten(1, &mut terms).0, first, terms.len() as u32]);
        }
        Self { sums, terms, wires: PhantomData }
    }

    /// Works the wires out, one after another in new memory.
    #[expect(unsafe_code)]
    fn evaluate(self, key: &GpuKey) -> Result<Words, Error> {
        // SAFETY: the wires keep their memory alive, and the stream frees only after earlier work.
        unsafe { key.sum(&self.sums, &self.terms) }
    }
}

impl GpuKey {
    pub(super) fn gates<'a>(&'a self, progress: &'a Progress) -> GpuGates<'a> {
        GpuGates { key: self, progress }
    }
}

impl GpuGates<'_> {
    pub(super) fn upload(&self, wires: Vec<Wire>) -> Result<Vec<GpuWire>, Error> {
        if wires.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.stored(self.key.gpu.stream().clone_htod(&wires.concat())?).collect())
    }

    pub(super) fn download(&self, values: Vec<GpuWire>) -> Result<Vec<Wire>, Error> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let sums = Sums::of(values.iter());
        self.wait_for_last_layer()?;
        let words = self.key.download(&sums.evaluate(self.key)?)?;
        Ok(words.chunks(self.key.wire_length()).map(<[u32]>::to_vec).collect())
    }

    /// Keeps the host at most one layer ahead of the GPU, so that cancelling is prompt.
    fn wait_for_last_layer(&self) -> Result<(), Error> {
        self.key.gpu.stream().synchronize()?;
        self.progress.check()
    }

    /// The wires that lie one after another in `memory`.
    fn stored(&self, memory: Words) -> impl Iterator<Item = GpuWire> {
        let first = memory.device_ptr(self.key.gpu.stream()).0;
        let wire_bytes = self.key.wire_length() * size_of::<u32>();
        let memory = Arc::new(memory);
        (first..first + memory.num_bytes() as u64)
            .step_by(wire_bytes)
            .map(move |address| GpuWire::Stored { address, _memory: Arc::clone(&memory) })
    }

    fn bootstrap(
        &self,
        packs: &[Pack<'_, GpuWire>],
        is_low_noise: bool,
    ) -> Result<Vec<Taps<GpuWire>>, Error> {
        let key = self.key;
        let parameters = &self.key.parameters;
        let slots: Vec<Option<&(&Gate, GpuWire)>> = (packs.iter())
            .flat_map(|pack| (0..parameters.slots).map(|slot| pack.get(slot)))
            .collect();
        let mut tables = vec![[0; 4]; slots.len()];
        let mut taps = Vec::new();
        for (place, slot) in slots.iter().enumerate() {
            let Some((gate, _)) = slot else { continue };
            tables[place] = gate.table.0.map(|value| value.0);
            let coefficients =
                (0..parameters.polynomial_size.0).step_by(parameters.polynomial_size.0 / TAPS);
            let used = coefficients.zip(gate.taps).filter(|&(_, is_used)| is_used);
            taps.extend(used.map(|(coefficient, _)| [place as u32, coefficient as u32]));
        }

        let inputs = slots.iter().map(|slot| slot.map_or(&GpuWire::Zero, |(_, input)| input));
        let sums = Sums::of(inputs);

        // Every copy comes before the first launch, as a later one would stall the layer.
        self.wait_for_last_layer()?;
        let tables = key.gpu.stream().clone_htod(&tables)?;
        let taps = key.gpu.stream().clone_htod(&taps)?;
        let [masks, accumulators] = key.open_gates(&sums.evaluate(key)?, &tables)?;
        let glwes =
            key.rotate_and_merge(RotationKey::Bootstrap, is_low_noise, &masks, accumulators)?;
        #[expect(unsafe_code)]
        // SAFETY: there is a GLWE ciphertext for each slot, and the taps were counted within those.
        let mut wires = self.stored(unsafe { key.extract(&glwes, &taps) }?);

        let mut next_if =
            |is_used: bool| is_used.then(|| wires.next()).flatten().unwrap_or_default();
        let outputs: Vec<_> =
            slots.iter().flatten().map(|(gate, _)| gate.taps.map(&mut next_if)).collect();
        self.progress.count(outputs.len());
        Ok(outputs)
    }
}

impl Algebra for GpuGates<'_> {
    type Value = GpuWire;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a GpuWire)>) -> GpuWire {
        GpuWire::Sum(constant, terms.map(|(factor, wire)| (factor, wire.clone())).collect())
    }
}

impl Interpreter for GpuGates<'_> {
    type Error = Error;

    fn gates(&mut self, layers: &[Vec<(&Gate, GpuWire)>]) -> Result<Vec<Taps<GpuWire>>, Error> {
        in_packs(layers, self.key.parameters.slots, |packs, is_low_noise| {
            self.bootstrap(packs, is_low_noise)
        })
    }
}
