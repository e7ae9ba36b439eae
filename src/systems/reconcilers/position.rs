//! Positions within a reconcile. A reconciler's local variables cannot be copied, so a position is
//! the list of calls that led to it, with the objects that each one read.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use ustr::Ustr;

use super::objects::{Object, Write};
use super::protocol::{CallFault, CallInfo, ReconcileResult, RecordedCall, RecordedReconcile};

/// Everything that a reconcile depends on before its first API call.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReconcileStart {
    pub task: Ustr,
    pub payload: Ustr,
    pub created_count: u16,
    pub timer_count: u8,
    pub stale_kind: Option<Ustr>,
    /// The end of the previous reconcile, if the same reconciler runs this one.
    pub memory: Option<Position>,
}

/// What a reconcile does next.
#[derive(Debug, PartialEq, Eq)]
pub enum Continuation {
    Call(CallInfo),
    Return(ReconcileResult),
}

/// Equality is identity: the session creates one position for each distinct history.
#[derive(Clone)]
pub struct Position(Arc<PositionData>);

pub struct PositionData {
    id: u64,
    origin: Origin,
    pub next: Continuation,
    /// Whether a call of this reconcile has changed an object.
    pub has_written: bool,
    is_input_recorded: AtomicBool,
}

enum Origin {
    Start(ReconcileStart),
    Call {
        previous: Position,
        fault: Option<CallFault>,
        read_objects: Box<[Object]>,
    },
}

/// The effect of one API call, and the position after it.
#[derive(Clone)]
pub struct CallEffect {
    pub writes: Arc<[Write]>,
    pub position: Position,
}

impl Position {
    fn new(origin: Origin, next: Continuation, has_written: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(PositionData {
            id: NEXT_ID.fetch_add(1, Relaxed),
            origin,
            next,
            has_written,
            is_input_recorded: AtomicBool::new(false),
        }))
    }

    pub fn from_start(start: ReconcileStart, next: Continuation) -> Self {
        Self::new(Origin::Start(start), next, false)
    }

    /// Returns the effect of the next call, given what the suite observed for it.
    pub fn create_effect(
        &self,
        fault: Option<CallFault>,
        read_objects: Box<[Object]>,
        writes: Arc<[Write]>,
        next: Continuation,
    ) -> CallEffect {
        let origin = Origin::Call {
            previous: self.clone(),
            fault,
            read_objects,
        };
        let position = Self::new(origin, next, self.has_written || !writes.is_empty());
        CallEffect { writes, position }
    }

    pub fn get_start(&self) -> &ReconcileStart {
        let mut position = self;
        loop {
            match &position.origin {
                Origin::Start(start) => return start,
                Origin::Call { previous, .. } => position = previous,
            }
        }
    }

    pub fn get_call(&self) -> Option<&CallInfo> {
        match &self.next {
            Continuation::Call(call) => Some(call),
            Continuation::Return(_) => None,
        }
    }

    /// Returns true only the first time that it is called for this position.
    pub fn mark_input_recorded(&self) -> bool {
        !self.is_input_recorded.swap(true, Relaxed)
    }

    /// Returns the reconciles that lead to this position in one reconciler, oldest first.
    pub fn build_history(&self) -> Vec<RecordedReconcile> {
        let (mut position, mut calls) = (self, Vec::new());
        loop {
            match &position.origin {
                Origin::Start(start) => {
                    calls.reverse();
                    return start.build_history(calls);
                }
                Origin::Call {
                    previous,
                    fault,
                    read_objects,
                } => {
                    calls.extend(previous.get_call().map(|call| RecordedCall {
                        name: call.name,
                        fault: *fault,
                        objects: read_objects.to_vec(),
                    }));
                    position = previous;
                }
            }
        }
    }
}

impl ReconcileStart {
    pub fn build_history(&self, calls: Vec<RecordedCall>) -> Vec<RecordedReconcile> {
        let mut history = self
            .memory
            .as_ref()
            .map_or(Vec::new(), Position::build_history);
        history.push(RecordedReconcile {
            task: self.task,
            payload: self.payload,
            created_count: self.created_count,
            timers: self.timer_count,
            stale_kind: self.stale_kind,
            calls,
        });
        history
    }
}

impl std::ops::Deref for Position {
    type Target = PositionData;

    fn deref(&self) -> &PositionData {
        &self.0
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Position {}

impl Hash for Position {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "position {} before {:?}", self.id, self.next)
    }
}
