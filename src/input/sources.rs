//! Finds and reads input files.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{collections::HashMap, fs::File};

use walkdir::{DirEntry, WalkDir};

use super::error::{InputError, Origin};

/// Size limit for a file that is read into memory.
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct SourceFile {
    /// The name shown in messages and reports.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl SourceFile {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let InputStream { name, reader } = InputStream::open(path)?;
        let mut bytes = Vec::new();
        let message = match reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes) {
            Err(error) => error.to_string(),
            Ok(length) if length as u64 <= MAX_FILE_BYTES => return Ok(Self { name, bytes }),
            Ok(_) => format!("file exceeds the limit of {} MiB", MAX_FILE_BYTES >> 20),
        };
        Err(InputError::new(&name, Origin::File, message))
    }
}

/// An open file, read incrementally and without a size limit.
pub struct InputStream<'a> {
    pub name: String,
    pub(crate) reader: Box<dyn Read + 'a>,
}

impl InputStream<'_> {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        let name = path.display().to_string();
        let (name, reader): (_, Box<dyn Read>) = match name.as_str() {
            "-" => ("stdin".to_owned(), Box::new(io::stdin())),
            _ => match File::open(path) {
                Ok(file) => (name, Box::new(file)),
                Err(error) => return Err(InputError::new(&name, Origin::File, error)),
            },
        };
        Ok(Self { name, reader })
    }
}

impl<'a> From<&'a SourceFile> for InputStream<'a> {
    fn from(source: &'a SourceFile) -> Self {
        let name = source.name.clone();
        let reader = Box::new(source.bytes.as_slice());
        Self { name, reader }
    }
}

/// Returns the non-hidden YAML and JSON files under `path` by name, or `path` if it is a file.
pub fn find_input_files(path: &Path) -> Result<Vec<PathBuf>, InputError> {
    find_files(path, &["yaml", "yml", "json"])
}

/// Like [`find_input_files`], for the given `extensions`.
pub fn find_files(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, InputError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let has_extension = |file: &Path| {
        let actual = file.extension().unwrap_or_default();
        let mut accepted = extensions.iter();
        accepted.any(|extension| actual.eq_ignore_ascii_case(extension))
    };
    // A dangling symlink is an error only if it would have been read.
    let is_ignorable_link = |link: &Path| {
        let name = link.file_name().unwrap_or_default();
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        link.is_symlink() && (is_hidden || !link.exists() && !has_extension(link))
    };
    let create_error =
        |file: &Path, message| InputError::new(&file.to_string_lossy(), Origin::File, message);
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !entry.is_hidden();
    let is_input = |entry: &DirEntry| entry.file_type().is_file() && has_extension(entry.path());
    let mut entries = entries.into_iter().filter_entry(is_visible);
    let mut files = Vec::new();
    let mut first_paths = HashMap::<_, PathBuf>::new();
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                let directory = entry.into_path();
                let canonical = std::fs::canonicalize(&directory)
                    .map_err(|error| create_error(&directory, error.to_string()))?;
                match first_paths.get(&canonical) {
                    None => _ = first_paths.insert(canonical, directory),
                    Some(first) if directory.starts_with(first) => {
                        let message = format!("symlink cycle to {}", first.display());
                        return Err(create_error(&directory, message));
                    }
                    // Symlinks can create exponentially many paths to one directory.
                    Some(_) => entries.skip_current_dir(),
                }
            }
            Ok(entry) if is_input(&entry) => files.push(entry.into_path()),
            Err(error) if !error.path().is_some_and(is_ignorable_link) => {
                let file = error.path().unwrap_or(path);
                return Err(create_error(file, error.to_string()));
            }
            _ => {}
        }
    }
    Ok(files)
}
