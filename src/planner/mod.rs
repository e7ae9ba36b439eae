//! Planners: pure functions from a view (the planner input) to a plan and its reasons.
//! A [`PlannerKind`] defines the request and response types, and its [`PlannerVersion`]s are the
//! built-in implementations. This module does not depend on states, searches or files.

mod handle;
pub mod invariant_check;
mod panics;
mod planner_set;
mod plugin;
pub mod protocol;
mod reasons;

use std::fmt::Debug;
use std::hash::Hash;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};

pub use handle::{ExternalPlanner, Planner};
pub use panics::install_panic_hook;
pub use planner_set::{AnyPlanner, PlannerSet, RequestVisitor, StopReason};
pub use plugin::{PlannerInfo, PlannerPlugin};
pub use reasons::{Reason, ReasonSink, ReasonSubject};

/// A number of Machines or pods. The APIs use 32 bits, so sums and products never overflow.
pub type ReplicaCount = i64;

/// Maximum number of old ReplicaSets or MachineSets in one request.
pub const MAX_OLD_SETS: usize = 15;

/// One value per old ReplicaSet or MachineSet, oldest first.
pub type PerOldReplicaSet<T> = arrayvec::ArrayVec<T, MAX_OLD_SETS>;

/// The planner returned an error instead of a plan, or panicked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlannerError;

/// A built-in planner.
#[derive(Clone, Copy, Debug)]
pub struct PlannerVersion<Algorithm> {
    /// For example `capi-rolling`, or `capi-rolling@before-13020` for a past version.
    pub name: &'static str,
    /// One line for `rollcheck list`.
    pub description: &'static str,
    /// Passed to [`PlannerKind::compute_plan`].
    pub algorithm: Algorithm,
}

/// Strips the `@version` suffix from `name`. Planners of one role receive the same requests.
pub fn get_role(name: &str) -> &str {
    name.split_once('@').map_or(name, |(role, _)| role)
}

/// Request and response types of a planner. `View` and `Plan` serialize as the planner protocol.
pub trait PlannerKind: 'static {
    /// Selects one of the built-in planners.
    type Algorithm: Copy + Debug + Send + Sync;
    /// The planner input: everything that the controller has read.
    type View: Clone + Debug + Eq + Hash + Serialize + DeserializeOwned + Send + Sync;
    /// The writes that the controller intends to make.
    type Plan: Clone + Debug + PartialEq + Serialize + DeserializeOwned + Send + Sync;

    /// The built-in planners. The first is the default.
    const VERSIONS: &'static [PlannerVersion<Self::Algorithm>];

    /// Computes the plan for one reconcile.
    fn compute_plan(
        algorithm: Self::Algorithm,
        view: &Self::View,
        reasons: &mut impl ReasonSink,
    ) -> Result<Self::Plan, PlannerError>;

    /// Rejects an external request that lacks a field that the algorithm requires.
    fn validate_view(_algorithm: Self::Algorithm, _view: &Self::View) -> Result<(), String> {
        Ok(())
    }

    /// Rejects an external plan that does not match the view, such as a list of the wrong length.
    /// Systems index into a validated plan without further checks.
    fn validate_plan(_view: &Self::View, _plan: &Self::Plan) -> Result<(), String> {
        Ok(())
    }

    /// Returns the fields that accompany `"error": true` in a response.
    fn create_error_plan(_view: &Self::View) -> Option<Self::Plan> {
        None
    }

    /// Whether plans `left` and `right` result in the same writes.
    fn has_same_effect(_view: &Self::View, left: &Self::Plan, right: &Self::Plan) -> bool {
        left == right
    }

    /// Returns a size metric for the view, used to report the smallest of several views.
    fn measure_view(_view: &Self::View) -> u64 {
        0
    }
}

/// Deserializes a [`ReplicaCount`] in the APIs' non-negative `int32` range.
pub fn deserialize_count<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<ReplicaCount, D::Error> {
    let count = ReplicaCount::deserialize(deserializer)?;
    if (0..=i32::MAX.into()).contains(&count) {
        return Ok(count);
    }
    let message = format!("count {count} is outside the range 0 to {}", i32::MAX);
    Err(D::Error::custom(message))
}

/// For `#[serde(skip_serializing_if)]`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
