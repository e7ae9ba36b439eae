//! The object kinds that take part in a rollout.

use std::fmt;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

/// A workload kind, or the kind of an object that a workload owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    MachineDeployment,
    ReplicaSet,
    MachineSet,
    Pod,
    Machine,
    #[serde(other)]
    Other,
}

impl Kind {
    pub fn from_name(name: &str) -> Self {
        Self::deserialize(StrDeserializer::<Error>::new(name)).unwrap_or(Self::Other)
    }

    pub fn is_workload(self) -> bool {
        self <= Self::MachineDeployment
    }

    /// Returns the intermediate owner kind between this workload and its instances, if any.
    pub fn get_replica_set_kind(self) -> Option<Self> {
        match self {
            Self::Deployment => Some(Self::ReplicaSet),
            Self::MachineDeployment => Some(Self::MachineSet),
            _ => None,
        }
    }

    pub fn get_instance_kind(self) -> Self {
        match self {
            Self::MachineDeployment => Self::Machine,
            _ => Self::Pod,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
