//! The `--accept` file, which lists the regressions that `diff` tolerates.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;

use super::comparison::{DiffCase, DiffReport};
use super::coverage::ChangedStatement;
use crate::formatting::escape_unprintable;
use crate::input::{Diagnostic, InputError, Origin, SourceFile};

/// Lists the accepted statements, in place of a property.
const UNEXECUTED_KEY: &str = "changed-code-executed";

/// Maximum accepted excess, keyed by property and case name.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct AcceptedRegressions(
    Option<BTreeMap<String, Option<BTreeMap<String, AcceptedViolation>>>>,
);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(
    rename_all = "kebab-case",
    expecting = "expected a number, or `violated`"
)]
enum AcceptedViolation {
    /// For a property without a numeric bound.
    Violated,
    #[serde(untagged)]
    Excess(u32),
}

impl AcceptedRegressions {
    pub fn from_file(path: &Path) -> Result<Self, InputError> {
        let SourceFile { name, bytes } = SourceFile::read(path)?;
        serde_saphyr::from_reader(&bytes[..]).map_err(|error| {
            let line = error.location().map(|location| location.line());
            let origin = line.map_or(Origin::File, Origin::Line);
            let error = error.without_snippet();
            let cause = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let message =
                format!("{cause}; `rollcheck diff --out DIR` generates a valid accepted.yaml");
            Diagnostic::new(origin, message).with_file(&name)
        })
    }

    pub fn is_accepted(&self, property: &str, case: &DiffCase) -> bool {
        let find_entry = || self.0.as_ref()?.get(property)?.as_ref()?.get(&case.name);
        match find_entry() {
            Some(AcceptedViolation::Violated) => case.new == Some(0),
            Some(&AcceptedViolation::Excess(max_excess)) => case.new <= Some(max_excess.into()),
            None => false,
        }
    }

    pub fn accepts_unexecuted(&self, statement: &ChangedStatement) -> bool {
        let case = DiffCase {
            name: statement.format_key(),
            old: None,
            new: Some(0),
        };
        self.is_accepted(UNEXECUTED_KEY, &case)
    }

    /// Writes an `--accept` file that accepts every regression in `comparison`.
    pub fn write_yaml(comparison: &DiffReport, out: &mut dyn Write) -> io::Result<()> {
        let mut excess_by_property: BTreeMap<&str, BTreeMap<String, i64>> = BTreeMap::new();
        let failures = comparison.broken.iter().chain(&comparison.worsened);
        for change in failures.chain(&comparison.accepted) {
            let cases = excess_by_property.entry(&change.property).or_default();
            for case in &change.cases {
                cases.insert(case.name.clone(), case.new.unwrap_or(0));
            }
        }
        for statement in comparison
            .coverage
            .iter()
            .flat_map(|coverage| &coverage.unexecuted)
        {
            let cases = excess_by_property.entry(UNEXECUTED_KEY).or_default();
            cases.insert(statement.format_key(), 0);
        }
        let [old, new] = [&comparison.old, &comparison.new].map(|name| escape_unprintable(name));
        writeln!(
            out,
            "# For `rollcheck diff --accept`: maximum accepted violation of each bound by {new}, compared with {old}."
        )?;
        // A JSON string is also a valid YAML string.
        let quote = |text: &str| serde_json::Value::from(text);
        for (property, cases) in excess_by_property {
            writeln!(out, "{}:", quote(property))?;
            for (name, excess) in cases {
                match excess {
                    0 => writeln!(out, "  {}: violated", quote(&name))?,
                    _ => writeln!(out, "  {}: {excess}", quote(&name))?,
                }
            }
        }
        Ok(())
    }
}
