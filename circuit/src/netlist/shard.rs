//! A shard: gates that depend on the shard's own inputs alone.

use std::collections::HashMap;

use serde::Serialize;

use super::{Gate, Margin, Sum, TAPS, Table, Torus, schedule};

/// The smallest piece of work that can go to a worker.
///
/// Its registers are its inputs, followed by [`TAPS`] for each gate that was drafted.
#[derive(Debug, Serialize)]
pub struct Shard {
    /// The register of each input. Drafted inputs that nothing reads are left out.
    pub(crate) inputs: Vec<usize>,
    pub(crate) registers: usize,
    pub(crate) layers: Vec<Layer>,
    pub(crate) outputs: Vec<Sum>,
}

/// Gates that do not depend on each other.
#[derive(Debug, Serialize)]
pub(crate) struct Layer {
    pub gates: Vec<Gate>,
    /// The registers that nothing reads after this layer.
    pub spent: Vec<usize>,
}

impl Shard {
    /// The number of values that the shard reads.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// The number of values that the shard computes.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// The number of gates in the shard.
    pub fn bootstraps(&self) -> u64 {
        self.layer_sizes().sum()
    }

    /// The number of gates in each layer.
    pub fn layer_sizes(&self) -> impl Iterator<Item = u64> {
        self.layers.iter().map(|layer| layer.gates.len() as u64)
    }

    /// How many layers of gates must run one after another.
    pub fn depth(&self) -> usize {
        self.layers.len()
    }
}

/// Drafts a shard. A gate on a public input is computed at once, and a repeated gate is shared.
pub struct ShardBuilder {
    inputs: usize,
    gates: Vec<Gate>,
    first_taps: HashMap<(Sum, Table, Margin), usize>,
}

impl ShardBuilder {
    pub(super) fn new(inputs: usize) -> Self {
        Self { inputs, gates: Vec::new(), first_taps: HashMap::new() }
    }

    /// Adds a gate that applies `table` to `input`, and returns its taps. The input must be a
    /// multiple of twice the margin, so that adding the margin puts it in the middle of a step.
    pub fn gate(&mut self, input: Sum, margin: Margin, table: Table) -> [Sum; TAPS] {
        let input = input + margin.width();
        if let Some(point) = input.public() {
            return std::array::from_fn(|tap| table.tap(point, tap).into());
        }
        let first_tap =
            *self.first_taps.entry((input.clone(), table, margin)).or_insert_with(|| {
                let first_tap = self.inputs + TAPS * self.gates.len();
                self.gates.push(Gate {
                    table,
                    taps: [false; TAPS],
                    is_low_noise: false,
                    input,
                    margin,
                    first_tap,
                });
                first_tap
            });
        std::array::from_fn(|tap| Sum::wire(first_tap + tap))
    }

    /// A gate whose taps leave the circuit for another library, which expects the least noise.
    pub fn low_noise_gate(&mut self, input: Sum, margin: Margin, table: Table) -> [Sum; TAPS] {
        let taps = self.gate(input, margin, table);
        for first_tap in taps[0].wires() {
            self.gates[(first_tap - self.inputs) / TAPS].is_low_noise = true;
        }
        taps
    }

    /// A gate whose tap `j` is the bit `[input + j/8 ∈ [1/2, 1)]`, at `scale`.
    pub fn threshold_at(&mut self, scale: Torus, input: Sum, margin: Margin) -> [Sum; TAPS] {
        let half = Torus(scale.0 / 2);
        self.gate(input, margin, Table([-half; 4])).map(|tap| tap + half)
    }

    /// A threshold gate that gives clean bits, at scale 1/8.
    pub fn threshold(&mut self, input: Sum, margin: Margin) -> [Sum; TAPS] {
        self.threshold_at(Torus::EIGHTH, input, margin)
    }

    /// Bootstraps a bit from scale 1/2 to `scale`, which gives it fresh noise.
    pub fn refresh(&mut self, scale: Torus, parity: Sum) -> Sum {
        let [bit, ..] = self.threshold_at(scale, parity, Margin::Quarter);
        bit
    }

    /// The shard that computes `outputs`, without the gates, taps and inputs that they do not need.
    pub(super) fn finish(&self, outputs: Vec<Sum>) -> Shard {
        let registers = self.inputs + TAPS * self.gates.len();
        let mut live = vec![false; registers];
        outputs.iter().flat_map(Sum::wires).for_each(|wire| live[wire] = true);

        let mut gates = Vec::new();
        for gate in self.gates.iter().rev() {
            let taps = std::array::from_fn(|tap| live[gate.first_tap + tap]);
            if taps.contains(&true) {
                gate.input.wires().for_each(|wire| live[wire] = true);
                gates.push(Gate { taps, ..gate.clone() });
            }
        }
        gates.reverse();

        let inputs = (0..self.inputs).filter(|&input| live[input]).collect();
        let layers = with_spent_registers(schedule::layers(gates, registers), &outputs, registers);
        Shard { inputs, registers, layers, outputs }
    }
}

/// Marks each register's last use, so that a deep shard holds few ciphertexts at a time.
fn with_spent_registers(layers: Vec<Vec<Gate>>, outputs: &[Sum], registers: usize) -> Vec<Layer> {
    let mut read_later = vec![false; registers];
    outputs.iter().flat_map(Sum::wires).for_each(|wire| read_later[wire] = true);
    let mut marked: Vec<Layer> = (layers.into_iter().rev())
        .map(|gates| {
            let spent = (gates.iter().flat_map(|gate| gate.input.wires()))
                .filter(|&wire| !std::mem::replace(&mut read_later[wire], true))
                .collect();
            Layer { gates, spent }
        })
        .collect();
    marked.reverse();
    marked
}
