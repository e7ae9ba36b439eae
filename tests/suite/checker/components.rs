//! Strongly connected components.

use proptest::prelude::*;

use rollcheck::checker::search::components::{
    FINISHED, UNVISITED, find_cyclic_components, prune_acyclic_states,
};
use rollcheck::checker::search::{AdjacencyList, StateId};

use crate::testing::create_seeded_config;

fn build_adjacency(lists: impl IntoIterator<Item = Vec<StateId>>) -> AdjacencyList {
    let mut adjacency = AdjacencyList::default();
    for list in lists {
        adjacency.targets.extend(list);
        adjacency.offsets.push(adjacency.targets.len() as u32);
    }
    adjacency
}

#[test]
#[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
fn long_cycle_does_not_overflow_the_stack() {
    let states = 1_000_000;
    let ring = build_adjacency((0..states).map(|id| vec![(id + 1) % states]));
    assert_eq!(find_cyclic_components(&ring)[0].len(), states as usize);
}

#[test]
fn pruning_keeps_only_states_reachable_from_a_cycle() {
    let diamond = build_adjacency([vec![1, 2], vec![3, 9], vec![1, 3], vec![]]);
    assert_eq!(prune_acyclic_states(&diamond), None);
    assert_eq!(
        prune_acyclic_states(&build_adjacency([vec![1], vec![2], vec![]])),
        None
    );
    let lasso = build_adjacency([vec![1, 9], vec![2], vec![3], vec![2, 4], vec![]]);
    let marks = vec![FINISHED, FINISHED, UNVISITED, UNVISITED, UNVISITED];
    assert_eq!(prune_acyclic_states(&lasso), Some(marks));
}

proptest! {
    #![proptest_config(create_seeded_config(2000))]

    #[test]
    #[cfg_attr(not(feature = "slow-tests"), ignore = "slow")]
    fn components_equal_mutual_reachability_classes(
        // Targets beyond `lists` represent states that a truncated search did not expand.
        lists in prop::collection::vec(prop::collection::vec(0..9u32, 0..3), 1..9),
    ) {
        let adjacency = build_adjacency(lists);
        let reaches = |from: StateId, to: StateId| {
            let mut reached = vec![from];
            for _ in 0..9 {
                reached.extend(reached.clone().iter().flat_map(|&id| adjacency.get_successors(id)));
                reached.sort_unstable();
                reached.dedup();
            }
            reached.contains(&to)
        };
        let class = |a| (0..9).filter(|&b| reaches(a, b) && reaches(b, a)).collect();
        let mut expected: Vec<Vec<StateId>> = (0..9).map(class).collect();
        expected.retain(|class| class.len() > 1);
        expected.sort_unstable();
        expected.dedup();
        prop_assert_eq!(find_cyclic_components(&adjacency), expected);
    }
}
