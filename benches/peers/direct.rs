//! Stateright baseline, with every optimization that preserves the state graph: it hashes only the
//! packed key, uses the same step function, and evaluates a single trivially true property.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rollcheck::checker::{Model, PropertyFlags};
use rollcheck::model::{PropertyKind, System};
use rollcheck::systems::machine_deployment::{Action, MachineDeployment, State};
use stateright::{Checker, Model as _, Property};

struct StaterightModel {
    model: Arc<Model<MachineDeployment>>,
    flags: AtomicU64,
}

#[derive(Clone, PartialEq)]
struct KeyedState {
    key: [u64; 2],
    state: State,
}

impl Hash for KeyedState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.key.iter().for_each(|&word| hasher.write_u64(word));
    }
}

impl StaterightModel {
    fn new(model: &Arc<Model<MachineDeployment>>) -> Self {
        Self {
            model: Arc::clone(model),
            flags: AtomicU64::new(0),
        }
    }

    #[inline]
    fn attach_key(&self, mut state: State) -> KeyedState {
        let mut key = [0; 2];
        assert!(self.model.pack_state(&mut state, &mut key));
        KeyedState { key, state }
    }
}

impl stateright::Model for StaterightModel {
    type State = KeyedState;
    type Action = Action;

    fn init_states(&self) -> Vec<KeyedState> {
        vec![self.attach_key(self.model.initial_states[0].clone())]
    }

    fn actions(&self, from: &KeyedState, actions: &mut Vec<Action>) {
        self.model.system.actions(&from.state, actions);
    }

    fn next_state(&self, from: &KeyedState, action: Action) -> Option<KeyedState> {
        let mut state = from.state.clone();
        let mut flags = PropertyFlags::<MachineDeployment>::new(None);
        self.model.system.step(&mut state, action, &mut flags);
        if flags.bits & !self.flags.load(Relaxed) != 0 {
            self.flags.fetch_or(flags.bits, Relaxed);
        }
        Some(self.attach_key(state)).filter(|next| next.key != from.key)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("explored", |_, _| true)]
    }
}

pub fn run_bfs(model: &Arc<Model<MachineDeployment>>) -> (u64, bool) {
    collect_result(StaterightModel::new(model).checker().spawn_bfs())
}

pub fn run_dfs(model: &Arc<Model<MachineDeployment>>, threads: usize) -> (u64, bool) {
    collect_result(
        StaterightModel::new(model)
            .checker()
            .threads(threads)
            .spawn_dfs(),
    )
}

fn collect_result(checker: impl Checker<StaterightModel>) -> (u64, bool) {
    let checker = checker.join();
    let StaterightModel { model, flags } = checker.model();
    let mut safety = model
        .properties
        .iter()
        .filter(|property| property.kind == PropertyKind::Safety);
    let violated = safety.any(|&property| flags.load(Relaxed) & model.get_bit(property) != 0);
    (checker.unique_state_count() as u64, violated)
}
