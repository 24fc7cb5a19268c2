//! Holds the noise that wires gain in the bridge, and in a step of logic, against the accounting.

use std::sync::Arc;

use veilhash_circuit::Torus;
use veilhash_keys::KeyId;
use veilhash_keys::batch::noise::ErrorBound;
use veilhash_keys::batch::{BatchSecrets, BridgeNoise, Cell};
use veilhash_keys::packed::WireList;

use super::{CATALOGUE, TOY};
use crate::BatchEvaluator;
use crate::sum::Sum;

const WIRES: usize = 1024;

#[test]
fn noise_of_the_bridge_and_of_logic_is_within_the_accounting() {
    // A key of ones meets every rounding error.
    let wire_key = vec![1; TOY.wire_dimension().0];
    let file = BatchSecrets::from_entropy(&TOY, &wire_key, &[2; 32]).file(KeyId([0; 32]));
    let engine = BatchEvaluator::load(&file, CATALOGUE).unwrap();
    let bridge = BridgeNoise::new(&TOY);
    let noise = TOY.batch.noise();
    let bit = |at: usize| !at.is_multiple_of(7);
    let wires = noiseless_wires(bit);

    let glwes = engine.bridge.pack(&Vec::from_iter(&wires));
    let packed = Arc::new(WireList::packed(&TOY, glwes));
    let measured = variance((0..WIRES).map(|at| (Sum::wire(&packed, at), bit(at))));
    assert!((0.85..1.15).contains(&(measured / bridge.packing)), "{measured:e} {bridge:?}");

    let layout = engine.layout(2, WIRES / 128);
    let index = |cell: Cell| 128 * cell.row + cell.bit_index();
    let entered = engine.bridge.enter(layout, |cell| wires.get(index(cell)));
    let left = engine.bridge.leave(&entered, layout);
    let entry = bridge.packing + bridge.entry_rounding + 4.0 * noise.level_zero_switch();
    let measured = variance(layout.cells().map(|cell| (left.get(cell), bit(index(cell)))));
    assert!(measured < 1.15 * (entry + bridge.exit), "{measured:e} {bridge:?}");

    let ands = engine.all_ones(wires.chunks(4).map(<[Sum]>::to_vec).collect(), Torus::HALF);
    let accounted = noise.after_logic(ErrorBound::of_variance(entry), Torus::HALF).unwrap();
    let expected = (0..WIRES).step_by(4).map(|first| (first..first + 4).all(bit));
    let measured = variance(ands.into_iter().zip(expected));
    assert!(measured < accounted.variance(), "{measured:e} {accounted:?}");
}

/// Wires at scale 1/2 under a key of ones.
fn noiseless_wires(bit: impl Fn(usize) -> bool) -> Vec<Sum> {
    let mut rng = fastrand::Rng::with_seed(3);
    let wire = |at| {
        let mut words: Vec<u32> = (0..TOY.wire_dimension().0).map(|_| rng.u32(..)).collect();
        let body = Sum::parity(bit(at)).constant.0;
        words.push(words.iter().copied().fold(body, u32::wrapping_add));
        words
    };
    let list = Arc::new(WireList::loose(&TOY, (0..WIRES).map(wire).collect(), 0));
    (0..WIRES).map(|at| Sum::wire(&list, at)).collect()
}

/// The mean square of the errors of wires under a key of ones, given the bits that they should hold.
fn variance(wires: impl Iterator<Item = (Sum, bool)>) -> f64 {
    let square = |(sum, bit): (Sum, bool)| {
        let mut wire = vec![0; TOY.wire_dimension().0 + 1];
        (sum + &Sum::parity(bit)).evaluate(&mut wire);
        let body = wire.pop().unwrap();
        (f64::from(wire.into_iter().fold(body, u32::wrapping_sub) as i32) / 2f64.powi(32)).powi(2)
    };
    let squares: Vec<f64> = wires.map(square).collect();
    squares.iter().sum::<f64>() / squares.len() as f64
}
