//! Checks that no pod is bound to a node with a conflicting pod. Recordings contain no Node
//! objects, so the models treat nodes as a pool and cannot check this.

use std::collections::HashMap;

use crate::kubernetes::rollout::pods::Phase;
use crate::kubernetes::watch::{ColocationConflict, Instance, Revision};
use crate::kubernetes::watch::{StateChange, WorkloadHistory};

pub struct BindingChecker<'a> {
    workload: &'a WorkloadHistory,
    /// Pod count by node and revision.
    pods_by_node: HashMap<&'a str, HashMap<Revision, usize>>,
    conflict_cache: HashMap<[Revision; 2], Option<ColocationConflict>>,
}

impl<'a> BindingChecker<'a> {
    pub fn new(workload: &'a WorkloadHistory) -> Self {
        let mut pods_by_node = HashMap::<_, HashMap<_, _>>::new();
        for (node, revision) in workload.start.instances.values().filter_map(get_binding) {
            let pod_counts = pods_by_node.entry(node).or_default();
            *pod_counts.entry(revision).or_default() += 1;
        }
        Self {
            workload,
            pods_by_node,
            conflict_cache: HashMap::new(),
        }
    }

    /// Records `change`, and returns a message if it binds a pod next to a conflicting one.
    pub fn check_change(&mut self, change: &'a StateChange) -> Option<String> {
        let StateChange::Instance { from, to, .. } = change else {
            return None;
        };
        let [from, to] = [from, to].map(|pod| pod.as_ref().and_then(get_binding));
        if from == to {
            return None;
        }
        if let Some((node, revision)) = from {
            let pod_counts = self.pods_by_node.entry(node).or_default();
            pod_counts.entry(revision).and_modify(|count| *count -= 1);
            pod_counts.retain(|_, count| *count > 0);
        }
        let (node, revision) = to?;
        let pod_counts = self.pods_by_node.entry(node).or_default();
        let conflicts = pod_counts.keys().filter_map(|&other| {
            let entry = self.conflict_cache.entry([revision, other]);
            let find_conflict = |pair: &_| self.workload.find_colocation_conflict(*pair);
            Some(((*entry.or_insert_with_key(find_conflict))?, other))
        });
        let conflict = conflicts.min();
        *pod_counts.entry(revision).or_default() += 1;
        let (rule, other) = conflict?;
        let rule = match rule {
            ColocationConflict::HostPort => "a host port",
            ColocationConflict::AntiAffinity => "required anti-affinity",
        };
        let name = &self.workload.revisions[other].name;
        let message = format!("{rule} conflicts with the pod of {name} on that node");
        Some(message)
    }
}

fn get_binding(pod: &Instance) -> Option<(&str, Revision)> {
    let binding = (pod.node.as_deref()?, pod.revision);
    (pod.phase != Phase::Unscheduled).then_some(binding)
}
