//! Identical processes of one command, each of which serves one thread at a time.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use serde::Serialize;

use super::pipes::ResponseTimeout;
use super::planner_process::{ChildProcess, ProcessSupervisor, format_excerpt, lock_mutex};
use super::write_line;
use crate::planner::StopReason;

/// A process is replaced after this much load, which bounds the memory that it leaks.
const MAX_LOAD: usize = 10_000;

/// After the first error or the deadline, the pool is stopped. Answers received before then remain
/// valid.
pub struct WorkerPool {
    supervisor: Arc<ProcessSupervisor>,
    role: &'static str,
    idle: Mutex<Vec<WorkerProcess>>,
    stop_reason: RwLock<Option<StopReason>>,
}

struct WorkerProcess {
    child: ChildProcess,
    load: usize,
}

/// Exclusive use of one process, which returns to the pool on drop.
pub struct Worker<'a> {
    pool: &'a WorkerPool,
    /// `None` after an error.
    process: Option<WorkerProcess>,
    timeout: ResponseTimeout,
}

impl WorkerPool {
    pub(super) fn new(supervisor: Arc<ProcessSupervisor>, role: &'static str) -> Self {
        Self {
            supervisor,
            role,
            idle: Mutex::default(),
            stop_reason: RwLock::default(),
        }
    }

    pub fn get_command(&self) -> &str {
        &self.supervisor.command
    }

    /// Returns the reason why the pool is stopped.
    pub fn get_stop_reason(&self) -> Option<StopReason> {
        *self
            .stop_reason
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Calls `run`, and keeps the pool from stopping until it returns.
    pub fn run_unless_stopped<T>(&self, run: impl FnOnce() -> T) -> Option<T> {
        let stop_reason = self
            .stop_reason
            .read()
            .unwrap_or_else(PoisonError::into_inner);
        stop_reason.is_none().then(run)
    }

    /// Stops the pool because the response to `request` is wrong.
    pub fn report_error(&self, message: &str, request: &[u8]) {
        let details = [("request", format_excerpt(request))];
        self.supervisor.store_error(message.to_owned(), &details);
        self.stop_pool();
    }

    fn stop_pool(&self) {
        let reason = match self.supervisor.is_timed_out() {
            true => StopReason::Deadline,
            false => StopReason::Failure,
        };
        let mut stop_reason = self
            .stop_reason
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        stop_reason.get_or_insert(reason);
    }

    /// Returns `None` if the pool is stopped.
    pub fn acquire_worker(&self) -> Option<Worker<'_>> {
        if !self.supervisor.admit_request() {
            self.stop_pool();
            return None;
        }
        self.create_worker(self.supervisor.timeout)
    }

    /// Returns a worker that ignores the deadline and earlier errors, to describe what was found.
    pub fn acquire_reporting_worker(&self) -> Option<Worker<'_>> {
        self.create_worker(ResponseTimeout {
            deadline: None,
            ..self.supervisor.timeout
        })
    }

    fn create_worker(&self, timeout: ResponseTimeout) -> Option<Worker<'_>> {
        let idle = lock_mutex(&self.idle).pop();
        let process = idle.or_else(|| {
            let child = self.supervisor.spawn_process(self.role)?;
            Some(WorkerProcess { child, load: 0 })
        });
        if process.is_none() {
            self.stop_pool();
        }
        Some(Worker {
            pool: self,
            process: Some(process?),
            timeout,
        })
    }

    pub(super) fn close_processes(&self) {
        for process in lock_mutex(&self.idle).drain(..) {
            self.supervisor.retire_process(process.child);
        }
    }
}

impl Worker<'_> {
    /// Returns the caller's data about this process, or `None` after an error.
    pub fn get_state<T: Any + Default + Send>(&mut self) -> Option<&mut T> {
        let state = &mut self.process.as_mut()?.child.state;
        state
            .get_or_insert_with(|| Box::new(T::default()))
            .downcast_mut()
    }

    pub fn add_load(&mut self, load: usize) {
        self.process
            .iter_mut()
            .for_each(|process| process.load += load);
    }

    /// Sends `request`, and passes the response line to `parse`. Any error stops the pool.
    pub fn exchange_line<T>(
        &mut self,
        request: &impl Serialize,
        mut parse: impl FnMut(&[u8]) -> Result<T, String>,
    ) -> Option<T> {
        let (mut line, mut parsed) = (Vec::new(), None);
        write_line(request, &mut line);
        let mut on_line = |response: &[u8]| parse(response).map(|value| parsed = Some(value));
        let pipes = &mut self.process.as_mut()?.child.pipes;
        if let Err(error) = pipes.exchange_lines(&line, 1, self.timeout, &mut on_line) {
            self.pool
                .supervisor
                .report_error(self.process.take()?.child, error, &line);
            self.pool.stop_pool();
            return None;
        }
        parsed
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        match self.process.take() {
            Some(process) if process.load < MAX_LOAD => lock_mutex(&self.pool.idle).push(process),
            Some(process) => self.pool.supervisor.retire_process(process.child),
            None => {}
        }
    }
}
