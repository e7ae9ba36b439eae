//! The model's assumptions, optional upstream behaviours and suggested fixes.

use super::config::{CannotCreate, Config};
use super::machine_set_planner::DeletionOrder;
use crate::formatting::{format_count, select_messages};
use crate::kubernetes::rollout::IntOrPercent;
use crate::model::{Behaviour, Fix};

impl Config {
    pub(super) fn list_assumptions(&self, strategy_assumptions: Vec<String>) -> Vec<String> {
        let environment = &self.environment;
        let (changes, blocked_drains) = (environment.strategy_changes, self.count_blocked_drains());
        let mut assumptions = vec![
            environment.edit_kinds.format_edit_count(environment.edits),
            format_count(environment.failures, "failure"),
        ];
        assumptions.extend((changes > 0).then(|| format_count(changes, "strategy change")));
        let drains = format_count(blocked_drains, "permanently blocked drain");
        assumptions.extend((blocked_drains > 0).then_some(drains));
        let capacity = self.capacity.map(|count| format_count(count, "Machine"));
        assumptions.extend(capacity.map(|machines| format!("at most {machines} can exist")));
        assumptions.extend(strategy_assumptions);

        let deletion_order = match environment.deletion_order {
            DeletionOrder::UnhealthyFirst => "MachineSets delete unhealthy Machines first",
            DeletionOrder::Any => "MachineSets may delete any Machine",
        };
        let availability = match environment.availability_lag {
            true => "a deleting Machine may still be reported available",
            false => "a deleting Machine is never reported available",
        };
        let creation = match (environment.cannot_create, self.capacity) {
            (CannotCreate::New, _) => {
                "v2 cannot create Machines, temporarily or permanently, and the rollout waits for it"
            }
            (CannotCreate::Any(true), _) => {
                "MachineSets may be unable to create Machines, and the rollout waits for the current one"
            }
            (_, Some(_)) => "Machine creation succeeds below capacity",
            (_, None) => "Machine creation always succeeds",
        };
        let caches = match environment.stale_cache {
            Some(true) => "informer caches may be stale, and reconciles are not atomic",
            _ => "informer caches are fresh",
        };
        let readiness = "Machines are ready before they are available";
        let counting = "MachineSets ignore deleting Machines";
        let no_create = "RollingUpdate does not remove the disable-machine-create annotation";
        let lag = "the old MachineSet may remediate until the revision annotation is updated";
        let remediation = "only the current MachineSet remediates failed Machines";
        let drain = match self.drain_timeout {
            true => "every drain finishes or times out",
            false => "every drain finishes",
        };
        let fairness =
            "weak fairness for controllers and Machines, none for failures, edits and crashes";
        assumptions.extend(select_messages([
            (environment.broken_template, "v2's template is broken"),
            (true, deletion_order),
            (true, availability),
            (environment.ready_before_available, readiness),
            (!environment.count_deleting, counting),
            (!environment.lift_no_create, no_create),
            (self.can_have_failures() && environment.revision_lag, lag),
            (self.can_have_failures(), remediation),
            (true, creation),
            (blocked_drains == 0, drain),
            (true, caches),
            (true, fairness),
        ]));
        assumptions
    }

    /// `on_delete` is true if the OnDelete strategy is in effect at any point of an execution.
    pub fn list_behaviours(&self, on_delete: bool, has_revision_lag: bool) -> Vec<Behaviour<Self>> {
        let environment = &self.environment;
        let create = |key, cause, disable| Behaviour::<Self> {
            key,
            cause,
            is_stale_cache: false,
            disable,
        };
        let deletion_order = create(
            "environment.deletionOrder",
            "a MachineSet deletes a healthy Machine first",
            |config| config.environment.deletion_order = DeletionOrder::UnhealthyFirst,
        );
        let revision_lag = create(
            "environment.revisionLag",
            "the old MachineSet remediates before the revision annotation is updated",
            |config| config.environment.revision_lag = false,
        );
        let early_deletes = create(
            "environment.earlyDeletes",
            "a Machine is deleted before its MachineSet has the disable-machine-create annotation",
            |config| config.environment.early_deletes = false,
        );
        let availability_lag = create(
            "environment.availabilityLag",
            "a deleting Machine is still reported available",
            |config| config.environment.availability_lag = false,
        );
        let stale_cache = Behaviour::<Self> {
            key: "environment.staleCache",
            cause: "a controller acts on a stale read",
            is_stale_cache: true,
            disable: |config| config.environment.stale_cache = Some(false),
        };
        let behaviours = [
            (environment.deletion_order == DeletionOrder::Any).then_some(deletion_order),
            has_revision_lag.then_some(revision_lag),
            (environment.early_deletes && on_delete).then_some(early_deletes),
            environment.availability_lag.then_some(availability_lag),
            (environment.stale_cache == Some(true)).then_some(stale_cache),
        ];
        behaviours.into_iter().flatten().collect()
    }

    pub(super) fn suggest_fixes(&self) -> Vec<Fix<Self>> {
        let mut fixes = Vec::new();
        let mut suggest = |key, change: &str, apply: &dyn Fn(&mut Self)| {
            let (change, mut config) = (change.to_owned(), self.clone());
            apply(&mut config);
            fixes.push(Fix {
                key,
                change,
                config,
            });
        };
        if let Some(current) = self.capacity {
            for count in current.saturating_add(1)..=current.saturating_add(2) {
                let change = format!("capacity for {count} Machines");
                suggest("capacity", &change, &|config| config.capacity = Some(count));
            }
            suggest("maxSurge", "maxSurge 0 and maxUnavailable 1", &|config| {
                config.max_surge = IntOrPercent::Count(0);
                config.max_unavailable = IntOrPercent::Count(1);
            });
        }
        if self.count_blocked_drains() > 0 {
            let set_timeout = |config: &mut Self| config.drain_timeout = true;
            suggest("drainTimeout", "a node drain timeout", &set_timeout);
        }
        fixes
    }
}
