//! Configuration validation errors.

/// An invalid configuration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct ConfigError {
    /// Dotted path of the invalid key, such as `environment.edits` or `order.0.first`.
    pub key: String,
    /// The error message, without the key.
    pub message: String,
    /// True if the values are valid individually but not together. A sweep skips the combination.
    pub is_conflict: bool,
}

impl ConfigError {
    /// Creates an error for a value of `key` that is invalid in every combination.
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            message: message.into(),
            is_conflict: false,
        }
    }

    /// Creates an error for conflicting values, such as a pair that API validation rejects.
    pub fn new_conflict(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            is_conflict: true,
            ..Self::new(key, message)
        }
    }

    /// Returns an error for `key` if `value` exceeds `limit`.
    pub fn check_maximum(key: &str, value: impl Into<i64>, limit: i64) -> Result<(), Self> {
        let value = value.into();
        if value <= limit {
            return Ok(());
        }
        let message = format!("{value} exceeds the limit of {limit}");
        Err(Self::new(key, message))
    }
}
