//! Computes the API writes of a step from the states before and after it.

use serde_json::Value;

use super::{RolloutDescriber, Transition, format_revision};
use crate::kubernetes::rollout::revisions::Revision;
use crate::kubernetes::rollout::strategy::StrategyType;
use crate::model::{ApiWrite, WriteVerb};
use crate::systems::machine_deployment::State;

type FieldValues<const N: usize> = [(&'static str, Value); N];

const REVISION: &str = "metadata.annotations[machinedeployment.clusters.x-k8s.io/revision]";
const NO_CREATE: &str = "metadata.annotations[cluster.x-k8s.io/disable-machine-create]";
const MOVE_TO: &str =
    "metadata.annotations[in-place-updates.internal.cluster.x-k8s.io/move-machines-to-machineset]";
const RECEIVE_FROM: &str = "metadata.annotations[in-place-updates.internal.cluster.x-k8s.io/receive-machines-from-machinesets]";

pub(super) fn create_machine_set_write(verb: WriteVerb, set: Revision) -> ApiWrite {
    ApiWrite::new(verb, "MachineSet", format_revision(set))
}

/// The MachineDeployment has no name in the model, so the write uses the system name.
fn create_deployment_update() -> ApiWrite {
    ApiWrite::new(WriteVerb::Update, "MachineDeployment", "machine-deployment")
}

impl RolloutDescriber<'_> {
    /// Records `write` with the `fields` whose values differ between the two arrays.
    fn record_changes<const N: usize>(&mut self, mut write: ApiWrite, fields: [FieldValues<N>; 2]) {
        let [old, new] = fields;
        for ((field, from), (_, to)) in old.into_iter().zip(new) {
            write = write.with_change(field, from, to);
        }
        self.writes.push(write);
    }

    pub(super) fn record_machine_writes(&mut self, verb: WriteVerb, names: &[String]) {
        let create_write = |name| ApiWrite::new(verb, "Machine", name);
        self.writes.extend(names.iter().map(create_write));
    }

    /// Omits `status.upToDateReplicas` and `acknowledged-move`, whose exact values are not
    /// modelled.
    pub(super) fn record_machine_set_update(&mut self, step: Transition, set: Revision) {
        let read_fields = |state: &State| {
            let stored = state.machine_set(set).stored;
            let annotations = stored.annotations;
            let is_source = |&old: &Revision| annotations.receive_from.contains(old);
            let sources = state.revisions().filter(is_source).map(format_revision);
            let sources = sources.reduce(|list, name| format!("{list},{name}"));
            [
                ("spec.replicas", stored.spec.into()),
                (NO_CREATE, annotations.no_create.then_some("true").into()),
                (MOVE_TO, annotations.move_to.map(format_revision).into()),
                (RECEIVE_FROM, sources.into()),
                ("status.replicas", stored.status.replicas.into()),
                ("status.availableReplicas", stored.status.available.into()),
            ]
        };
        let write = create_machine_set_write(WriteVerb::Update, set);
        self.record_changes(write, [step.before, step.after].map(read_fields));
    }

    pub(super) fn record_status_update(&mut self, step: Transition, set: Revision) {
        if step.before.machine_set(set).stored != step.after.machine_set(set).stored {
            self.record_machine_set_update(step, set);
        }
    }

    pub(super) fn record_revision_update(&mut self, step: Transition) {
        let read = |state: &State| [(REVISION, format_revision(state.annotated_revision).into())];
        let fields = [step.before, step.after].map(read);
        self.record_changes(create_deployment_update(), fields);
    }

    pub(super) fn record_user_edit(&mut self, step: Transition) {
        let read_fields = |state: &State| {
            let (desired, strategy) = (state.desired, self.format_strategy(state));
            [
                ("spec.template", format_revision(desired.current).into()),
                ("spec.replicas", desired.replicas.into()),
                ("spec.paused", desired.paused.into()),
                ("spec.rollout.strategy.type", strategy.into()),
            ]
        };
        let fields = [step.before, step.after].map(read_fields);
        self.record_changes(create_deployment_update(), fields);
    }

    pub(super) fn format_strategy(&self, state: &State) -> &'static str {
        match self.system.get_strategy_type(state) {
            StrategyType::OnDelete => "OnDelete",
            _ => "RollingUpdate",
        }
    }
}
