//! Assigns trace names to instances that a state only counts.

use std::collections::{BTreeMap, VecDeque};

use crate::model::{InstanceGroup, InstanceStatus};

/// Instance names by `Key`, the value that the state counts by, such as a set and a phase.
#[derive(Debug)]
pub struct InstanceNames<Key> {
    prefix: &'static str,
    created_count: usize,
    numbers_by_key: BTreeMap<Key, VecDeque<usize>>,
}

impl<Key: Ord + Copy> InstanceNames<Key> {
    /// Each name is `prefix` followed by a sequence number.
    pub fn new(prefix: &'static str) -> Self {
        Self {
            prefix,
            created_count: 0,
            numbers_by_key: BTreeMap::new(),
        }
    }

    /// Adds `count` instances under `key` and returns their names.
    pub fn create_instances(&mut self, key: Key, count: usize) -> Vec<String> {
        let numbers = self.created_count + 1..=self.created_count + count;
        self.created_count += count;
        let queue = self.numbers_by_key.entry(key).or_default();
        queue.extend(numbers.clone());
        numbers.map(|number| self.format_name(number)).collect()
    }

    /// Moves the first `count` instances of `from` to `to` (`None` deletes). Returns their names.
    pub fn move_instances(&mut self, from: Key, to: Option<Key>, count: usize) -> Vec<String> {
        let queue = self.numbers_by_key.entry(from).or_default();
        let numbers = Vec::from_iter(queue.drain(..count));
        if let Some(to) = to {
            self.numbers_by_key.entry(to).or_default().extend(&numbers);
        }
        Vec::from_iter(numbers.iter().map(|&number| self.format_name(number)))
    }

    /// Returns the snapshot group of the instances under `key`, or `None` if there are none.
    pub fn build_group(
        &self,
        key: Key,
        status: InstanceStatus,
        phase: &str,
    ) -> Option<InstanceGroup> {
        let numbers = self.numbers_by_key.get(&key)?.iter();
        let names = numbers.map(|&number| self.format_name(number));
        InstanceGroup::from_names(status, phase, names)
    }

    fn format_name(&self, number: usize) -> String {
        format!("{}{number}", self.prefix)
    }
}
