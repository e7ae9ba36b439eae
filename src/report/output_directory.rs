//! The `--out` directory. Writes are atomic and never overwrite a file that the user edited.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind::AlreadyExists, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::json::write_json;
use crate::input::compute_fingerprint;
use crate::model::TraceFile;

const MAX_SLUG_LENGTH: usize = 100;
const CHECKSUM_PREFIX: &str = "rollcheck replaces this file unless it has been edited: ";

/// Held while a temporary file exists. Acquire it before exiting on a signal.
pub static WRITE_LOCK: Mutex<()> = Mutex::new(());

pub struct OutputDirectory {
    path: PathBuf,
    /// Last numeric suffix tried for each file name.
    last_suffixes: HashMap<String, usize>,
}

impl OutputDirectory {
    /// Creates `path` and its parents if they do not exist.
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Ok(Self {
            path: path.to_owned(),
            last_suffixes: HashMap::new(),
        })
    }

    /// Writes an HTML, Markdown or YAML file, with a checksum in a trailing comment. Overwrites an
    /// existing file only if its checksum is valid.
    pub fn save_file(&mut self, stem: &str, extension: &str, text: &str) -> io::Result<PathBuf> {
        let (open, close) = match extension {
            "html" | "md" => ("<!--", " -->"),
            _ => ("#", ""),
        };
        let marker = format!("{open} {CHECKSUM_PREFIX}");
        let append_checksum =
            |body: &str| format!("{body}{marker}{}{close}\n", compute_fingerprint(body));
        let is_generated = |old: &str| {
            let parts = old.rsplit_once(&marker);
            parts.is_some_and(|(body, _)| append_checksum(body) == old)
        };
        let text = append_checksum(&format!("{}\n", text.trim_end_matches('\n')));
        self.write_atomically(stem, extension, text.as_bytes(), is_generated)
    }

    /// JSON has no comments for a checksum, so a generated file is identified by its first key.
    pub fn save_json_report(&mut self, stem: &str, json: &str) -> io::Result<PathBuf> {
        let is_generated = |old: &str| old.split('"').nth(1) == Some("formatVersion");
        self.write_atomically(stem, "json", json.as_bytes(), is_generated)
    }

    /// Writes one counterexample, and returns its file name. An existing file with different
    /// content is kept, because it may be in use as a regression test.
    pub fn save_trace(&mut self, file: &TraceFile) -> io::Result<String> {
        let mut bytes = Vec::new();
        write_json(file, &mut bytes)?;
        let stem = format!("{}.{}", to_slug(&file.name), to_slug(&file.property));
        let is_identical = |old: &str| old.as_bytes() == bytes;
        let path = self.write_atomically(&stem, "trace.json", &bytes, is_identical)?;
        Ok(path.file_name().unwrap_or_default().display().to_string())
    }

    /// Writes to the first of `stem`, `stem-2`, … that is absent or satisfies `can_replace`.
    fn write_atomically(
        &mut self,
        stem: &str,
        extension: &str,
        bytes: &[u8],
        can_replace: impl Fn(&str) -> bool,
    ) -> io::Result<PathBuf> {
        let _lock = WRITE_LOCK.lock();
        let mut temporary =
            tempfile::Builder::new().make_in(&self.path, |path| File::create_new(path))?;
        temporary.write_all(bytes)?;
        let name = format!("{stem}.{extension}");
        let number = self.last_suffixes.entry(name.clone()).or_default();
        loop {
            *number += 1;
            let path = self.path.join(match *number {
                1 => name.clone(),
                number => format!("{stem}-{number}.{extension}"),
            });
            temporary = match temporary.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(failure) if failure.error.kind() == AlreadyExists => failure.file,
                Err(failure) => return Err(failure.error),
            };
            let is_file = fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file());
            if is_file && fs::read_to_string(&path).is_ok_and(|old| can_replace(&old)) {
                temporary.persist(&path)?;
                return Ok(path);
            }
        }
    }
}

/// Converts `name` to a portable, shell-safe file name of its last `MAX_SLUG_LENGTH` characters.
fn to_slug(name: &str) -> String {
    let name = name.replace('%', "pct");
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !["", "yaml"].contains(word)).collect();
    let slug = words.join("-");
    match slug[slug.len().saturating_sub(MAX_SLUG_LENGTH)..].trim_start_matches('-') {
        "" => "unnamed".to_owned(),
        slug => slug.to_owned(),
    }
}
