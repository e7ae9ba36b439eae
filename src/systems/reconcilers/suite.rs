//! The external command that serves a suite, and the objects that its processes have defined.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use dashmap::DashMap;
use foldhash::fast::RandomState;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Config;
use super::objects::{Object, ObjectId, Selector};
use super::protocol::{Query, Request, Response};
use super::session::Session;
use crate::input::SourceFile;
use crate::model::ConfigError;
use crate::planner::protocol::{PlannerProcess, ServeError, Worker, WorkerPool, lock_mutex};
use crate::planner::{AnyPlanner, PlannerInfo, PlannerPlugin, StopReason};

const ROLE: &str = "reconcilers";
const NO_COMMAND: &str = "system reconcilers has no built-in planner: pass --planner reconcilers \
    --planner-cmd COMMAND, or run the suite's Go test";

pub const PLANNER: PlannerPlugin = PlannerPlugin {
    list_planners: || {
        let description = "an external suite of reconcilers; it has no built-in version";
        vec![PlannerInfo {
            name: ROLE,
            description,
        }]
    },
    serve: |_, _, _| Err(ServeError::Io(std::io::Error::other(NO_COMMAND))),
    create_planner: |name, process| {
        (name == ROLE).then(|| Arc::new(process.map(SuiteHandle::connect).unwrap_or_default()) as _)
    },
};

/// The IDs that one process has sent or received.
pub type SharedIds = HashSet<ObjectId, RandomState>;

pub struct Suite {
    pub workers: Arc<WorkerPool>,
    objects: DashMap<ObjectId, Object, RandomState>,
}

/// The scenario and the state that a query refers to.
#[derive(Clone, Copy, Default)]
pub struct QueryContext<'a> {
    pub scenario: &'a str,
    pub replicas: u16,
    pub timer_count: u8,
    pub objects: &'a [Object],
}

impl Suite {
    pub fn find_object(&self, id: ObjectId) -> Option<Object> {
        self.objects.get(&id).map(|object| object.clone())
    }

    /// Sends `query` to `worker`, and returns the reads and the answer. On failure, the pool has
    /// recorded the error.
    pub fn send_query<Answer: DeserializeOwned>(
        &self,
        worker: &mut Worker,
        query: &Query,
        context: QueryContext,
    ) -> Option<(Vec<Selector>, Answer)> {
        let shared_ids = worker.get_state::<SharedIds>()?;
        let mut new_objects = query.list_objects();
        new_objects.extend(context.objects);
        new_objects.retain(|object| shared_ids.insert(object.id));
        for &object in &new_objects {
            // In a comparison, the object may come from the other suite.
            self.objects
                .entry(object.id)
                .or_insert_with(|| object.clone());
        }
        let request = Request {
            query,
            scenario: context.scenario,
            replicas: context.replicas,
            timers: context.timer_count,
            objects: context.objects,
            definitions: new_objects.iter().map(|object| &*object.json).collect(),
        };
        let mut defined_ids = Vec::new();
        let result = worker.exchange_line(&request, |line| {
            let response: Response<Answer> = serde_json::from_slice(line)
                .map_err(|error| format!("sent an invalid response: {error}"))?;
            if let Some(error) = response.error {
                return Err(format!("failed: {error}"));
            }
            for json in response.definitions {
                let object = Object::parse(json)
                    .map_err(|error| format!("defined an invalid object: {error}"))?;
                defined_ids.push(object.id);
                self.objects.entry(object.id).or_insert(object);
            }
            Ok((
                response.reads,
                response.answer.ok_or("sent a response without `answer`")?,
            ))
        });
        worker.get_state::<SharedIds>()?.extend(defined_ids);
        result
    }
}

/// The planner of the role `reconcilers`. It is empty if no command was given.
#[derive(Clone, Default)]
pub struct SuiteHandle(Option<Arc<SuiteSessions>>);

struct SuiteSessions {
    suite: Arc<Suite>,
    /// Keyed by scenario and replicas. Combinations that differ in other keys share the answers.
    sessions: Mutex<HashMap<(String, u16), Arc<Session>>>,
}

impl SuiteHandle {
    fn connect(process: &PlannerProcess) -> Self {
        Self(Some(process.get_service(ROLE, |workers| SuiteSessions {
            suite: Arc::new(Suite {
                workers,
                objects: DashMap::default(),
            }),
            sessions: Mutex::default(),
        })))
    }

    pub fn open_session(&self, config: &Config) -> Result<Arc<Session>, ConfigError> {
        let connected = self
            .0
            .as_ref()
            .ok_or_else(|| ConfigError::new("system", NO_COMMAND))?;
        let mut sessions = lock_mutex(&connected.sessions);
        let key = (config.scenario.clone(), config.replicas);
        if let Some(session) = sessions.get(&key) {
            return Ok(Arc::clone(session));
        }
        let session = Session::start(Arc::clone(&connected.suite), config);
        let session = Arc::new(session.map_err(|message| ConfigError::new("scenario", message))?);
        sessions.insert(key, Arc::clone(&session));
        Ok(session)
    }
}

impl AnyPlanner for SuiteHandle {
    fn name(&self) -> &'static str {
        ROLE
    }

    fn create_built_in(&self, _: &str) -> Arc<dyn AnyPlanner> {
        Arc::new(self.clone())
    }

    fn is_external(&self) -> bool {
        false
    }

    fn command(&self) -> Option<&str> {
        Some(self.0.as_ref()?.suite.workers.get_command())
    }

    fn flush_requests(&self) {}

    fn get_stop_reason(&self) -> Option<StopReason> {
        self.0.as_ref()?.suite.workers.get_stop_reason()
    }
}

/// Returns one model for each scenario that `process` serves.
pub fn list_models(process: &PlannerProcess) -> Vec<SourceFile> {
    let request_models = || {
        let suite = &SuiteHandle::connect(process).0?.suite;
        suite.send_query::<Vec<Value>>(
            &mut suite.workers.acquire_worker()?,
            &Query::List,
            QueryContext::default(),
        )
    };
    let (_, models) = request_models().unwrap_or_default();
    Vec::from_iter(models.iter().map(|model| SourceFile {
        name: "the suite".to_owned(),
        bytes: model.to_string().into(),
    }))
}
