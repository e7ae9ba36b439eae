//! The API writes in which two builds of the same reconcilers differ.

use serde::Serialize;
use serde_json::value::RawValue;

use super::ApiWrite;

/// The result of running the same reconciles on two builds.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WriteComparison {
    /// The number of reconciles that the two builds ran, for the searches and the comparison.
    pub reconciles: u64,
    /// The number of distinct inputs that were compared.
    pub inputs: usize,
    /// The number of inputs for which the writes or the results differ.
    pub differing_inputs: usize,
    /// Sorted by controller and subject.
    pub differences: Vec<WriteDifference>,
}

/// One kind of write that differs, and the smallest input for which it does.
#[derive(Clone, Debug, Serialize)]
pub struct WriteDifference {
    pub controller: String,
    /// The verb, the kind and the first field that differs, such as `update Machine spec.version`.
    pub subject: String,
    /// The number of inputs with this difference.
    pub inputs: usize,
    pub combination: String,
    /// The reconciled object, as `NAMESPACE/NAME`.
    pub key: String,
    /// The faults that are part of the input.
    pub conditions: Vec<String>,
    /// Every object at the start of the reconcile.
    pub objects: Vec<Box<RawValue>>,
    pub old: ReconcileOutput,
    pub new: ReconcileOutput,
}

#[derive(Clone, Debug, Serialize)]
pub struct ReconcileOutput {
    pub writes: Vec<ApiWrite>,
    pub result: String,
}

impl WriteDifference {
    /// Orders inputs by faults, then by size. The last two parts only break ties.
    fn measure_input(&self) -> (usize, usize, usize, Vec<&str>, (&str, &[String])) {
        let objects = Vec::from_iter(self.objects.iter().map(|object| object.get()));
        let byte_count = objects.iter().map(|object| object.len()).sum();
        (
            self.conditions.len(),
            objects.len(),
            byte_count,
            objects,
            (&self.key, &self.conditions),
        )
    }
}

impl WriteComparison {
    /// Counts `difference`, and keeps its input if that is the smallest for its subject.
    pub fn add_difference(&mut self, mut difference: WriteDifference) {
        let key = (&difference.controller, &difference.subject);
        match self
            .differences
            .binary_search_by(|other| (&other.controller, &other.subject).cmp(&key))
        {
            Err(index) => self.differences.insert(index, difference),
            Ok(index) => {
                let stored = &mut self.differences[index];
                difference.inputs += stored.inputs;
                stored.inputs = difference.inputs;
                if difference.measure_input() < stored.measure_input() {
                    *stored = difference;
                }
            }
        }
    }

    /// Adds `other`, the comparison of the combination `name`.
    pub fn merge(&mut self, other: &Self, name: &str) {
        self.reconciles += other.reconciles;
        self.inputs += other.inputs;
        self.differing_inputs += other.differing_inputs;
        for difference in &other.differences {
            self.add_difference(WriteDifference {
                combination: name.to_owned(),
                ..difference.clone()
            });
        }
    }
}
