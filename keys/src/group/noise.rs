//! Follows the errors of a group's bits from its parts to its results.

use veilhash_circuit::{Encoding, NoiseModel, Request, Torus};

use super::{FAN_IN, SORTED_BITS, Schedule};
use crate::Parameters;
use crate::batch::BridgeNoise;
use crate::batch::noise::{BatchNoise, ErrorBound, TooNoisy};

struct Accounting {
    engine: &'static BatchNoise,
    wires: NoiseModel,
    packing: ErrorBound,
    /// What a wire gains on its way to level 0.
    entry: ErrorBound,
    /// What it gains on its way back.
    exit: ErrorBound,
}

/// Checks that every bootstrap can take its input, and that the results are as clean as gates'.
/// Marks the permutations whose input must be refreshed for that, and gives the results' error.
pub(super) fn account(
    schedule: &mut Schedule,
    request: &Request,
    parameters: &Parameters,
) -> Result<ErrorBound, TooNoisy> {
    let accounting = Accounting::new(parameters);
    let Accounting { engine, packing, entry, exit, .. } = accounting;
    let mut kept = ErrorBound::ZERO;
    let mut state = ErrorBound::ZERO;
    for permutation in &mut schedule.permutations {
        let hashes = &schedule.hashes[permutation.hashes.clone()];
        let mut bit = if hashes[0].depth > 0 { kept } else { ErrorBound::ZERO };
        for encoding in [Encoding::Bits, Encoding::Parities, Encoding::Blocks] {
            let mut blocks = hashes.iter().filter_map(|hash| hash.blocks.get(permutation.number));
            if blocks.any(|block| block.encodings.contains(&encoding)) {
                bit = bit.max(accounting.bit(encoding)?);
            }
        }
        if permutation.number == 0 && hashes.iter().any(|hash| hash.sorted) {
            let order = accounting.reduce(bit * 2.0, SORTED_BITS / 2, Torus::HALF)?;
            bit = bit + accounting.logic(order.max(bit * 2.0), Torus::HALF)?;
        }
        let entering = bit + entry + if permutation.number > 0 { state } else { ErrorBound::ZERO };
        state = match engine.after_permutation(entering) {
            Ok(state) => state,
            Err(_) => {
                permutation.refreshes = true;
                engine.after_permutation(engine.after_logic(entering, Torus::HALF)?)?
            }
        };
        kept = kept.max(state + exit + packing);
    }

    let scale = request.output.scale();
    let result = match (&request.equals, request.output) {
        (Some(expected), _) => accounting.reduce(kept, 8 * expected.len(), scale)?,
        (None, Encoding::Blocks) => accounting.logic(kept, scale)?,
        (None, _) => kept,
    };
    let allowed = ErrorBound::of_variance(match request.output {
        Encoding::Blocks => accounting.wires.low_noise_rotation,
        _ => accounting.wires.parity,
    });
    let result = result + packing;
    let (actual, allowed) = (result.largest(), allowed.largest());
    if actual <= allowed { Ok(result) } else { Err(TooNoisy { actual, allowed }) }
}

impl Accounting {
    fn new(parameters: &Parameters) -> Self {
        let engine = parameters.batch.noise();
        let bridge = BridgeNoise::new(parameters);
        let switches = parameters.glwe_dimension.0 as f64 * engine.level_zero_switch();
        Self {
            engine,
            wires: parameters.noise_model(),
            packing: ErrorBound::of_variance(bridge.packing),
            entry: ErrorBound::of_variance(bridge.packing + bridge.entry_rounding + switches),
            exit: ErrorBound::of_variance(bridge.exit),
        }
    }

    /// A bit of a part, brought to scale 1/2.
    fn bit(&self, encoding: Encoding) -> Result<ErrorBound, TooNoisy> {
        Ok(match encoding {
            Encoding::Bits => ErrorBound::of_variance(self.wires.bit) * 4.0,
            Encoding::Parities => ErrorBound::of_variance(self.wires.parity),
            Encoding::Blocks => self.bit_of_block()?,
        })
    }

    /// A bit of a `tfhe-rs` value. A plan does not know the value's form, so this covers them all.
    fn bit_of_block(&self) -> Result<ErrorBound, TooNoisy> {
        // As it is read, a ciphertext is packed: once for each of the two keys that it may be under.
        let read = ErrorBound::of_variance(self.wires.block + 2.0 * self.packing.variance());
        let mut rest = read * 2.0;
        let mut bit = ErrorBound::ZERO;
        // Each bit but the last is bootstrapped and taken away. The last is the second or the fourth.
        for factor in [8, 4, 2] {
            let cleaned = self.logic(rest * f64::from(factor), Torus::one_over(2 * factor))?;
            rest = rest + cleaned;
            bit = bit.max(cleaned * f64::from(factor)).max(rest * f64::from(factor / 2));
        }
        Ok(bit.max(self.reduce(bit, 2, Torus::HALF)?))
    }

    /// A wire after one step of logic.
    fn logic(&self, input: ErrorBound, scale: Torus) -> Result<ErrorBound, TooNoisy> {
        Ok(self.engine.after_logic(input + self.entry, scale)? + self.exit)
    }

    /// The wire at `scale` that a tree of logic makes of so many bits.
    fn reduce(
        &self,
        mut error: ErrorBound,
        mut bits: usize,
        scale: Torus,
    ) -> Result<ErrorBound, TooNoisy> {
        while bits > 1 {
            bits = bits.div_ceil(FAN_IN);
            error = self.logic(error, if bits == 1 { scale } else { Torus::HALF })?;
        }
        Ok(error)
    }
}
