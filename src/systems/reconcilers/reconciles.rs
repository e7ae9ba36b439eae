//! Runs reconciles in a session's suite, and caches them one API call at a time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::comparison::ReconcileInput;
use super::memo::Memo;
use super::objects::{Cluster, Object};
use super::position::{CallEffect, Continuation, Position, ReconcileStart};
use super::protocol::{CallAnswer, CallFault, Query, ReconcileAnswer, RecordedReconcile};
use super::session::Session;
use super::state::{Action, Task};
use crate::planner::protocol::lock_mutex;

/// Every reconcile up to this count runs twice, and then one in this many, to detect nondeterminism.
const RECONCILES_PER_REPEAT: u64 = 32;
const NONDETERMINISM_HINT: &str = "Common causes are package-level state, goroutines, random numbers \
    and map iteration order; see docs/reconcilers.md";

#[derive(Default)]
pub struct ReconcileCache {
    starts: Memo<ReconcileStart, Position>,
    calls: Memo<(Position, Option<CallFault>), CallEffect>,
    /// The reconciles that have not been compared with another build yet.
    pub inputs: Mutex<Vec<ReconcileInput>>,
    /// The number of distinct requests to run a reconcile.
    pub request_count: AtomicU64,
}

impl Session {
    /// Returns the position of the suspended reconcile of `task`, or else the start of a new one.
    pub fn find_position(&self, task: &Task, cluster: &Cluster) -> Option<Position> {
        match &task.position {
            Some(position) => Some(position.clone()),
            None => self.start_reconcile(task.describe_start(cluster), cluster),
        }
    }

    pub fn start_reconcile(&self, start: ReconcileStart, cluster: &Cluster) -> Option<Position> {
        let starts = &self.reconciles.starts;
        starts.get(&start, &[]).or_else(|| {
            self.run_reconcile(start.build_history(Vec::new()), None, cluster, &|answer| {
                let position = Position::from_start(start.clone(), get_continuation(answer, 0));
                starts
                    .insert(start.clone(), &[], &[], position)
                    .expect("a start has no reads")
            });
            starts.get(&start, &[])
        })
    }

    /// Returns the effect of the next call at `position`.
    pub fn execute_call(
        &self,
        position: &Position,
        fault: Option<CallFault>,
        cluster: &Cluster,
    ) -> Option<CallEffect> {
        let objects = cluster.get_objects(position.get_call()?.cached);
        let key = (position.clone(), fault);
        self.reconciles.calls.get(&key, &objects).or_else(|| {
            self.run_reconcile(position.build_history(), fault, cluster, &|_| {
                position.clone()
            });
            self.reconciles.calls.get(&key, &objects)
        })
    }

    /// Runs the rest of a reconcile again, and stops the suite unless that matches the cache.
    pub fn verify_position(&self, position: &Position, cluster: &Cluster) -> Option<()> {
        self.run_reconcile(position.build_history(), None, cluster, &|_| {
            position.clone()
        });
        Some(())
    }

    /// Continues `history` to the end of the reconcile, and caches each of the new calls.
    fn run_reconcile(
        &self,
        history: Vec<RecordedReconcile>,
        fault: Option<CallFault>,
        cluster: &Cluster,
        get_position: &dyn Fn(&ReconcileAnswer) -> Position,
    ) {
        let stale_cache = cluster.stale_cache.as_ref();
        let query = Query::Reconcile {
            history,
            fault,
            stale_kind: cluster.get_stale_kind(),
            stale_objects: stale_cache
                .map(|stale| stale.objects.clone())
                .unwrap_or_default(),
        };
        let index = self.reconciles.request_count.fetch_add(1, Relaxed);
        let is_repeated =
            index < RECONCILES_PER_REPEAT || index.is_multiple_of(RECONCILES_PER_REPEAT);
        for _ in 0..=u8::from(is_repeated) {
            if let Some((_, answer)) =
                self.send_query(&query, cluster.timer_count, &cluster.objects)
            {
                self.store_answer(&query, || {
                    self.store_calls(get_position(&answer), fault, cluster.clone(), &answer)
                });
            }
        }
    }

    fn store_calls(
        &self,
        mut position: Position,
        mut fault: Option<CallFault>,
        mut cluster: Cluster,
        answer: &ReconcileAnswer,
    ) -> Result<(), String> {
        for index in 0..=answer.calls.len() {
            let next = get_continuation(answer, index);
            if position.next != next {
                let [first, second] = [&position.next, &next].map(describe_continuation);
                return Err(describe_nondeterminism(&format!(
                    "a reconcile continued first with {first} and then with {second}"
                )));
            }
            let Some(CallAnswer {
                info,
                reads,
                writes,
            }) = answer.calls.get(index)
            else {
                break;
            };
            let (objects, writes) = (
                cluster.get_objects(info.cached),
                self.resolve_writes(writes)?,
            );
            let is_read = |object: &&Object| reads.iter().any(|read| read.matches(object));
            let read_objects = objects.iter().filter(is_read).cloned().collect();
            let effect = position.create_effect(
                fault,
                read_objects,
                Arc::clone(&writes),
                get_continuation(answer, index + 1),
            );
            let stored =
                self.reconciles
                    .calls
                    .insert((position, fault.take()), reads, &objects, effect);
            let Some(stored) = stored.ok().filter(|stored| stored.writes == writes) else {
                return Err(describe_nondeterminism(&format!(
                    "`{}` had two different effects",
                    info.name
                )));
            };
            writes
                .iter()
                .for_each(|write| cluster.objects.apply_write(write));
            position = stored.position;
        }
        Ok(())
    }

    /// Records a reconcile that `action` started on `cluster`, once for each distinct `end`.
    pub fn record_input(
        &self,
        start: ReconcileStart,
        cluster: Cluster,
        action: Action,
        end: &Position,
    ) {
        if start.memory.is_none() && end.mark_input_recorded() {
            lock_mutex(&self.reconciles.inputs).push(ReconcileInput {
                start,
                cluster,
                action,
            });
        }
    }
}

/// Returns what the reconcile in `answer` does after `index` calls.
fn get_continuation(answer: &ReconcileAnswer, index: usize) -> Continuation {
    match answer.calls.get(index) {
        Some(call) => Continuation::Call(call.info),
        None => Continuation::Return(answer.result.clone()),
    }
}

fn describe_continuation(continuation: &Continuation) -> String {
    match continuation {
        Continuation::Call(call) => format!("`{}`", call.name),
        Continuation::Return(result) => format!("`{}`", super::trace::describe_result(result)),
    }
}

pub fn describe_nondeterminism(evidence: &str) -> String {
    format!("is not deterministic: after the same responses, {evidence}. {NONDETERMINISM_HINT}")
}
