//! Text output of `audit` and `replay`, which each show given executions.

use std::io::{self, Write};

use super::trace::{MAX_STEPS, write_steps, write_trace};
use super::{BOLD, apply_style, write_block, write_paragraph};
use crate::formatting::{escape_unprintable, format_list};
use crate::harness::audit::{AuditReport, RolloutReport};
use crate::model::ReplayResult;
use crate::report::section::SectionBody;

pub fn write_audit(audit: &AuditReport, out: &mut dyn Write) -> io::Result<()> {
    for rollout in &audit.rollouts {
        write_block(out, |out| write_rollout(rollout, out))?;
    }
    for RolloutReport { name, faults, .. } in &audit.rollouts {
        let properties = Vec::from_iter(faults.iter().map(|violation| violation.property));
        if !properties.is_empty() {
            write_paragraph("failed", &format!("{name}: {}", properties.join(", ")), out)?;
        }
    }
    Ok(())
}

pub fn write_rollout(rollout: &RolloutReport, out: &mut dyn Write) -> io::Result<()> {
    let (style, summary) = apply_style(SectionBody::Rollout(rollout).format_summary());
    writeln!(out, "{BOLD}{}{BOLD:#}", escape_unprintable(&rollout.name))?;
    writeln!(out, "  {style}{summary}{style:#}")?;
    for violation in &rollout.faults {
        let (property, step) = (violation.property, violation.step + 1);
        let label = format!("{property} violated at step {step}");
        write_paragraph(label, &violation.message, out)?;
    }
    writeln!(out)?;

    let mut trace = rollout.trace.clone();
    // The last violation could otherwise fall in the omitted middle of a long trace.
    if let Some(last) = rollout.faults.last()
        && trace.steps.len() > MAX_STEPS
    {
        trace.steps.truncate(last.step + 1);
        trace.diagnosis.clear();
    }
    for (step, time) in trace.steps.iter_mut().zip(&rollout.times) {
        step.description.actor = format!("{time:8} {}", step.description.actor);
    }
    write_steps(&trace, out)
}

pub fn write_replay(replayed: &ReplayResult, out: &mut dyn Write) -> io::Result<()> {
    match replayed.violated {
        true => write_trace(&replayed.property, &replayed.trace, out)?,
        false => write_steps(&replayed.trace, out)?,
    }
    let steps = Vec::from_iter(replayed.impossible_steps.iter().map(usize::to_string));
    if !steps.is_empty() {
        let label = "stored steps that are no longer enabled";
        write_paragraph(label, &format_list(&steps), out)?;
    }
    Ok(())
}
