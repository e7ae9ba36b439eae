//! Reads a workload's rollout strategy, with the API server's defaults.

use super::{Kind, Object};
use crate::input::InputError;
use crate::kubernetes::rollout::IntOrPercent::{Count, Percent};
use crate::kubernetes::rollout::{bounds::RollingLimits, strategy::StrategyType};

impl Object {
    /// Returns the dotted path of the strategy, which differs by kind and API version.
    pub fn find_strategy_path(&self) -> &'static str {
        let mut paths = ["spec.rollout.strategy", "spec.updateStrategy"].into_iter();
        let path = paths.find(|path| self.get_path(path).is_set());
        path.unwrap_or("spec.strategy")
    }

    /// Returns the strategy's type, and the `maxSurge` and `maxUnavailable` that it implies.
    pub fn read_strategy(&self) -> Result<(StrategyType, RollingLimits), InputError> {
        let strategy = self.get_path(self.find_strategy_path());
        let create_limits = |max_surge, max_unavailable| RollingLimits {
            max_surge,
            max_unavailable,
        };
        let type_field = strategy.get_key("type");
        match type_field.read_string()?.as_deref() {
            None | Some("" | "RollingUpdate") => {}
            Some("Recreate") => {
                let limits = create_limits(Count(0), Percent(100));
                return Ok((StrategyType::Recreate, limits));
            }
            Some("OnDelete") => return Ok((StrategyType::OnDelete, RollingLimits::EXACT)),
            Some(name) => return Err(type_field.create_error(format!("unknown strategy `{name}`"))),
        }
        let mut limits = match Kind::from_name(&self.kind) {
            Kind::Deployment => create_limits(Percent(25), Percent(25)),
            Kind::MachineDeployment => create_limits(Count(1), Count(0)),
            _ => create_limits(Count(0), Count(1)),
        };
        let read_limit = |key| strategy.get_key("rollingUpdate").get_key(key).read_value();
        limits.max_surge = read_limit("maxSurge")?.unwrap_or(limits.max_surge);
        limits.max_unavailable = read_limit("maxUnavailable")?.unwrap_or(limits.max_unavailable);
        Ok((StrategyType::RollingUpdate, limits))
    }
}
