//! Parses the run level and component from a manifest's file name.

/// Prefix of every file name that specifies a run level.
pub const PREFIX: &str = "0000_";

/// A run level and component: `20` and `kube-apiserver` in `0000_20_kube-apiserver_00_a.yaml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ManifestName<'a> {
    /// Compared as a string, so `5` and `05` differ.
    pub level: &'a str,
    /// Alphanumeric segments joined by single hyphens.
    pub component: &'a str,
}

impl<'a> ManifestName<'a> {
    /// Returns `None` unless `name` matches `0000_<level>_<component>_*`.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (level, rest) = name.strip_prefix(PREFIX)?.split_once('_')?;
        let (component, _) = rest.split_once('_')?;
        let consists_of = |text: &str, allowed: fn(&u8) -> bool| {
            !text.is_empty() && text.as_bytes().iter().all(allowed)
        };
        let is_word = |word| consists_of(word, u8::is_ascii_alphanumeric);
        let is_valid = consists_of(level, u8::is_ascii_digit) && component.split('-').all(is_word);
        is_valid.then_some(Self { level, component })
    }
}
