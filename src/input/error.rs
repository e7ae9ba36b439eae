//! Input errors and their source locations.

use std::fmt;

use crate::formatting::escape_unprintable;

/// Source location of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// A 1-based line number.
    Line(u64),
    /// A command-line flag.
    Flag,
    /// The file as a whole.
    #[default]
    File,
}

/// An error message and its location within a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub origin: Origin,
    /// The dotted path of the model key or object field that the message is about.
    pub key: Option<String>,
    pub message: String,
}

impl Diagnostic {
    pub fn new(origin: Origin, message: impl fmt::Display) -> Self {
        Self::for_key(origin, "", message)
    }

    /// Creates an error about the dotted `key`, or about the whole document if `key` is empty.
    pub fn for_key(origin: Origin, key: &str, message: impl fmt::Display) -> Self {
        Self {
            origin,
            key: (!key.is_empty()).then(|| key.to_owned()),
            message: message.to_string(),
        }
    }

    pub fn with_file(self, file: &str) -> InputError {
        let file = file.to_owned();
        let diagnostic = self;
        InputError { file, diagnostic }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "{key}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// An error in a model file, manifest or other input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {}", self.format_location(), escape_unprintable(&diagnostic.to_string()))]
pub struct InputError {
    /// The file path as the user specified it.
    pub file: String,
    /// The error message and its location in `file`.
    pub diagnostic: Diagnostic,
}

impl InputError {
    pub fn new(file: &str, origin: Origin, message: impl fmt::Display) -> Self {
        Diagnostic::new(origin, message).with_file(file)
    }

    /// Returns `file:line`, or the file alone if the line is unknown.
    pub fn format_location(&self) -> String {
        let file = escape_unprintable(&self.file);
        match self.diagnostic.origin {
            Origin::Line(line) => format!("{file}:{line}"),
            Origin::Flag => format!("{file} (command-line override)"),
            Origin::File => file.into_owned(),
        }
    }
}
