//! Orders a shard's gates into layers that keep a back end's batches full.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Gate, TAPS};

/// Layers are topped up to a multiple of this many gates: a partly filled vector of gates takes
/// as long as a full one.
const BATCH: usize = 16;

/// Lays `gates`, given in dependency order, into as few layers as the longest chain allows.
///
/// Each layer takes the gates that cannot wait, then fills its last batch with the most urgent
/// of those that can.
pub(super) fn layers(gates: Vec<Gate>, registers: usize) -> Vec<Vec<Gate>> {
    let readers = readers(&gates, registers);

    // A gate's height is the length of the longest chain that starts at it.
    let mut heights = vec![0; gates.len()];
    let mut awaited = vec![0; gates.len()];
    for (gate, readers) in readers.iter().enumerate().rev() {
        heights[gate] = 1 + readers.iter().map(|&reader| heights[reader]).max().unwrap_or(0);
        readers.iter().for_each(|&reader| awaited[reader] += 1);
    }

    let by_urgency = |gate: usize| -> (usize, Reverse<usize>) { (heights[gate], Reverse(gate)) };
    let mut ready: BinaryHeap<_> =
        (0..gates.len()).filter(|&gate| awaited[gate] == 0).map(by_urgency).collect();
    let mut layers = Vec::new();
    while let Some(&(critical, _)) = ready.peek() {
        let mut layer = Vec::new();
        while let Some(&(height, Reverse(gate))) = ready.peek()
            && (height == critical || layer.len() % BATCH != 0)
        {
            ready.pop();
            layer.push(gate);
        }
        for &reader in layer.iter().flat_map(|&gate| &readers[gate]) {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.push(by_urgency(reader));
            }
        }
        layers.push(layer.into_iter().map(|gate| gates[gate].clone()).collect());
    }
    layers
}

/// For each gate, the gates that read it, once for each tap that they read.
fn readers(gates: &[Gate], registers: usize) -> Vec<Vec<usize>> {
    let mut writers: Vec<Option<usize>> = vec![None; registers];
    let mut readers = vec![Vec::new(); gates.len()];
    for (index, gate) in gates.iter().enumerate() {
        for writer in gate.input.wires().filter_map(|wire| writers[wire]) {
            readers[writer].push(index);
        }
        writers[gate.first_tap..][..TAPS].fill(Some(index));
    }
    readers
}
