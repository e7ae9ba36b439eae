//! Explanations that a planner attaches to its plan.

use std::fmt;

use serde::{Serialize, Serializer};

/// The part of a plan that a reason explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonSubject {
    /// The whole plan.
    Plan,
    /// The new ReplicaSet or MachineSet.
    New,
    /// The old ReplicaSet or MachineSet at this index.
    Old(usize),
    /// The entry at this index of the request's list.
    Entry(usize),
}

/// Receives a planner's reasons. A search passes `()`, for which formatting is optimized away.
pub trait ReasonSink {
    /// `message` should include the values that led to the decision.
    fn add_reason(&mut self, subject: ReasonSubject, message: fmt::Arguments);
}

impl ReasonSink for () {
    #[inline(always)]
    fn add_reason(&mut self, _: ReasonSubject, _: fmt::Arguments) {}
}

impl ReasonSink for Vec<Reason> {
    fn add_reason(&mut self, subject: ReasonSubject, message: fmt::Arguments) {
        let text = message.to_string();
        self.push(Reason { subject, text });
    }
}

/// Serialized as a string such as `old[0]: 4 available, minimum 3`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub subject: ReasonSubject,
    pub text: String,
}

impl Reason {
    /// Parses the serialized form. Without a known prefix, the subject is [`ReasonSubject::Plan`].
    pub fn parse(serialized: &str) -> Self {
        let prefixed = serialized.split_once(": ").and_then(|(prefix, text)| {
            let index = |list| prefix.strip_prefix(list)?.strip_suffix(']')?.parse().ok();
            let subject = match prefix {
                "new" => ReasonSubject::New,
                _ if let Some(index) = index("old[") => ReasonSubject::Old(index),
                _ => ReasonSubject::Entry(index("entry[")?),
            };
            Some((subject, text))
        });
        let (subject, text) = prefixed.unwrap_or((ReasonSubject::Plan, serialized));
        let text = text.to_owned();
        Self { subject, text }
    }

    /// Formats the reasons for `subject` and for the whole plan as `": a; b"`, or else as `""`.
    pub fn format_suffix(reasons: &[Self], subject: ReasonSubject) -> String {
        let applies = |reason: &&Self| [subject, ReasonSubject::Plan].contains(&reason.subject);
        let texts = Vec::from_iter(reasons.iter().filter(applies).map(|reason| &*reason.text));
        let separator = if texts.is_empty() { "" } else { ": " };
        format!("{separator}{}", texts.join("; "))
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.subject {
            ReasonSubject::Plan => {}
            ReasonSubject::New => write!(f, "new: ")?,
            ReasonSubject::Old(index) => write!(f, "old[{index}]: ")?,
            ReasonSubject::Entry(index) => write!(f, "entry[{index}]: ")?,
        }
        f.write_str(&self.text)
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
