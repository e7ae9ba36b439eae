//! Builds a `Plan` and keeps its specs, writes and annotations consistent.

use std::fmt;

use super::protocol::{Plan, ReplicaSetId, ScaleWrite, View};
use crate::planner::{ReasonSink, ReplicaCount};

pub(super) struct PlanBuilder<'a, R> {
    pub view: &'a View,
    pub plan: Plan,
    reasons: &'a mut R,
}

impl<'a, R: ReasonSink> PlanBuilder<'a, R> {
    #[inline]
    pub fn new(view: &'a View, reasons: &'a mut R) -> Self {
        Self {
            view,
            plan: Plan::new_unchanged(view),
            reasons,
        }
    }

    /// Sets `spec.replicas` of `set` to `spec` if it differs, creating the ReplicaSet if necessary.
    #[inline]
    pub fn scale_replica_set(
        &mut self,
        set: ReplicaSetId,
        spec: ReplicaCount,
        reason: fmt::Arguments,
    ) {
        if self.plan.get_spec(set) == Some(spec) {
            return;
        }
        match set {
            ReplicaSetId::New => self.plan.new = Some(spec),
            ReplicaSetId::Old(index) => self.plan.old[index] = spec,
        }
        let writes = self.plan.writes.get_or_insert_default();
        writes.push(ScaleWrite { set, spec });
        self.update_annotations(set);
        self.reasons.add_reason(set.into(), reason);
    }

    #[inline]
    pub fn update_annotations(&mut self, set: ReplicaSetId) {
        if let Some(annotations) = &mut self.plan.annotations {
            let current = self.view.compute_annotations();
            match set {
                ReplicaSetId::New => annotations.new = Some(current),
                ReplicaSetId::Old(index) => annotations.old[index] = current,
            }
        }
    }
}
