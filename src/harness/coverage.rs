//! Finds the changed Go statements that no explored execution ran, from a unified diff and the
//! coverage profiles of the new build.

use std::collections::BTreeMap;
use std::path::Path;

use diffy::Line;
use diffy::patch_set::{ParseOptions, PatchSet};
use serde::Serialize;

use super::AcceptedRegressions;
use crate::input::{InputError, Origin, SourceFile};

/// The changed lines of each Go file, by path.
pub struct ChangedLines(BTreeMap<String, Vec<ChangedLine>>);

struct ChangedLine {
    /// In the new version. For a removal, that of the line after it.
    number: usize,
    text: String,
    is_removed: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeCoverage {
    /// The number of basic blocks that have a changed line.
    pub blocks: usize,
    /// The first changed line of each such block that did not run.
    pub unexecuted: Vec<ChangedStatement>,
    /// Changed files that have no block in the profiles.
    pub unmeasured_files: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ChangedStatement {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// Whether the `--accept` file lists it.
    pub accepted: bool,
}

impl ChangedStatement {
    /// Has no line number, so that an accepted statement stays accepted when it moves.
    pub fn format_key(&self) -> String {
        format!("{}: {}", self.file, self.text)
    }
}

/// Whether each block ran, by import path of the file and by `[line, column]` of its start and end.
type Profile = BTreeMap<String, BTreeMap<[[usize; 2]; 2], bool>>;

impl ChangedLines {
    pub fn from_file(path: &Path) -> Result<Self, InputError> {
        let (name, text) = read_text(path)?;
        let mut files = BTreeMap::new();
        // The parser rejects an empty diff.
        for patch in
            PatchSet::parse(&text, ParseOptions::unidiff()).filter(|_| !text.trim().is_empty())
        {
            let patch = patch.map_err(|error| {
                InputError::new(
                    &name,
                    Origin::File,
                    format!("expected a unified diff: {error}"),
                )
            })?;
            let Some(patch) = patch.patch().as_text() else {
                continue;
            };
            let path = patch.modified().unwrap_or_default();
            if path.ends_with(".go") && !path.ends_with("_test.go") {
                let lines = patch.hunks().iter().flat_map(list_changed_lines);
                files.insert(
                    path.strip_prefix("b/").unwrap_or(path).to_owned(),
                    lines.collect(),
                );
            }
        }
        Ok(Self(files))
    }

    /// Reads every profile in `directory`.
    pub fn measure_coverage(
        &self,
        directory: &Path,
        accepted: &AcceptedRegressions,
    ) -> Result<ChangeCoverage, InputError> {
        let (profile, mut coverage) = (read_profiles(directory)?, ChangeCoverage::default());
        for (file, lines) in &self.0 {
            let suffix = format!("/{file}");
            let matching = profile
                .iter()
                .filter(|(import_path, _)| format!("/{import_path}").ends_with(&suffix));
            let Some((_, blocks)) = matching.min_by_key(|(import_path, _)| import_path.len())
            else {
                coverage.unmeasured_files.push(file.clone());
                continue;
            };
            let mut changed_blocks = BTreeMap::new();
            for change in lines {
                let distance = |&[[start, _], [end, _]]: &[[usize; 2]; 2]| {
                    start.saturating_sub(change.number) + change.number.saturating_sub(end)
                };
                // A removed statement can be between blocks, and then belongs to the nearest one.
                let nearest = blocks
                    .keys()
                    .map(distance)
                    .min()
                    .filter(|_| change.is_removed);
                for block in blocks
                    .keys()
                    .filter(|block| distance(block) == nearest.unwrap_or(0))
                {
                    changed_blocks.entry(block).or_insert(change);
                }
            }
            for (block, change) in changed_blocks {
                coverage.blocks += 1;
                let mut statement = ChangedStatement {
                    file: file.clone(),
                    line: change.number,
                    text: change.text.clone(),
                    accepted: false,
                };
                statement.accepted = accepted.accepts_unexecuted(&statement);
                coverage
                    .unexecuted
                    .extend((!blocks[block]).then_some(statement));
            }
        }
        Ok(coverage)
    }
}

/// Returns each added line that has code, or else the first removed one if that was in a function.
fn list_changed_lines(hunk: &diffy::Hunk<str>) -> Vec<ChangedLine> {
    let has_code = |text: &str| !matches!(text.trim(), "" | "}") && !text.trim().starts_with("//");
    let (range, mut added, mut removed) = (hunk.new_range(), Vec::new(), None);
    let mut number = range.start() + usize::from(range.is_empty());
    for line in hunk.lines() {
        match *line {
            Line::Insert(text) if has_code(text) => added.push(ChangedLine {
                number,
                text: text.trim().to_owned(),
                is_removed: false,
            }),
            Line::Delete(text) if has_code(text) => removed = removed.or(Some((number, text))),
            _ => {}
        }
        number += usize::from(!matches!(line, Line::Delete(_)));
    }
    let removed =
        removed.filter(|(_, text)| added.is_empty() && text.starts_with(char::is_whitespace));
    added.extend(removed.map(|(number, text)| ChangedLine {
        number,
        text: format!("(removed) {}", text.trim()),
        is_removed: true,
    }));
    added
}

/// Returns the file's name, and its text with LF line endings.
fn read_text(path: &Path) -> Result<(String, String), InputError> {
    let SourceFile { name, bytes } = SourceFile::read(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok((name, text.replace("\r\n", "\n")))
}

fn read_profiles(directory: &Path) -> Result<Profile, InputError> {
    let create_error =
        |message: String| InputError::new(&directory.to_string_lossy(), Origin::File, message);
    let entries = std::fs::read_dir(directory).map_err(|error| create_error(error.to_string()))?;
    let paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    if paths.is_empty() {
        return Err(create_error(
            "contains no coverage profile; run NEW with -test.coverprofile=DIR/$$.out".to_owned(),
        ));
    }
    let mut profile = Profile::new();
    for path in paths {
        let (name, text) = read_text(&path)?;
        for (number, line) in (1..)
            .zip(text.lines())
            .filter(|(_, line)| !line.is_empty() && !line.starts_with("mode:"))
        {
            let message = "expected a line of a Go coverage profile: FILE:LINE.COLUMN,LINE.COLUMN STATEMENTS COUNT";
            let (file, numbers) = parse_block(line)
                .ok_or_else(|| InputError::new(&name, Origin::Line(number), message))?;
            let [
                start_line,
                start_column,
                end_line,
                end_column,
                statement_count,
                run_count,
            ] = numbers;
            if statement_count > 0 {
                let blocks = profile.entry(file.to_owned()).or_default();
                *blocks
                    .entry([[start_line, start_column], [end_line, end_column]])
                    .or_default() |= run_count > 0;
            }
        }
    }
    Ok(profile)
}

fn parse_block(line: &str) -> Option<(&str, [usize; 6])> {
    let (file, numbers) = line.trim_end().rsplit_once(':')?;
    let numbers = numbers
        .split(['.', ',', ' '])
        .map(|number| number.parse().ok());
    Some((file, numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROFILE: &str =
        "mode: set\nm/pkg/a.go:10.2,12.9 2 1\nm/pkg/a.go:12.9,14.3 1 0\nm/pkg/a.go:20.2,21.9 1 0\n";

    fn measure(hunks: &str, profiles: &[&str]) -> Result<(usize, Vec<String>), InputError> {
        let directory = tempfile::tempdir().unwrap();
        let patch = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&patch, format!("--- a/pkg/a.go\n+++ b/pkg/a.go\n{hunks}")).unwrap();
        for (index, profile) in profiles.iter().enumerate() {
            std::fs::write(directory.path().join(index.to_string()), profile).unwrap();
        }
        let changes = ChangedLines::from_file(patch.path())?;
        let coverage =
            changes.measure_coverage(directory.path(), &AcceptedRegressions::default())?;
        let unexecuted = coverage.unexecuted.iter().map(ChangedStatement::format_key);
        Ok((coverage.blocks, unexecuted.collect()))
    }

    #[test]
    fn lists_changed_blocks_that_no_process_executed() {
        let hunks = "@@ -10 +10 @@\n-a()\n+b()\n@@ -13 +13 @@\n-c()\n+d()\n";
        assert_eq!(
            measure(hunks, &[PROFILE]).unwrap(),
            (2, vec!["pkg/a.go: d()".to_owned()])
        );
        let second = "mode: set\r\nm/pkg/a.go:12.9,14.3 1 1\r\n";
        assert_eq!(measure(hunks, &[PROFILE, second]).unwrap(), (2, vec![]));
    }

    #[test]
    fn counts_a_removal_but_not_a_comment() {
        let removed = vec!["pkg/a.go: (removed) check()".to_owned()];
        assert_eq!(
            measure("@@ -19 +18,0 @@\n-\tcheck()\n", &[PROFILE]).unwrap(),
            (1, removed)
        );
        assert_eq!(
            measure("@@ -20,0 +21 @@\n+// why\n", &[PROFILE]).unwrap(),
            (0, vec![])
        );
    }

    #[test]
    fn ignores_a_removed_function() {
        let hunk = "@@ -18,3 +17,0 @@\n-func f() {\n-\tg()\n-}\n";
        assert_eq!(measure(hunk, &[PROFILE]).unwrap(), (0, vec![]));
    }

    #[test]
    fn rejects_missing_and_invalid_profiles() {
        let get_message = |profiles| {
            measure("@@ -1 +1 @@\n-a\n+b\n", profiles)
                .unwrap_err()
                .to_string()
        };
        assert!(get_message(&[]).contains("no coverage profile"));
        assert!(get_message(&["mode: set\nm/a.go:1.2\n"]).contains(":2"));
    }
}
