//! Surge and availability bounds of a rolling update, for both Machines and pods.
//!
//! A bound is checked on controller steps only. The state carries a [`BoundRelaxation`] so that a
//! scale edit or failure that the controllers have not yet observed does not count as a violation.

use std::fmt::{Display, from_fn};

use super::limits::{IntOrPercent, RolloutLimits};
use crate::model::{BoundedMetric, Codec, ConfigError, Property, PropertyMonitor};
use crate::planner::ReplicaCount;

/// Maximum `replicas` that can be checked or simulated.
pub const MAX_REPLICAS: i64 = 10_000;

pub const SURGE_BOUND: Property = Property::new_safety(
    "surge-bound",
    "no creation raises the total count above replicas + maxSurge",
);
pub const AVAILABILITY_FLOOR: Property = Property::new_safety(
    "availability-floor",
    "no deletion lowers availability below replicas - maxUnavailable - recent failures",
);
pub const HALTS_WHEN_BROKEN: Property = Property::new_safety(
    "halts-when-broken",
    "with a broken template, working revisions keep at least replicas - maxUnavailable",
);
pub const REACHES_SURGE: Property = Property::new_witness(
    "reaches-surge",
    "some creation raises the total count to replicas + maxSurge",
);
pub const REACHES_FLOOR: Property = Property::new_witness(
    "reaches-floor",
    "some deletion lowers availability to replicas - maxUnavailable",
);
pub const FINISHES: Property =
    Property::new_witness("finishes", "some execution completes the rollout");

/// Temporary relaxation of the bounds after a scale edit or failure. No actor reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BoundRelaxation {
    /// Maximum `replicas` since the committed count was last within `replicas + maxSurge`.
    pub surge_replicas: u16,
    /// Minimum `replicas` since the controllers were last in sync.
    pub availability_replicas: u16,
    /// Instances that were initially unavailable or have failed since, and are not yet replaced.
    pub failed_count: u16,
}

impl BoundRelaxation {
    pub fn new(replicas: u16, failed_count: u16) -> Self {
        Self {
            surge_replicas: replicas,
            availability_replicas: replicas,
            failed_count,
        }
    }

    /// `replicas_bits` is `None` if `replicas` is constant.
    #[inline(always)]
    pub fn encode_state(
        &mut self,
        failed_bits: u32,
        replicas_bits: Option<u32>,
        codec: &mut impl Codec,
    ) {
        let Self {
            surge_replicas,
            availability_replicas,
            failed_count,
        } = self;
        codec.encode_number(failed_bits, failed_count);
        if let Some(bits) = replicas_bits {
            codec.encode_counts(bits, [surge_replicas, availability_replicas]);
        }
    }

    /// Whether the bounds are exactly those for `replicas`, with no relaxation.
    #[inline]
    pub fn is_reset(self, replicas: u16) -> bool {
        self == Self::new(replicas, 0)
    }

    pub fn record_scale(&mut self, replicas: u16) {
        self.surge_replicas = self.surge_replicas.max(replicas);
        self.availability_replicas = self.availability_replicas.min(replicas);
    }

    /// Removes the relaxation for events that the controllers have had the opportunity to observe.
    #[inline]
    pub fn tighten_bounds(
        &mut self,
        replicas: u16,
        strategy: RollingLimits,
        counts: ObservedCounts,
    ) {
        let limits = || strategy.resolve_limits(replicas);
        if self.surge_replicas != replicas && counts.committed <= limits().max_total {
            self.surge_replicas = replicas;
        }
        if counts.is_in_sync {
            self.availability_replicas = replicas;
            if counts.available >= limits().min_available {
                self.failed_count = 0;
            }
        }
    }
}

/// Instance counts in a state with no pending writes.
#[derive(Clone, Copy, Debug)]
pub struct ObservedCounts {
    /// Sum of `max(spec.replicas, instance count)` over all ReplicaSets or MachineSets.
    pub committed: ReplicaCount,
    /// Instances that are actually available, regardless of reported status.
    pub available: ReplicaCount,
    /// No deletion is pending, and no status overstates availability.
    pub is_in_sync: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RollingLimits {
    pub max_surge: IntOrPercent,
    pub max_unavailable: IntOrPercent,
}

impl RollingLimits {
    /// Returns an error for `key` if both limits are 0, because the rollout could not progress.
    pub fn validate(self, key: &str) -> Result<(), ConfigError> {
        if self == Self::EXACT {
            let message =
                "maxSurge and maxUnavailable cannot both be 0; the API server rejects this";
            return Err(ConfigError::new_conflict(key, message));
        }
        Ok(())
    }

    /// No surge and no unavailability, as with OnDelete. The API rejects this for a rolling update.
    pub const EXACT: Self = Self::from_counts(0, 0);

    #[inline]
    pub const fn from_counts(max_surge: u32, max_unavailable: u32) -> Self {
        Self {
            max_surge: IntOrPercent::Count(max_surge),
            max_unavailable: IntOrPercent::Count(max_unavailable),
        }
    }

    #[inline]
    pub fn resolve_limits(self, replicas: u16) -> RolloutLimits {
        let mut limits = RolloutLimits::new(replicas.into(), self.max_surge, self.max_unavailable);
        if self == Self::EXACT {
            limits.min_available = limits.max_total;
        }
        limits
    }
}

/// The bounds that apply in one state.
#[derive(Clone, Copy, Debug)]
pub struct RolloutBounds {
    /// `Machines` or `pods`.
    pub noun: &'static str,
    pub strategy: RollingLimits,
    pub relaxation: BoundRelaxation,
}

impl RolloutBounds {
    /// Returns the maximum instance count allowed after a creation.
    #[inline]
    pub fn compute_max_total(self) -> ReplicaCount {
        let replicas = self.relaxation.surge_replicas;
        self.strategy.resolve_limits(replicas).max_total
    }

    #[inline]
    fn compute_min_available(self) -> ReplicaCount {
        let replicas = self.relaxation.availability_replicas;
        self.strategy.resolve_limits(replicas).min_available
    }

    #[inline]
    fn format_max_total(self) -> impl Display {
        let replicas = ReplicaCount::from(self.relaxation.surge_replicas);
        from_fn(move |f| {
            let max_surge = self.compute_max_total() - replicas;
            write!(f, "replicas {replicas} + maxSurge {max_surge}")
        })
    }

    #[inline]
    fn format_min_available(self, failed_count: u16) -> impl Display {
        let replicas = ReplicaCount::from(self.relaxation.availability_replicas);
        from_fn(move |f| {
            let max_unavailable = replicas - self.compute_min_available();
            write!(f, "replicas {replicas} - maxUnavailable {max_unavailable}")?;
            match failed_count {
                0 => Ok(()),
                _ => write!(f, " - {failed_count} failed"),
            }
        })
    }

    /// Checks the surge bound after a creation has raised the instance count to `existing`.
    #[inline]
    pub fn check_creation(self, existing: ReplicaCount, monitor: &mut impl PropertyMonitor) {
        let (noun, limit) = (self.noun, self.compute_max_total());
        let formula = self.format_max_total();
        let message = format_args!("{existing} {noun} exist, the maximum is {limit} ({formula})");
        if existing >= limit {
            monitor.report(REACHES_SURGE, message);
        }
        if existing > limit {
            monitor.report_violation(SURGE_BOUND, existing - limit, message);
        }
    }

    /// Checks minimum availability after a deletion has lowered the count to `available`.
    #[inline]
    pub fn check_removal(self, available: ReplicaCount, monitor: &mut impl PropertyMonitor) {
        let minimum =
            self.compute_min_available() - ReplicaCount::from(self.relaxation.failed_count);
        let formula = self.format_min_available(self.relaxation.failed_count);
        let message = format_args!("{available} available, the minimum is {minimum} ({formula})");
        if available <= minimum {
            monitor.report(REACHES_FLOOR, message);
        }
        if available < minimum {
            monitor.report_violation(AVAILABILITY_FLOOR, minimum - available, message);
        }
    }

    /// Checks `halts-when-broken` after the working revisions are scaled down to `working`.
    #[inline]
    pub fn check_broken_scale_down(
        self,
        working: ReplicaCount,
        monitor: &mut impl PropertyMonitor,
    ) {
        let (minimum, formula) = (self.compute_min_available(), self.format_min_available(0));
        if working < minimum {
            let message = format_args!(
                "the template is broken, but the working revisions are scaled down to {working}; \
                 the minimum is {minimum} ({formula})"
            );
            monitor.report_violation(HALTS_WHEN_BROKEN, minimum - working, message);
        }
    }

    pub fn build_metrics(
        self,
        existing: ReplicaCount,
        available: ReplicaCount,
    ) -> Vec<BoundedMetric> {
        let surge = BoundedMetric {
            property: SURGE_BOUND.name.to_owned(),
            name: self.noun.to_owned(),
            value: existing,
            bound: self.compute_max_total(),
            formula: self.format_max_total().to_string(),
        };
        vec![surge, self.build_availability_metric(available)]
    }

    pub fn build_availability_metric(self, available: ReplicaCount) -> BoundedMetric {
        let failed_count = self.relaxation.failed_count;
        BoundedMetric {
            property: AVAILABILITY_FLOOR.name.to_owned(),
            name: "available".to_owned(),
            value: available,
            bound: (self.compute_min_available() - ReplicaCount::from(failed_count)).max(0),
            formula: self.format_min_available(failed_count).to_string(),
        }
    }

    pub fn build_working_replicas_metric(self, working: ReplicaCount) -> BoundedMetric {
        BoundedMetric {
            property: HALTS_WHEN_BROKEN.name.to_owned(),
            name: "replicas of working revisions".to_owned(),
            value: working,
            bound: self.compute_min_available(),
            formula: self.format_min_available(0).to_string(),
        }
    }
}
