//! Runs a circuit on noise, to bound the probability that a gate fails.
//!
//! A wire's error is a weighted sum of sources. Errors of distinct bootstraps are independent and
//! add in variance. Errors that may be correlated add in deviation: the taps of one accumulator,
//! bootstraps of the same input, and everything that the caller sent. `docs/circuit.md` has the
//! argument.

use std::collections::{HashMap, HashSet};
use std::f64::consts::{FRAC_2_PI, LOG2_E};
use std::rc::Rc;
use std::sync::Arc;

use crate::netlist::{Arguments, Span};
use crate::{Algebra, Circuit, Encoding, Gate, Interpreter, MessageWire, Stage, Taps, Torus};

/// No gate may fail with a probability above two to this power.
pub const MAX_LOG2_GATE_FAILURE: f64 = -128.0;

/// What a parameter set adds to a wire, as variances on the torus.
#[derive(Clone, Copy, Debug)]
pub struct NoiseModel {
    /// The variance of a gate's tap.
    pub rotation: f64,
    /// The variance of a low-noise gate's tap.
    pub low_noise_rotation: f64,
    /// The variance that the keyswitch and the modulus switch add to a gate's input.
    pub switching: f64,
    /// The largest variance of a wire of [`Encoding::Bits`].
    pub bit: f64,
    /// The largest variance of a wire of [`Encoding::Parities`], in a message or a result.
    pub parity: f64,
    /// The largest variance of a wire of [`Encoding::Blocks`], in a message or a result.
    pub block: f64,
    /// How many consecutive gates of a layer share an accumulator.
    pub slots: usize,
}

/// Upper bounds on the probability of a wrong result, as powers of two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailureBound {
    /// The bound for the gate that is most likely to fail.
    pub log2_per_gate: f64,
    /// The bound for any failure in the whole circuit.
    pub log2_total: f64,
}

/// A circuit is too noisy for a parameter set.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoiseError {
    /// A gate is too likely to fail.
    #[error(
        "a gate would fail with probability 2^{log2_failure:.1} under these parameters; \
         the limit is 2^{MAX_LOG2_GATE_FAILURE}"
    )]
    Gate {
        /// The gate's failure probability, as a power of two.
        log2_failure: f64,
    },
    /// The result would be too noisy to decrypt or to use again.
    #[error("the result would have variance {actual:e}; these parameters allow {allowed:e}")]
    Output {
        /// The variance of the result's noisiest wire.
        actual: f64,
        /// The largest variance that the model allows.
        allowed: f64,
    },
}

impl Circuit {
    /// Bounds the probability of a wrong result for a message whose ciphertexts are all distinct,
    /// and refuses a circuit that is too noisy.
    pub fn failure_bound(&self, model: &NoiseModel) -> Result<FailureBound, NoiseError> {
        self.account(model, None)
    }

    /// [`Circuit::failure_bound`] for a message that repeats ciphertexts among the wires that one
    /// stage reads. Gates on identical ciphertexts make identical errors, which add up faster.
    ///
    /// `masks` has an entry for each of that stage's [`Stage::message_wires`]: a number that wires
    /// with the same mask share, or `None` for a wire whose mask is zero.
    pub fn failure_bound_with_repeats(
        &self,
        model: &NoiseModel,
        stage: usize,
        masks: &[Option<usize>],
    ) -> Result<FailureBound, NoiseError> {
        assert_eq!(masks.len(), self.stages()[stage].message_wires().len());
        self.account(model, Some((stage, masks)))
    }

    fn account(
        &self,
        model: &NoiseModel,
        repeats: Option<(usize, &[Option<usize>])>,
    ) -> Result<FailureBound, NoiseError> {
        let mut ledger = Ledger { model, states: HashSet::new(), steps: HashMap::new() };
        let mut state = ledger.intern(Vec::new());
        let mut bound = FailureBound::NEVER;
        for (index, stage) in self.stages().iter().enumerate() {
            let (next, stage_bound) = match repeats {
                Some((at, masks)) if at == index => ledger.run(stage, &state, masks),
                _ => ledger.step(stage, &state),
            };
            state = next;
            bound = bound.or(stage_bound);
        }
        if bound.log2_per_gate > MAX_LOG2_GATE_FAILURE {
            return Err(NoiseError::Gate { log2_failure: bound.log2_per_gate });
        }
        let actual = state.iter().map(|error| model.variance(error)).fold(0.0, f64::max);
        let allowed = model.of_encoding(self.output_encoding());
        if actual > allowed {
            return Err(NoiseError::Output { actual, allowed });
        }
        Ok(bound)
    }
}

impl FailureBound {
    /// The least bound that is stated, even of a circuit without gates. Being finite, it fits JSON.
    const NEVER: Self = Self { log2_per_gate: -10_000.0, log2_total: -10_000.0 };

    /// The bound for one gate, by Mills' inequality: `P(|e| > zσ) < √(2/π) · exp(−z²/2) / z`.
    pub fn of_gate(margin: Torus, variance: f64) -> Self {
        let z = margin.to_f64() / variance.sqrt();
        let log2 = (FRAC_2_PI.sqrt() / z).log2() - z * z / 2.0 * LOG2_E;
        Self { log2_per_gate: log2, log2_total: log2 }
    }

    /// The bound for a failure in either of two sets of gates.
    fn or(self, other: Self) -> Self {
        let low = self.log2_total.min(other.log2_total);
        let high = self.log2_total.max(other.log2_total);
        Self {
            log2_per_gate: self.log2_per_gate.max(other.log2_per_gate),
            log2_total: high + (1.0 + (low - high).exp2()).log2(),
        }
    }
}

/// What made an error, which decides its variance and how it adds to others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum SourceKind {
    Gate,
    LowNoiseGate,
    /// A gate that converts the message or an inner digest. Like the message's wires, all of them may be correlated.
    Conversion,
    Message(Encoding),
}

/// One blind rotation, or one ciphertext of the message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct NoiseSource {
    number: u32,
    kind: SourceKind,
}

/// A wire's error: its sources in order, each with the sum of its factors' magnitudes.
type WireError = Vec<(NoiseSource, u32)>;

/// The error of each value between two stages.
type StateErrors = Rc<Vec<WireError>>;

impl NoiseModel {
    fn of_encoding(&self, encoding: Encoding) -> f64 {
        match encoding {
            Encoding::Bits => self.bit,
            Encoding::Parities => self.parity,
            Encoding::Blocks => self.block,
        }
    }

    fn variance(&self, error: &WireError) -> f64 {
        let mut independent = 0.0;
        let mut correlated = 0.0;
        for &(source, weight) in error {
            let weight = f64::from(weight);
            match source.kind {
                SourceKind::Gate => independent += weight * weight * self.rotation,
                SourceKind::LowNoiseGate => {
                    independent += weight * weight * self.low_noise_rotation
                }
                SourceKind::Conversion => correlated += weight * self.rotation.sqrt(),
                SourceKind::Message(encoding) => {
                    correlated += weight * self.of_encoding(encoding).sqrt()
                }
            }
        }
        independent + correlated * correlated
    }
}

/// What decides a stage's effect on noise: the state, the routine, what is read and what is kept.
type StageKey = (*const Vec<WireError>, *const (), Vec<Span>, Vec<Span>);

/// Remembers each stage's effect. Rounds repeat, so only a few are ever worked out.
struct Ledger<'a> {
    model: &'a NoiseModel,
    /// One copy of each state, so that its address identifies it.
    states: HashSet<StateErrors>,
    steps: HashMap<StageKey, (StateErrors, FailureBound)>,
}

impl Ledger<'_> {
    /// The errors after a stage whose message wires are distinct, and the bound on its gates.
    fn step(&mut self, stage: &Stage, state: &StateErrors) -> (StateErrors, FailureBound) {
        let read = match &stage.arguments {
            Arguments::Message(_) => Vec::new(),
            Arguments::State(picks) => picks.spans.clone(),
        };
        let key =
            (Rc::as_ptr(state), Arc::as_ptr(&stage.routine).cast(), read, stage.kept.spans.clone());
        if let Some(step) = self.steps.get(&key) {
            return step.clone();
        }
        let distinct: Vec<_> = (0..stage.message_wires().len()).map(Some).collect();
        let step = self.run(stage, state, &distinct);
        self.steps.insert(key, step.clone());
        step
    }

    fn run(
        &mut self,
        stage: &Stage,
        state: &StateErrors,
        masks: &[Option<usize>],
    ) -> (StateErrors, FailureBound) {
        let (next, bound) = Tally::run(self.model, stage, state, masks);
        (self.intern(next), bound)
    }

    fn intern(&mut self, state: Vec<WireError>) -> StateErrors {
        let state = self.states.get(&state).cloned().unwrap_or_else(|| Rc::new(state));
        self.states.insert(Rc::clone(&state));
        state
    }
}

/// The interpreter whose values are errors. It runs one stage.
struct Tally<'a> {
    model: &'a NoiseModel,
    gate_kind: SourceKind,
    /// The number that the next source gets.
    sources: u32,
    /// The source of each accumulator, by the errors that went into it.
    accumulators: HashMap<(SourceKind, Vec<WireError>), NoiseSource>,
    bound: FailureBound,
}

impl<'a> Tally<'a> {
    fn run(
        model: &'a NoiseModel,
        stage: &Stage,
        state: &[WireError],
        masks: &[Option<usize>],
    ) -> (Vec<WireError>, FailureBound) {
        let wires = stage.message_wires();
        let is_conversion = stage.routine.is_conversion || !wires.is_empty();
        let mut tally = Self {
            model,
            gate_kind: if is_conversion { SourceKind::Conversion } else { SourceKind::Gate },
            sources: state.iter().flatten().map(|(source, _)| source.number + 1).max().unwrap_or(0),
            accumulators: HashMap::new(),
            bound: FailureBound::NEVER,
        };
        let mut sources = HashMap::new();
        let error = |(wire, mask): (&MessageWire, &Option<usize>)| {
            // A ciphertext without a mask is a public value, which has no error.
            let Some(mask) = *mask else { return WireError::new() };
            let fresh = tally.source(SourceKind::Message(wire.encoding));
            vec![(*sources.entry((mask, wire.encoding)).or_insert(fresh), 1)]
        };
        let message = wires.iter().zip(masks).map(error).collect();
        let Ok(mut next) = stage.run(&mut tally, state.to_vec(), message);

        // Numbering the sources by first appearance makes the same noise compare equal.
        let mut numbers = vec![None; tally.sources as usize];
        let mut unused = 0..;
        for error in &mut next {
            for (source, _) in error.iter_mut() {
                let number = &mut numbers[source.number as usize];
                source.number = *number.get_or_insert_with(|| unused.next().unwrap_or_default());
            }
            error.sort_unstable();
        }
        (next, tally.bound)
    }

    fn source(&mut self, kind: SourceKind) -> NoiseSource {
        self.sources += 1;
        NoiseSource { number: self.sources - 1, kind }
    }
}

impl Algebra for Tally<'_> {
    type Value = WireError;

    fn sum<'a>(&self, _: Torus, terms: impl Iterator<Item = (i32, &'a WireError)>) -> WireError {
        let mut sum = WireError::new();
        for (factor, error) in terms {
            sum.extend(
                error.iter().map(|&(source, weight)| (source, weight * factor.unsigned_abs())),
            );
        }
        sum.sort_by_key(|(source, _)| source.number);
        sum.dedup_by(|(source, weight), (kept, kept_weight)| {
            let same = source == kept;
            *kept_weight += if same { *weight } else { 0 };
            same
        });
        sum
    }
}

impl Interpreter for Tally<'_> {
    type Error = std::convert::Infallible;

    fn gates(
        &mut self,
        layers: &[Vec<(&Gate, WireError)>],
    ) -> Result<Vec<Taps<WireError>>, Self::Error> {
        let slots = self.model.slots;
        let mut taps = Vec::new();
        for pack in layers.iter().flat_map(|layer| layer.chunks(slots)) {
            let is_low_noise = pack.iter().any(|(gate, _)| gate.is_low_noise);
            let fresh =
                self.source(if is_low_noise { SourceKind::LowNoiseGate } else { self.gate_kind });
            // An empty slot adds as little to the accumulator's mask as a public input does.
            let mut inputs: Vec<WireError> = pack.iter().map(|(_, input)| input.clone()).collect();
            inputs.resize(slots, WireError::new());
            // Public inputs leave the mask zero, so the rotation never touches the key.
            let is_exact = inputs.iter().all(Vec::is_empty);
            let source = *self.accumulators.entry((fresh.kind, inputs)).or_insert(fresh);
            for (gate, input) in pack {
                let variance = self.model.variance(input) + self.model.switching;
                self.bound = self.bound.or(FailureBound::of_gate(gate.margin.width(), variance));
                let error = |is_used| {
                    if is_used && !is_exact { vec![(source, 1)] } else { WireError::new() }
                };
                taps.push(gate.taps.map(error));
            }
        }
        Ok(taps)
    }
}
