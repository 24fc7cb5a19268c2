//! Runs gates on wires in the host's memory. It shares batches among threads, and does the cheap
//! steps around a back end's keyswitch and blind rotation.

use rayon::prelude::*;
use tfhe::core_crypto::prelude::{
    CiphertextModulus, LweCiphertext, ModulusSwitchedLweCiphertext,
    lwe_ciphertext_centered_binary_modulus_switch,
};
use veilhash_circuit::{Algebra, Gate, Interpreter, TAPS, Taps, Torus};
use veilhash_keys::evaluation::{Engine, Lookup, RotationKey, extract};
use veilhash_keys::{Parameters, Wire, Wires};

use super::packs::{Pack, in_packs};
use super::{Backend, Glwe, Rotation};
use crate::run::{self, ReadMessage};
use crate::{Error, Progress, Run};

/// The most packs that a thread takes at once. More would read the keys less often, but their
/// accumulators would leave the cache, and cancelling would wait longer.
const MAX_BATCH: usize = 80;

/// The interpreter whose values are wires in the host's memory. It uses the current `rayon` pool.
pub(crate) struct HostGates<'a> {
    pub(crate) parameters: &'a Parameters,
    pub(crate) backend: &'a dyn Backend,
    pub(crate) progress: &'a Progress,
}

impl HostGates<'_> {
    /// [`Backend::advance`] for a back end that computes in the host's memory.
    pub(super) fn advance(
        self,
        runs: &mut [Run<'_>],
        read_message: ReadMessage<'_>,
    ) -> Result<(), Error> {
        let in_place = |_: &Self, wires| Ok(wires);
        run::advance(self, in_place, in_place, runs, read_message)
    }

    /// Keyswitches each pack to one mask and a body for each slot, under the LWE keys.
    pub(crate) fn keyswitch(&self, packs: &[&[&Wire]]) -> Result<Vec<Vec<u32>>, Error> {
        let shared = self.parameters.switched_coefficients().start;
        let n = self.parameters.lwe_dimension.0;
        let batch = |packs| self.progress.check().and_then(|()| self.backend.keyswitch(packs));
        let batches = packs.par_chunks(MAX_BATCH.max(self.backend.lanes())).map(batch);
        let batches: Result<Vec<_>, Error> = batches.collect();
        let mut switched: Vec<Vec<u32>> = batches?.into_iter().flatten().collect();
        for (switched, pack) in switched.iter_mut().zip(packs) {
            let (mask, bodies) = switched.split_at_mut(n);
            let wire_bodies = pack.iter().filter_map(|wire| wire.last());
            for (sum, word) in
                mask.iter_mut().zip(&pack[0][..shared]).chain(bodies.iter_mut().zip(wire_bodies))
            {
                *sum = sum.wrapping_add(*word);
            }
        }
        Ok(switched)
    }

    /// Shares `packs` out evenly among the threads, in whole vectors.
    fn in_batches<T: Sync, U: Send>(
        &self,
        packs: &[T],
        work: impl Fn(&[T]) -> Result<Vec<U>, Error> + Sync,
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
            .map(|batch| {
                self.progress.check()?;
                work(&packs[boundary(batch)..boundary(batch + 1)])
            })
            .collect();
        Ok(outputs?.into_iter().flatten().collect())
    }

    fn bootstrap(
        &self,
        packs: &[Pack<'_, Wire>],
        is_low_noise: bool,
    ) -> Result<Vec<Taps<Wire>>, Error> {
        let inputs: Vec<Vec<&Wire>> =
            packs.iter().map(|pack| pack.iter().map(|(_, input)| input).collect()).collect();
        let switched = self.keyswitch(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let packs: Vec<_> = packs.iter().copied().zip(switched).collect();
        self.in_batches(&packs, |batch| self.rotate(batch, is_low_noise))
    }

    /// The taps of some packs' gates, given each pack with its keyswitched inputs.
    fn rotate(
        &self,
        packs: &[(Pack<'_, Wire>, Vec<u32>)],
        is_low_noise: bool,
    ) -> Result<Vec<Taps<Wire>>, Error> {
        let rotations: Vec<Rotation> =
            packs.iter().map(|(pack, switched)| self.rotation(pack, switched)).collect();
        let accumulators = self.backend.rotate(RotationKey::Bootstrap, is_low_noise, &rotations)?;

        let gates =
            packs.iter().zip(&accumulators).flat_map(|((pack, _), slots)| pack.iter().zip(slots));
        let taps: Vec<Taps<Wire>> = gates
            .map(|((gate, _), accumulator)| {
                std::array::from_fn(|tap| {
                    if gate.taps[tap] { self.tap(accumulator, tap) } else { Wire::new() }
                })
            })
            .collect();
        self.progress.count(taps.len());
        Ok(taps)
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

    fn rotation(&self, pack: Pack<'_, Wire>, switched: &[u32]) -> Rotation {
        let (mask, starts) = self.switch_modulus(switched);
        let tables = starts.into_iter().zip(pack.iter().map(|(gate, _)| &gate.table.0[..]));
        Rotation { mask, accumulator: accumulator(self.parameters, tables) }
    }

    fn tap(&self, accumulator: &Glwe, tap: usize) -> Wire {
        extract(self.parameters, accumulator, tap * self.parameters.polynomial_size.0 / TAPS)
    }
}

impl Engine for HostGates<'_> {
    type Error = Error;

    fn keyswitch_wires(&self, wires: &[Wire]) -> Result<Vec<Vec<u32>>, Error> {
        let wires: Vec<&Wire> = wires.iter().collect();
        let packs: Vec<&[&Wire]> = wires.chunks(self.parameters.slots).collect();
        self.keyswitch(&packs)
    }

    /// Runs a low-noise blind rotation for each lookup.
    fn look_up(&self, key: RotationKey, lookups: &[&Lookup]) -> Result<Vec<Wire>, Error> {
        let shape = key.shape(self.parameters);
        self.in_batches(lookups, |batch| {
            let rotation = |Lookup { mask, body, table }: &&Lookup| Rotation {
                mask: mask.clone(),
                accumulator: accumulator(&shape, [(*body, &table[..])]),
            };
            let rotations: Vec<Rotation> = batch.iter().map(rotation).collect();
            let rotated = self.backend.rotate(key, true, &rotations)?;
            Ok(rotated.iter().map(|slots| extract(&shape, &slots[0], 0)).collect())
        })
    }
}

impl Algebra for HostGates<'_> {
    type Value = Wire;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a Wire)>) -> Wire {
        Wires::new(self.parameters).sum(constant, terms)
    }

    fn map<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> U + Sync + Send) -> Vec<U> {
        Wires::new(self.parameters).map(items, work)
    }
}

impl Interpreter for HostGates<'_> {
    type Error = Error;

    fn gates(&mut self, layers: &[Vec<(&Gate, Wire)>]) -> Result<Vec<Taps<Wire>>, Error> {
        in_packs(layers, self.parameters.slots, |packs, is_low_noise| {
            self.bootstrap(packs, is_low_noise)
        })
    }
}

/// The accumulator that a rotation starts from. Its mask is zero, and each slot's body is that
/// slot's table, as a polynomial, times `X^−start`.
fn accumulator<'a>(
    shape: &Parameters,
    tables: impl IntoIterator<Item = (usize, &'a [Torus])>,
) -> Vec<u32> {
    let size = shape.polynomial_size.0;
    let mut words = vec![0; shape.wire_dimension().0];
    for (start, table) in tables {
        let size_log = size.ilog2();
        let step_log = (size / table.len()).ilog2();
        words.extend((start..start + size).map(|at| {
            let value = table[(at >> step_log) & (table.len() - 1)];
            if (at >> size_log).is_multiple_of(2) { value.0 } else { (-value).0 }
        }));
    }
    words.resize(shape.polynomials() * size, 0);
    words
}
