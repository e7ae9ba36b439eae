//! Diagnostics that are reported with a workload's verdicts.

use std::fmt;

use crate::kubernetes::{manifest::ManifestContext, object::Object};

/// A condition that could prevent a pod from running, so that its workload cannot pass.
#[derive(Clone, Debug, PartialEq)]
pub enum BlockingDiagnostic {
    /// The pod uses `hostNetwork` and declares no port, so its port conflicts are unknown.
    UndeclaredHostPorts,
    /// The named feature is not modelled.
    Unsupported(String),
    Other(String),
}

impl fmt::Display for BlockingDiagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let feature = match self {
            Self::UndeclaredHostPorts => "hostNetwork with no declared port",
            Self::Unsupported(feature) => feature,
            Self::Other(message) => return f.write_str(message),
        };
        write!(f, "{feature} is not modelled and could block the rollout")
    }
}

#[derive(Default)]
pub struct WorkloadDiagnostics {
    pub blocking: Vec<BlockingDiagnostic>,
    /// Informational messages that do not affect the verdict.
    pub notes: Vec<String>,
}

impl WorkloadDiagnostics {
    pub(super) fn add_diagnostic(&mut self, diagnostic: BlockingDiagnostic) {
        push_unique(&mut self.blocking, diagnostic);
    }

    pub fn report_unsupported(&mut self, feature: String) {
        self.add_diagnostic(BlockingDiagnostic::Unsupported(feature));
    }

    pub fn add_blocker(&mut self, reason: impl Into<String>) {
        self.add_diagnostic(BlockingDiagnostic::Other(reason.into()));
    }

    pub fn add_note(&mut self, note: impl Into<String>) {
        push_unique(&mut self.notes, note.into());
    }

    /// Drops the diagnostic about undeclared host ports, for pods that never share a node.
    pub fn allow_undeclared_host_ports(&mut self) {
        self.blocking
            .retain(|entry| *entry != BlockingDiagnostic::UndeclaredHostPorts);
    }

    /// Records each blocking diagnostic in `context` as a reason why `object` cannot be checked.
    pub fn report_blockers(self, object: &Object, context: &mut ManifestContext) {
        for diagnostic in self.blocking {
            context.report_unchecked(object, diagnostic.to_string());
        }
    }
}

fn push_unique<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
