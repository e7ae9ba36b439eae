//! The visited set.

use rollcheck::checker::key::hash_key;
use rollcheck::checker::search::VisitedSet;

#[test]
fn ids_are_stable_across_rehashes() {
    for words in 1..=3 {
        let mut visited = VisitedSet::new(words);
        for _ in 0..2 {
            for start in (0..100_000).step_by(1000) {
                let numbers = start..start + 1000;
                let key = |number: u32| (0..words).map(move |_| u64::from(number));
                let keys: Vec<u64> = numbers.clone().flat_map(key).collect();
                let hashes: Vec<u64> = keys.chunks(words).map(hash_key).collect();
                let mut ids = Vec::new();
                visited.intern_keys(&keys, &hashes, &mut ids);
                assert!(ids.into_iter().eq(numbers));
            }
        }
        assert_eq!(visited.keys.count, 100_000);
    }
}

#[test]
fn colliding_keys_get_distinct_ids() {
    let mut ids = Vec::new();
    VisitedSet::new(2).intern_keys(&[1, 2, 1, 3, 1, 2], &[9, 9, 9], &mut ids);
    assert_eq!(ids, [0, 1, 0]);
}
