//! User edits to a workload during a rollout.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bounds::BoundRelaxation;
use super::revisions::{Revision, RevisionSet};
use crate::formatting::format_count;
use crate::model::{Codec, Progress, bits_for};

/// The kinds of user edit to explore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EditKinds {
    /// Change to a new template.
    #[default]
    Template,
    /// Roll back to an earlier template.
    Rollback,
    /// Increase or decrease `replicas` by 1.
    Scale,
    /// Pause the rollout. Resuming does not count as an edit, and is not subject to fairness.
    Pause,
    /// All kinds of edit.
    All,
}

impl EditKinds {
    fn includes_kind(self, kind: Self) -> bool {
        self == kind || self == Self::All
    }

    /// Formats `edits` as, for example, `1 template edit` or `2 edits of any kind`.
    pub fn format_edit_count(self, edits: u8) -> String {
        let noun = match self {
            _ if edits == 0 => "edit",
            Self::Template => "template edit",
            Self::Rollback => "rollback",
            Self::Scale => "scale edit",
            Self::Pause => "pause",
            Self::All => return format!("{} of any kind", format_count(edits, "edit")),
        };
        format_count(edits, noun)
    }
}

/// One user edit. A system's `Action` wraps it in a `#[serde(untagged)]` variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    /// Change to a new working template.
    Template,
    /// Change to a new template whose instances never become available.
    BrokenTemplate,
    Rollback(Revision),
    /// Set `replicas` to this value.
    Scale(u16),
    Pause,
    Resume,
}

impl Edit {
    /// Returns the trace message. `template` is the name of the current template after the edit.
    pub fn describe_edit(self, template: &str) -> String {
        match self {
            Self::Template => format!("changes the template to {template}"),
            Self::BrokenTemplate => format!("changes the template to {template}, which is broken"),
            Self::Rollback(_) => format!("rolls back to {template}"),
            Self::Scale(replicas) => format!("scales to {replicas}"),
            Self::Pause => "pauses the rollout".to_owned(),
            Self::Resume => "resumes the rollout".to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EditBudget {
    pub count: u8,
    pub kinds: EditKinds,
    /// A template edit may introduce a broken template.
    pub allows_broken_template: bool,
}

impl EditBudget {
    /// Returns `count` if `kind` is enabled, otherwise 0.
    pub fn get_max_count(self, kind: EditKinds) -> u8 {
        self.count * u8::from(self.kinds.includes_kind(kind))
    }
}

/// The desired state after the user's edits so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DesiredState {
    pub replicas: u16,
    /// Number of templates created so far.
    pub revisions: u8,
    pub current: Revision,
    /// Revisions whose instances never become available.
    pub broken: RevisionSet,
    pub paused: bool,
    pub remaining_edits: u8,
}

/// Bit widths for encoding [`DesiredState`]. Constant fields use no bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DesiredBits {
    /// Maximum number of templates in an execution.
    pub revisions: u8,
    pub edits: u32,
    /// Width of `replicas`, or `None` if it is constant.
    pub replicas: Option<u32>,
    pub can_pause: bool,
}

impl DesiredState {
    pub fn new(replicas: u16, edits: EditBudget) -> Self {
        Self {
            replicas,
            revisions: 1,
            current: 0,
            broken: RevisionSet::default(),
            paused: false,
            remaining_edits: edits.count,
        }
    }

    /// Calls `add` for each enabled edit that consumes the budget. This excludes [`Edit::Resume`],
    /// which is enabled whenever the rollout is paused.
    #[inline]
    pub fn collect_edits(
        &self,
        edits: EditBudget,
        earlier: impl Iterator<Item = Revision>,
        mut add: impl FnMut(Edit),
    ) {
        let is_enabled = |kind| self.remaining_edits > 0 && edits.kinds.includes_kind(kind);
        if is_enabled(EditKinds::Template) {
            add(Edit::Template);
            if edits.allows_broken_template {
                add(Edit::BrokenTemplate);
            }
        }
        if is_enabled(EditKinds::Rollback) {
            earlier.map(Edit::Rollback).for_each(&mut add);
        }
        if is_enabled(EditKinds::Scale) {
            if self.replicas > 0 {
                add(Edit::Scale(self.replicas - 1));
            }
            add(Edit::Scale(self.replicas + 1));
        }
        if is_enabled(EditKinds::Pause) && !self.paused {
            add(Edit::Pause);
        }
    }

    pub fn apply_edit(&mut self, edit: Edit, relaxation: &mut BoundRelaxation) {
        self.remaining_edits -= u8::from(edit != Edit::Resume);
        match edit {
            Edit::Template => self.add_template(false),
            Edit::BrokenTemplate => self.add_template(true),
            Edit::Rollback(revision) => self.current = revision,
            Edit::Scale(replicas) => {
                self.replicas = replicas;
                relaxation.record_scale(replicas);
            }
            Edit::Pause | Edit::Resume => self.paused = edit == Edit::Pause,
        }
    }

    /// Makes a new template current without consuming the edit budget.
    pub fn add_template(&mut self, broken: bool) {
        self.current = self.revisions;
        self.revisions += 1;
        self.broken.set_membership(self.current, broken);
    }

    #[inline]
    pub fn is_broken(&self) -> bool {
        self.broken.contains(self.current)
    }

    /// An incomplete rollout of a broken template is `Waiting`, because it is expected to halt.
    #[inline]
    pub fn classify_progress(&self, is_done: bool) -> Progress {
        match is_done {
            true => Progress::Done,
            false if self.is_broken() => Progress::Waiting,
            false => Progress::Unfinished,
        }
    }

    #[inline(always)]
    pub fn encode_state(&mut self, bits: DesiredBits, codec: &mut impl Codec) {
        let Self {
            replicas,
            revisions,
            current,
            broken,
            paused,
            remaining_edits,
        } = self;
        codec.encode_number(bits_for(bits.revisions.into()), revisions);
        codec.encode_number(bits_for(u64::from(bits.revisions) - 1), current);
        codec.encode_number(bits.revisions.into(), &mut broken.0);
        codec.encode_number(bits.edits, remaining_edits);
        if let Some(bits) = bits.replicas {
            codec.encode_number(bits, replicas);
        }
        if bits.can_pause {
            codec.encode_flag(paused);
        }
    }
}
