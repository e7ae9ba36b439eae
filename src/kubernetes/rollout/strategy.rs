//! Rollout strategy types, and their names in model files and planner requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a workload replaces its pods or Machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum StrategyType {
    #[default]
    RollingUpdate,
    Recreate,
    OnDelete,
    /// A RollingUpdate that moves Machines to the new MachineSet and updates them there.
    InPlace,
}

/// `updateStrategy.type` of a StatefulSet or DaemonSet.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(remote = "StrategyType")]
pub enum UpdateStrategyNames {
    /// The controller deletes outdated pods.
    #[serde(alias = "rolling-update")]
    RollingUpdate,
    #[serde(skip)]
    Recreate,
    /// The user deletes outdated pods.
    #[serde(alias = "on-delete")]
    OnDelete,
    #[serde(skip)]
    InPlace,
}
