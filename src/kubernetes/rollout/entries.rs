//! Formats planner reasons that refer to list entries by index.

use crate::planner::{Reason, ReasonSubject};

/// Prefixes the text of `reason` with `get_name(index)` if its subject is a list entry.
pub fn format_reason(reason: &Reason, get_name: impl Fn(usize) -> Option<String>) -> String {
    let name = match reason.subject {
        ReasonSubject::Entry(index) => get_name(index),
        _ => None,
    };
    name.map_or(String::new(), |name| name + ": ") + &reason.text
}
