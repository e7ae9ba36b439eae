//! Searches for a fair cycle through a state that is not `Progress::Done`.
//!
//! A cycle is weakly fair if each actor either takes a step in it or is disabled in one of its
//! states. A strongly connected component contains such a cycle if and only if a tour of all its
//! edges is fair, because extending a cycle only adds steps and states. Actors are recomputed here,
//! and only inside components, so the graph stores no edge labels.

use std::collections::{HashMap, HashSet, VecDeque};

use super::StateId;
use super::components::find_cyclic_components;
use super::graph::{EdgeIndex, StateGraph};
use crate::model::LimitReached;

/// Components are analysed even after the deadline, up to this total number of states.
const MAX_STATES_AFTER_TIMEOUT: usize = 50_000;

pub enum CycleResult {
    None,
    /// Every cycle is unfair, or contains only `Progress::Done` states.
    NonViolating,
    /// The edges of a fair cycle that starts and ends in a state that is not `Progress::Done`.
    Fair(Vec<EdgeIndex>),
}

pub type ActorId = usize;

/// Computes the actors of a graph's states and transitions, for any system.
pub trait ActorLabels {
    fn list_enabled_actors(&mut self, id: StateId) -> Vec<ActorId>;
    fn retain_enabled_actors(&self, id: StateId, actors: &mut Vec<ActorId>);
    /// Returns the actors of each transition from `id`, in the order of its successors.
    fn list_transition_actors(&mut self, id: StateId) -> Vec<Vec<ActorId>>;
}

/// Prefers the fair cycle that starts nearest to an initial state.
pub fn find_cycles(
    graph: &StateGraph,
    labels: &mut dyn ActorLabels,
) -> Result<CycleResult, LimitReached> {
    let attach_entry = |members: Vec<StateId>| {
        let entry = *members.iter().find(|&&id| !graph.done_flags[id as usize])?;
        Some((entry, members))
    };
    let components = find_cyclic_components(&graph.adjacency);
    if components.is_empty() {
        return Ok(CycleResult::None);
    }
    let mut components: Vec<_> = components.into_iter().filter_map(attach_entry).collect();
    components.sort_unstable_by_key(|&(entry, _)| entry);

    let mut state_count = 0;
    for (entry, members) in &components {
        state_count += members.len();
        let limit = graph.memory.budget.check_limits();
        if let Some(limit) = limit.filter(|_| state_count > MAX_STATES_AFTER_TIMEOUT) {
            return Err(limit);
        }
        let mut component = CyclicComponent {
            graph,
            members,
            labels,
        };
        if !component.has_starved_actor() {
            let cycle = component.build_fair_cycle(*entry);
            let cycle = cycle.expect("the component has a fair tour");
            return Ok(CycleResult::Fair(cycle));
        }
    }
    Ok(CycleResult::NonViolating)
}

struct CyclicComponent<'a> {
    graph: &'a StateGraph,
    members: &'a [StateId],
    labels: &'a mut dyn ActorLabels,
}

struct InternalEdge {
    index: EdgeIndex,
    target: StateId,
    actors: Vec<ActorId>,
}

impl CyclicComponent<'_> {
    /// Whether some actor is enabled in every state of the component and takes no internal edge.
    fn has_starved_actor(&mut self) -> bool {
        let mut starved = self.labels.list_enabled_actors(self.members[0]);
        for &id in self.members {
            self.labels.retain_enabled_actors(id, &mut starved);
            for edge in self.list_internal_edges(id) {
                starved.retain(|actor| !edge.actors.contains(actor));
            }
            if starved.is_empty() {
                return false;
            }
        }
        true
    }

    /// Builds a cycle from `entry` in which each actor enabled there steps or is disabled.
    fn build_fair_cycle(&mut self, entry: StateId) -> Option<Vec<EdgeIndex>> {
        let mut starved = self.labels.list_enabled_actors(entry);
        let (mut current, mut cycle) = (entry, Vec::new());
        while !starved.is_empty() {
            let before = starved.len();
            let mut checked = HashSet::new();
            let segment = self.find_shortest_path(current, |labels, edge| {
                starved.retain(|actor| !edge.actors.contains(actor));
                if checked.insert(edge.target) || starved.len() < before {
                    labels.retain_enabled_actors(edge.target, &mut starved);
                }
                starved.len() < before
            })?;
            let &(source, index) = segment.last()?;
            current = self.graph.adjacency.get_successors(source)[index];
            cycle.extend(segment);
        }
        if current != entry || cycle.is_empty() {
            cycle.extend(self.find_shortest_path(current, |_, edge| edge.target == entry)?);
        }
        Some(cycle)
    }

    /// Returns the shortest path from `start` whose last edge satisfies `is_goal`.
    fn find_shortest_path(
        &mut self,
        start: StateId,
        mut is_goal: impl FnMut(&dyn ActorLabels, &InternalEdge) -> bool,
    ) -> Option<Vec<EdgeIndex>> {
        let mut parents = HashMap::from([(start, None)]);
        let mut queue = VecDeque::from([start]);
        while let Some(id) = queue.pop_front() {
            for edge in self.list_internal_edges(id) {
                if is_goal(self.labels, &edge) {
                    let reversed = std::iter::successors(Some(edge.index), |edge| parents[&edge.0]);
                    let mut path: Vec<EdgeIndex> = reversed.collect();
                    path.reverse();
                    return Some(path);
                }
                parents.entry(edge.target).or_insert_with(|| {
                    queue.push_back(edge.target);
                    Some(edge.index)
                });
            }
        }
        None
    }

    fn list_internal_edges(&mut self, id: StateId) -> Vec<InternalEdge> {
        let actors = self.labels.list_transition_actors(id);
        let successors = self.graph.adjacency.get_successors(id);
        let edges = successors.iter().zip(actors).enumerate();
        let edges = edges.map(|(index, (&target, actors))| InternalEdge {
            index: (id, index),
            target,
            actors,
        });
        Vec::from_iter(edges.filter(|edge| self.members.binary_search(&edge.target).is_ok()))
    }
}
