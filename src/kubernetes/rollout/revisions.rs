//! Revision indices and sets of revisions.

/// Maximum number of templates in one execution.
pub const MAX_REVISIONS: usize = 6;

/// Index of a template and its ReplicaSet or MachineSet, in creation order.
pub type Revision = u8;

/// Returns the name of `revision` in traces: `v1` for index 0.
pub fn format_revision(revision: Revision) -> String {
    format!("v{}", revision + 1)
}

/// Bit set of [`Revision`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RevisionSet(pub u8);

impl RevisionSet {
    #[inline]
    pub fn contains(self, revision: Revision) -> bool {
        self.0 >> revision & 1 == 1
    }

    #[inline]
    pub fn set_membership(&mut self, revision: Revision, is_member: bool) {
        self.0 = self.0 & !(1 << revision) | u8::from(is_member) << revision;
    }

    #[inline]
    pub fn find_oldest(self) -> Option<Revision> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as Revision)
    }

    #[inline]
    pub fn find_oldest_common(self, other: Self) -> Option<Revision> {
        Self(self.0 & other.0).find_oldest()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<Revision> for RevisionSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Revision>>(revisions: I) -> Self {
        let add_bit = |bits: u8, revision: Revision| bits | 1 << revision;
        Self(revisions.into_iter().fold(0, add_bit))
    }
}
