//! Strongly connected components, computed iteratively because paths have millions of states.

use super::graph::AdjacencyList;
use super::pages::prefetch_element;
use super::visited::StateId;

/// Returns the components with at least two states, each sorted, ordered by their first state.
pub fn find_cyclic_components(adjacency: &AdjacencyList) -> Vec<Vec<StateId>> {
    let Some(lowlinks) = prune_acyclic_states(adjacency) else {
        return Vec::new();
    };
    let mut tarjan = TarjanSearch {
        adjacency,
        lowlinks,
        stack: Vec::new(),
        components: Vec::new(),
    };
    for root in 0..adjacency.count_expanded_states() as StateId {
        if tarjan.lowlinks[root as usize] == UNVISITED {
            tarjan.visit_root(root);
        }
    }
    tarjan.components.sort_unstable();
    tarjan.components
}

pub const UNVISITED: u32 = 0;
pub const FINISHED: u32 = u32::MAX;

/// Marks states unreachable from a cycle as `FINISHED` (Kahn's algorithm). `None` if acyclic.
///
/// Most rollout graphs are acyclic, and this test is several times faster than a depth-first
/// search. The inner loop is branchless, because whether an in-degree reaches 0 is unpredictable.
pub fn prune_acyclic_states(adjacency: &AdjacencyList) -> Option<Vec<u32>> {
    let states = adjacency.count_expanded_states();
    // Edges to unexpanded states share one sentinel entry, whose in-degree never reaches 0.
    let to_index = |target: StateId| (target as usize).min(states);
    let mut in_degrees = vec![0u32; states + 1];
    in_degrees[states] = 1;
    for &target in &adjacency.targets {
        in_degrees[to_index(target)] += 1;
    }
    let mut queue = vec![0; states + 1];
    let (mut head, mut tail) = (0, 0);
    for id in (0..states).filter(|&id| in_degrees[id] == 0) {
        queue[tail] = id as StateId;
        tail += 1;
    }
    let (mut lists, mut targets) = (Vec::new(), Vec::<StateId>::new());
    while head < tail {
        // Loads in stages, so that the cache misses of many states overlap.
        let ids = &queue[head..tail.min(head + 256)];
        head += ids.len();
        lists.clear();
        lists.extend(ids.iter().map(|&id| adjacency.get_successors(id)));
        lists.iter().for_each(|list| prefetch_element(list, 0));
        targets.clear();
        lists.iter().for_each(|&list| targets.extend(list));
        for &target in &targets {
            let count = &mut in_degrees[to_index(target)];
            *count -= 1;
            queue[tail] = target;
            tail += usize::from(*count == 0);
        }
    }
    in_degrees.pop();
    let mark = |count: u32| if count == 0 { FINISHED } else { UNVISITED };
    (tail < states).then(|| in_degrees.into_iter().map(mark).collect())
}

struct TarjanSearch<'a> {
    adjacency: &'a AdjacencyList,
    /// For a state on `stack`, the lowest 1-based stack index that it is known to reach.
    lowlinks: Vec<u32>,
    /// Visited states whose component is not complete yet.
    stack: Vec<StateId>,
    components: Vec<Vec<StateId>>,
}

struct DfsFrame {
    id: StateId,
    stack_index: u32,
    next_edge: u32,
}

impl TarjanSearch<'_> {
    fn visit_root(&mut self, root: StateId) {
        let mut path = vec![self.push_state(root)];
        while let Some(frame) = path.last_mut() {
            let id = frame.id as usize;
            let successors = self.adjacency.get_successors(frame.id);
            match successors.get(frame.next_edge as usize) {
                // The edge is examined again after backtracking, when `target` has a lowlink.
                Some(&target) => match *self.lowlinks.get(target as usize).unwrap_or(&FINISHED) {
                    UNVISITED => path.push(self.push_state(target)),
                    lowlink => {
                        self.lowlinks[id] = self.lowlinks[id].min(lowlink);
                        frame.next_edge += 1;
                    }
                },
                None => {
                    if self.lowlinks[id] == frame.stack_index {
                        self.pop_component(frame.stack_index as usize - 1);
                    }
                    path.pop();
                }
            }
        }
    }

    fn push_state(&mut self, id: StateId) -> DfsFrame {
        self.stack.push(id);
        let stack_index = self.stack.len() as u32;
        self.lowlinks[id as usize] = stack_index;
        DfsFrame {
            id,
            stack_index,
            next_edge: 0,
        }
    }

    fn pop_component(&mut self, start: usize) {
        let members = &mut self.stack[start..];
        for &id in &*members {
            self.lowlinks[id as usize] = FINISHED;
        }
        if members.len() > 1 {
            members.sort_unstable();
            self.components.push(members.to_vec());
        }
        self.stack.truncate(start);
    }
}
