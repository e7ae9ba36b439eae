//! Memory leases.

use std::sync::Arc;

use rollcheck::checker::budget::{MemoryLease, RunBudget};

#[test]
fn leases_share_max_memory_and_release_on_drop() {
    let budget = Arc::new(RunBudget::new(None, 100, None));
    let (mut first, mut second) = (MemoryLease::new(&budget), MemoryLease::new(&budget));
    assert!(first.grow_to(60) && !first.grow_to(101) && !budget.has_memory_contention());
    assert!(!second.grow_to(50) && budget.has_memory_contention());
    drop(first);
    assert!(second.grow_to(100));
}
