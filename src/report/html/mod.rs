//! `report.html`: a self-contained page that makes no network requests.
//! Data is embedded as JSON and inserted only as text nodes, which prevents HTML injection.

mod check;
mod comparison;
mod execution;
pub mod explorer;
mod page_data;
mod timeline;

use self::check::ModelEntryBuilder;
use self::page_data::{PageData, PageEntry};
use super::SavedFiles;
use super::conclusion::{format_conclusion, format_totals};
use super::messages::Severity::{Expected, Failure, Success, Undecided};
use super::section::{SectionBody, list_sections};
use crate::harness::{Registry, RunResult};

/// Limits the page's load time.
const MAX_ENTRIES: usize = 1_000;
const TEMPLATE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/link.js"),
    include_str!("page/chart.js"),
    include_str!("page/snapshot.js"),
    include_str!("page/player.js"),
    include_str!("page/replay.js"),
    include_str!("page/overview.js"),
    include_str!("page/list.js"),
    include_str!("page/explorer.js"),
    include_str!("page/page.js"),
);

pub fn build_page(result: RunResult, registry: &Registry, saved: &SavedFiles) -> PageData {
    let sections = list_sections(result);
    let mut builder = ModelEntryBuilder::new(registry, saved);
    let shown_sections = sections.iter().take(MAX_ENTRIES);
    let mut entries = Vec::from_iter(shown_sections.map(PageEntry::from_section));
    for (entry, section) in entries.iter_mut().zip(&sections) {
        match &section.content {
            SectionBody::Model(model) => builder.fill_entry(entry, model),
            SectionBody::Change(row) => comparison::fill_change_entry(entry, row, saved),
            SectionBody::Plans(comparison) => comparison::fill_plans_entry(entry, comparison),
            SectionBody::Rollout(rollout) => execution::fill_rollout_entry(entry, rollout),
            SectionBody::Replay(replayed) => execution::fill_replay_entry(entry, replayed),
        }
    }
    // Grids come last, so that each property's smallest trace has priority under the size limit.
    for (entry, section) in entries.iter_mut().zip(&sections) {
        if let SectionBody::Model(model) = &section.content {
            entry.grid = builder.build_grid(model, &mut entry.traces);
        }
    }
    let (severity, conclusion) = format_conclusion(result);
    PageData {
        severity,
        conclusion,
        totals: format_totals(result),
        skipped: result.group_omissions(),
        entries,
        more_entries: sections.len().saturating_sub(MAX_ENTRIES),
        statuses: match result {
            RunResult::Diff(_) => [
                (Failure, "worse"),
                (Expected, "accepted or unchanged"),
                (Success, "better"),
                (Undecided, "other"),
            ],
            _ => [
                (Failure, "failing"),
                (Undecided, "undecided"),
                (Expected, "expected or upstream race"),
                (Success, "passing"),
            ],
        },
        explorer: false,
    }
}

impl PageData {
    pub fn to_html(&self) -> String {
        // Escaping `<` prevents the data from closing its script element or opening a comment.
        let data = serde_json::to_string(self).expect("`Page` serializes to JSON");
        let (title, sources) = match self.explorer {
            true => ("Explorer", "'self'"),
            false => ("report", "'none'"),
        };
        TEMPLATE
            .replace("/*connect*/", sources)
            .replace("/*title*/", title)
            .replace("/*style*/", STYLE)
            .replace("/*script*/", SCRIPT)
            .replace("/*data*/", &data.replace('<', "\\u003c"))
    }
}
