//! The encrypted reading of a circuit, with the wires in a card's memory.
//!
//! A sum is only written down. It is worked out when a gate reads it, straight from the taps that
//! it comes from, so a whole layer's inputs take one launch.

use std::sync::Arc;

use cudarc::driver::DevicePtr;
use veilhash_circuit::{Algebra, Gate, Reading, TAPS, Taps, Torus};
use veilhash_keys::Wire;
use veilhash_keys::evaluation::RotationKey;

use super::CardKey;
use super::steps::Words;
use crate::gates::{Machine, Pack, in_packs};
use crate::{Error, Progress};

pub(crate) struct CardGates<'a> {
    key: &'a CardKey,
    progress: &'a Progress,
}

#[derive(Clone, Default)]
pub(crate) enum CardWire {
    #[default]
    Zero,
    Stored {
        address: u64,
        _memory: Arc<Words>,
    },
    Sum(Torus, Arc<[(i32, CardWire)]>),
}

impl CardWire {
    /// Appends the terms of `factor` times it, and gives its constant.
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

impl CardKey {
    pub(crate) fn gates<'a>(&'a self, progress: &'a Progress) -> CardGates<'a> {
        CardGates { key: self, progress }
    }
}

impl CardGates<'_> {
    /// Works values out, one after another in new memory.
    fn evaluate<'a>(&self, values: impl Iterator<Item = &'a CardWire>) -> Result<Words, Error> {
        let (mut sums, mut terms) = (Vec::new(), Vec::new());
        for value in values {
            let first = terms.len() as u32;
            sums.push([value.flatten(1, &mut terms).0, first, terms.len() as u32]);
        }
        // The host has got ready while the card did the last layer, and goes no further ahead.
        self.key.card.stream().synchronize()?;
        self.progress.check()?;
        #[expect(unsafe_code)]
        // SAFETY: the values keep their memory alive, and the stream frees only after earlier work.
        unsafe {
            self.key.sum(&sums, &terms)
        }
    }

    /// The wires that lie one after another in `memory`.
    fn stored(&self, memory: Words) -> impl Iterator<Item = CardWire> {
        let first = memory.device_ptr(self.key.card.stream()).0;
        let (wire_bytes, memory) = (self.key.wire_length() * size_of::<u32>(), Arc::new(memory));
        (first..first + memory.num_bytes() as u64)
            .step_by(wire_bytes)
            .map(move |address| CardWire::Stored { address, _memory: Arc::clone(&memory) })
    }

    fn bootstrap(
        &self,
        packs: &[Pack<'_, CardWire>],
        is_quiet: bool,
    ) -> Result<Vec<Taps<CardWire>>, Error> {
        let (key, parameters) = (self.key, &self.key.parameters);
        let slots: Vec<Option<&(&Gate, CardWire)>> = (packs.iter())
            .flat_map(|pack| (0..parameters.slots).map(|slot| pack.get(slot)))
            .collect();
        let (mut tables, mut taps) = (vec![[0; 4]; slots.len()], Vec::new());
        for (place, slot) in slots.iter().enumerate() {
            let Some((gate, _)) = slot else { continue };
            tables[place] = gate.table.0.map(|value| value.0);
            let coefficients =
                (0..parameters.polynomial_size.0).step_by(parameters.polynomial_size.0 / TAPS);
            let used = coefficients.zip(gate.taps).filter(|&(_, is_used)| is_used);
            taps.extend(used.map(|(coefficient, _)| [place as u32, coefficient as u32]));
        }

        let inputs = slots.iter().map(|slot| slot.map_or(&CardWire::Zero, |(_, input)| input));
        let [masks, accumulators] = key.open_gates(&self.evaluate(inputs)?, &tables)?;
        let glwes = key.rotate_and_merge(RotationKey::Bootstrap, is_quiet, &masks, accumulators)?;
        let mut wires = self.stored(key.extract(&glwes, &taps)?);

        let mut next_if =
            |is_used: bool| is_used.then(|| wires.next()).flatten().unwrap_or_default();
        let outputs: Vec<_> =
            slots.iter().flatten().map(|(gate, _)| gate.taps.map(&mut next_if)).collect();
        self.progress.count(outputs.len());
        Ok(outputs)
    }
}

impl Algebra for CardGates<'_> {
    type Value = CardWire;

    fn sum<'a>(
        &self,
        constant: Torus,
        terms: impl Iterator<Item = (i32, &'a CardWire)>,
    ) -> CardWire {
        CardWire::Sum(constant, terms.map(|(factor, wire)| (factor, wire.clone())).collect())
    }
}

impl Reading for CardGates<'_> {
    type Error = Error;

    fn gates(&mut self, layers: &[Vec<(&Gate, CardWire)>]) -> Result<Vec<Taps<CardWire>>, Error> {
        in_packs(layers, self.key.parameters.slots, |packs, is_quiet| {
            self.bootstrap(packs, is_quiet)
        })
    }
}

impl Machine for CardGates<'_> {
    fn take_in(&self, wires: Vec<Wire>) -> Result<Vec<CardWire>, Error> {
        if wires.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.stored(self.key.card.stream().clone_htod(&wires.concat())?).collect())
    }

    fn give_out(&self, values: Vec<CardWire>) -> Result<Vec<Wire>, Error> {
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let words = self.key.download(&self.evaluate(values.iter())?)?;
        Ok(words.chunks(self.key.wire_length()).map(<[u32]>::to_vec).collect())
    }
}
