//! State encoding. Fields that are constant in a configuration use no bits.

use super::machine_set_planner::{CreateFailure, MachineCounts, RemovalCounts};
use super::state::{Annotations, FaultState, MachineSet, MachineSetObject, MachineSetStatus};
use super::state::{MachineSetWrite, MovedMachines, PendingReconcile, RaceState, State};
use super::{CannotCreate, Config};
use crate::kubernetes::rollout::bounds::RollingLimits;
use crate::kubernetes::rollout::edits::{DesiredBits, EditKinds};
use crate::kubernetes::rollout::revisions::{MAX_REVISIONS, Revision};
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::model::{Codec, bits_for};

/// The fields that vary in a configuration, and their widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StateLayout {
    /// Width of a Machine count: large enough to represent a faulty planner's bound violation.
    pub count_bits: u32,
    /// Width of a fault or edit budget.
    pub budget_bits: u32,
    /// Width of `BoundRelaxation::failed_count`.
    pub failed_bits: u32,
    /// Maximum number of revisions in an execution.
    pub revisions: u8,
    /// Maximum number of pending writes.
    pub writes: u8,
    pub on_delete: bool,
    /// Machines may move between MachineSets.
    pub in_place: bool,
    pub has_scale_edits: bool,
    pub has_pause_edits: bool,
    /// A missing MachineSet is distinguishable from an empty one.
    pub tracks_missing: bool,
    /// A rollback may create a MachineSet after that of a later revision.
    pub can_reorder: bool,
    /// Statuses include every field that an external planner can read.
    pub full_status: bool,
    /// Blocked drains, creation failures or strategy changes are enabled.
    pub has_rare_faults: bool,
}

/// Encodes with a `StateLayout`. `Default` has constant widths, which encode three times as fast.
#[derive(Clone, Copy, Debug)]
pub enum StateEncoder {
    Default,
    Custom(StateLayout),
}

/// Replaces any smaller layout, whose key would also need two 64-bit words.
const DEFAULT_LAYOUT: StateLayout = StateLayout {
    count_bits: 4,
    budget_bits: 2,
    failed_bits: 4,
    revisions: 3,
    writes: 2,
    on_delete: false,
    in_place: false,
    has_scale_edits: false,
    has_pause_edits: false,
    tracks_missing: false,
    can_reorder: false,
    full_status: false,
    has_rare_faults: false,
};

impl StateEncoder {
    pub fn new(exact: StateLayout) -> Self {
        let rounded_up = StateLayout {
            count_bits: exact.count_bits.max(DEFAULT_LAYOUT.count_bits),
            budget_bits: exact.budget_bits.max(DEFAULT_LAYOUT.budget_bits),
            failed_bits: exact.failed_bits.max(DEFAULT_LAYOUT.failed_bits),
            revisions: exact.revisions.max(DEFAULT_LAYOUT.revisions),
            writes: exact.writes.max(DEFAULT_LAYOUT.writes),
            ..exact
        };
        match rounded_up == DEFAULT_LAYOUT {
            true => Self::Default,
            false => Self::Custom(exact),
        }
    }

    /// Returns the smallest count that cannot be encoded.
    #[inline]
    pub fn get_count_limit(&self) -> u16 {
        match self {
            Self::Default => 1 << DEFAULT_LAYOUT.count_bits,
            Self::Custom(layout) => 1 << layout.count_bits,
        }
    }

    #[inline(always)]
    pub fn encode_state(&self, state: &mut State, codec: &mut impl Codec) {
        match self {
            Self::Default => DEFAULT_LAYOUT.encode_state(state, codec),
            Self::Custom(layout) => layout.encode_state(state, codec),
        }
    }
}

impl StateLayout {
    pub fn new(
        config: &Config,
        strategies: [StrategyType; 2],
        limits: RollingLimits,
        full_status: bool,
    ) -> Self {
        let environment = &config.environment;
        let max_replicas = config.compute_max_replicas();
        let max_total = limits.resolve_limits(max_replicas).max_total;
        let revisions = 2 + environment.get_max_edits(EditKinds::Template);
        let has_pause_edits = environment.get_max_edits(EditKinds::Pause) > 0;
        let can_reorder = environment.get_max_edits(EditKinds::Rollback) > 1;
        let on_delete = strategies.contains(&StrategyType::OnDelete);
        let failed = u64::from(config.count_initial_failures()) + u64::from(environment.failures);
        let blocked_drains = config.count_blocked_drains();
        let rare_faults = blocked_drains.max(environment.strategy_changes);
        let max_budget = environment.failures.max(environment.edits).max(rare_faults);
        let has_stale_cache = environment.stale_cache == Some(true);
        Self {
            count_bits: bits_for((max_total + 1).min(i16::MAX.into()).unsigned_abs()),
            budget_bits: bits_for(max_budget.into()),
            failed_bits: bits_for(failed + u64::from(max_replicas) * u64::from(on_delete)),
            revisions,
            writes: (revisions - 1) * (1 + u8::from(on_delete)) + u8::from(has_stale_cache),
            on_delete,
            in_place: strategies[0] == StrategyType::InPlace,
            has_scale_edits: environment.get_max_edits(EditKinds::Scale) > 0,
            has_pause_edits,
            tracks_missing: has_pause_edits || can_reorder || full_status,
            can_reorder,
            full_status,
            has_rare_faults: rare_faults > 0
                || environment.cannot_create != CannotCreate::default(),
        }
    }

    #[inline(always)]
    fn encode_state(self, state: &mut State, codec: &mut impl Codec) {
        let State {
            machine_sets,
            desired,
            writes,
            relaxation,
            annotated_revision,
            missing,
            by_age,
            non_updatable,
            faults,
            races,
        } = state;
        let revisions = usize::from(self.revisions);
        // Unrolled so that the bit offsets are compile-time constants.
        let [first, second, third, rest @ ..] = machine_sets;
        self.encode_machine_set(first, codec);
        self.encode_machine_set(second, codec);
        if revisions > 2 {
            self.encode_machine_set(third, codec);
            for set in &mut rest[..revisions - 3] {
                self.encode_machine_set(set, codec);
            }
        }
        writes.encode_state(
            self.writes,
            codec,
            #[inline(always)]
            |write, codec| self.encode_write(write, codec),
        );
        let replicas = self.has_scale_edits.then_some(self.count_bits);
        let bits = DesiredBits {
            revisions: self.revisions,
            edits: self.budget_bits,
            replicas,
            can_pause: self.has_pause_edits,
        };
        desired.encode_state(bits, codec);
        relaxation.encode_state(self.failed_bits, replicas, codec);
        self.encode_faults(faults, codec);
        self.encode_revision(annotated_revision, codec);
        if self.tracks_missing {
            codec.encode_number(self.revisions.into(), &mut missing.0);
        }
        if self.can_reorder {
            for revision in &mut by_age[..revisions] {
                self.encode_revision(revision, codec);
            }
        }
        if self.in_place {
            codec.encode_number(self.revisions.into(), &mut non_updatable.0);
        }
        if let Some(races) = races {
            self.encode_races(races, codec);
        }
    }

    #[inline(always)]
    fn encode_faults(self, faults: &mut FaultState, codec: &mut impl Codec) {
        let FaultState {
            failures_left,
            blocked_drains_left,
            strategy_changes_left,
            blocked,
            create_failure,
        } = faults;
        codec.encode_number(self.budget_bits, failures_left);
        if self.has_rare_faults {
            codec.encode_number(self.budget_bits, blocked_drains_left);
            codec.encode_number(self.budget_bits, strategy_changes_left);
            codec.encode_number(self.revisions.into(), &mut blocked.0);
            let failures = [CreateFailure::Preflight, CreateFailure::Template].map(Some);
            codec.encode_variant(&[None, failures[0], failures[1]], create_failure);
        }
    }

    #[inline]
    fn encode_races(self, races: &mut RaceState, codec: &mut impl Codec) {
        let RaceState {
            cached,
            uncached_acks,
            cached_revision,
            reconciles,
        } = races;
        self.encode_revision(cached_revision, codec);
        for count in &mut uncached_acks[..usize::from(self.revisions * u8::from(self.in_place))] {
            codec.encode_number(self.count_bits, count);
        }
        let sets = cached.iter_mut().zip(reconciles);
        for (cached, slot) in sets.take(self.revisions.into()) {
            let (mut is_in_progress, mut reconcile) = (slot.is_some(), slot.unwrap_or_default());
            let PendingReconcile {
                create_count,
                victims,
                overcounted,
                undercounted,
                status,
                has_written,
            } = &mut reconcile;
            let RemovalCounts {
                available,
                starting,
                failed,
            } = victims;
            let [spec, replicas, reported] = self.encode_object(cached, codec);
            let [listed, listed_available] = self.encode_status(status, codec);
            let counts = [
                spec,
                replicas,
                reported,
                create_count,
                available,
                starting,
                failed,
                listed,
            ];
            codec.encode_counts(self.count_bits, counts);
            let counts = [listed_available, overcounted, undercounted];
            codec.encode_counts(self.count_bits, counts);
            codec.encode_flag(has_written);
            codec.encode_flag(&mut is_in_progress);
            *slot = is_in_progress.then_some(reconcile);
        }
    }

    #[inline(always)]
    fn encode_machine_set(self, set: &mut MachineSet, codec: &mut impl Codec) {
        let MachineSet {
            machines,
            stored,
            moved_in,
            blocked_drains,
        } = set;
        let MachineCounts {
            starting,
            available,
            failed,
            deleting,
            deleting_available,
        } = machines;
        let [spec, replicas, reported] = self.encode_object(stored, codec);
        let counts = [
            starting,
            available,
            failed,
            deleting,
            deleting_available,
            spec,
            replicas,
            reported,
        ];
        codec.encode_counts(self.count_bits, counts);
        if self.has_rare_faults {
            codec.encode_number(self.budget_bits, blocked_drains);
        }
        if self.in_place {
            let MovedMachines {
                moved,
                acknowledged,
                updating,
            } = moved_in;
            codec.encode_counts(self.count_bits, [moved, acknowledged, updating]);
        }
    }

    /// Encodes the optional fields. Returns the mandatory counts for the caller to encode.
    #[inline(always)]
    #[must_use]
    fn encode_object<'a>(
        self,
        object: &'a mut MachineSetObject,
        codec: &mut impl Codec,
    ) -> [&'a mut u16; 3] {
        let MachineSetObject {
            spec,
            status,
            annotations,
        } = object;
        self.encode_annotations(annotations, codec);
        let [replicas, available] = self.encode_status(status, codec);
        [spec, replicas, available]
    }

    /// Encodes the optional fields. Returns `replicas` and `available` for the caller to encode.
    #[inline(always)]
    #[must_use]
    fn encode_status<'a>(
        self,
        status: &'a mut MachineSetStatus,
        codec: &mut impl Codec,
    ) -> [&'a mut u16; 2] {
        let MachineSetStatus {
            replicas,
            available,
            up_to_date,
            only_ready,
            unobserved,
            unset,
        } = status;
        if self.in_place {
            codec.encode_number(self.count_bits, up_to_date);
        }
        if self.full_status {
            codec.encode_number(self.count_bits, only_ready);
            codec.encode_flag(unobserved);
            codec.encode_flag(unset);
        }
        [replicas, available]
    }

    #[inline(always)]
    fn encode_annotations(self, annotations: &mut Annotations, codec: &mut impl Codec) {
        const TARGETS: [Option<Revision>; MAX_REVISIONS + 1] =
            [None, Some(0), Some(1), Some(2), Some(3), Some(4), Some(5)];
        let Annotations {
            no_create,
            move_to,
            receive_from,
        } = annotations;
        if self.on_delete {
            codec.encode_flag(no_create);
        }
        if self.in_place {
            codec.encode_variant(&TARGETS[..=usize::from(self.revisions)], move_to);
            codec.encode_number(self.revisions.into(), &mut receive_from.0);
        }
    }

    #[inline(always)]
    fn encode_write(self, write: &mut MachineSetWrite, codec: &mut impl Codec) {
        let MachineSetWrite {
            revision,
            spec,
            annotations,
            keeps_acknowledged,
            new_acks,
            forbids_scale_up,
        } = write;
        self.encode_revision(revision, codec);
        codec.encode_number(self.count_bits, spec);
        self.encode_annotations(annotations, codec);
        if self.on_delete {
            codec.encode_flag(forbids_scale_up);
        }
        if self.in_place {
            codec.encode_flag(keeps_acknowledged);
            codec.encode_number(self.count_bits, new_acks);
        }
    }

    #[inline(always)]
    fn encode_revision(self, revision: &mut Revision, codec: &mut impl Codec) {
        codec.encode_number(bits_for(u64::from(self.revisions) - 1), revision);
    }
}
