//! A routine: sums of its arguments, then shards. Stages that do the same work share one.

use serde::Serialize;

use super::{Shard, ShardBuilder, Signal, Sum};

/// The work of a stage. Its registers are its arguments, followed by the shared sums.
#[derive(Debug, Serialize)]
pub(crate) struct Routine {
    /// The arguments that are read, by their place in the draft.
    pub arguments: Vec<usize>,
    /// Sums of arguments that are computed once for all shards.
    pub shared: Vec<Sum>,
    /// Each shard's inputs, as sums of the registers.
    pub feeds: Vec<Vec<Sum>>,
    pub shards: Vec<Shard>,
    /// For each result, its place among the shards' outputs.
    pub results: Vec<usize>,
    pub bootstraps: u64,
    /// See [`RoutineBuilder::mark_as_conversion`]. It changes nothing that is computed, so it is no
    /// part of a fingerprint.
    #[serde(skip)]
    pub is_conversion: bool,
}

/// Drafts a routine, before it is known which of its results are needed.
pub struct RoutineBuilder {
    arguments: usize,
    shared: Vec<Sum>,
    shards: Vec<DraftShard>,
    outputs: usize,
    is_conversion: bool,
}

struct DraftShard {
    feed: Vec<Sum>,
    gates: ShardBuilder,
    /// The shard's outputs, each with its number among all the routine's outputs.
    outputs: Vec<(usize, Sum)>,
}

impl RoutineBuilder {
    pub(super) fn new(arguments: usize) -> Self {
        Self { arguments, shared: Vec::new(), shards: Vec::new(), outputs: 0, is_conversion: false }
    }

    /// Has the noise accounting take the errors of all the routine's gates to be correlated, as it
    /// does for those that read the message. Two inner hashes of one ciphertext have one error.
    pub(crate) fn mark_as_conversion(&mut self) {
        self.is_conversion = true;
    }

    /// Has a sum of arguments computed once, however many shards it feeds.
    pub fn share(&mut self, sum: Sum) -> Sum {
        if sum.public().is_some() {
            return sum;
        }
        self.shared.push(sum);
        Sum::wire(self.arguments + self.shared.len() - 1)
    }

    /// Adds the shard that `describe` builds on the values of `feed`, and returns its outputs.
    pub fn shard(
        &mut self,
        feed: Vec<Sum>,
        describe: impl FnOnce(&mut ShardBuilder, &[Sum]) -> Vec<Sum>,
    ) -> Vec<Signal> {
        let inputs: Vec<Sum> = (feed.iter().enumerate())
            .map(|(input, sum)| sum.public().map_or_else(|| Sum::wire(input), Sum::from))
            .collect();
        let mut gates = ShardBuilder::new(feed.len());
        let mut outputs = Vec::new();
        let values = (describe(&mut gates, &inputs).into_iter())
            .map(|output| match output.public() {
                Some(point) => Signal::public(point),
                None => {
                    outputs.push((self.outputs + outputs.len(), output));
                    Signal::secret(self.outputs + outputs.len() - 1)
                }
            })
            .collect();
        self.outputs += outputs.len();
        self.shards.push(DraftShard { feed, gates, outputs });
        values
    }

    /// The routine whose results are the given outputs, without what they do not need.
    pub(super) fn finish(&self, results: &[usize]) -> Routine {
        let wanted = Selection::new(self.outputs, results.iter().copied());
        let mut feeds: Vec<Vec<&Sum>> = Vec::new();
        let mut shards = Vec::new();
        for draft in &self.shards {
            let outputs: Vec<Sum> = (draft.outputs.iter())
                .filter(|&&(output, _)| wanted.contains(output))
                .map(|(_, sum)| sum.clone())
                .collect();
            if !outputs.is_empty() {
                let shard = draft.gates.finish(outputs);
                feeds.push(shard.inputs.iter().map(|&input| &draft.feed[input]).collect());
                shards.push(shard);
            }
        }

        let registers = self.arguments + self.shared.len();
        let fed = || feeds.iter().flatten().flat_map(|sum| sum.wires());
        let shared_by = |wire: usize| Some(&self.shared[wire.checked_sub(self.arguments)?]);
        let read = Selection::new(
            registers,
            fed().chain(fed().filter_map(shared_by).flat_map(Sum::wires)),
        );
        let renumbered = |sum: &Sum| sum.renumbered(|wire| read.place(wire));
        Routine {
            arguments: read.members().take_while(|&wire| wire < self.arguments).collect(),
            shared: read.members().filter_map(shared_by).map(renumbered).collect(),
            feeds: feeds
                .iter()
                .map(|feed| feed.iter().copied().map(renumbered).collect())
                .collect(),
            results: results.iter().map(|&output| wanted.place(output)).collect(),
            bootstraps: shards.iter().map(Shard::bootstraps).sum(),
            shards,
            is_conversion: self.is_conversion,
        }
    }
}

/// A subset of `0..size`, in which each member knows its place.
struct Selection(Vec<Option<usize>>);

impl Selection {
    fn new(size: usize, members: impl Iterator<Item = usize>) -> Self {
        let mut places = vec![None; size];
        members.for_each(|member| places[member] = Some(0));
        places.iter_mut().flatten().zip(0..).for_each(|(place, next)| *place = next);
        Self(places)
    }

    fn contains(&self, index: usize) -> bool {
        self.0[index].is_some()
    }

    fn place(&self, member: usize) -> usize {
        self.0[member].expect("only members have a place")
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&index| self.contains(index))
    }
}
