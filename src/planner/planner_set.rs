//! The planners that one system calls, indexed by role: a planner name without its version, such as
//! `capi-rolling`. Any built-in version or an external planner can implement a role.

use std::any::Any;
use std::sync::Arc;

use super::{ExternalPlanner, Planner, PlannerKind, PlannerPlugin, get_role};

/// A type-erased [`Planner`]. The last three methods forward to its external planner.
pub trait AnyPlanner: Any + Send + Sync {
    /// Name of the built-in planner that runs or is replaced.
    fn name(&self) -> &'static str;
    /// Creates the built-in planner `name`, which must have the same [`PlannerKind`].
    fn create_built_in(&self, name: &str) -> Arc<dyn AnyPlanner>;
    /// Whether an external command replaces a built-in planner.
    fn is_external(&self) -> bool;
    fn command(&self) -> Option<&str>;
    fn flush_requests(&self);
    /// Returns the reason why the planner has stopped responding.
    fn get_stop_reason(&self) -> Option<StopReason>;
}

impl<K: PlannerKind> AnyPlanner for Planner<K> {
    fn name(&self) -> &'static str {
        self.version().name
    }

    fn is_external(&self) -> bool {
        self.external().is_some()
    }

    fn command(&self) -> Option<&str> {
        self.external()?.command()
    }

    fn create_built_in(&self, name: &str) -> Arc<dyn AnyPlanner> {
        Arc::new(Self::from_name(name).expect("`name` is a version of this planner kind"))
    }

    fn flush_requests(&self) {
        self.external().inspect(|planner| planner.flush_requests());
    }

    fn get_stop_reason(&self) -> Option<StopReason> {
        let is_timed_out = self.external().is_some_and(ExternalPlanner::is_timed_out);
        is_timed_out.then_some(StopReason::Deadline)
    }
}

/// The reason why an external planner no longer responds.
#[derive(Clone, Copy, Debug)]
pub enum StopReason {
    Deadline,
    Failure,
}

/// Receives the planner requests that steps from a state would make.
pub trait RequestVisitor {
    /// Receives one request to `planner`. `view` builds it, and is called only if needed.
    fn visit_request<K: PlannerKind>(
        &mut self,
        planner: &Planner<K>,
        view: impl FnOnce() -> K::View,
    );
}

/// The planner for each role. A role with no configured planner uses the current built-in one.
#[derive(Clone, Default)]
pub struct PlannerSet {
    configured: Vec<Arc<dyn AnyPlanner>>,
    called: Vec<Arc<dyn AnyPlanner>>,
}

impl<K: PlannerKind> From<Planner<K>> for PlannerSet {
    fn from(planner: Planner<K>) -> Self {
        Self::default().with_planner(Arc::new(planner))
    }
}

impl PlannerSet {
    fn from_planners(planners: impl Iterator<Item = Arc<dyn AnyPlanner>>) -> Self {
        planners.fold(Self::default(), Self::with_planner)
    }

    /// Adds `planner`. If several planners have the same role, the first is used.
    pub fn with_planner(mut self, planner: Arc<dyn AnyPlanner>) -> Self {
        self.configured.push(planner);
        self
    }

    /// Returns the planner of kind `K` that the `planner` key selects, and marks it as called.
    pub fn select_planner<K: PlannerKind>(&mut self) -> Planner<K> {
        let first = self.configured.iter().find_map(downcast_planner::<K>);
        self.select_role(get_role(first.unwrap_or_default().name()))
    }

    /// Returns the configured planner of type `P`, which has no [`PlannerKind`], and marks it as
    /// called.
    pub(crate) fn select_instance<P: AnyPlanner + Clone>(&mut self) -> Option<P> {
        let mut configured = self.configured.iter();
        let planner =
            configured.find_map(|planner| (&**planner as &dyn Any).downcast_ref::<P>())?;
        self.called.push(Arc::new(planner.clone()));
        Some(planner.clone())
    }

    /// Returns the name of the planner that `select_planner` returns for the kind of `plugin`.
    pub fn find_selected_name(&self, plugin: &PlannerPlugin) -> &'static str {
        let mut names = self.configured.iter().map(|planner| planner.name());
        let name = names.find(|name| plugin.has_planner(name));
        name.unwrap_or_else(|| (plugin.list_planners)()[0].name)
    }

    /// Returns the planner for `role`, and marks it as called.
    pub fn select_role<K: PlannerKind>(&mut self, role: &str) -> Planner<K> {
        let planner = self.find_planner::<K>(role);
        if !self.is_called(role) {
            self.called.push(Arc::new(planner.clone()));
        }
        planner
    }

    /// Returns the planner for `role` without marking it as called.
    pub fn find_planner<K: PlannerKind>(&self, role: &str) -> Planner<K> {
        let mut configured = self.configured.iter().filter_map(downcast_planner::<K>);
        let planner = configured.find(|planner| get_role(planner.name()) == role);
        let planner = planner.or_else(|| Planner::from_name(role));
        planner.expect("`role` has this planner kind")
    }

    /// Iterates over the planners that the system has selected, in selection order.
    pub fn iter_planners(&self) -> impl Iterator<Item = &dyn AnyPlanner> {
        self.called.iter().map(|planner| &**planner)
    }

    /// Whether the system has selected a planner for `role`.
    pub fn is_called(&self, role: &str) -> bool {
        let mut called = self.iter_planners();
        called.any(|planner| get_role(planner.name()) == role)
    }

    /// Returns a copy with no planner marked as called, for use in another configuration.
    pub fn clone_configured(&self) -> Self {
        Self::from_planners(self.configured.iter().cloned())
    }

    /// Returns a copy without external planners.
    pub fn to_built_in(&self) -> Self {
        let planners = self.configured.iter();
        Self::from_planners(planners.map(|planner| planner.create_built_in(planner.name())))
    }

    /// Returns a copy in which `role` uses the current built-in planner.
    pub fn without_role(&self, role: &str) -> Self {
        let planners = self.configured.iter().cloned();
        Self::from_planners(planners.filter(|planner| get_role(planner.name()) != role))
    }

    /// Returns a copy in which every role uses the current built-in planner.
    pub fn to_upstream(&self) -> Self {
        let planners = self.configured.iter();
        Self::from_planners(planners.map(|other| other.create_built_in(get_role(other.name()))))
    }

    /// Whether every called planner is the current built-in version.
    pub fn is_upstream(&self) -> bool {
        let mut names = self.iter_planners().map(AnyPlanner::name);
        !self.has_external() && names.all(|name| get_role(name) == name)
    }

    /// Whether any called planner is external.
    pub fn has_external(&self) -> bool {
        self.iter_planners().any(AnyPlanner::is_external)
    }

    /// Sends the queued requests of each called external planner.
    pub fn flush_requests(&self) {
        self.iter_planners().for_each(AnyPlanner::flush_requests);
    }

    /// Returns the reason why a called planner has stopped responding.
    pub fn get_stop_reason(&self) -> Option<StopReason> {
        self.iter_planners().find_map(AnyPlanner::get_stop_reason)
    }
}

fn downcast_planner<K: PlannerKind>(planner: &Arc<dyn AnyPlanner>) -> Option<Planner<K>> {
    (&**planner as &dyn Any).downcast_ref().cloned()
}
