//! Gates on a back end: packing, batching, threads, and the cheap steps around the costly ones.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rayon::prelude::*;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, LweCiphertext, ModulusSwitchedLweCiphertext,
    lwe_ciphertext_centered_binary_modulus_switch,
};
use veilhash_circuit::{Algebra, Gate, Reading, TAPS, Taps, Torus};

use crate::backend::{Backend, Glwe, Rotation, RotationKey};
use crate::wire::extract;
use crate::{Error, Parameters, Wire, Wires};

/// The most packs that a thread takes at once. More would read the keys less often, but their
/// accumulators would leave the cache, and cancelling would wait longer.
const MAX_BATCH: usize = 80;

/// A run's progress, and the switch that stops it. Other threads may use both while it runs.
#[derive(Debug, Default)]
pub struct Progress {
    gates: AtomicU64,
    cancelled: AtomicBool,
}

impl Progress {
    /// The gates that have run.
    pub fn gates(&self) -> u64 {
        self.gates.load(Ordering::Relaxed)
    }

    /// Makes the run end with [`Error::Cancelled`] after its current batches.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }
}

/// The encrypted reading of a circuit. It runs on the current `rayon` pool.
pub struct Gates<'a> {
    pub(crate) parameters: &'static Parameters,
    pub(crate) backend: &'a dyn Backend,
    pub(crate) progress: &'a Progress,
}

/// A ciphertext modulo 2N with one body, and the table that it selects from.
pub(crate) struct Lookup {
    pub mask: Vec<usize>,
    pub body: usize,
    /// The values on equal steps of the torus's first half.
    pub table: Vec<Torus>,
}

impl Gates<'_> {
    /// Each pack as one mask and a body for each slot, under the LWE keys.
    pub(crate) fn keyswitch(&self, packs: &[&[&Wire]]) -> Vec<Vec<u32>> {
        let (shared, n) =
            (self.parameters.switched_coefficients().start, self.parameters.lwe_dimension.0);
        let mut switched = self.backend.keyswitch(packs);
        for (switched, pack) in switched.iter_mut().zip(packs) {
            let (mask, bodies) = switched.split_at_mut(n);
            let wire_bodies = pack.iter().filter_map(|wire| wire.last());
            for (sum, word) in
                mask.iter_mut().zip(&pack[0][..shared]).chain(bodies.iter_mut().zip(wire_bodies))
            {
                *sum = sum.wrapping_add(*word);
            }
        }
        switched
    }

    /// Blind rotations on their own, one to a pack.
    pub(crate) fn look_up(
        &self,
        key: RotationKey,
        lookups: &[&Lookup],
    ) -> Result<Vec<Wire>, Error> {
        self.in_batches(lookups, |batch| {
            let rotation = |Lookup { mask, body, table }: &&Lookup| Rotation {
                mask: mask.clone(),
                bodies: self.table_from(*body, table).collect(),
            };
            let rotations: Vec<Rotation> = batch.iter().map(rotation).collect();
            self.backend
                .rotate(key, &rotations)
                .iter()
                .map(|slots| self.tap(&slots[0], 0))
                .collect()
        })
    }

    /// Shares `packs` out evenly among the threads, in whole vectors.
    pub(crate) fn in_batches<T: Sync, U: Send>(
        &self,
        packs: &[T],
        work: impl Fn(&[T]) -> Vec<U> + Sync,
    ) -> Result<Vec<U>, Error> {
        let lanes = self.backend.lanes();
        let vectors = packs.len().div_ceil(lanes);
        let batches = packs
            .len()
            .div_ceil(MAX_BATCH)
            .next_multiple_of(rayon::current_num_threads())
            .min(vectors);
        let boundary = |batch: usize| (batch * vectors / batches * lanes).min(packs.len());
        let outputs: Result<Vec<Vec<U>>, Error> = (0..batches)
            .into_par_iter()
            .with_max_len(1)
            .map(|batch| match self.progress.cancelled.load(Ordering::Relaxed) {
                true => Err(Error::Cancelled),
                false => Ok(work(&packs[boundary(batch)..boundary(batch + 1)])),
            })
            .collect();
        Ok(outputs?.into_iter().flatten().collect())
    }

    fn bootstrap(&self, packs: &[&[(&Gate, Wire)]]) -> Vec<Taps<Wire>> {
        let inputs: Vec<Vec<&Wire>> =
            packs.iter().map(|pack| pack.iter().map(|(_, input)| input).collect()).collect();
        let switched = self.keyswitch(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let rotations: Vec<Rotation> = packs
            .iter()
            .zip(&switched)
            .map(|(pack, switched)| self.rotation(pack, switched))
            .collect();
        let accumulators = self.backend.rotate(RotationKey::Bootstrap, &rotations);

        let gates =
            packs.iter().zip(&accumulators).flat_map(|(pack, slots)| pack.iter().zip(slots));
        let taps: Vec<Taps<Wire>> = gates
            .map(|((gate, _), accumulator)| {
                std::array::from_fn(|tap| {
                    if gate.taps[tap] { self.tap(accumulator, tap) } else { Wire::new() }
                })
            })
            .collect();
        self.progress.gates.fetch_add(taps.len() as u64, Ordering::Relaxed);
        taps
    }

    /// The centred modulus switch of a keyswitched pack: its mask, and its bodies.
    ///
    /// It rounds a phase down, so coefficient `j` of a table stands for all of `[j/2N, (j+1)/2N)`.
    pub(crate) fn switch_modulus(&self, switched: &[u32]) -> (Vec<usize>, Vec<usize>) {
        let (mask, bodies) = switched.split_at(self.parameters.lwe_dimension.0);
        let modulus = self.parameters.polynomial_size.to_blind_rotation_input_modulus_log();
        let switch = |body: u32| {
            let lwe = LweCiphertext::from_container(
                [mask, &[body]].concat(),
                CiphertextModulus::new_native(),
            );
            lwe_ciphertext_centered_binary_modulus_switch::<u32, usize, _>(lwe, modulus)
        };
        (switch(0).mask().collect(), bodies.iter().map(|&body| switch(body).body()).collect())
    }

    fn rotation(&self, pack: &[(&Gate, Wire)], switched: &[u32]) -> Rotation {
        let (mask, starts) = self.switch_modulus(switched);
        let tables = pack
            .iter()
            .zip(starts)
            .flat_map(|((gate, _), start)| self.table_from(start, &gate.table.0));
        let mut bodies: Vec<u32> = tables.collect();
        bodies.resize(self.parameters.slots * self.parameters.polynomial_size.0, 0);
        Rotation { mask, bodies }
    }

    /// A table as a polynomial, times `X^−start`.
    fn table_from(&self, start: usize, table: &[Torus]) -> impl Iterator<Item = u32> {
        let size = self.parameters.polynomial_size.0;
        let (size_log, step_log) = (size.ilog2(), (size / table.len()).ilog2());
        (start..start + size).map(move |at| {
            let value = table[(at >> step_log) & (table.len() - 1)];
            if (at >> size_log) % 2 == 0 { value.0 } else { (-value).0 }
        })
    }

    fn tap(&self, accumulator: &Glwe, tap: usize) -> Wire {
        extract(self.parameters, accumulator, tap * self.parameters.polynomial_size.0 / TAPS)
    }
}

impl Algebra for Gates<'_> {
    type Value = Wire;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a Wire)>) -> Wire {
        Wires::new(self.parameters).sum(constant, terms)
    }

    fn map<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
        Wires::new(self.parameters).map(items, work)
    }
}

impl Reading for Gates<'_> {
    type Error = Error;

    fn gates(&mut self, layers: &[Vec<(&Gate, Wire)>]) -> Result<Vec<Taps<Wire>>, Error> {
        let packs: Vec<_> =
            layers.iter().flat_map(|layer| layer.chunks(self.parameters.slots)).collect();
        self.in_batches(&packs, |batch| self.bootstrap(batch))
    }
}
