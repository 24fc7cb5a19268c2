//! The three schedules of the overlapped-bootstrapping paper (its section 4), as circuits of ours.
//!
//! Bits are at scale 1/2, but for χ's inputs, which are at 1/4. The schedules differ in which XORs
//! are followed by a bootstrap.

use std::array::from_fn;

use veilhash_circuit::Torus;
use veilhash_circuit::custom_rounds::{Margin, Round, RoutineBuilder, ShardBuilder, Signal, Sum};

use crate::round::{LaneOperations, round};

const QUARTER: Torus = Torus::one_over(4);

/// Each schedule, by name. A model's number is how many errors are summed in θ.
pub const SCHEDULES: [(&str, Round); 3] = [
    ("gate by gate", |routine, state| describe(routine, state, Refreshed::EveryXor)),
    ("model 11", |routine, state| describe(routine, state, Refreshed::ThetaAndChi)),
    ("model 22", |routine, state| describe(routine, state, Refreshed::Theta)),
];

/// Which XORs are followed by a bootstrap.
#[derive(Clone, Copy, PartialEq)]
enum Refreshed {
    EveryXor,
    /// The last XOR of θ, and that of χ.
    ThetaAndChi,
    /// The last XOR of θ alone.
    Theta,
}

type Lane = [Sum; 64];

struct Schedule<'a> {
    shard: &'a mut ShardBuilder,
    refreshed: Refreshed,
}

fn describe(routine: &mut RoutineBuilder, state: &[Sum], refreshed: Refreshed) -> Vec<Signal> {
    routine.shard(state.to_vec(), |shard, bits| {
        let lanes = from_fn(|lane| from_fn(|z| bits[64 * lane + z].clone()));
        round(&mut Schedule { shard, refreshed }, &lanes).concat()
    })
}

impl Schedule<'_> {
    fn refresh_if(&mut self, is_due: bool, bit: Sum) -> Sum {
        if is_due { self.shard.refresh(Torus::HALF, bit) } else { bit }
    }
}

impl LaneOperations<Lane> for Schedule<'_> {
    fn rotate(&self, lane: &Lane, by: u32) -> Lane {
        let mut lane = lane.clone();
        lane.rotate_right(by as usize);
        lane
    }

    fn xor(&mut self, one: &Lane, other: &Lane) -> Lane {
        from_fn(|z| self.refresh_if(self.refreshed == Refreshed::EveryXor, &one[z] + &other[z]))
    }

    fn xor_for_chi(&mut self, one: &Lane, other: &Lane) -> Lane {
        from_fn(|z| self.shard.refresh(QUARTER, &one[z] + &other[z]))
    }

    fn chi(&mut self, [a, b, c]: [&Lane; 3]) -> Lane {
        from_fn(|z| {
            // ¬b + c reaches 1/2 only if both are set.
            let both = &c[z] - &b[z] + QUARTER;
            let [and, ..] = self.shard.threshold_at(Torus::HALF, both, Margin::Eighth);
            self.refresh_if(self.refreshed != Refreshed::Theta, 2 * &a[z] + and)
        })
    }
}

#[cfg(test)]
mod tests {
    use sha3::{Digest, Keccak256};
    use veilhash_circuit::{Algorithm, Circuit, Request};
    use veilhash_keys::Parameters;

    use super::SCHEDULES;
    use crate::BLOCK;

    #[test]
    fn each_schedule_is_right_safe_and_has_the_papers_count() {
        let request = Request::secret_bytes(Algorithm::Keccak256, BLOCK.len());
        for ((name, round), count) in SCHEDULES.into_iter().zip([6400, 4800, 3200]) {
            let circuit = Circuit::with_keccak_round(&request, round).unwrap();
            assert_eq!(circuit.simulate(&[BLOCK]), Keccak256::digest(BLOCK).to_vec(), "{name}");
            assert_eq!(circuit.stages()[5].bootstraps(), count, "{name}");
            circuit.failure_bound(&Parameters::FAST.noise_model()).unwrap();
        }
    }
}
