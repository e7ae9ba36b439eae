//! Invariants that each planner satisfies for every request. The property tests and the `planners`
//! fuzz target share this module, and generate requests from bytes.

mod cluster_upgrade;
mod control_plane;
mod daemon_set;
mod deployment;
mod generators;
mod in_place_support;
mod machine_deployment;
mod machine_set;
mod run_levels;
mod stateful_set;

use std::fmt::Debug;

use arbitrary::{Result, Unstructured};
use rollcheck::planner::{Planner, PlannerKind};
use rollcheck::systems::cluster_upgrade::planner::TopologyPlanner;
use rollcheck::systems::control_plane::planner::ControlPlanePlanner;
use rollcheck::systems::daemon_set::planner::DaemonSetPlanner;
use rollcheck::systems::deployment::planner::DeploymentPlanner;
use rollcheck::systems::machine_deployment::machine_set_planner::MachineSetPlanner;
use rollcheck::systems::machine_deployment::planner::MachineDeploymentPlanner;
use rollcheck::systems::run_levels::planner::TaskGraphPlanner;
use rollcheck::systems::stateful_set::planner::StatefulSetPlanner;

/// `Err` contains the name of the violated invariant.
type InvariantResult = Result<(), &'static str>;

fn check_invariant(name: &'static str, holds: bool) -> InvariantResult {
    if holds { Ok(()) } else { Err(name) }
}

trait PlannerInvariants: PlannerKind {
    /// Generates any request that the protocol accepts, including those that no cluster can
    /// produce.
    fn generate_view(rule: Self::Algorithm, bytes: &mut Unstructured) -> Result<Self::View>;

    /// Checks `plan` against the bounds that `view` implies.
    fn check_bounds(rule: Self::Algorithm, view: &Self::View, plan: &Self::Plan)
    -> InvariantResult;

    /// Returns `view` with its rollout complete, and the expected no-op plan.
    fn build_converged_case(view: Self::View) -> (Self::View, Self::Plan);

    fn can_return_error(_rule: Self::Algorithm, _view: &Self::View) -> bool {
        false
    }
}

/// Takes a planner name and the bytes from which to generate a request. Panics if the planner
/// violates an invariant.
pub type InvariantCheck = fn(&str, &[u8]);

/// Returns the name and invariant check of every built-in planner.
pub fn list_invariant_checks() -> Vec<(&'static str, InvariantCheck)> {
    fn list_versions<K: PlannerInvariants>() -> Vec<(&'static str, InvariantCheck)> {
        let names = K::VERSIONS.iter().map(|version| version.name);
        names
            .map(|name| (name, assert_invariants::<K> as InvariantCheck))
            .collect()
    }
    [
        list_versions::<MachineDeploymentPlanner>(),
        list_versions::<MachineSetPlanner>(),
        list_versions::<DeploymentPlanner>(),
        list_versions::<TopologyPlanner>(),
        list_versions::<TaskGraphPlanner>(),
        list_versions::<ControlPlanePlanner>(),
        list_versions::<StatefulSetPlanner>(),
        list_versions::<DaemonSetPlanner>(),
    ]
    .concat()
}

/// Both callers enable overflow checks, so an arithmetic overflow also panics.
fn assert_invariants<K: PlannerInvariants>(name: &str, bytes: &[u8]) {
    let rule = Planner::<K>::from_name(name).unwrap().version().algorithm;
    let view = K::generate_view(rule, &mut Unstructured::new(bytes)).unwrap();
    let assert_ok = |verdict: InvariantResult, view: &K::View, response: &dyn Debug| {
        if let Err(invariant) = verdict {
            let request = serde_json::to_string(view).unwrap();
            panic!("{name} breaks the law that {invariant}: {request} gets {response:?}");
        }
    };

    let response = K::compute_plan(rule, &view, &mut ());
    let check_response = || {
        check_invariant("the request is read", K::validate_view(rule, &view).is_ok())?;
        let with_reasons = K::compute_plan(rule, &view, &mut Vec::new());
        check_invariant("giving reasons changes nothing", with_reasons == response)?;
        let Ok(plan) = &response else {
            return check_invariant("it answers", K::can_return_error(rule, &view));
        };
        check_invariant("the answer fits", K::validate_plan(&view, plan).is_ok())?;
        K::check_bounds(rule, &view, plan)
    };
    assert_ok(check_response(), &view, &response);

    let (view, unchanged) = K::build_converged_case(view);
    let response = K::compute_plan(rule, &view, &mut ());
    let is_no_op = check_invariant("nothing changes once settled", response == Ok(unchanged));
    assert_ok(is_no_op, &view, &response);
}
