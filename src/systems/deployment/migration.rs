//! An operator's migration of a Deployment to a new placement rule and a new strategy.
//!
//! OpenShift's router needed both `maxSurge` and an anti-affinity rule that permits the surge pod.
//! The old pods' anti-affinity excludes new pods, so surge must wait until they are deleted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::planner::{ReasonSink, ReasonSubject};

/// The order in which the operator writes the template and the strategy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Migration {
    /// Template and strategy in one write.
    #[default]
    OneStep,
    /// The template, then the strategy once `updatedReplicas` equals `replicas` in the status.
    TwoStep,
    /// Like `two-step`, but the status must also have the current `observedGeneration`.
    TwoStepObserved,
}

/// The live Deployment, compared with the desired Deployment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MigrationInput {
    pub has_same_placement: bool,
    pub has_same_strategy: bool,
    /// `status.updatedReplicas` equals `status.replicas`.
    pub all_updated: bool,
    /// `status.observedGeneration` equals `metadata.generation`.
    pub is_observed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plan {
    Wait,
    /// Write the new template and keep the old strategy.
    WriteTemplate,
    WriteSpec,
}

impl Migration {
    #[inline]
    pub fn compute_plan(self, view: MigrationInput, reasons: &mut impl ReasonSink) -> Plan {
        if self == Self::OneStep || view.has_same_strategy {
            return Plan::WriteSpec;
        }
        let (plan, reason) = if !view.has_same_placement {
            let reason = "the old pods must be deleted before the strategy changes";
            (Plan::WriteTemplate, reason)
        } else if !view.all_updated {
            let reason = "status.updatedReplicas differs from status.replicas";
            (Plan::Wait, reason)
        } else if view.is_observed {
            let reason = "status.updatedReplicas equals status.replicas";
            (Plan::WriteSpec, reason)
        } else if self == Self::TwoStep {
            let reason =
                "status.updatedReplicas equals status.replicas, but observedGeneration is stale";
            (Plan::WriteSpec, reason)
        } else {
            (Plan::Wait, "status.observedGeneration is stale")
        };
        reasons.add_reason(ReasonSubject::Plan, format_args!("{reason}"));
        plan
    }
}
