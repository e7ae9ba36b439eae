//! Non-blocking line I/O with a child process that may exit, hang or send invalid output.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;

const MAX_LINE_BYTES: usize = 4 << 20;
const STDERR_TAIL_BYTES: usize = 2000;
const CHUNK_BYTES: usize = 1 << 16;

#[derive(Debug)]
pub enum TransportError {
    Closed,
    Timeout,
    /// The run's deadline expired first. This is not a protocol error.
    DeadlineExceeded,
    LineTooLong,
    UnexpectedOutput,
    InvalidResponse(String),
}

#[derive(Clone, Copy, Debug)]
pub struct ResponseTimeout {
    /// Exceeding this duration for one response is a protocol error.
    pub per_response: Duration,
    pub deadline: Option<Instant>,
}

impl ResponseTimeout {
    pub(super) fn is_expired(self) -> bool {
        self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    fn compute_remaining_time(self, last_response: Instant) -> Result<Duration, TransportError> {
        let until_deadline = self.deadline.map(|end| end.duration_since(last_response));
        let (allowed, error) = match until_deadline.filter(|&time| time < self.per_response) {
            Some(until_deadline) => (until_deadline, TransportError::DeadlineExceeded),
            None => (self.per_response, TransportError::Timeout),
        };
        allowed.checked_sub(last_response.elapsed()).ok_or(error)
    }
}

/// The parent's ends of a child's stdio pipes. One `poll` loop serves all three, to avoid deadlock.
pub struct ChildPipes {
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    /// Output that has not been accepted as a response.
    pub unread: Vec<u8>,
    pub stderr_tail: Vec<u8>,
    chunk: Vec<u8>,
}

impl ChildPipes {
    pub fn new(child: &mut Child) -> io::Result<Self> {
        fn take_nonblocking<Pipe: AsFd>(pipe: &mut Option<Pipe>) -> io::Result<Option<Pipe>> {
            pipe.iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
            Ok(pipe.take())
        }
        Ok(Self {
            stdin: take_nonblocking(&mut child.stdin)?,
            stdout: take_nonblocking(&mut child.stdout)?,
            stderr: take_nonblocking(&mut child.stderr)?,
            unread: Vec::new(),
            stderr_tail: Vec::new(),
            chunk: vec![0; CHUNK_BYTES],
        })
    }

    /// Sends `requests` and reads `line_count` lines. On error, `unread` starts at the invalid
    /// line.
    pub fn exchange_lines(
        &mut self,
        mut requests: &[u8],
        mut line_count: usize,
        timeout: ResponseTimeout,
        on_line: &mut dyn FnMut(&[u8]) -> Result<(), String>,
    ) -> Result<(), TransportError> {
        let mut last_response = Instant::now();
        while line_count > 0 {
            self.write_requests(&mut requests);
            let remaining = timeout.compute_remaining_time(last_response)?;
            let mut searched = self.unread.len();
            self.poll_output(!requests.is_empty(), remaining);

            let (mut used, mut result) = (0, Ok(()));
            while line_count > 0
                && let Some(offset) = memchr::memchr(b'\n', &self.unread[searched..])
            {
                searched += offset + 1;
                result = on_line(&self.unread[used..searched - 1]);
                if result.is_err() {
                    break;
                }
                (used, line_count) = (searched, line_count - 1);
            }
            if used > 0 {
                self.unread.drain(..used);
                last_response = Instant::now();
            }
            result.map_err(TransportError::InvalidResponse)?;
            if self.unread.len() > MAX_LINE_BYTES {
                return Err(TransportError::LineTooLong);
            }
            if line_count > 0 && self.stdout.is_none() {
                return Err(TransportError::Closed);
            }
        }
        self.check_no_extra_output(requests.is_empty())
    }

    pub fn close_and_drain(&mut self, grace_period: Duration) -> Result<(), TransportError> {
        self.stdin = None;
        let started = Instant::now();
        while (self.stdout.is_some() || self.stderr.is_some())
            && self.unread.len() < MAX_LINE_BYTES
            && let Some(remaining) = grace_period.checked_sub(started.elapsed())
        {
            self.poll_output(false, remaining);
        }
        self.check_no_extra_output(true)
    }

    fn check_no_extra_output(&self, all_sent: bool) -> Result<(), TransportError> {
        let result = (all_sent && self.unread.is_empty()).then_some(());
        result.ok_or(TransportError::UnexpectedOutput)
    }

    fn write_requests(&mut self, requests: &mut &[u8]) {
        if let Some(stdin) = self.stdin.as_mut().filter(|_| !requests.is_empty()) {
            match stdin.write(requests) {
                Ok(written) => *requests = &requests[written..],
                Err(error) if is_transient(&error) => {}
                Err(_) => self.stdin = None,
            }
        }
    }

    /// Waits up to `timeout` for output, or if `is_sending` for writable stdin. Reads any output.
    fn poll_output(&mut self, is_sending: bool, timeout: Duration) {
        let stdin = self.stdin.as_ref().filter(|_| is_sending);
        let (stdout, stderr) = (self.stdout.as_ref(), self.stderr.as_ref());
        let mut watched = Vec::from_iter(stdin.map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        watched.extend(stdout.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        watched.extend(stderr.map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        // If `poll` is interrupted, the caller's loop retries.
        let _ = poll(&mut watched, Timespec::try_from(timeout).ok().as_ref());

        read_available_bytes(&mut self.stdout, &mut self.chunk, &mut self.unread);
        read_available_bytes(&mut self.stderr, &mut self.chunk, &mut self.stderr_tail);
        let surplus = self.stderr_tail.len().saturating_sub(STDERR_TAIL_BYTES);
        self.stderr_tail.drain(..surplus);
    }
}

fn read_available_bytes(pipe: &mut Option<impl Read>, chunk: &mut [u8], buffer: &mut Vec<u8>) {
    match pipe.as_mut().map(|pipe| pipe.read(chunk)) {
        Some(Ok(length @ 1..)) => buffer.extend_from_slice(&chunk[..length]),
        Some(Err(error)) if is_transient(&error) => {}
        _ => *pipe = None,
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
