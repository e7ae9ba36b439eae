//! Runs each reconcile that either build reached on both builds, and compares their writes.

use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;
use serde_json::Value;

use super::field_diff::describe_write;
use super::objects::{Cluster, Object, Write};
use super::position::{Continuation, ReconcileStart};
use super::protocol::ReconcileResult;
use super::session::Session;
use super::state::Action;
use super::trace::{describe_fault, describe_result};
use crate::model::{ApiWrite, ReconcileOutput, WriteComparison, WriteDifference, WriteVerb};
use crate::planner::protocol::lock_mutex;

/// A reconcile that runs without preemption, in a new reconciler.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReconcileInput {
    pub start: ReconcileStart,
    pub cluster: Cluster,
    /// The step that started it, which may inject a fault.
    pub action: Action,
}

type Outcome = (Vec<Write>, ReconcileResult);

/// `sessions` is `[old, new]`.
pub fn compare_sessions(sessions: [&Session; 2]) -> WriteComparison {
    let take_inputs =
        |session: &Session| std::mem::take(&mut *lock_mutex(&session.reconciles.inputs));
    let inputs = IndexSet::<_>::from_iter(sessions.into_iter().flat_map(take_inputs));
    let mut comparison = WriteComparison::default();
    for input in inputs {
        let [Some(old), Some(new)] = sessions.map(|session| input.run_reconcile(session)) else {
            continue;
        };
        comparison.inputs += 1;
        if old != new {
            comparison.differing_inputs += 1;
            input
                .list_differences([old, new])
                .for_each(|difference| comparison.add_difference(difference));
        }
    }
    comparison.reconciles = sessions
        .iter()
        .map(|session| session.reconciles.request_count.swap(0, Relaxed))
        .sum();
    comparison
}

impl ReconcileInput {
    fn run_reconcile(&self, session: &Session) -> Option<Outcome> {
        let (mut cluster, mut writes) = (self.cluster.clone(), Vec::new());
        let mut position = session.start_reconcile(self.start.clone(), &cluster)?;
        loop {
            let call = match &position.next {
                Continuation::Call(call) => call,
                Continuation::Return(result) => return Some((writes, result.clone())),
            };
            let fault = self.action.action_type.get_call_fault();
            let effect = session.execute_call(
                &position,
                fault.filter(|_| call.name == self.action.target),
                &cluster,
            )?;
            effect
                .writes
                .iter()
                .for_each(|write| cluster.objects.apply_write(write));
            writes.extend(effect.writes.iter().cloned());
            position = effect.position;
        }
    }

    /// Returns one difference for each kind of write that only one build makes.
    fn list_differences(&self, outcomes: [Outcome; 2]) -> impl Iterator<Item = WriteDifference> {
        let to_value =
            |object: &Option<Object>| object.as_ref().map_or(Value::Null, Object::to_value);
        let outputs = outcomes.map(|(writes, result)| ReconcileOutput {
            writes: writes
                .iter()
                .map(|write| describe_write(&to_value(&write.before), &to_value(&write.after)))
                .collect(),
            result: describe_result(&result),
        });
        let [old, new] = outputs.each_ref().map(|output| &output.writes);
        let mut subjects = Vec::from_iter(
            old.iter()
                .filter(|write| !new.contains(write))
                .map(|write| describe_subject(write, new)),
        );
        subjects.extend(
            new.iter()
                .filter(|write| !old.contains(write))
                .map(|write| describe_subject(write, old)),
        );
        if subjects.is_empty() {
            subjects.push("the result, the order of writes or bookkeeping fields".to_owned());
        }
        subjects.sort();
        subjects.dedup();
        let (controller, key) = self.start.task.rsplit_once(' ').unwrap_or_default();
        let stale = self
            .cluster
            .get_stale_kind()
            .map(|kind| format!("the {kind} cache is stale"));
        let conditions = Vec::from_iter(describe_fault(self.action).into_iter().chain(stale));
        let objects = Vec::from_iter(
            self.cluster
                .objects
                .iter()
                .map(|object| object.json.clone()),
        );
        subjects.into_iter().map(move |subject| WriteDifference {
            controller: controller.to_owned(),
            subject,
            inputs: 1,
            combination: String::new(),
            key: key.to_owned(),
            conditions: conditions.clone(),
            objects: objects.clone(),
            old: outputs[0].clone(),
            new: outputs[1].clone(),
        })
    }
}

/// Names `write` and its first field that no write to the same object in `others` sets likewise.
fn describe_subject(write: &ApiWrite, others: &[ApiWrite]) -> String {
    let is_counterpart = |other: &&ApiWrite| {
        (other.verb, &other.kind, &other.name) == (write.verb, &write.kind, &write.name)
    };
    let counterparts = Vec::from_iter(others.iter().filter(is_counterpart));
    let is_shared = |change| {
        counterparts
            .iter()
            .any(|other| other.changes.contains(change))
    };
    let has_fields = !counterparts.is_empty() || write.verb == WriteVerb::Update;
    match write
        .changes
        .iter()
        .find(|change| has_fields && !is_shared(change))
    {
        Some(change) => format!("{} {} {}", write.verb, write.kind, change.field),
        None => format!("{} {}", write.verb, write.kind),
    }
}
