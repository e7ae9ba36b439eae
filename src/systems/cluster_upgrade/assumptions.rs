//! The assumptions that a `cluster-upgrade` report lists.

use super::config::SlotRule::{Before8432, Before8464, Before13876, Current};
use super::{ClusterUpgrade, config::EditKinds};
use crate::formatting::format_count;

pub(super) fn list_assumptions(system: &ClusterUpgrade) -> Vec<String> {
    let environment = &system.environment;
    let edits = match environment.edit_kinds {
        _ if environment.edits == 0 => "no edits".to_owned(),
        EditKinds::Lift => format_count(environment.edits, "removed annotation"),
        EditKinds::Mark => format_count(environment.edits, "added annotation"),
        EditKinds::Concurrency => format_count(environment.edits, "concurrency edit"),
        EditKinds::Add => format_count(environment.edits, "added MachineDeployment"),
        EditKinds::All => format!("{} of any kind", format_count(environment.edits, "edit")),
    };
    let failures = format_count(environment.failures, "failure");
    let mut assumptions = vec![edits, failures];
    let mut add = |text: &str| assumptions.push(text.to_owned());
    add(match system.slot_rule {
        Current => "a worker uses an upgrade slot while any spec or kubelet is at v1",
        Before13876 => "a worker uses an upgrade slot while a Machine's spec is at v1",
        Before8464 => "a worker uses an upgrade slot while its status is not fully ready",
        Before8432 => "the only upgrade slot is in use while any worker is not fully ready",
    });
    if environment.failures > 0 && system.preflight_checks {
        add("preflight checks block remediation in old-version MachineSets");
    } else if environment.failures > 0 {
        add("an old-version replacement Machine cannot join once the control plane upgrade starts");
    }
    if system.iter_nested_systems().count() < system.profiles.len() {
        add("a rollout with detail: summary completes unless its template is broken");
    }
    add("the control plane upgrade completes, and no lifecycle hook blocks");
    add("weak fairness for controllers; none for failures, edits and crashes");
    assumptions
}
