//! The task graph of OpenShift's cluster-version operator.
//!
//! A payload is a sequence of stages. Each stage waits for the entire previous stage, and contains
//! chains that run in parallel. With a Job at level 50:
//!
//! ```text
//! payload   10_a 10_a 10_b 20_c 50_job 50_d
//! update    [10_a 10_a | 10_b] [20_c] [50_job] [50_d]
//! install   [10_a 10_a | 10_b | 20_c] [50_job] [50_d]
//! ```

mod filter;
mod graph;
mod name;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use filter::{FeatureSet, FilterResult, ManifestFilter, PROFILE_PREFIX};
pub use graph::{SyncGraph, SyncMode, TaskNode};
pub use name::{ManifestName, PREFIX};

use crate::planner::{PlannerError, PlannerKind, PlannerVersion, ReasonSink, ReasonSubject};

/// Limits the plan size: two adjacent levels are joined by one edge per pair of chains.
pub const MAX_MANIFESTS: usize = 5_000;

#[derive(Debug)]
pub struct TaskGraphPlanner;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Manifest {
    /// The file name.
    pub name: String,
    /// Whether the object is a `batch/v1` Job.
    #[serde(default)]
    pub job: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    /// In load order, which the planner preserves.
    pub manifests: Vec<Manifest>,
}

/// Sorted edges `[first, then]` between manifest indices, without transitive edges.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub update: Vec<[usize; 2]>,
    /// Edges in install and reconcile mode.
    pub install: Vec<[usize; 2]>,
}

impl PlannerKind for TaskGraphPlanner {
    type Algorithm = ();
    type View = View;
    type Plan = Plan;

    const VERSIONS: &'static [PlannerVersion<()>] = &[PlannerVersion {
        name: "cvo-graph",
        description: "the cluster-version operator's task graph, from file names and Jobs",
        algorithm: (),
    }];

    fn compute_plan(_: (), view: &View, sink: &mut impl ReasonSink) -> Result<Plan, PlannerError> {
        let chains = build_chains(view, sink);
        let same_level = |a: &TaskChain, b: &TaskChain| match (a.parsed_name, b.parsed_name) {
            (Some(a), Some(b)) => a.level == b.level,
            _ => false,
        };
        Ok(Plan {
            update: build_edges(&chains, same_level),
            install: build_edges(&chains, |_, _| true),
        })
    }

    fn validate_view((): (), view: &View) -> Result<(), String> {
        match view.manifests.len() {
            ..=MAX_MANIFESTS => Ok(()),
            count => Err(format!(
                "the payload has {count} manifests, above the limit of {MAX_MANIFESTS}"
            )),
        }
    }

    fn validate_plan(view: &View, plan: &Plan) -> Result<(), String> {
        let count = view.manifests.len();
        let mut indices = plan.update.iter().chain(&plan.install).flatten();
        let invalid = indices.find(|&&index| index >= count);
        let Some(index) = invalid else { return Ok(()) };
        let message = format!("manifest index {index} is out of range for {count} manifests");
        Err(message)
    }

    fn measure_view(view: &View) -> u64 {
        view.manifests.len() as u64
    }
}

/// Adjacent manifests of one level and component, applied sequentially.
struct TaskChain<'a> {
    manifests: Range<usize>,
    parsed_name: Option<ManifestName<'a>>,
    job: bool,
}

fn build_chains<'a>(view: &'a View, reasons: &mut impl ReasonSink) -> Vec<TaskChain<'a>> {
    let mut chains: Vec<TaskChain> = Vec::new();
    for (index, Manifest { name, job }) in view.manifests.iter().enumerate() {
        let (parsed_name, job) = (ManifestName::parse(name), *job);
        let is_barrier = job || parsed_name.is_none();
        if is_barrier {
            let reason = match job {
                true => "a Job is a separate stage in every mode",
                false => "the file name does not parse, so it is a separate stage in an update",
            };
            reasons.add_reason(ReasonSubject::Entry(index), format_args!("{reason}"));
        }
        let can_extend = |chain: &TaskChain<'a>| chain.parsed_name == parsed_name && !chain.job;
        match chains.last_mut() {
            Some(last) if !is_barrier && can_extend(last) => last.manifests.end += 1,
            _ => chains.push(TaskChain {
                manifests: index..index + 1,
                parsed_name,
                job,
            }),
        }
    }
    chains
}

fn build_edges(
    chains: &[TaskChain],
    share_stage: impl Fn(&TaskChain, &TaskChain) -> bool,
) -> Vec<[usize; 2]> {
    let stages = chains.chunk_by(|a, b| !a.job && !b.job && share_stage(a, b));
    let (mut stages, mut pairs) = (stages.peekable(), Vec::new());
    while let Some(stage) = stages.next() {
        let following = stages.peek().copied().unwrap_or_default();
        for chain in stage {
            let last = chain.manifests.end - 1;
            pairs.extend((chain.manifests.start..last).map(|index| [index, index + 1]));
            pairs.extend(following.iter().map(|next| [last, next.manifests.start]));
        }
    }
    pairs
}
