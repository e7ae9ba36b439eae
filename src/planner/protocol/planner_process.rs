//! Manages the external planner processes of `--planner-cmd` for one run.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::external::PlannerConnection;
use super::pipes::{ChildPipes, ResponseTimeout, TransportError};
use super::process_group::ProcessGroup;
use super::worker_pool::WorkerPool;
use crate::planner::{Planner, PlannerKind, get_role};

/// Time for a process to finish writing its output before it is killed.
const GRACE_PERIOD: Duration = Duration::from_millis(250);
/// Time for a process to exit at the end of its input, which includes writing a coverage profile.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_EXCERPT_CHARS: usize = 600;

/// A command that serves planner requests. One process is spawned per role, on the first request.
pub struct PlannerProcess {
    supervisor: Arc<ProcessSupervisor>,
    connections: Mutex<BTreeMap<&'static str, Arc<PlannerConnection>>>,
    /// Set if a system talks to the command in its own protocol.
    service: OnceLock<(Arc<WorkerPool>, Arc<dyn Any + Send + Sync>)>,
}

impl PlannerProcess {
    /// `command` is run by `sh`. `timeout.deadline` must equal the searches' deadline, so that they
    /// discard results that depend on a timed-out request.
    pub fn new(command: &str, timeout: ResponseTimeout) -> Self {
        Self {
            supervisor: Arc::new(ProcessSupervisor {
                command: command.to_owned(),
                timeout,
                groups: Mutex::default(),
                error: OnceLock::new(),
                timed_out: AtomicBool::new(false),
            }),
            connections: Mutex::default(),
            service: OnceLock::new(),
        }
    }

    pub fn command(&self) -> &str {
        &self.supervisor.command
    }

    /// Routes the requests of `planner` to this command. Planners of one role share a cache.
    pub fn attach_planner<K: PlannerKind>(&self, planner: Planner<K>) -> Planner<K> {
        let connection = self.get_connection(get_role(planner.version().name));
        planner.with_external(connection)
    }

    /// Returns the value that `create` builds, once, around a pool of this command's processes.
    pub fn get_service<T: Any + Send + Sync>(
        &self,
        role: &'static str,
        create: impl FnOnce(Arc<WorkerPool>) -> T,
    ) -> Arc<T> {
        let (_, service) = self.service.get_or_init(|| {
            let pool = Arc::new(WorkerPool::new(Arc::clone(&self.supervisor), role));
            (Arc::clone(&pool), Arc::new(create(pool)))
        });
        let service = Arc::clone(service).downcast();
        service.expect("a command has one service type")
    }

    /// Whether the violations found before a protocol error remain valid.
    pub fn keeps_findings(&self) -> bool {
        self.service.get().is_some() && lock_mutex(&self.connections).is_empty()
    }

    fn get_connection(&self, role: &'static str) -> Arc<PlannerConnection> {
        let connect = || Arc::new(PlannerConnection::new(Arc::clone(&self.supervisor), role));
        let mut connections = lock_mutex(&self.connections);
        Arc::clone(connections.entry(role).or_insert_with(connect))
    }

    /// Checks determinism and terminates the processes. An error invalidates every verdict that
    /// used this planner: after a protocol error, all further requests return `PlannerError`.
    pub fn shut_down(&self) -> Result<(), ProtocolError> {
        for connection in lock_mutex(&self.connections).values() {
            connection.verify_and_close();
        }
        if let Some((pool, _)) = self.service.get() {
            pool.close_processes();
        }
        self.kill();
        self.supervisor.error.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether the deadline expired with a request pending, including during [`Self::shut_down`].
    pub fn is_timed_out(&self) -> bool {
        self.supervisor.is_timed_out()
    }

    /// Kills and reaps all processes.
    pub fn kill(&self) {
        let mut groups = lock_mutex(&self.supervisor.groups);
        groups.iter_mut().for_each(ProcessGroup::kill);
    }
}

/// Ignores poisoning.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// State shared by all connections to one command.
pub(super) struct ProcessSupervisor {
    pub command: String,
    pub timeout: ResponseTimeout,
    groups: Mutex<Vec<ProcessGroup>>,
    error: OnceLock<ProtocolError>,
    timed_out: AtomicBool,
}

pub(super) struct ChildProcess {
    pub pipes: ChildPipes,
    /// The data that a `Worker`'s user keeps about this process.
    pub state: Option<Box<dyn Any + Send>>,
    group_index: usize,
}

impl ProcessSupervisor {
    /// Returns false after a protocol error or the deadline. In the latter case, sets `timed_out`.
    pub fn admit_request(&self) -> bool {
        if self.timeout.is_expired() {
            self.timed_out.store(true, SeqCst);
        }
        !self.is_timed_out() && self.error.get().is_none()
    }

    pub fn is_timed_out(&self) -> bool {
        self.timed_out.load(SeqCst)
    }

    pub fn spawn_process(&self, role: &str) -> Option<ChildProcess> {
        let mut groups = lock_mutex(&self.groups);
        let group_index = groups.len();
        let group = ProcessGroup::spawn(&self.command, role);
        let pipes = group.and_then(|group| ChildPipes::new(&mut groups.push_mut(group).command));
        let report = |error| self.store_error(format!("could not be started: {error}"), &[]);
        let pipes = pipes.map_err(report).ok()?;
        Some(ChildProcess {
            pipes,
            state: None,
            group_index,
        })
    }

    /// Closes the stdin of `process`, and reports any extra output as a protocol error.
    pub fn close_process(&self, mut process: ChildProcess, last_request: &[u8]) {
        if let Err(error) = process.pipes.close_and_drain(EXIT_TIMEOUT) {
            self.report_error(process, error, last_request);
        }
    }

    /// Closes the stdin of `process`, and kills it if it has not exited after `EXIT_TIMEOUT`.
    pub fn retire_process(&self, mut process: ChildProcess) {
        let _ = process.pipes.close_and_drain(EXIT_TIMEOUT);
        lock_mutex(&self.groups)[process.group_index].kill();
    }

    pub fn report_error(&self, mut process: ChildProcess, error: TransportError, request: &[u8]) {
        let response = format_excerpt(&process.pipes.unread);
        let _ = process.pipes.close_and_drain(GRACE_PERIOD);
        let message = match error {
            TransportError::DeadlineExceeded => return self.timed_out.store(true, SeqCst),
            TransportError::Closed => {
                std::thread::sleep(GRACE_PERIOD / 10);
                let group = &mut lock_mutex(&self.groups)[process.group_index];
                match group.command.try_wait() {
                    Ok(Some(status)) => format!("exited before it responded ({status})"),
                    _ => "closed stdout before it responded".to_owned(),
                }
            }
            TransportError::Timeout => format!(
                "did not respond within {}; flush stdout after each line, or increase --planner-timeout",
                humantime::format_duration(self.timeout.per_response)
            ),
            TransportError::LineTooLong => "sent a response line longer than 4 MiB".to_owned(),
            TransportError::UnexpectedOutput => {
                "sent more response lines than it received requests".to_owned()
            }
            TransportError::InvalidResponse(message) => message,
        };
        let stderr = String::from_utf8_lossy(&process.pipes.stderr_tail);
        let details = [
            ("request", format_excerpt(request)),
            ("response", response),
            ("stderr", stderr.trim_end().to_owned()),
        ];
        self.store_error(message, &details);
    }

    pub fn store_error(&self, message: String, details: &[(&str, String)]) {
        let mut message = format!("the planner `{}` {message}", self.command);
        for (label, text) in details {
            let text = if text.is_empty() { "(empty)" } else { text };
            message += &format!("\n  {label:>8}: {}", text.replace('\n', "\n            "));
        }
        let _ = self.error.set(ProtocolError(message));
    }
}

pub(super) fn format_excerpt(bytes: &[u8]) -> String {
    let line = bytes.split(|&byte| byte == b'\n').next().unwrap_or(bytes);
    let line = String::from_utf8_lossy(line);
    match line.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into_owned(),
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProtocolError(String);
