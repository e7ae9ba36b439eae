//! State and actions of `control-plane`.

use arrayvec::ArrayVec;
use serde::{Deserialize, Serialize};

use super::config::Config;
use super::planner::{MAX_MACHINES, MachineIndex};
use super::stacked_etcd::Membership::{Learner, Unstarted, Voter};
use super::stacked_etcd::{Machine, MachineStep, Membership};
use crate::kubernetes::rollout::edits::{DesiredBits, DesiredState, Edit, EditKinds};
use crate::kubernetes::rollout::writes::PendingWrites;
use crate::model::{Codec, bits_for, clone_by_field};

/// The memberships that appear in etcd's member list, in the order of [`State::orphans`].
pub const LISTED_MEMBERSHIPS: [Membership; 3] = [Unstarted, Learner, Voter];

/// One API or etcd request of a reconcile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RequestKind {
    /// Sets or clears the `remediation-in-progress` annotation.
    #[default]
    Annotate,
    Create,
    Delete,
    Release,
    RemoveMember,
    RemoveOrphan,
}

/// A request and its argument: Machine index, failure domain, [`LISTED_MEMBERSHIPS`] index or flag.
pub type PendingWrite = (RequestKind, MachineIndex);

pub type WriteQueue = PendingWrites<PendingWrite, 3>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub(super) desired: DesiredState,
    /// Sorted oldest first. Not reduced to counts, because the controller selects Machines by age.
    pub(super) machines: ArrayVec<Machine, MAX_MACHINES>,
    /// Counts of etcd members whose Machine is deleted, per entry of [`LISTED_MEMBERSHIPS`].
    pub(super) orphans: [u8; 3],
    pub(super) remediating: bool,
    pub(super) writes: WriteQueue,
    pub(super) failures_left: u8,
    /// Whether a Machine was marked for remediation only because the current template is broken.
    pub(super) retried: bool,
}

clone_by_field! {
    State { desired, machines, orphans, remediating, writes, failures_left, retried }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    /// The controller applies the first write of the plan's decision at this index.
    Reconcile(u8),
    /// The controller applies its next pending write.
    Write,
    /// The controller crashes and drops its pending writes.
    Crash,
    Machine(MachineIndex, MachineStep),
    #[serde(untagged)]
    Edit(Edit),
}

impl State {
    pub(super) fn new(config: &Config, leader: u16) -> Self {
        let create_machine = |index: u16| {
            let failure = config.start_failed.get(usize::from(index)).copied();
            let is_marked = config.start_marked.is_none_or(|count| index < count);
            Machine {
                domain: index as u8 % config.failure_domains.max(1),
                member: Voter,
                is_leader: index == leader,
                has_node: true,
                api_started: true,
                failure,
                marked: failure.is_some() && config.health_check && is_marked,
                ..Machine::default()
            }
        };
        let mut desired = DesiredState::new(config.replicas, config.to_edit_budget());
        if config.rollout {
            desired.add_template(config.environment.broken_template);
        }
        Self {
            desired,
            machines: (0..config.replicas).map(create_machine).collect(),
            orphans: [0; 3],
            remediating: false,
            writes: PendingWrites::default(),
            failures_left: config.environment.failures,
            retried: false,
        }
    }

    pub(super) fn get_machine_mut(&mut self, index: MachineIndex) -> &mut Machine {
        &mut self.machines[usize::from(index)]
    }

    pub(super) fn count_machines(&self, predicate: impl Fn(&Machine) -> bool) -> i64 {
        let machines = self.machines.iter();
        machines.filter(|machine| predicate(machine)).count() as i64
    }

    /// Counts the members that etcd lists as `member`, whether or not they are running.
    pub(super) fn count_members(&self, member: Membership) -> i64 {
        self.count_machines(|machine| machine.member == member)
            + i64::from(self.orphans[member as usize])
    }

    pub(super) fn compute_quorum(&self) -> i64 {
        self.count_members(Voter) / 2 + 1
    }

    pub(super) fn has_quorum(&self) -> bool {
        self.count_machines(Machine::is_running_voter) >= self.compute_quorum()
    }

    pub(super) fn has_running_leader(&self) -> bool {
        let mut machines = self.machines.iter();
        machines.any(|machine| machine.is_leader && machine.is_running_voter())
    }

    pub(super) fn is_available(&self) -> bool {
        self.has_quorum() && self.machines.iter().any(Machine::is_api_serving)
    }

    pub(super) fn encode_state<C: Codec>(&mut self, config: &Config, codec: &mut C) {
        let Self {
            desired,
            machines,
            orphans,
            remediating,
            writes,
            failures_left,
            retried,
        } = self;
        let edits = config.to_edit_budget();
        let slots = config.compute_max_replicas() as u8 + 2;
        let revisions = 2 + edits.get_max_count(EditKinds::Template);
        let bits = DesiredBits {
            revisions,
            edits: bits_for(edits.count.into()),
            replicas: Some(bits_for(slots.into())),
            can_pause: true,
        };
        desired.encode_state(bits, codec);
        for count in orphans {
            codec.encode_number(2, count);
        }
        codec.encode_flag(remediating);
        codec.encode_flag(retried);
        codec.encode_number(bits_for(config.environment.failures.into()), failures_left);
        writes.encode_state(2, codec, |(request, subject), codec| {
            use RequestKind::{Annotate, Delete, Release};
            codec.encode_variant(&[Annotate, Delete, Release], request);
            codec.encode_number(bits_for(slots.into()), subject);
        });

        let length = machines.len() as u64;
        let overflow = (length > slots.into()).into();
        let length = codec.encode_bits(bits_for(slots.into()), length, overflow);
        if C::UNPACKS {
            *machines = (0..length).map(|_| Machine::default()).collect();
        }
        for slot in 0..usize::from(slots) {
            let placeholder = &mut Machine::default();
            let machine = machines.get_mut(slot).unwrap_or(placeholder);
            machine.encode_state(revisions, config.failure_domains, codec);
        }
    }
}
