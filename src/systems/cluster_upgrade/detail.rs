//! `detail: machines`: each MachineDeployment is a nested `machine-deployment` system.

use std::fmt;

use super::ClusterUpgrade;
use super::properties::{ROLLOUT_BOUNDS, report_remediation};
use super::state::{Action, State, WorkerIndex};
use crate::kubernetes::rollout::edits::Edit::{BrokenTemplate, Template};
use crate::model::{PLANNER_TOTAL, Property, PropertyMonitor, System};
use crate::systems::machine_deployment::{Action as NestedAction, MachineDeployment};

/// Forwards violations of a nested system's bounds to `monitor`, prefixed with `name`.
struct ForwardingMonitor<'a, Monitor> {
    name: &'a str,
    system: &'a MachineDeployment,
    monitor: &'a mut Monitor,
}

impl<Monitor: PropertyMonitor> PropertyMonitor for ForwardingMonitor<'_, Monitor> {
    #[inline]
    fn report_violation(&mut self, property: Property, excess: i64, message: fmt::Arguments) {
        let is_forwarded = ROLLOUT_BOUNDS.contains(&property) || property == PLANNER_TOTAL;
        if is_forwarded && self.system.checks_property(&property) {
            let message = format_args!("in {}, {message}", self.name);
            self.monitor.report_violation(property, excess, message);
        }
    }
}

impl ClusterUpgrade {
    pub(super) fn collect_machine_actions(
        &self,
        system: &MachineDeployment,
        state: &State,
        index: usize,
        actions: &mut Vec<Action>,
    ) {
        system.for_each_action(&state.machines[index], |action| match action {
            // Only the topology controller changes the template.
            NestedAction::Edit(_) | NestedAction::Unblock => {}
            NestedAction::Fail(_) if state.cluster.failures_left == 0 => {}
            _ => actions.push(Action::Machines(index as WorkerIndex, action)),
        });
    }

    pub(super) fn apply_machine_action(
        &self,
        state: &mut State,
        index: usize,
        action: NestedAction,
        monitor: &mut impl PropertyMonitor,
    ) {
        match action {
            NestedAction::Fail(_) => state.cluster.failures_left -= 1,
            NestedAction::Remediate(_) => report_remediation(monitor),
            _ => {}
        }
        if let Some(system) = &self.profiles[index].nested_system {
            let mut monitor = ForwardingMonitor {
                name: &self.profiles[index].name,
                system,
                monitor,
            };
            system.step(&mut state.machines[index], action, &mut monitor);
        }
    }

    /// Returns the nested system's edit that represents writing the new version to worker `index`.
    pub(super) fn get_version_edit(&self, index: usize) -> NestedAction {
        let is_broken = self.profiles[index].traits.broken;
        NestedAction::Edit(if is_broken { BrokenTemplate } else { Template })
    }
}
