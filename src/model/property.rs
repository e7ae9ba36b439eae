//! Properties that are checked on a system.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKind {
    /// Violated if it is reported for any step or state.
    Safety,
    /// Violated by a deadlock or a fair cycle, as `System::progress` and `System::actor` define.
    Liveness,
    /// Reached if it is reported for any step or state. Shows that a bound does not hold vacuously.
    Witness,
}

/// A named safety property, liveness property or witness.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Property {
    /// A hash of `name`, so that lookups in `System::PROPERTIES` can be constant-folded, or the
    /// index of a dynamic property.
    pub(crate) id: u64,
    /// The name used in model files and reports.
    pub name: &'static str,
    /// Determines how the property is checked.
    pub kind: PropertyKind,
    /// A one-line statement of the property.
    pub description: &'static str,
}

impl Property {
    /// Creates a safety property. `name` must be unique within the system.
    pub const fn new_safety(name: &'static str, description: &'static str) -> Self {
        Self {
            id: crate::formatting::hash_fnv(name),
            name,
            kind: PropertyKind::Safety,
            description,
        }
    }

    /// Creates the safety property at `index` in `System::list_dynamic_properties`. Returns `None`
    /// if `index` is 32 or more.
    pub fn new_dynamic(
        index: usize,
        name: &'static str,
        description: &'static str,
    ) -> Option<Self> {
        let property = Self {
            id: index as u64,
            ..Self::new_safety(name, description)
        };
        property.get_dynamic_index().map(|_| property)
    }

    #[inline(always)]
    pub(crate) fn get_dynamic_index(self) -> Option<u64> {
        (self.id < 32).then_some(self.id)
    }

    /// Creates a witness. `name` must be unique within the system.
    pub const fn new_witness(name: &'static str, description: &'static str) -> Self {
        Self {
            kind: PropertyKind::Witness,
            ..Self::new_safety(name, description)
        }
    }
}

/// The only liveness property, shared by all systems.
pub const CONVERGES: Property = Property {
    kind: PropertyKind::Liveness,
    ..Property::new_safety(
        "converges",
        "in every fair execution, the rollout eventually completes and stays complete",
    )
};

/// Shared by all systems that have a planner.
pub const PLANNER_TOTAL: Property = Property::new_safety(
    "planner-total",
    "the planner returns a plan for every reachable input: no error, panic or negative count",
);
