//! The result of any command, and the rule that derives its status.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{AuditReport, CheckReport, DiffReport, RunStatus};
use crate::input::SkippedInput;
use crate::model::ReplayResult;

/// Maximum number of input names in one group of omissions.
const MAX_NAMES: usize = 30;

/// The result of a command. Each variant serializes as that command's JSON report.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum RunResult<'a> {
    /// From `check`, `simulate` or `merge`.
    Check(&'a CheckReport),
    Diff(&'a DiffReport),
    Audit(&'a AuditReport),
    Replay(&'a ReplayResult),
}

impl RunResult<'_> {
    pub fn compute_status(self) -> RunStatus {
        if self.has_failure() {
            RunStatus::Unexpected
        } else if self.is_empty() || self.list_omissions().iter().any(|input| input.blocks_pass) {
            RunStatus::Unchecked
        } else if self.is_incomplete() {
            RunStatus::Incomplete
        } else {
            RunStatus::Pass
        }
    }

    fn has_failure(self) -> bool {
        match self {
            Self::Check(report) => report.has_model_with(RunStatus::Unexpected),
            Self::Diff(diff) => !diff.broken.is_empty() || !diff.worsened.is_empty(),
            Self::Audit(audit) => audit.rollouts.iter().any(|item| !item.faults.is_empty()),
            Self::Replay(replayed) => replayed.violated,
        }
    }

    pub fn is_empty(self) -> bool {
        match self {
            Self::Check(report) => report.checks.is_empty() && report.missing_shards.is_empty(),
            Self::Diff(comparison) => comparison.combinations == 0,
            Self::Audit(audit) => audit.rollouts.is_empty(),
            Self::Replay(_) => false,
        }
    }

    fn is_incomplete(self) -> bool {
        match self {
            Self::Check(check) => check.is_partial() || check.has_model_with(RunStatus::Incomplete),
            Self::Diff(comparison) => {
                comparison.incomplete > 0 || comparison.count_unexecuted() > 0
            }
            Self::Audit(_) | Self::Replay(_) => false,
        }
    }

    /// Returns the skipped inputs, and the `expect` entries that no combination checks.
    pub fn list_omissions(self) -> Vec<SkippedInput> {
        match self {
            Self::Check(check) => [check.skipped.clone(), check.list_unchecked_inputs()].concat(),
            Self::Diff(comparison) => comparison.skipped.clone(),
            Self::Audit(audit) => audit.skipped.clone(),
            Self::Replay(_) => Vec::new(),
        }
    }

    /// Returns one entry per distinct omission reason, with those that do not block a pass first.
    pub fn group_omissions(self) -> Vec<SkippedInput> {
        let mut groups: BTreeMap<_, Vec<String>> = BTreeMap::new();
        for input in self.list_omissions() {
            let key = (input.blocks_pass, input.reason);
            groups.entry(key).or_default().push(input.name);
        }
        let merge_group = |((blocks_pass, reason), names): (_, Vec<String>)| SkippedInput {
            name: match names.len().saturating_sub(MAX_NAMES) {
                0 => names.join(", "),
                count => format!("{} and {count} more", names[..MAX_NAMES].join(", ")),
            },
            reason,
            blocks_pass,
        };
        groups.into_iter().map(merge_group).collect()
    }
}
