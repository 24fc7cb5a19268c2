//! Runs a circuit on unencrypted values.

use std::convert::Infallible;

use crate::{Algebra, Circuit, Gate, Interpreter, Stage, Taps, Torus};

impl Circuit {
    /// The result for a message whose encrypted parts are given in the clear.
    ///
    /// `parts` has an entry for each part of the request; those of public parts are not read.
    /// A comparison gives one byte, 0 or 1.
    pub fn simulate(&self, parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let state = self.stages().iter().fold(Vec::new(), |state, stage| {
            let message = (stage.message_wires().iter())
                .map(|wire| wire.encoding.wire(parts[wire.part].as_ref(), wire.index))
                .collect();
            Clear::run(stage, state, message)
        });
        self.output_encoding().decode(&self.outputs(&Clear, state))
    }
}

/// The interpreter whose values are exact points of the torus.
pub(crate) struct Clear;

impl Clear {
    pub fn run(stage: &Stage, state: Vec<Torus>, message: Vec<Torus>) -> Vec<Torus> {
        let Ok(state) = stage.run(&mut Self, state, message);
        state
    }
}

impl Algebra for Clear {
    type Value = Torus;

    fn sum<'a>(&self, constant: Torus, terms: impl Iterator<Item = (i32, &'a Torus)>) -> Torus {
        terms.fold(constant, |sum, (factor, &point)| sum + factor * point)
    }
}

impl Interpreter for Clear {
    type Error = Infallible;

    fn gates(&mut self, layers: &[Vec<(&Gate, Torus)>]) -> Result<Vec<Taps<Torus>>, Infallible> {
        let taps = |&(gate, input): &(&Gate, Torus)| {
            std::array::from_fn(
                |tap| if gate.taps[tap] { read(gate, input, tap) } else { Torus::ZERO },
            )
        };
        Ok(layers.iter().flatten().map(taps).collect())
    }
}

/// Computes one tap. It checks the gate's margin, which the noise accounting relies on.
fn read(gate: &Gate, input: Torus, tap: usize) -> Torus {
    let reach = gate.margin.width() - Torus(1);
    let [below, value, above] =
        [input - reach, input, input + reach].map(|point| gate.table.tap(point, tap));
    assert!(below == value && value == above, "a gate has less margin than it declares");
    value
}
