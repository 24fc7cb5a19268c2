//! Joins routines into a circuit. A forward pass computes in the clear whatever is public, and a
//! backward pass drops whatever reaches no output.

use std::collections::HashMap;
use std::ops::Add;
use std::rc::Rc;
use std::sync::Arc;

use super::routine::Routine;
use super::{Arguments, MessageWire, Picks, RoutineBuilder, Stage, Sum, Torus};
use crate::interpreters::Clear;

/// How many drafts of one routine may have public arguments built in. Later calls pass public
/// values as if they were secret, which bounds the memory that an irregular message takes.
const MAX_FITTED_DRAFTS: usize = 8;

/// A value between stages while a circuit is built: a public offset, plus a wire unless the
/// whole of it is public.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signal {
    pub(super) wire: Option<usize>,
    pub(super) offset: Torus,
}

impl Signal {
    pub(crate) fn public(point: Torus) -> Self {
        Self { wire: None, offset: point }
    }

    pub(super) fn secret(wire: usize) -> Self {
        Self { wire: Some(wire), offset: Torus::ZERO }
    }

    /// The value, if it depends on no secret.
    pub(crate) fn known(&self) -> Option<Torus> {
        self.wire.is_none().then_some(self.offset)
    }

    fn renumbered(&self, renumber: impl FnOnce(usize) -> usize) -> Self {
        Self { wire: self.wire.map(renumber), offset: self.offset }
    }
}

impl Add<Torus> for Signal {
    type Output = Self;

    fn add(self, offset: Torus) -> Self {
        Self { offset: self.offset + offset, ..self }
    }
}

/// A function that describes a routine in terms of its arguments, and returns its results.
pub(crate) trait Describe: FnOnce(&mut RoutineBuilder, &[Sum]) -> Vec<Signal> {}

impl<F: FnOnce(&mut RoutineBuilder, &[Sum]) -> Vec<Signal>> Describe for F {}

/// For each argument of a draft, its value if that is built in.
type Fit = Vec<Option<Torus>>;

/// Collects the stages of a circuit.
///
/// Drafts are kept by name and used again, so a long message costs little more to compile than a
/// short one. A name must therefore stand for one description only.
#[derive(Default)]
pub(crate) struct Builder {
    drafts: HashMap<String, HashMap<Fit, Rc<Draft>>>,
    routines: HashMap<(*const Draft, Vec<usize>), Arc<Routine>>,
    calls: Vec<DraftCall>,
    wires: usize,
}

/// A routine before its unused results are dropped.
struct Draft {
    routine: RoutineBuilder,
    results: Vec<Signal>,
}

/// One use of a draft, which becomes a stage if any of its results is needed.
struct DraftCall {
    draft: Rc<Draft>,
    /// The arguments, as wires of the circuit. The backward pass makes them places in the state.
    arguments: Arguments,
    /// The wire of the first secret result. The others follow it.
    first_wire: usize,
}

impl Builder {
    /// Appends a stage that reads earlier values. If they are all public it is run at once.
    pub fn call(
        &mut self,
        name: &str,
        arguments: &[Signal],
        describe: impl Describe,
    ) -> Vec<Signal> {
        let mut fit: Fit = arguments.iter().map(Signal::known).collect();
        if fit.iter().all(Option::is_some) {
            return self.fold(name, arguments, describe);
        }
        let drafts = self.drafts.get(name);
        if drafts
            .is_some_and(|drafts| drafts.len() >= MAX_FITTED_DRAFTS && !drafts.contains_key(&fit))
        {
            fit.fill(None);
        }
        let passed = arguments.iter().zip(&fit).filter(|(_, built_in)| built_in.is_none());
        let picks = Picks::new(passed.map(|(value, _)| *value));
        let draft = self.draft(name, fit, describe);
        self.append(draft, Arguments::State(picks))
    }

    /// Appends a stage that reads the encrypted message.
    pub fn read(
        &mut self,
        name: &str,
        wires: Vec<MessageWire>,
        describe: impl Describe,
    ) -> Vec<Signal> {
        let draft = self.draft(name, vec![None; wires.len()], describe);
        self.append(draft, Arguments::Message(wires))
    }

    /// The stages that compute the secret ones among `outputs`, which are the last call's results.
    pub fn finish(mut self, outputs: &[Signal]) -> Vec<Stage> {
        let mut live: Vec<usize> = outputs.iter().filter_map(|value| value.wire).collect();
        let mut stages = Vec::new();
        while let Some(call) = self.calls.pop() {
            let made = live.split_off(place(&live, call.first_wire));
            if made.is_empty() {
                continue;
            }
            let results = made.iter().map(|wire| wire - call.first_wire).collect();
            let routine = self.routine(&call.draft, results);
            stages.push(link(routine, &call.arguments, &mut live));
        }
        stages.reverse();
        stages
    }

    fn draft(&mut self, name: &str, fit: Fit, describe: impl Describe) -> Rc<Draft> {
        let drafts = self.drafts.entry(name.to_owned()).or_default();
        Rc::clone(drafts.entry(fit).or_insert_with_key(|fit| {
            let mut wires = 0;
            let arguments: Vec<Sum> = (fit.iter())
                .map(|point| point.map_or_else(|| Sum::wire(count(&mut wires)), Sum::from))
                .collect();
            let mut routine = RoutineBuilder::new(wires);
            let results = describe(&mut routine, &arguments);
            Rc::new(Draft { routine, results })
        }))
    }

    fn append(&mut self, draft: Rc<Draft>, arguments: Arguments) -> Vec<Signal> {
        let first_wire = self.wires;
        let results = draft
            .results
            .iter()
            .map(|value| value.renumbered(|_| count(&mut self.wires)))
            .collect();
        self.calls.push(DraftCall { draft, arguments, first_wire });
        results
    }

    /// The routine that computes only the listed secret results of a draft.
    fn routine(&mut self, draft: &Rc<Draft>, results: Vec<usize>) -> Arc<Routine> {
        let key = (Rc::as_ptr(draft), results);
        Arc::clone(self.routines.entry(key).or_insert_with_key(|(_, results)| {
            let outputs: Vec<usize> = draft.results.iter().filter_map(|value| value.wire).collect();
            let wanted: Vec<usize> = results.iter().map(|&result| outputs[result]).collect();
            Arc::new(draft.routine.finish(&wanted))
        }))
    }

    /// Runs a routine on public values, with the draft that secret ones would get.
    fn fold(&mut self, name: &str, arguments: &[Signal], describe: impl Describe) -> Vec<Signal> {
        let draft = self.draft(name, vec![None; arguments.len()], describe);
        let secrets = draft.results.iter().filter(|value| value.wire.is_some()).count();
        let routine = self.routine(&draft, (0..secrets).collect());
        let arguments = Arguments::State(Picks::new(arguments.iter().copied()));
        let computed =
            Clear::run(&link(routine, &arguments, &mut Vec::new()), Vec::new(), Vec::new());
        let mut next = 0;
        (draft.results.iter())
            .map(|value| value.known().unwrap_or_else(|| computed[count(&mut next)] + value.offset))
            .map(Signal::public)
            .collect()
    }
}

/// Makes a stage that leaves the wires `live` in the state, and adds to them those that it reads.
fn link(routine: Arc<Routine>, given: &Arguments, live: &mut Vec<usize>) -> Stage {
    let kept = live.clone();
    let arguments = match given {
        Arguments::Message(wires) => {
            Arguments::Message(routine.arguments.iter().map(|&at| wires[at]).collect())
        }
        Arguments::State(picks) => {
            let given = picks.values();
            let read = || routine.arguments.iter().map(|&at| &given[at]);
            live.extend(read().filter_map(|value| value.wire));
            live.sort();
            live.dedup();
            Arguments::State(Picks::new(
                read().map(|value| value.renumbered(|wire| place(live, wire))),
            ))
        }
    };
    let kept = Picks::new(kept.into_iter().map(|wire| Signal::secret(place(live, wire))));
    Stage { routine, arguments, kept }
}

/// How many of the sorted wires come before `wire`.
fn place(sorted: &[usize], wire: usize) -> usize {
    sorted.partition_point(|&other| other < wire)
}

/// Increments a counter, and returns its old value.
fn count(counter: &mut usize) -> usize {
    std::mem::replace(counter, *counter + 1)
}
