//! The `environment` keys of StatefulSet and DaemonSet models.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edits::{DesiredBits, DesiredState, Edit, EditBudget, EditKinds};
use super::{pods::FaultBudget, revisions::MAX_REVISIONS};
use crate::formatting::{format_count, select_messages};
use crate::model::{ConfigError, bits_for};

/// Faults and user edits that may occur during the rollout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FaultConfig {
    /// Maximum number of times that a ready pod becomes temporarily unready.
    pub failures: u8,
    /// Maximum number of evictions of ready pods, such as by a node drain.
    pub evictions: u8,
    /// Maximum number of user edits during the rollout.
    pub edits: u8,
    /// Allowed kinds of edit.
    pub edit_kinds: EditKinds,
    /// Pods of the new template never become ready. A later template edit may be working or broken.
    pub broken_template: bool,
}

impl FaultConfig {
    /// Rejects an `edit_kinds` in `unsupported`, and `edits` that exceed `MAX_REVISIONS`.
    pub fn validate(self, unsupported: &[EditKinds]) -> Result<(), ConfigError> {
        if self.edits > 0 && unsupported.contains(&self.edit_kinds) {
            let message = "this kind of edit is not supported for this workload";
            return Err(ConfigError::new_conflict("environment.editKinds", message));
        }
        let templates = self.to_edit_budget().get_max_count(EditKinds::Template);
        ConfigError::check_maximum("environment.edits", templates, MAX_REVISIONS as i64 - 2)
    }

    pub fn to_edit_budget(self) -> EditBudget {
        EditBudget {
            count: self.edits,
            kinds: self.edit_kinds,
            allows_broken_template: self.broken_template,
        }
    }

    pub fn to_fault_budget(self) -> FaultBudget {
        FaultBudget {
            failures: self.failures,
            evictions: self.evictions,
        }
    }

    pub fn count_max_revisions(self) -> u8 {
        2 + self.to_edit_budget().get_max_count(EditKinds::Template)
    }

    /// Returns the desired state immediately after the change to the second template.
    pub fn build_initial_desired_state(self, replicas: u16) -> DesiredState {
        let mut desired = DesiredState::new(replicas, self.to_edit_budget());
        desired.add_template(self.broken_template);
        desired
    }

    /// `max_replicas` is `None` if `replicas` is constant.
    pub fn compute_desired_bits(self, max_replicas: Option<u16>) -> DesiredBits {
        DesiredBits {
            revisions: self.count_max_revisions(),
            edits: bits_for(self.edits.into()),
            replicas: max_replicas.map(|max| bits_for(max.into())),
            can_pause: false,
        }
    }

    /// Calls `add` for each enabled edit except pause. Rollback can target any other revision.
    pub fn collect_edits(self, desired: &DesiredState, mut add: impl FnMut(Edit)) {
        let earlier = (0..desired.revisions).filter(|&revision| revision != desired.current);
        desired.collect_edits(self.to_edit_budget(), earlier, |edit| {
            (edit != Edit::Pause).then(|| add(edit));
        });
    }

    /// Returns the fault budgets, then `specific`, then the assumptions common to these workloads.
    pub fn list_assumptions(self, specific: impl IntoIterator<Item = String>) -> Vec<String> {
        let edits = self.edit_kinds.format_edit_count(self.edits);
        let failures = format_count(self.failures, "failure");
        let evictions = format_count(self.evictions, "eviction");
        let budgets = select_messages([
            (true, &edits),
            (true, &failures),
            (self.evictions > 0, &evictions),
            (self.broken_template, "v2's template is broken"),
        ]);
        let recovery = "a failed pod eventually becomes ready again";
        let fairness = "weak fairness applies to controllers, the scheduler and pods, but not to failures, edits or crashes";
        let general = select_messages([
            (self.failures > 0, recovery),
            (true, "the controller's pod informer cache is never stale"),
            (true, fairness),
        ]);
        budgets.chain(specific).chain(general).collect()
    }
}
