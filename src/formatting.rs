//! Text formatting helpers for messages.

use std::borrow::Cow;

/// `no failures`, `1 failure`, `2 failures`.
pub fn format_count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(0) {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        count => format!("{} {noun}s", format_thousands(count)),
    }
}

/// `m1`, `m1 and m2`, `m1, m2 and m3`, `m1, m2, m3 and 7 more`.
pub fn format_list(names: &[String]) -> String {
    match names {
        [] => "nothing".to_owned(),
        [only] => only.clone(),
        [leading @ .., last] if leading.len() <= 3 => format!("{} and {last}", leading.join(", ")),
        _ => format!("{} and {} more", names[..3].join(", "), names.len() - 3),
    }
}

/// Yields the `messages` whose condition is true.
pub fn select_messages<const N: usize>(
    messages: [(bool, &str); N],
) -> impl Iterator<Item = String> {
    let selected = messages.into_iter().filter(|(applies, _)| *applies);
    selected.map(|(_, text)| text.to_owned())
}

/// Whether `c` is a control character, line separator, bidirectional override or invalid in XML.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Replaces unprintable characters with escapes such as `\n`, so the result is a single line.
pub fn escape_unprintable(text: &str) -> Cow<'_, str> {
    let escape = |c: char| match is_unprintable(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    match text.contains(is_unprintable) {
        true => text.chars().map(escape).collect(),
        false => text.into(),
    }
}

/// `1,234,567`.
pub fn format_thousands(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", format_thousands(number / 1000), number % 1000),
    }
}

/// Replaces Rust type names in a serde error `message` with value ranges.
pub fn rewrite_serde_error(message: &str) -> String {
    message
        .replace("expected u8", "expected an integer from 0 to 255")
        .replace("expected u16", "expected an integer from 0 to 65535")
        .replace("expected u32", "expected a non-negative integer below 2^32")
        .replace("expected a boolean", "expected true or false")
        .replace("unknown variant", "unknown value")
}

/// Formats an error for the unknown `name`, with the nearest of `known` or else all of them.
pub fn format_unknown_name<'a>(
    kind: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let hint = match find_nearest_name(name, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("expected one of {}", known.join(", ")),
    };
    format!("unknown {kind} `{name}`; {hint}")
}

/// Returns the entry of `known` most similar to `name`, if the Jaro-Winkler similarity exceeds 0.8.
pub fn find_nearest_name<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    let similarity = |other: &&str| strsim::jaro_winkler(&name, &other.to_lowercase());
    let similar = known.into_iter().filter(|other| similarity(other) > 0.8);
    similar.max_by(|left, right| similarity(left).total_cmp(&similarity(right)))
}

/// FNV-1a, which is stable across platforms.
pub const fn hash_fnv(text: &str) -> u64 {
    let (mut hash, mut rest) = (0xcbf2_9ce4_8422_2325_u64, text.as_bytes());
    while let [byte, others @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3), others);
    }
    hash
}
