//! Handle to the built-in or external planner that a system calls.

use std::sync::Arc;

use super::panics::{catch_panic, catch_panic_with};
use super::reasons::{Reason, ReasonSink};
use super::{PlannerError, PlannerKind, PlannerVersion};

/// Replaces a built-in planner with another process or a function under test.
pub trait ExternalPlanner<K: PlannerKind>: Send + Sync {
    fn compute_plan(&self, view: &K::View) -> Result<K::Plan, PlannerError>;

    fn explain_plan(&self, _view: &K::View) -> Vec<Reason> {
        Vec::new()
    }

    /// The shell command, if the planner runs as a process.
    fn command(&self) -> Option<&str> {
        None
    }

    /// Queues `view` for the next [`Self::flush_requests`].
    fn queue_request(&self, _view: &K::View) {}

    /// Sends all queued requests in one batch and caches the responses.
    fn flush_requests(&self) {}

    /// Whether the run timed out with a request pending. A [`PlannerError`] is then no violation.
    fn is_timed_out(&self) -> bool {
        false
    }
}

/// A panic in the function becomes a [`PlannerError`].
impl<K: PlannerKind, F> ExternalPlanner<K> for F
where
    F: Fn(&K::View) -> Result<K::Plan, PlannerError> + Send + Sync,
{
    fn compute_plan(&self, view: &K::View) -> Result<K::Plan, PlannerError> {
        catch_panic(&mut (), |()| self(view))
    }
}

/// The built-in or external planner of kind `K` that a system calls.
pub struct Planner<K: PlannerKind> {
    version: &'static PlannerVersion<K::Algorithm>,
    external: Option<Arc<dyn ExternalPlanner<K>>>,
}

impl<K: PlannerKind> Planner<K> {
    /// Returns the built-in planner `name`, if it is one of `K::VERSIONS`.
    pub fn from_name(name: &str) -> Option<Self> {
        let version = K::VERSIONS.iter().find(|version| version.name == name)?;
        let external = None;
        Some(Self { version, external })
    }

    /// Sends requests to `external` instead of the built-in algorithm.
    pub fn with_external(mut self, external: Arc<dyn ExternalPlanner<K>>) -> Self {
        self.external = Some(external);
        self
    }

    /// The built-in version that this planner runs or that `external` replaces.
    pub fn version(&self) -> &'static PlannerVersion<K::Algorithm> {
        self.version
    }

    /// The external planner that replaces the built-in algorithm, if any.
    pub fn external(&self) -> Option<&dyn ExternalPlanner<K>> {
        self.external.as_deref()
    }

    /// Returns the plan for `view`. A panic in the planner becomes a [`PlannerError`].
    pub fn compute_plan(&self, view: &K::View) -> Result<K::Plan, PlannerError> {
        match &self.external {
            None => self.compute_built_in_plan(view, &mut ()),
            Some(external) => external.compute_plan(view),
        }
    }

    /// Calls `callback` once with the plan for `view`. Avoids the copy that `compute_plan` makes.
    #[inline]
    pub fn with_plan(
        &self,
        view: &K::View,
        mut callback: impl FnMut(&Result<K::Plan, PlannerError>),
    ) {
        if let Some(external) = &self.external {
            return callback(&external.compute_plan(view));
        }
        let compute = || K::compute_plan(self.version.algorithm, view, &mut ());
        if catch_panic_with(compute, |plan| callback(plan)).is_err() {
            callback(&Err(PlannerError));
        }
    }

    /// [`Self::with_plan`] without `catch_unwind`, which costs more than a very small planner does.
    /// With `callback` inlined, a built-in planner's view and plan stay in registers.
    #[inline(always)]
    pub fn with_plan_inline<T>(
        &self,
        view: &K::View,
        callback: impl FnOnce(Result<K::Plan, PlannerError>) -> T,
    ) -> T {
        match &self.external {
            None => callback(K::compute_plan(self.version.algorithm, view, &mut ())),
            Some(external) => callback(external.compute_plan(&view.clone())),
        }
    }

    /// Returns the reasons for the plan for `view`, or for the planner error.
    pub fn explain_plan(&self, view: &K::View) -> Vec<Reason> {
        if let Some(external) = &self.external {
            return external.explain_plan(view);
        }
        let mut reasons = Vec::new();
        // Reasons recorded before an error still help to explain the error.
        let _ = self.compute_built_in_plan(view, &mut reasons);
        reasons
    }

    /// Runs the built-in algorithm even if `external` is set.
    pub fn compute_built_in_plan(
        &self,
        view: &K::View,
        reasons: &mut impl ReasonSink,
    ) -> Result<K::Plan, PlannerError> {
        let algorithm = self.version.algorithm;
        catch_panic(reasons, |reasons| K::compute_plan(algorithm, view, reasons))
    }
}

impl<K: PlannerKind> Default for Planner<K> {
    fn default() -> Self {
        let version = &K::VERSIONS[0];
        let external = None;
        Self { version, external }
    }
}

impl<K: PlannerKind> Clone for Planner<K> {
    fn clone(&self) -> Self {
        let external = self.external.clone();
        Self { external, ..*self }
    }
}
