//! Sends each distinct view to a planner process once, in batches, and caches the responses.
//! Requests and plans are type-erased, so that this is compiled once for all planner kinds.

use std::any::Any;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use dashmap::{DashMap, mapref::one::Ref};
use foldhash::fast::RandomState;

use super::messages::{parse_plan, parse_reasons, write_line};
use super::planner_process::{ChildProcess, ProcessSupervisor, format_excerpt, lock_mutex};
use super::view_key::ViewKey;
use crate::planner::{ExternalPlanner, PlannerError, PlannerKind, Reason};

type ResponseHandler<'a> =
    &'a mut dyn FnMut(&Arc<dyn ErasedRequest>, CachedResponse) -> Result<(), String>;

/// The determinism check repeats this many initial requests, then every `SAMPLE_INTERVAL`th.
const SAMPLE_PREFIX: usize = 16;
const SAMPLE_INTERVAL: usize = 50;
/// Many shards reduce contention, because readers also write to a shard's lock.
const SHARD_COUNT: usize = 512;

struct CachedResponse {
    plan: Box<dyn Any + Send + Sync>,
    /// Reasons are parsed from the line only when a trace needs them.
    line: Box<str>,
}

impl CachedResponse {
    fn get_plan<K: PlannerKind>(&self) -> &Result<K::Plan, PlannerError> {
        self.plan.downcast_ref().expect("a role has one kind")
    }
}

trait ErasedRequest: Send + Sync {
    fn key(&self) -> &ViewKey;
    fn write_line(&self, output: &mut Vec<u8>);
    fn parse_response(&self, line: &str) -> Result<CachedResponse, String>;
    fn has_same_plan(&self, left: &CachedResponse, right: &CachedResponse) -> bool;
}

struct TypedRequest<K: PlannerKind>(ViewKey, K::View);

impl<K: PlannerKind> ErasedRequest for TypedRequest<K> {
    fn key(&self) -> &ViewKey {
        &self.0
    }

    fn write_line(&self, output: &mut Vec<u8>) {
        write_line(&self.1, output);
    }

    fn parse_response(&self, line: &str) -> Result<CachedResponse, String> {
        let (plan, line) = (Box::new(parse_plan::<K>(&self.1, line)?), line.into());
        Ok(CachedResponse { plan, line })
    }

    fn has_same_plan(&self, left: &CachedResponse, right: &CachedResponse) -> bool {
        left.get_plan::<K>() == right.get_plan::<K>()
    }
}

pub(super) struct PlannerConnection {
    supervisor: Arc<ProcessSupervisor>,
    role: &'static str,
    cache: DashMap<ViewKey, CachedResponse, RandomState>,
    queued: Mutex<Vec<Arc<dyn ErasedRequest>>>,
    session: Mutex<PlannerSession>,
}

#[derive(Default)]
struct PlannerSession {
    process: Option<ChildProcess>,
    request_count: usize,
    sample: Vec<Arc<dyn ErasedRequest>>,
}

impl PlannerConnection {
    pub fn new(supervisor: Arc<ProcessSupervisor>, role: &'static str) -> Self {
        Self {
            supervisor,
            role,
            cache: DashMap::with_hasher_and_shard_amount(RandomState::default(), SHARD_COUNT),
            queued: Mutex::default(),
            session: Mutex::default(),
        }
    }

    /// Calls `on_response` for each of `requests`, until a protocol error or the deadline.
    fn send_requests(
        &self,
        process: &mut Option<ChildProcess>,
        requests: &[Arc<dyn ErasedRequest>],
        on_response: ResponseHandler,
    ) {
        if requests.is_empty() || !self.supervisor.admit_request() {
            return;
        }
        let spawn_process = || self.supervisor.spawn_process(self.role);
        let Some(mut running) = process.take().or_else(spawn_process) else {
            return;
        };
        let mut index = 0;
        let on_line = &mut |line: &[u8]| {
            let parsed = requests[index].parse_response(&String::from_utf8_lossy(line));
            let response = parsed.map_err(|error| format!("sent an invalid response: {error}"))?;
            on_response(&requests[index], response)?;
            index += 1;
            Ok(())
        };
        let (lines, pipes) = (serialize_requests(requests), &mut running.pipes);
        match pipes.exchange_lines(&lines, requests.len(), self.supervisor.timeout, on_line) {
            Ok(()) => *process = Some(running),
            Err(error) => {
                let request = serialize_requests(&requests[index.min(requests.len() - 1)..][..1]);
                self.supervisor.report_error(running, error, &request);
            }
        }
    }

    /// Sends all queued requests and `extra`, except those that are already cached.
    fn fill_cache(&self, extra: Option<Arc<dyn ErasedRequest>>) {
        let session = &mut *lock_mutex(&self.session);
        let mut requests = std::mem::take(&mut *lock_mutex(&self.queued));
        requests.extend(extra);
        let mut keys = HashSet::<_, RandomState>::default();
        requests.retain(|request| !self.cache.contains_key(request.key()));
        requests.retain(|request| keys.insert(request.key().clone()));
        self.send_requests(&mut session.process, &requests, &mut |request, response| {
            let count = session.request_count;
            if count < SAMPLE_PREFIX || count.is_multiple_of(SAMPLE_INTERVAL) {
                session.sample.push(Arc::clone(request));
            }
            session.request_count += 1;
            self.cache.insert(request.key().clone(), response);
            Ok(())
        });
    }

    fn get_response<K: PlannerKind>(
        &self,
        view: &K::View,
    ) -> Option<Ref<'_, ViewKey, CachedResponse>> {
        let key = ViewKey::new(view);
        self.cache.get(&key).or_else(|| {
            self.fill_cache(Some(Arc::new(TypedRequest::<K>(key.clone(), view.clone()))));
            self.cache.get(&key)
        })
    }

    /// Repeats a sample of the requests to check determinism, then closes the connection.
    pub fn verify_and_close(&self) {
        let session = &mut *lock_mutex(&self.session);
        let mut sample = std::mem::take(&mut session.sample);
        // Reversed, so that a stateful planner sees a different request history.
        sample.reverse();
        self.send_requests(&mut session.process, &sample, &mut |request, repeated| {
            let first = self.cache.get(request.key());
            match first.filter(|first| !request.has_same_plan(first, &repeated)) {
                Some(first) => Err(format!(
                    "is not deterministic: its first response to this request was {}",
                    format_excerpt(first.line.as_bytes())
                )),
                None => Ok(()),
            }
        });
        if let (Some(process), Some(last)) = (session.process.take(), sample.pop()) {
            let request = serialize_requests(&[last]);
            self.supervisor.close_process(process, &request);
        }
    }
}

fn serialize_requests(requests: &[Arc<dyn ErasedRequest>]) -> Vec<u8> {
    let mut lines = Vec::new();
    for request in requests {
        request.write_line(&mut lines);
    }
    lines
}

impl<K: PlannerKind> ExternalPlanner<K> for PlannerConnection {
    fn compute_plan(&self, view: &K::View) -> Result<K::Plan, PlannerError> {
        let response = self.get_response::<K>(view).ok_or(PlannerError)?;
        response.get_plan::<K>().clone()
    }

    fn explain_plan(&self, view: &K::View) -> Vec<Reason> {
        let response = self.get_response::<K>(view);
        response.map_or_else(Vec::new, |response| parse_reasons(&response.line))
    }

    fn command(&self) -> Option<&str> {
        Some(&self.supervisor.command)
    }

    fn queue_request(&self, view: &K::View) {
        let key = ViewKey::new(view);
        if !self.cache.contains_key(&key) {
            lock_mutex(&self.queued).push(Arc::new(TypedRequest::<K>(key, view.clone())));
        }
    }

    fn flush_requests(&self) {
        if !lock_mutex(&self.queued).is_empty() {
            self.fill_cache(None);
        }
    }

    fn is_timed_out(&self) -> bool {
        self.supervisor.is_timed_out()
    }
}
