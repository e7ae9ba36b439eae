//! Recomputes the actions and actors of a graph's edges, which the graph does not store.

use super::graph::{EdgeIndex, StateGraph};
use super::liveness::{ActorId, ActorLabels};
use super::{EdgeMode, StateId};
use crate::checker::Schedule;
use crate::checker::model::{Model, apply_action};
use crate::model::{Property, PropertyEvent, PropertyKind, ReducedEdges, System};

pub struct GraphReader<'a, S: System> {
    model: &'a Model<S>,
    edges: EdgeMode,
    graph: &'a StateGraph,
    /// The actors found so far, indexed by [`ActorId`].
    actors: Vec<S::Actor>,
}

impl<'a, S: System> GraphReader<'a, S> {
    pub fn new(model: &'a Model<S>, edges: EdgeMode, graph: &'a StateGraph) -> Self {
        Self {
            model,
            edges,
            graph,
            actors: Vec::new(),
        }
    }

    /// Returns a schedule to the first violation of `property`; for liveness, the first deadlock.
    pub fn find_violation(&self, property: Property) -> Option<Schedule<S::Action>> {
        let bit = self.model.get_bit(property);
        let id = self.graph.get_first_flagged_state(bit)?;
        Some(match property.kind {
            PropertyKind::Liveness => self.build_schedule(id, &[]),
            _ => self.build_violation(id, property, i64::MIN),
        })
    }

    /// Returns a schedule to the first violation of `property` with the maximum excess.
    pub fn find_worst_violation(&self, property: Property) -> Option<Schedule<S::Action>> {
        let (excess, id) = self.graph.get_max_excess(self.model.get_bit(property))?;
        Some(self.build_violation(id, property, excess))
    }

    /// Returns a schedule to state `id`, followed by one traversal of `cycle` unless that is empty.
    pub fn build_schedule(&self, id: StateId, cycle: &[EdgeIndex]) -> Schedule<S::Action> {
        let (root, path) = self.graph.find_shortest_path(id);
        let (root, mut states) = (self.load_state(root), self.model.initial_states.iter());
        let initial = states.position(|state| *state == root);
        let mut schedule = Schedule::new(initial.expect("a root unpacks to an initial state"));
        for (position, &(source, index)) in path.iter().chain(cycle).enumerate() {
            if position == path.len() {
                schedule.loop_start = Some(schedule.actions.len());
            }
            let edges = self.list_edges(source, false);
            schedule.actions.extend(&edges[index]);
        }
        schedule
    }

    /// Returns a schedule to state `id`, extended by the first outgoing edge, if any, that violates
    /// `property` by at least `excess`.
    fn build_violation(&self, id: StateId, property: Property, excess: i64) -> Schedule<S::Action> {
        let is_match = |event: &PropertyEvent| event.property == property && event.excess >= excess;
        let last_edge = self.list_edges(id, true).into_iter().find(|actions| {
            let (mut state, mut events) = (self.load_state(id), Vec::new());
            for &action in actions {
                apply_action(&self.model.system, &mut state, action, &mut events);
            }
            events.iter().any(is_match)
        });
        let mut schedule = self.build_schedule(id, &[]);
        schedule.actions.extend(last_edge.unwrap_or_default());
        schedule
    }

    fn load_state(&self, id: StateId) -> S::State {
        let key = self
            .graph
            .keys
            .get_keys_in_range(id as usize..id as usize + 1);
        let mut state = self.model.initial_states[0].clone();
        self.model.unpack_state(key, &mut state);
        state
    }

    /// Returns the actions of each transition from `id`, in the order of its successors. With
    /// `include_all`, also of the edges that stutter or whose target overflows its key.
    fn list_edges(&self, id: StateId, include_all: bool) -> Vec<Vec<S::Action>> {
        let (system, state) = (&self.model.system, self.load_state(id));
        let (mut leading, mut edges) = (ReducedEdges::default(), Vec::new());
        self.edges.collect_edges(system, &state, &mut leading);
        let mut next = state.clone();
        for mut actions in leading.iter().map(<[_]>::to_vec) {
            next.clone_from(&state);
            for &action in &actions {
                apply_action(system, &mut next, action, &mut ());
            }
            while let Some(action) = self.edges.find_eager_action(system, &next) {
                apply_action(system, &mut next, action, &mut ());
                actions.push(action);
            }
            // No state overflowed if the graph is complete.
            let fits = || self.graph.limit_reached.is_none() || self.model.compute_key(&next).1;
            if include_all || next != state && fits() {
                edges.push(actions);
            }
        }
        edges
    }

    fn intern_actor(&mut self, actor: S::Actor) -> ActorId {
        let id = self.actors.iter().position(|&other| other == actor);
        id.unwrap_or_else(|| {
            self.actors.push(actor);
            self.actors.len() - 1
        })
    }
}

impl<S: System> ActorLabels for GraphReader<'_, S> {
    fn list_enabled_actors(&mut self, id: StateId) -> Vec<ActorId> {
        let actors = self.model.list_enabled_actors(&self.load_state(id));
        Vec::from_iter(actors.into_iter().map(|actor| self.intern_actor(actor)))
    }

    fn retain_enabled_actors(&self, id: StateId, actors: &mut Vec<ActorId>) {
        let (model, state) = (self.model, self.load_state(id));
        let actions = model.list_actions(&state);
        actors.retain(|&actor| {
            actions.iter().any(|&action| {
                model.system.actor(action) == Some(self.actors[actor])
                    && model.compute_successor(&state, action) != state
            })
        });
    }

    fn list_transition_actors(&mut self, id: StateId) -> Vec<Vec<ActorId>> {
        let (system, edges) = (&self.model.system, self.list_edges(id, false));
        let list_actors = |actions: Vec<S::Action>| {
            let actors = actions.iter().filter_map(|&action| system.actor(action));
            actors.map(|actor| self.intern_actor(actor)).collect()
        };
        edges.into_iter().map(list_actors).collect()
    }
}
