//! `plan`, which prints what a job costs.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::iter::{once, repeat_n};
use std::sync::Mutex;

use anyhow::Result;
use serde_json::json;
use veilhash_circuit::{Request, Shard, merkle};
use veilhash_keys::{CiphertextShape, Cost, EngineKind, GroupPlan, GroupRoom, Plan};

use super::arguments::PlanArguments;
use super::rows::ClearRows;
use super::work::Work;
use super::{Environment, output};
use crate::{Engine, Parameters, parallel};

/// What some groups of rows cost together.
#[derive(Clone, Copy)]
struct Totals {
    cost: Cost,
    /// On gates: the layers of the deepest circuit, and the bound for the noisiest bootstrap.
    layers: usize,
    log2_failure_per_gate: f64,
}

struct Planner {
    parameters: &'static Parameters,
    engine: EngineKind,
    /// The costs of the groups planned so far, by a hash of their requests.
    known: Mutex<HashMap<u64, Totals>>,
    hasher: RandomState,
}

pub(super) fn plan(arguments: PlanArguments, environment: &Environment) -> Result<()> {
    let PlanArguments { messages, merkle, digest, engine, parameters, json } = arguments;
    let work = if merkle { messages.read()?.into_tree(&digest)? } else { messages.read()? };
    let parameters = environment.parameters(parameters.as_deref())?;
    let (rows, first) = work.check(&digest, parameters)?;
    let engine = match engine.engine {
        Engine::Batch => GroupPlan::check(&first).map(|()| EngineKind::Batch)?,
        Engine::Auto if has_batch_key(environment)? => {
            Work::faster_engine(rows, &first, parameters)
        }
        Engine::Auto | Engine::Gates => EngineKind::Gates,
    };
    let planner =
        Planner { parameters, engine, known: Mutex::default(), hasher: RandomState::new() };

    let mut message_bytes = 0;
    let mut count = |request: &Result<Request>| {
        message_bytes += request.as_ref().map_or(0, Request::message_length);
    };
    let shapes = |rows: &ClearRows| {
        rows.map(|message| Ok(message.request(&digest, parameters).with_zero_public_values()))
    };
    let Totals { cost, layers, log2_failure_per_gate } = match &work {
        Work::One(_) => planner.cost(once(Ok(first)).inspect(&mut count))?,
        Work::Each(each) => planner.cost(shapes(each).inspect(&mut count))?,
        Work::Tree(leaves) => {
            planner.cost_of_tree(shapes(leaves).inspect(&mut count), rows as usize)?
        }
    };

    // A bound stays a bound only if it is rounded up.
    let tenths = |log2: f64| (10.0 * log2).ceil() / 10.0;
    let on_gates = engine == EngineKind::Gates;
    let facts = json!({
        "algorithm": digest.algorithm.name(),
        "parameters": parameters.name,
        "engine": engine.to_string(),
        "rows": rows,
        "message_bytes": message_bytes,
        "bootstraps": cost.bootstraps,
        "layers": on_gates.then_some(layers),
        "log2_failure": tenths(cost.log2_failure),
        "log2_failure_per_bootstrap": on_gates.then(|| tenths(log2_failure_per_gate)),
        "estimated_seconds": seconds_here(cost.gates, parameters),
    });
    output::facts(&facts, json)
}

fn has_batch_key(environment: &Environment) -> Result<bool> {
    let Ok(home) = environment.home() else { return Ok(false) };
    Ok(home.batch_key()?.is_some())
}

/// About how long this many gates take on all of this machine's cores.
#[cfg(feature = "embedded")]
fn seconds_here(gates: u64, parameters: &Parameters) -> Option<u64> {
    Some((gates as f64 / veilhash_gates::measure_gates_per_second(parameters)).ceil() as u64)
}

/// This build has no engine to time.
#[cfg(not(feature = "embedded"))]
fn seconds_here(_: u64, _: &Parameters) -> Option<u64> {
    None
}

impl Planner {
    /// The cost of a tree: its leaves, and then each level. A row's options apply to the root.
    fn cost_of_tree(
        &self,
        rows: impl Iterator<Item = Result<Request>>,
        leaves: usize,
    ) -> Result<Totals> {
        let output = self.parameters.kind.output_encoding();
        let digest = Request { output, ..Request::secret_bytes(Default::default(), 0) };
        let child = CiphertextShape::of_result(&digest).part(None)?;
        let node = Request::node_of_merkle_tree([child.clone(), child], output);
        let leaf = |row: Result<Request>| Ok(Request::leaf_of_merkle_tree(row?.parts, output));
        merkle::levels(leaves).try_fold(self.cost(rows.map(leaf))?, |below, level| {
            let level = self.cost(repeat_n(&node, level.len()).cloned().map(Ok))?;
            Ok(Totals { layers: below.layers + level.layers, ..below.and(level) })
        })
    }

    /// The cost of rows that can run side by side, cut into groups as a server cuts them.
    fn cost(&self, rows: impl Iterator<Item = Result<Request>>) -> Result<Totals> {
        let rows_per_group = match self.engine {
            EngineKind::Gates => 1,
            EngineKind::Batch => self.parameters.batch.rows_per_group(),
        };
        let mut room = GroupRoom::default();
        // Each row, with whether it starts a new group.
        let mut rows = rows
            .map(|row| row.map(|row| (room.overflows(rows_per_group, &row, 0, 0), row)))
            .peekable();
        let groups = std::iter::from_fn(|| {
            let first = rows.next()?;
            let rest = std::iter::from_fn(|| rows.next_if(|row| matches!(row, Ok((false, _)))));
            Some(once(first).chain(rest).map(|row| Ok(row?.1)).collect::<Result<Vec<_>>>())
        });
        parallel::map(groups, |group| self.cost_of_group(&group?))
            .try_fold(Totals::without_gates(Cost::NOTHING), |sum, cost| Ok(sum.and(cost?)))
    }

    fn cost_of_group(&self, group: &[Request]) -> Result<Totals> {
        let name = self.hasher.hash_one(group);
        let known = || self.known.lock().expect("no planner panics");
        if let Some(&cost) = known().get(&name) {
            return Ok(cost);
        }
        let cost = match self.engine {
            EngineKind::Gates => Totals::of_gates(&group[0], self.parameters)?,
            EngineKind::Batch => {
                Totals::without_gates(Cost::of_group(&GroupPlan::new(group, self.parameters)?))
            }
        };
        known().insert(name, cost);
        Ok(cost)
    }
}

impl Totals {
    fn of_gates(request: &Request, parameters: &Parameters) -> Result<Self> {
        let plan = Plan::new(request, parameters)?;
        let depth = |shards: &[Shard]| shards.iter().map(Shard::depth).max().unwrap_or(0);
        Ok(Self {
            cost: Cost::of_gates(request, &plan, parameters),
            layers: plan.circuit.stages().iter().map(|stage| depth(stage.shards())).sum(),
            log2_failure_per_gate: plan.failure.log2_per_gate,
        })
    }

    fn without_gates(cost: Cost) -> Self {
        Self { cost, layers: 0, log2_failure_per_gate: f64::NEG_INFINITY }
    }

    fn and(mut self, other: Self) -> Self {
        self.cost += other.cost;
        self.layers = self.layers.max(other.layers);
        self.log2_failure_per_gate = self.log2_failure_per_gate.max(other.log2_failure_per_gate);
        self
    }
}
