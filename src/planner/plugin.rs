//! Type-erased registration of a planner kind.

use std::io::{Read, Write};
use std::sync::Arc;

use super::protocol::{self, PlannerProcess, ServeError};
use super::{AnyPlanner, Planner, PlannerKind};

/// A registered [`PlannerKind`].
#[derive(Clone, Copy)]
pub struct PlannerPlugin {
    /// Lists the built-in planners, the default first.
    pub(crate) list_planners: fn() -> Vec<PlannerInfo>,
    /// Serves the named built-in planner until the end of the input.
    pub(crate) serve: ServeFn,
    /// Creates the named planner, backed by the [`PlannerProcess`] if one is passed.
    pub(crate) create_planner: PlannerFactory,
}

type ServeFn = fn(&str, &mut dyn Read, &mut dyn Write) -> Result<(), ServeError>;
type PlannerFactory = fn(&str, Option<&PlannerProcess>) -> Option<Arc<dyn AnyPlanner>>;

#[derive(Clone, Copy, Debug)]
pub struct PlannerInfo {
    pub name: &'static str,
    pub description: &'static str,
}

impl PlannerPlugin {
    /// Registers the planner kind `K`.
    pub const fn new<K: PlannerKind>() -> Self {
        Self {
            list_planners: list_planners::<K>,
            serve: protocol::serve_planner::<K>,
            create_planner: create_planner::<K>,
        }
    }

    pub(crate) fn has_planner(&self, name: &str) -> bool {
        let planners = (self.list_planners)();
        planners.iter().any(|planner| planner.name == name)
    }
}

fn list_planners<K: PlannerKind>() -> Vec<PlannerInfo> {
    Vec::from_iter(K::VERSIONS.iter().map(|version| PlannerInfo {
        name: version.name,
        description: version.description,
    }))
}

fn create_planner<K: PlannerKind>(
    name: &str,
    process: Option<&PlannerProcess>,
) -> Option<Arc<dyn AnyPlanner>> {
    let planner = Planner::<K>::from_name(name)?;
    Some(Arc::new(match process {
        Some(process) => process.attach_planner(planner),
        None => planner,
    }))
}
