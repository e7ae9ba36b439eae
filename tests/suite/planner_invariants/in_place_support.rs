//! Generators for the planners that replace pods in place.

use arbitrary::{Result, Unstructured};
use rollcheck::kubernetes::rollout::pods::Phase;
use rollcheck::kubernetes::rollout::strategy::StrategyType;

use super::generators;

pub fn generate_pod_phase(bytes: &mut Unstructured) -> Result<Phase> {
    use Phase::{Ready, Starting, Terminating, TerminatingAvailable, Unscheduled};
    match generators::generate_rare_flag(bytes)? {
        true => bytes
            .choose(&[Unscheduled, Starting, Terminating, TerminatingAvailable])
            .copied(),
        false => Ok(Ready),
    }
}

pub fn generate_strategy(bytes: &mut Unstructured) -> Result<StrategyType> {
    Ok(match generators::generate_rare_flag(bytes)? {
        true => StrategyType::OnDelete,
        false => StrategyType::RollingUpdate,
    })
}
