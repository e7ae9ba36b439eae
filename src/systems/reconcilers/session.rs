//! One scenario of a suite, with every answer that the suite has given for it.
//!
//! A method returns `None` only if the answer is not cached and the suite has stopped. No answer is
//! cached after that, so each method remains a function of its arguments.

use std::hash::Hash;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use ustr::Ustr;

use super::memo::Memo;
use super::objects::{Cluster, Object, ObjectId, Selector, Write};
use super::protocol::{BoundRelaxation, Observation, Query, QueueItem, SetupAnswer, Violation};
use super::protocol::{WriteActor, WriteIds, WriteVerdict};
use super::reconciles::{ReconcileCache, describe_nondeterminism};
use super::state::State;
use super::suite::{QueryContext, Suite};
use super::{Config, Reconcilers};
use crate::model::{Property, System};
use crate::planner::StopReason;

type Writes = Arc<[Write]>;
type QueueItems = Arc<[QueueItem]>;

pub struct Session {
    pub suite: Arc<Suite>,
    scenario: String,
    replicas: u16,
    pub setup: SetupAnswer,
    /// The suite's own properties.
    pub invariants: Vec<Property>,
    pub initial_state: State,
    pub reconciles: ReconcileCache,
    answers: Answers,
}

/// A `u8` in a key is the timer count.
#[derive(Default)]
struct Answers {
    observations: Memo<u8, Arc<Observation>>,
    verdicts: Memo<(WriteIds, WriteActor, BoundRelaxation, u8), Arc<WriteVerdict>>,
    events: Memo<WriteIds, QueueItems>,
    initial_lists: Memo<(), QueueItems>,
    rules: Memo<(usize, ObjectId, u8), Writes>,
    edits: Memo<(usize, u8), Writes>,
}

impl Session {
    /// Runs the scenario's setup.
    pub fn start(suite: Arc<Suite>, config: &Config) -> Result<Self, String> {
        let mut session = Self {
            suite,
            scenario: config.scenario.clone(),
            replicas: config.replicas,
            setup: SetupAnswer::default(),
            invariants: Vec::new(),
            initial_state: State::default(),
            reconciles: ReconcileCache::default(),
            answers: Answers::default(),
        };
        // After the deadline, the scenario is reported as incomplete.
        (_, session.setup) = session
            .send_query(&Query::Setup, 0, &[])
            .unwrap_or_default();
        if let Some(StopReason::Failure) = session.suite.workers.get_stop_reason() {
            return Err("the suite failed".to_owned());
        }
        let setup = &session.setup;
        for (index, invariant) in setup.invariants.iter().enumerate() {
            let (name, description) = (invariant.name.as_str(), invariant.description.as_str());
            if session.find_property(invariant.name).is_some() {
                return Err(format!("the suite has two properties named {name}"));
            }
            let property = Property::new_dynamic(index, name, description);
            session
                .invariants
                .push(property.ok_or("the suite has more than 32 invariants")?);
        }
        let mut rule_names = ustr::UstrSet::default();
        if let Some(rule) = setup
            .rules
            .iter()
            .find(|rule| !rule_names.insert(rule.name))
        {
            return Err(format!("the suite has two rules named `{}`", rule.name));
        }
        let objects = setup
            .objects
            .iter()
            .map(|&id| session.suite.find_object(id));
        let state = &mut session.initial_state;
        state.cluster.objects = objects
            .collect::<Option<_>>()
            .ok_or("an initial object has no definition")?;
        for description in &setup.tasks {
            let task = state.get_task(description.name);
            task.queue.extend(description.queue.iter().copied());
            task.created_count = description.created_count;
        }
        state.remove_idle_tasks();
        Ok(session)
    }

    pub fn find_property(&self, name: Ustr) -> Option<Property> {
        let mut properties = Reconcilers::PROPERTIES.iter().chain(&self.invariants);
        properties.find(|property| name == property.name).copied()
    }

    pub fn is_failure(&self, rule_name: Ustr) -> bool {
        let mut rules = self.setup.rules.iter();
        rules.any(|rule| rule.name == rule_name && rule.actor == WriteActor::Failure)
    }

    pub fn create_context<'a>(
        &'a self,
        timer_count: u8,
        objects: &'a [Object],
    ) -> QueryContext<'a> {
        QueryContext {
            scenario: &self.scenario,
            replicas: self.replicas,
            timer_count,
            objects,
        }
    }

    pub fn send_query<Answer: DeserializeOwned>(
        &self,
        query: &Query,
        timer_count: u8,
        objects: &[Object],
    ) -> Option<(Vec<Selector>, Answer)> {
        let mut worker = self.suite.workers.acquire_worker()?;
        // Each reconcile leaks its reconciler's goroutines, so it counts towards the process's limit.
        worker.add_load(matches!(query, Query::Reconcile { .. }).into());
        self.suite.send_query(
            &mut worker,
            query,
            self.create_context(timer_count, objects),
        )
    }

    /// Returns the cached answer for `key` on `objects`, after asking the suite if there is none.
    fn get_answer<Key: Clone + Eq + Hash, Answer: DeserializeOwned, Stored: Clone>(
        &self,
        (memo, key): (&Memo<Key, Stored>, Key),
        (timer_count, objects): (u8, &[Object]),
        create_query: impl FnOnce() -> Query,
        convert_answer: impl FnOnce(Answer) -> Result<Stored, String>,
    ) -> Option<Stored> {
        memo.get(&key, objects).or_else(|| {
            let query = create_query();
            if let Some((reads, answer)) = self.send_query(&query, timer_count, objects) {
                self.store_answer(&query, || {
                    let stored = memo.insert(key.clone(), &reads, objects, convert_answer(answer)?);
                    stored.map(drop).map_err(|_| {
                        describe_nondeterminism(
                            "a rule, a watch or a property made different reads",
                        )
                    })
                });
            }
            memo.get(&key, objects)
        })
    }

    /// Calls `store` unless the suite has stopped, and stops it on an error.
    pub fn store_answer(&self, query: &Query, store: impl FnOnce() -> Result<(), String>) {
        if let Some(Err(message)) = self.suite.workers.run_unless_stopped(store) {
            let request = serde_json::to_vec(query).unwrap_or_default();
            self.suite.workers.report_error(
                &format!("in scenario {} {message}", self.scenario),
                &request,
            );
        }
    }

    pub fn resolve_writes(&self, ids: &[WriteIds]) -> Result<Writes, String> {
        let resolve_id = |id| match id {
            0 => Ok(None),
            _ => self
                .suite
                .find_object(id)
                .map(Some)
                .ok_or(format!("did not define object {id}")),
        };
        let resolve_write =
            |&[before, after]: &WriteIds| match (resolve_id(before)?, resolve_id(after)?) {
                (None, None) => Err("sent a write without an object".to_owned()),
                (before, after) => Ok(Write { before, after }),
            };
        ids.iter().map(resolve_write).collect()
    }

    fn check_violations(&self, violations: &[Violation]) -> Result<(), String> {
        let is_known = |name| self.find_property(name).is_some();
        match violations
            .iter()
            .find(|violation| !is_known(violation.property))
        {
            Some(violation) => Err(format!(
                "reported the undeclared property {}",
                violation.property
            )),
            None => Ok(()),
        }
    }

    pub fn observe_state(&self, cluster: &Cluster) -> Option<Arc<Observation>> {
        let entry = (&self.answers.observations, cluster.timer_count);
        self.get_answer(
            entry,
            (cluster.timer_count, &cluster.objects),
            || Query::Observe,
            |answer: Observation| {
                self.check_violations(&answer.violations)
                    .map(|()| Arc::new(answer))
            },
        )
    }

    /// `cluster` is the state before `write`.
    pub fn check_write(
        &self,
        write: &Write,
        actor: WriteActor,
        relaxation: BoundRelaxation,
        cluster: &Cluster,
    ) -> Option<Arc<WriteVerdict>> {
        let entry = (
            &self.answers.verdicts,
            (write.get_ids(), actor, relaxation, cluster.timer_count),
        );
        let create_query = || Query::Write {
            write: [write.before.clone(), write.after.clone()],
            actor,
            relaxation,
        };
        self.get_answer(
            entry,
            (cluster.timer_count, &cluster.objects),
            create_query,
            |answer: WriteVerdict| {
                self.check_violations(&answer.violations)
                    .map(|()| Arc::new(answer))
            },
        )
    }

    /// Returns the tasks that the watches enqueue for `event`. `cluster` is the state after it.
    pub fn map_event(&self, event: &Write, cluster: &Cluster) -> Option<QueueItems> {
        let create_query = || Query::Event {
            write: [event.before.clone(), event.after.clone()],
        };
        let entry = (&self.answers.events, event.get_ids());
        self.get_answer(
            entry,
            (0, &cluster.get_objects(true)),
            create_query,
            |items: Vec<QueueItem>| Ok(items.into()),
        )
    }

    /// Returns the tasks that a new process enqueues.
    pub fn map_initial_list(&self, cluster: &Cluster) -> Option<QueueItems> {
        let entry = (&self.answers.initial_lists, ());
        self.get_answer(
            entry,
            (0, &cluster.objects),
            || Query::Restart,
            |items: Vec<QueueItem>| Ok(items.into()),
        )
    }

    pub fn evaluate_rule(
        &self,
        index: usize,
        subject: &Object,
        cluster: &Cluster,
    ) -> Option<Writes> {
        let entry = (
            &self.answers.rules,
            (index, subject.id, cluster.timer_count),
        );
        let create_query = || Query::Rule {
            index,
            subject: subject.clone(),
        };
        self.get_answer(
            entry,
            (cluster.timer_count, &cluster.objects),
            create_query,
            |ids: Vec<_>| self.resolve_writes(&ids),
        )
    }

    pub fn evaluate_edit(&self, index: usize, cluster: &Cluster) -> Option<Writes> {
        let entry = (&self.answers.edits, (index, cluster.timer_count));
        self.get_answer(
            entry,
            (cluster.timer_count, &cluster.objects),
            || Query::Edit { index },
            |ids: Vec<_>| self.resolve_writes(&ids),
        )
    }
}
