//! Stores the findings of a run, and evicts traces that exceed a memory limit.

use std::collections::{BTreeSet, HashMap};

use crate::checker::estimate_trace_bytes;
use crate::model::{Finding, Findings};

/// Size in bytes, job index and property index of one property's traces. Ordered by size.
type TraceEntry = (usize, usize, usize);

/// Always keeps the smallest trace per model and property. Evicts the others, largest first, when
/// they exceed `max_bytes`.
#[derive(Default)]
pub struct TraceStore {
    pub findings: Vec<Option<Findings>>,
    max_bytes: usize,
    /// Keyed by model index and property name.
    smallest: HashMap<(usize, String), TraceEntry>,
    evictable: BTreeSet<TraceEntry>,
    evictable_bytes: usize,
    /// Every larger entry is evicted too, so the result is independent of job completion order.
    smallest_evicted: Option<TraceEntry>,
}

impl TraceStore {
    pub fn new(job_count: usize, max_bytes: usize) -> Self {
        Self {
            findings: vec![None; job_count],
            max_bytes,
            ..Self::default()
        }
    }

    pub fn insert(&mut self, job: usize, model: usize, findings: Findings) {
        for (key, previous) in self.measure_traces(job, model) {
            if self.evictable.remove(&previous) {
                self.evictable_bytes -= previous.0;
            } else {
                self.smallest.remove(&key);
            }
        }
        self.findings[job] = Some(findings);
        for (key, new) in self.measure_traces(job, model) {
            let smallest = self.smallest.entry(key).or_insert(new);
            if *smallest != new {
                let larger = std::mem::replace(smallest, new.min(*smallest)).max(new);
                self.evictable_bytes += larger.0;
                self.evictable.insert(larger);
            }
        }
        while let Some(&largest) = self.evictable.last()
            && (self.evictable_bytes > self.max_bytes
                || largest > self.smallest_evicted.unwrap_or(largest))
        {
            self.evict_traces(largest);
        }
    }

    fn measure_traces(&self, job: usize, model: usize) -> Vec<((usize, String), TraceEntry)> {
        let to_entry = |(index, finding): (usize, &Finding)| {
            let traces = finding.trace.iter().chain(&finding.worst_trace);
            let bytes = traces.map(estimate_trace_bytes).reduce(|a, b| a + b)?;
            Some(((model, finding.name.clone()), (bytes, job, index)))
        };
        let stored = self.findings[job].iter();
        let properties = stored.flat_map(|findings| &findings.properties);
        properties.enumerate().filter_map(to_entry).collect()
    }

    fn evict_traces(&mut self, entry @ (bytes, job, index): TraceEntry) {
        self.evictable.remove(&entry);
        self.evictable_bytes -= bytes;
        self.smallest_evicted = Some(entry.min(self.smallest_evicted.unwrap_or(entry)));
        if let Some(findings) = &mut self.findings[job] {
            let finding = &mut findings.properties[index];
            (finding.trace, finding.worst_trace) = (None, None);
        }
    }
}
