//! Holds measured noise against the accounting's figure for each step.
//!
//! The accounting charges every slot the caps on the secret and on the keys' errors, which a mean
//! over slots would pass with ease. So means are held against the same accounting with caps of 1.

use veilhash_circuit::Torus;
use veilhash_keys::Parameters;
use veilhash_keys::batch::noise::{BatchNoise, ErrorBound, PermutationStage};
use veilhash_keys::batch::{BatchParameters, Haversine, LANES, Layout, PARITY_LEVEL, SUM_LEVEL};
use veilhash_ring::Poly;

use super::{Fixture, TOY};
use crate::bootstrap::parity::{clean, haversine};
use crate::ckks::Ciphertext;
use crate::keccak;

/// The largest magnitude that two rounds can give.
const LARGEST: f64 = 1727.0;

#[test]
fn noise_at_toy_parameters_is_within_the_accounting() {
    measure(&TOY);
}

#[test]
#[ignore = "makes a real batch key, which takes 3 GB"]
fn noise_at_real_parameters_is_within_the_accounting() {
    measure(&Parameters::FAST);
}

fn measure(parameters: &'static Parameters) {
    let batch = parameters.batch;
    let uncapped = BatchParameters { secret_cap: 1.0, error_cap: 1.0, ..batch.clone() };
    let fixture = Fixture::new(parameters, batch.chain());
    let probe = Probe { fixture, batch, mean: uncapped.noise() };
    probe.coeffs_to_slots();
    probe.parity_at_zero();
    probe.parity_over_the_whole_range();
    probe.slots_to_coeffs_of_the_largest_integers();
    // The second is the most rows that share one ciphertext, where lanes are unpacked the deepest.
    for rows in [1, (batch.rows_per_group() / 16).max(2)] {
        probe.stages_on_a_state_of_ones(rows);
    }
    probe.one_error_in_every_coefficient();
}

struct Probe {
    fixture: Fixture,
    batch: &'static BatchParameters,
    /// The accounting for the mean slot.
    mean: &'static BatchNoise,
}

impl Probe {
    fn coeffs_to_slots(&self) {
        let bootstrapper = &self.fixture.bootstrapper;
        let layout = self.full(2);
        let lanes = self.fixture.encrypt(layout, SUM_LEVEL, |cell| (cell.z % 2) as f64);
        let parts = bootstrapper.to_slots(&bootstrapper.to_coeffs(&lanes, layout, 0.5));
        let factor = Haversine::new().factor;
        let slots = parts.iter().flat_map(|part| self.fixture.slots(part));
        let errors: Vec<f64> = slots.map(|t| off_half(t.re / factor)).collect();
        // Each row of the last matrix has rounding errors of its own.
        let rows = 1 << self.batch.coeffs_to_slots[2].layers.end;
        let row = |row: usize| mean(errors[row..].iter().step_by(rows).map(|error| error * error));
        let worst = (0..rows).map(row).fold(0.0, f64::max);
        check("x", worst, self.mean.bootstrap().x / 2.0);
    }

    /// Every doubling is at its steepest here, and cleaning triples the noise of its square.
    fn parity_at_zero(&self) {
        let bootstrapper = &self.fixture.bootstrapper;
        let rough = self.haversine(|_| 0.0);
        let figures = self.mean.bootstrap();
        check("haversine at 0", mean(self.powers(&rough)), figures.haversine);

        // Noise follows the secret: where that is large, so is the noise, within the cap's figure.
        let chain = self.batch.chain();
        let secret = chain.encoder().decode(&self.fixture.secret.coefficients(), 1.0);
        let shares = secret.iter().map(|s| s.norm_sqr() * 1.5 / self.batch.degree as f64);
        let large = self.powers(&rough).zip(shares).filter(|&(_, share)| share > 2.0);
        let at_cap = mean(large.map(|(power, share)| power / share * self.batch.secret_cap));
        check("haversine at the cap", at_cap, self.batch.noise().bootstrap().haversine);

        let parts = vec![clean(&bootstrapper.evaluator, &rough)];
        let layout = self.batch.layout(LANES.min(self.batch.rows_per_group()), 1);
        let lanes = bootstrapper.unpack(parts, layout);
        let worst = lanes.iter().map(|lane| mean(self.powers(lane))).fold(0.0, f64::max);
        check("bit", worst, figures.bit);
    }

    fn parity_over_the_whole_range(&self) {
        let figures = self.mean.bootstrap();
        let x = |slot: usize| (slot % 65) as f64 / 2.0 - 16.0;
        for error in [0.0, 0.005] {
            let slots = self.fixture.slots(&self.haversine(|slot| x(slot) + error));
            let distances = slots.iter().enumerate().map(|(slot, value)| {
                let distance = (value - (2.0 * x(slot)).rem_euclid(2.0)).norm();
                (distance - figures.distance(error)).max(0.0)
            });
            let excess = mean(distances.map(|distance| distance * distance));
            assert!(excess < figures.haversine / 4.0, "{excess:e} at an error of {error}");
        }
    }

    /// The rounding of the mask and of the matrices is an error in proportion to the values.
    fn slots_to_coeffs_of_the_largest_integers(&self) {
        let mut rng = fastrand::Rng::with_seed(2);
        let signs: Vec<bool> = (0..LANES * self.batch.slots()).map(|_| rng.bool()).collect();
        let full = self.full(LANES);
        let lanes = self.fixture.encrypt(full, SUM_LEVEL, |cell| {
            if signs[cell.lane * self.batch.slots() + full.slot(cell)] { LARGEST } else { -LARGEST }
        });
        let layouts =
            [self.batch.layout(LANES, 1), self.batch.layout(2, full.rows - 1), self.full(2)];
        let variances = layouts.map(|layout| {
            let packed = self.fixture.bootstrapper.to_coeffs(&lanes[..layout.lanes], layout, 0.5);
            mean(self.errors(&packed, layout).iter().map(|error| error * error))
        });
        let worst = variances.into_iter().fold(0.0, f64::max);
        check("SlotsToCoeffs", worst, self.mean.to_coeffs(LARGEST, Torus::HALF));
    }

    /// No sum cancels, so χ multiplies noise by nearly as much as it ever can.
    fn stages_on_a_state_of_ones(&self, rows: usize) {
        let bootstrapper = &self.fixture.bootstrapper;
        let layout = self.batch.layout(LANES, rows);
        let ones = self.ones(layout, 0.0);
        let open = keccak::open(bootstrapper, bootstrapper.to_bits(&ones, layout), rows);
        let middle = keccak::middle(bootstrapper, &ones, rows, 1, LANES);
        let lanes = keccak::close(bootstrapper, &ones, layout, LANES);
        let close = bootstrapper.to_coeffs(&lanes, layout, 0.5);
        let stages = [PermutationStage::Open, PermutationStage::Middle, PermutationStage::Close];
        for (stage, packed) in stages.into_iter().zip([open, middle, close]) {
            let variance = mean(self.errors(&packed, layout).iter().map(|error| error * error));
            let figure = self.mean.after(stage, ErrorBound::ZERO).unwrap().variance();
            report(&format!("{stage:?} of {rows} rows"), variance, figure);
            assert!(variance < figure, "{stage:?}");
        }
    }

    /// A ciphertext that fills a whole message brings the same error to every bit.
    fn one_error_in_every_coefficient(&self) {
        let bootstrapper = &self.fixture.bootstrapper;
        let layout = self.batch.layout(LANES, 1);
        let entering = ErrorBound::of_variance(1e-6);
        let bits = bootstrapper.to_bits(&self.ones(layout, entering.largest()), layout);
        let errors = self.errors(&keccak::open(bootstrapper, bits, 1), layout);
        let largest = errors.iter().fold(0.0, |largest, error| error.abs().max(largest));
        let figure = self.mean.after(PermutationStage::Open, entering).unwrap().largest();
        check("Open, with one error in all", largest.powi(2), figure.powi(2));
    }

    fn full(&self, lanes: usize) -> Layout {
        self.batch.layout(lanes, self.batch.rows_per_group())
    }

    /// The haversine of an `x` for each slot.
    fn haversine(&self, x: impl Fn(usize) -> f64) -> Ciphertext {
        let (constants, layout) = (Haversine::new(), self.full(1));
        let t = self
            .fixture
            .encrypt(layout, PARITY_LEVEL, |cell| constants.factor * x(layout.slot(cell)));
        haversine(&self.fixture.bootstrapper.evaluator, &constants, &t[0])
    }

    /// A packed state of ones, with `error` of the torus added to each coefficient.
    fn ones(&self, layout: Layout, error: f64) -> Vec<Ciphertext> {
        let q0 = self.batch.chain().q0();
        let errors = vec![(error * q0.value as f64) as i64; self.batch.degree];
        let errors =
            Ciphertext::trivial(self.batch.chain(), Poly::from_coefficients(&errors, &[q0]));
        let lanes = self.fixture.encrypt(layout, SUM_LEVEL, |_| 1.0);
        let packed = self.fixture.bootstrapper.to_coeffs(&lanes, layout, 0.5);
        packed.iter().map(|ones| ones.plus(&errors)).collect()
    }

    /// The squared magnitude of each slot.
    fn powers(&self, zeros: &Ciphertext) -> impl Iterator<Item = f64> {
        self.fixture.slots(zeros).into_iter().map(|slot| slot.norm_sqr())
    }

    /// The error of each cell of packed ciphertexts, on the torus.
    fn errors(&self, packed: &[Ciphertext], layout: Layout) -> Vec<f64> {
        let q0 = self.batch.chain().q0().value as f64;
        let phases: Vec<_> = packed.iter().map(|packed| self.fixture.phase(packed)).collect();
        let places = layout.cells().map(|cell| layout.locate(cell));
        places.map(|(packed, at)| off_half(phases[packed][at] as f64 / q0)).collect()
    }
}

/// A figure must cover what is measured, but for the error of sampling, and be near it.
#[track_caller]
fn check(step: &str, measured: f64, figure: f64) {
    report(step, measured, figure);
    assert!((figure / 4.0..figure * 1.2).contains(&measured), "{step}");
}

fn report(step: &str, measured: f64, figure: f64) {
    let [measured, figure] = [measured, figure].map(|power| power.log2() / 2.0);
    println!("{step}: measured 2^{measured:.2}, accounted 2^{figure:.2}");
}

/// How far a value is from the nearest multiple of 1/2.
fn off_half(value: f64) -> f64 {
    value - (2.0 * value).round() / 2.0
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}
