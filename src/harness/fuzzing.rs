//! Decodes fuzzer input: byte 0 selects a model, bytes 1-2 a combination, and the rest the actions.

use super::loader::RunInputs;
use crate::model::Verdict;

/// Returns the model index, the combination index and the remaining bytes.
fn decode_header<'a>(inputs: &RunInputs, bytes: &'a [u8]) -> Option<(usize, usize, &'a [u8])> {
    let (&[model, low, high], rest) = bytes.split_first_chunk().unwrap_or((&[0; 3], &[]));
    let model = usize::from(model).checked_rem(inputs.sweeps.len())?;
    let index = usize::from(u16::from_le_bytes([low, high]));
    Some((model, index % inputs.sweeps[model].combinations.len(), rest))
}

/// Runs the execution that `bytes` encode, and describes its first violation not in `expect`.
pub fn find_unexpected_violation(inputs: &RunInputs, bytes: &[u8]) -> Option<String> {
    let (model, combination, choices) = decode_header(inputs, bytes)?;
    let sweep = &inputs.sweeps[model];
    let combination = &sweep.combinations[combination];
    let is_unexpected = |name: &&str| sweep.info.expect.get(*name) != Some(&Verdict::Violated);
    let violated = combination.configured.run_fuzz_input(choices);
    let property = violated.into_iter().find(is_unexpected)?;
    let name = sweep.info.format_combination_name(&combination.position);
    Some(format!("{property} is violated in {name}"))
}

/// Reduces `inputs` to the combination that `bytes` select, and returns the remaining bytes.
pub fn select_combination<'a>(inputs: &mut RunInputs, bytes: &'a [u8]) -> &'a [u8] {
    let Some((model, combination, choices)) = decode_header(inputs, bytes) else {
        return &[];
    };
    let mut sweep = inputs.sweeps.swap_remove(model);
    sweep.combinations = vec![sweep.combinations.swap_remove(combination)];
    sweep.info.combinations = 1;
    inputs.sweeps = vec![sweep];
    choices
}
