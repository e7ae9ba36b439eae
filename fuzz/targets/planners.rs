//! Every built-in planner satisfies its invariants on requests over the full 32-bit range.

#![no_main]

#[path = "../../tests/suite/planner_invariants/mod.rs"]
mod planner_invariants;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((&choice, request)) = bytes.split_first() {
        let planners = planner_invariants::list_invariant_checks();
        let (name, verify_invariants) = planners[usize::from(choice) % planners.len()];
        verify_invariants(name, request);
    }
});
