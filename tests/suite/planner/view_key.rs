//! The cache key of a planner input.

use std::collections::HashSet;

use rollcheck::planner::protocol::ViewKey;

#[test]
fn distinct_values_have_distinct_keys() {
    let numbers = [0i64, 1, 254, 255, 256, -1, i64::MAX];
    let mut keys = HashSet::new();
    for a in numbers {
        for b in numbers {
            assert!(keys.insert(ViewKey::new(&(Some(a), vec![(b,)]))));
            assert!(keys.insert(ViewKey::new(&(None::<i64>, vec![(a,), (b,)]))));
        }
    }
}
