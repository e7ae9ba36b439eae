//! Input and output types of the Deployment planner.

use std::fmt;

use arrayvec::ArrayVec;
use serde::{Deserialize, Deserializer, Serialize};

use crate::kubernetes::rollout::{IntOrPercent, RolloutLimits};
use crate::planner::{MAX_OLD_SETS, PerOldReplicaSet, ReasonSubject, ReplicaCount};
use crate::planner::{deserialize_count, is_default};

/// A ReplicaSet in the Deployment controller's informer cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReplicaSetView {
    /// `spec.replicas`.
    #[serde(deserialize_with = "deserialize_count")]
    pub spec: ReplicaCount,
    /// `status.replicas`, which excludes terminating pods.
    #[serde(deserialize_with = "deserialize_count")]
    pub replicas: ReplicaCount,
    /// `status.availableReplicas`.
    #[serde(deserialize_with = "deserialize_count")]
    pub available: ReplicaCount,
    /// The `desired-replicas` annotation. `None` means up to date.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_annotation")]
    pub desired: Option<ReplicaCount>,
    /// The `max-replicas` annotation. `None` means up to date.
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "deserialize_annotation")]
    pub max: Option<ReplicaCount>,
}

fn deserialize_annotation<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<ReplicaCount>, D::Error> {
    Ok(Option::<u32>::deserialize(input)?.map(ReplicaCount::from))
}

/// Input of one reconcile: a Deployment and its ReplicaSets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    #[serde(deserialize_with = "deserialize_count")]
    pub replicas: ReplicaCount,
    #[serde(default = "get_default_limit")]
    pub max_surge: IntOrPercent,
    #[serde(default = "get_default_limit")]
    pub max_unavailable: IntOrPercent,
    /// The ReplicaSet that matches the template, or `None` before it is created.
    pub new: Option<ReplicaSetView>,
    /// The other ReplicaSets, oldest first.
    pub old: PerOldReplicaSet<ReplicaSetView>,
    /// `spec.paused`: the controller scales but does not roll out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// The strategy is Recreate, so `max_surge` and `max_unavailable` are ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recreate: bool,
    /// With Recreate: an old ReplicaSet still has a pod, possibly a terminating one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub old_pods_running: bool,
    /// Count of old ReplicaSets created after `new` (a rollback). Breaks proportional scaling ties.
    #[serde(default, skip_serializing_if = "is_default")]
    pub younger: usize,
}

fn get_default_limit() -> IntOrPercent {
    IntOrPercent::Percent(25)
}

impl View {
    #[inline]
    pub fn resolve_limits(&self) -> RolloutLimits {
        let (max_surge, max_unavailable) = match self.recreate {
            true => (IntOrPercent::Count(0), IntOrPercent::Percent(100)),
            false => (self.max_surge, self.max_unavailable),
        };
        RolloutLimits::new(self.replicas, max_surge, max_unavailable)
    }

    /// Yields `New`, even if that ReplicaSet does not exist, and then each old ReplicaSet.
    #[inline]
    pub fn iter_replica_set_ids(&self) -> impl Iterator<Item = ReplicaSetId> + use<> {
        std::iter::once(ReplicaSetId::New).chain((0..self.old.len()).map(ReplicaSetId::Old))
    }

    #[inline]
    pub fn get_replica_set(&self, target: ReplicaSetId) -> Option<&ReplicaSetView> {
        match target {
            ReplicaSetId::New => self.new.as_ref(),
            ReplicaSetId::Old(index) => self.old.get(index),
        }
    }

    #[inline]
    pub fn sum_by(&self, count: impl Fn(&ReplicaSetView) -> ReplicaCount) -> ReplicaCount {
        self.new.iter().chain(&self.old).map(count).sum()
    }

    /// Whether the Deployment is paused, or an active ReplicaSet's `desired-replicas` is outdated.
    #[inline]
    pub fn is_scaling_only(&self) -> bool {
        let is_outdated =
            |set: &ReplicaSetView| set.spec > 0 && set.desired.is_some_and(|n| n != self.replicas);
        self.paused || self.new.iter().chain(&self.old).any(is_outdated)
    }

    /// Returns the annotations that a write sets on a ReplicaSet.
    #[inline]
    pub fn compute_annotations(&self) -> ScaleAnnotations {
        ScaleAnnotations {
            desired: self.replicas,
            max: self.resolve_limits().max_total,
        }
    }

    /// Returns the annotations of `set`, with absent values treated as up to date.
    #[inline]
    pub fn get_annotations(&self, set: &ReplicaSetView) -> ScaleAnnotations {
        ScaleAnnotations {
            desired: set.desired.unwrap_or(self.replicas),
            max: set.max.unwrap_or_else(|| self.resolve_limits().max_total),
        }
    }
}

/// Identifies a ReplicaSet in a request. Serialized as `"new"` or an index into `old`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReplicaSetId {
    New,
    #[serde(untagged)]
    Old(usize),
}

impl From<ReplicaSetId> for ReasonSubject {
    fn from(target: ReplicaSetId) -> Self {
        match target {
            ReplicaSetId::New => Self::New,
            ReplicaSetId::Old(index) => Self::Old(index),
        }
    }
}

impl fmt::Display for ReplicaSetId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::New => f.write_str("`new`"),
            Self::Old(index) => write!(f, "`old[{index}]`"),
        }
    }
}

/// An update of one ReplicaSet's `spec.replicas`, or the creation of the new ReplicaSet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScaleWrite {
    pub set: ReplicaSetId,
    /// `spec.replicas` after the write.
    pub spec: ReplicaCount,
}

/// The writes of one reconcile: at most two per ReplicaSet.
pub type ScaleWrites = ArrayVec<ScaleWrite, { 2 * (MAX_OLD_SETS + 1) }>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScaleAnnotations {
    /// The Deployment's `replicas` when the ReplicaSet was last scaled.
    pub desired: ReplicaCount,
    /// `replicas + maxSurge` when the ReplicaSet was last scaled.
    pub max: ReplicaCount,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedAnnotations {
    pub new: Option<ScaleAnnotations>,
    /// In the order of `View::old`.
    pub old: PerOldReplicaSet<ScaleAnnotations>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// `spec.replicas` of the new ReplicaSet, or `None` if it still does not exist.
    pub new: Option<ReplicaCount>,
    /// `spec.replicas` of each old ReplicaSet, in the order of `View::old`.
    pub old: PerOldReplicaSet<ReplicaCount>,
    /// The writes in order. Default order: the new ReplicaSet, then the old ones, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writes: Option<ScaleWrites>,
    /// Present if the request has annotations. If `None`, a scaling-only reconcile is assumed to
    /// update the annotations of every ReplicaSet with `spec > 0`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub annotations: Option<PlannedAnnotations>,
}

/// `writes` and `annotations` are compared only if both plans have them.
impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        fn is_compatible<T: PartialEq>(left: &Option<T>, right: &Option<T>) -> bool {
            left.is_none() || right.is_none() || left == right
        }
        (self.new, &self.old) == (other.new, &other.old)
            && is_compatible(&self.writes, &other.writes)
            && is_compatible(&self.annotations, &other.annotations)
    }
}

impl Plan {
    #[inline]
    pub fn new_unchanged(view: &View) -> Self {
        let is_annotated = |set: &ReplicaSetView| set.desired.is_some() || set.max.is_some();
        let get_annotations = |set| view.get_annotations(set);
        let annotations = || PlannedAnnotations {
            new: view.new.as_ref().map(get_annotations),
            old: view.old.iter().map(get_annotations).collect(),
        };
        let has_annotations = view.new.iter().chain(&view.old).any(is_annotated);
        Self {
            new: view.new.map(|set| set.spec),
            old: view.old.iter().map(|set| set.spec).collect(),
            writes: Some(ScaleWrites::new()),
            annotations: has_annotations.then(annotations),
        }
    }

    #[inline]
    pub fn get_spec(&self, target: ReplicaSetId) -> Option<ReplicaCount> {
        match target {
            ReplicaSetId::New => self.new,
            ReplicaSetId::Old(index) => self.old.get(index).copied(),
        }
    }

    /// Calls `send` with each API write of the plan, in order. The last writes may update only the
    /// annotations and leave `spec` unchanged.
    #[inline]
    pub fn for_each_write(&self, view: &View, mut send: impl FnMut(ScaleWrite)) {
        let to_write = |set| self.get_spec(set).map(|spec| ScaleWrite { set, spec });
        let is_spec_changed =
            |&id: &ReplicaSetId| self.get_spec(id) != view.get_replica_set(id).map(|set| set.spec);
        let changed = view.iter_replica_set_ids().filter(is_spec_changed);
        match &self.writes {
            Some(writes) => writes.iter().copied().for_each(&mut send),
            None => changed.filter_map(to_write).for_each(&mut send),
        }
        if !view.is_scaling_only() {
            return;
        }
        let is_annotation_only = |&target: &ReplicaSetId| {
            let Some(set) = view.get_replica_set(target).filter(|set| set.spec > 0) else {
                return false;
            };
            let planned = match (&self.annotations, target) {
                (None, _) => Some(view.compute_annotations()),
                (Some(planned), ReplicaSetId::New) => planned.new,
                (Some(planned), ReplicaSetId::Old(index)) => planned.old.get(index).copied(),
            };
            let is_listed = self.writes.iter().flatten().any(|w| w.set == target);
            !is_listed && !is_spec_changed(&target) && planned != Some(view.get_annotations(set))
        };
        let annotated = view.iter_replica_set_ids().filter(is_annotation_only);
        annotated.filter_map(to_write).for_each(send);
    }
}
