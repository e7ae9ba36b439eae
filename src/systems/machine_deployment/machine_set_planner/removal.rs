//! The Machines that a reconcile removes. Upstream breaks ties by name; the model explores all.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::protocol::DeletionOrder;
use crate::systems::machine_deployment::VictimCounts;

/// Machines to remove, by phase. In a move, `failed` are deleted and the others are moved.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(default)]
pub struct RemovalCounts {
    pub available: u16,
    pub starting: u16,
    pub failed: u16,
}

impl RemovalCounts {
    #[inline(always)]
    pub fn new(available: u16, starting: u16, failed: u16) -> Self {
        Self {
            available,
            starting,
            failed,
        }
    }
}

/// Every `RemovalCounts` that a reconcile might choose.
#[derive(Clone, Debug, Default)]
pub enum RemovalChoices {
    #[default]
    None,
    /// The built-in planner's implicit form, which needs no allocation.
    Ranked(RemovalRanking),
    Listed(Arc<[RemovalCounts]>),
}

/// The first `count` Machines of `candidates` in deletion `order`.
#[derive(Clone, Copy, Debug)]
pub struct RemovalRanking {
    pub count: u16,
    pub candidates: RemovalCounts,
    pub order: DeletionOrder,
    /// Starting Machines with an update in flight, which are deleted before other unhealthy ones.
    pub in_flight: u16,
    /// Any starting Machine may be skipped, so fewer than `count` may be removed.
    pub may_skip_starting: bool,
}

impl RemovalRanking {
    #[inline]
    fn for_each(self, mut visit: impl FnMut(RemovalCounts)) {
        let (count, candidates) = (self.count, self.candidates);
        let is_any = self.order == DeletionOrder::Any;
        if self.may_skip_starting {
            for starting in 0..candidates.starting.min(count) + 1 {
                let max = candidates.available.min(count - starting);
                let min = max.min((count - starting).saturating_sub(candidates.failed));
                (min..if is_any { max } else { min } + 1)
                    .for_each(|available| visit(self.select_removal(available, starting)));
            }
            return;
        }
        let min = count.saturating_sub(candidates.starting.saturating_add(candidates.failed));
        let max_available = count.min(candidates.available);
        let max = if is_any { max_available } else { min };
        for available in min..max + 1 {
            let rest = count - available;
            let in_flight = if is_any { 0 } else { self.in_flight.min(rest) };
            let min_starting = rest.saturating_sub(candidates.failed).max(in_flight);
            (min_starting..rest.min(candidates.starting) + 1)
                .for_each(|starting| visit(self.select_removal(available, starting)));
        }
    }

    #[inline]
    fn select_removal(self, available: u16, starting: u16) -> RemovalCounts {
        let failed = (self.count - available - starting).min(self.candidates.failed);
        RemovalCounts::new(available, starting, failed)
    }
}

impl RemovalChoices {
    /// Calls `visit` with each alternative, or with an empty `RemovalCounts` if there is none.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(RemovalCounts)) {
        match self {
            Self::None => visit(RemovalCounts::default()),
            Self::Ranked(ranking) => ranking.for_each(visit),
            Self::Listed(list) => list.iter().copied().for_each(visit),
        }
    }

    /// Returns the alternative that `victims` identifies, which must exist.
    #[inline(always)]
    pub fn select_removal(&self, victims: VictimCounts) -> RemovalCounts {
        match self {
            Self::None => RemovalCounts::default(),
            Self::Ranked(ranking) => ranking.select_removal(victims.available, victims.starting),
            Self::Listed(list) => {
                let found = list.iter().find(|&&removal| victims == removal.into());
                *found.expect("an enabled action selects a listed removal")
            }
        }
    }

    /// Returns the sorted alternatives, or an empty vector if none removes a Machine.
    pub fn to_vec(&self) -> Vec<RemovalCounts> {
        let mut list = Vec::new();
        self.for_each(|removal| list.push(removal));
        list.sort_unstable();
        if list == [RemovalCounts::default()] {
            list.clear();
        }
        list
    }
}

impl PartialEq for RemovalChoices {
    fn eq(&self, other: &Self) -> bool {
        self.to_vec() == other.to_vec()
    }
}

impl Serialize for RemovalChoices {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_vec().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RemovalChoices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let list = Option::<Vec<RemovalCounts>>::deserialize(deserializer)?.unwrap_or_default();
        match list.is_empty() {
            true => Ok(Self::None),
            false => Ok(Self::Listed(list.into())),
        }
    }
}
