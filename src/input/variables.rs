//! Substitutes clusterctl variables: `${A}`, `${ A }`, `${A:=2}`, `${A:-${B}}`.

use std::borrow::Cow;

const MAX_NESTING: usize = 16;
/// Unicode noncharacters, which are reserved for internal use.
const ESCAPED_BRACES: [char; 2] = ['\u{fdd0}', '\u{fdd1}'];

/// Replaces each variable in `text` with its value from the process environment.
pub fn substitute_variables(text: &str) -> Result<String, String> {
    expand_variables(text, &|name| std::env::var(name).ok(), 0)
}

/// Replaces each variable with the result of `lookup`. `depth` counts the enclosing defaults.
pub fn expand_variables(
    mut text: &str,
    lookup: &dyn Fn(&str) -> Option<String>,
    depth: usize,
) -> Result<String, String> {
    if depth > MAX_NESTING {
        let message = format!("variable defaults exceed the nesting limit of {MAX_NESTING}");
        return Err(message);
    }
    let mut result = String::new();
    while let Some((before, after)) = text.split_once("${") {
        result += before;
        if before.ends_with('$') {
            result.push('{');
            text = after;
            continue;
        }
        let end = find_closing_brace(after, |_| true).ok_or("`${` has no closing brace")?;
        let inside = after[..end].trim();
        let rest = inside.trim_start_matches(is_name_char);
        let name = &inside[..inside.len() - rest.len()];
        let default = [":=", ":-", "=", "-"].map(|operator| rest.strip_prefix(operator));
        let default = default.into_iter().flatten().next();
        if name.is_empty() || default.is_none() && !rest.is_empty() {
            return Err(format!(
                "unsupported variable syntax `${{{inside}}}`; use ${{NAME}}, ${{NAME:=default}} or ${{NAME:-default}}"
            ));
        }
        result += &match (lookup(name).filter(|value| !value.is_empty()), default) {
            (Some(value), _) => value,
            (None, Some(default)) => expand_variables(default, lookup, depth + 1)?,
            (None, None) => {
                let message = format!("environment variable {name} is not set and has no default");
                return Err(message);
            }
        };
        text = &after[end + 1..];
    }
    Ok(result + text)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Returns the index of the `}` that closes a brace opened just before `text`, or `None` if a
/// character that is not `allowed` precedes it.
fn find_closing_brace(text: &str, allowed: impl Fn(char) -> bool) -> Option<usize> {
    let mut depth = 1;
    for (index, c) in text.char_indices() {
        match c {
            '{' => depth += 1,
            '}' if depth == 1 => return Some(index),
            '}' => depth -= 1,
            c if allowed(c) => {}
            _ => break,
        }
    }
    None
}

/// clusterctl substitutes before it parses, so `[${CIDR}]` is a valid template but not valid YAML.
/// Replaces the braces of simple variables with `ESCAPED_BRACES` for the YAML parser.
pub fn escape_braces(text: &str) -> Cow<'_, str> {
    const MAX_VARIABLE_BYTES: usize = 256;
    let is_allowed = |c| is_name_char(c) || " $:=-%./".contains(c);
    let (mut escaped, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices("${") {
        let rest = &text[start + 2..text.floor_char_boundary(start + MAX_VARIABLE_BYTES)];
        if let Some(end) = find_closing_brace(rest, is_allowed).filter(|_| start >= copied) {
            escaped += &text[copied..start];
            copied = start + end + 3;
            let variable = &text[start..copied];
            escaped.extend(replace_chars(variable, ['{', '}'], ESCAPED_BRACES));
        }
    }
    match copied {
        0 => text.into(),
        _ => (escaped + &text[copied..]).into(),
    }
}

/// Inverse of [`escape_braces`].
pub fn unescape_braces(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_owned(),
        false => replace_chars(text, ESCAPED_BRACES, ['{', '}']).collect(),
    }
}

fn replace_chars(text: &str, from: [char; 2], to: [char; 2]) -> impl Iterator<Item = char> {
    let swap = move |c| from.iter().position(|&f| f == c).map_or(c, |i| to[i]);
    text.chars().map(swap)
}
