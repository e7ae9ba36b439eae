//! Parses YAML and JSON. The only module that depends on the YAML library.

use std::{borrow::Cow, fmt};

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess};
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{DuplicateKeyPolicy, Error, Location, NonFiniteFloatPolicy, Options, Spanned};
use serde_saphyr::{ExternalMessageSource, budget::BudgetBreach};

use super::node::{YamlContent, YamlNode, visit_scalars};
use super::variables::{escape_braces, unescape_braces};
use super::{Diagnostic, Origin, merge_keys::expand_merge_keys};
use crate::formatting::format_thousands;

const MAX_DEPTH: usize = 128;
/// Limit on keys and values per file. A 64 MiB cluster snapshot has about half as many.
const MAX_NODES: usize = 10_000_000;
/// Limit on the keys and values that aliases expand to, per file.
const MAX_ALIASED_NODES: usize = 1_000_000;
/// Limit on scalar bytes per file, after alias expansion.
const MAX_TEXT_BYTES: usize = 128 << 20;
/// Parsing of a file stops after this many invalid documents.
const MAX_INVALID_DOCUMENTS: usize = 8;

/// Returns the non-empty documents in `bytes`. Duplicate keys are preserved.
pub fn parse_documents(bytes: &[u8]) -> Result<Vec<YamlNode>, Diagnostic> {
    let text = preprocess_text(bytes);
    deserialize_documents(&text).map_err(|error| to_diagnostic(&error, &text))
}

/// Returns the valid documents in `bytes`, and an error for each invalid one.
pub fn parse_with_recovery(bytes: &[u8]) -> (Vec<YamlNode>, Vec<Diagnostic>) {
    let mut text = preprocess_text(bytes);
    let mut errors = Vec::new();
    loop {
        let error = match deserialize_documents(&text) {
            Ok(documents) => return (documents, errors),
            Err(error) => error,
        };
        let diagnostic = to_diagnostic(&error, &text);
        let origin = diagnostic.origin;
        let exceeds_limit = describe_exceeded_limit(&error).is_some();
        errors.push(diagnostic);
        let can_retry = !exceeds_limit && errors.len() < MAX_INVALID_DOCUMENTS;
        // The whole file is parsed again, so that the limits apply per file and not per document.
        text = match origin {
            Origin::Line(line) if can_retry => blank_document_at(&text, line as usize),
            _ => return (Vec::new(), errors),
        };
    }
}

fn preprocess_text(bytes: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = escape_braces(&convert_json_stream_to_list(strip_helm_notes(&text))).into_owned();
    // kubectl also splits at `---#`, which YAML parses as a scalar.
    if text.starts_with("---#") || text.contains("\n---#") {
        return format!("\n{text}").replace("\n---#", "\n--- #")[1..].to_owned();
    }
    text
}

fn deserialize_documents(text: &str) -> Result<Vec<YamlNode>, Box<Error>> {
    let mut documents: Vec<YamlNode> =
        serde_saphyr::from_multiple_with_options(text, build_parser_options())?;
    for document in &mut documents {
        let is_object = document.get_child("kind").is_some() || !document.items().is_empty();
        expand_merge_keys(document, is_object);
    }
    Ok(documents)
}

/// Blanks the document that contains `line`. A separator belongs to the preceding document.
fn blank_document_at(text: &str, line: usize) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let is_separator = |line: &&str| line.trim_end() == "---" || line.starts_with("--- ");
    let index = (line - 1).min(lines.len() - 1);
    let start = lines[..index].iter().rposition(is_separator).unwrap_or(0);
    let end = lines[index..].iter().position(is_separator);
    let end = end.map_or(lines.len(), |offset| index + offset);
    lines[start..end].fill("");
    lines.join("\n")
}

/// Parses YAML 1.1 booleans such as `yes` and `off`, as Kubernetes does. The parser keeps them as
/// strings until a boolean is expected, so that a MachineDeployment may be named `n`.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

fn build_parser_options() -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: serde_saphyr::MergeKeyPolicy::AsOrdinary,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_anchors: MAX_ALIASED_NODES,
            max_aliases: MAX_ALIASED_NODES,
            max_merge_keys: MAX_ALIASED_NODES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

/// The output of `helm install --dry-run` and `helm get all` ends with a non-YAML `NOTES:` section.
fn strip_helm_notes(text: &str) -> &str {
    let is_helm_output = text.starts_with("NAME: ");
    let manifest = text.find("\nMANIFEST:").filter(|_| is_helm_output);
    let notes = manifest.and_then(|start| Some(start + text[start..].find("\nNOTES:")?));
    &text[..notes.unwrap_or(text.len())]
}

/// Converts concatenated JSON objects from `kubectl -o json` or `jq`, which are invalid YAML, to a
/// list. Preserves line numbers.
fn convert_json_stream_to_list(text: &str) -> Cow<'_, str> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut objects, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        let object = &text[start..stream.byte_offset()];
        if value.is_err() || !object.ends_with('}') {
            return text.into();
        }
        objects.push(object);
        start = stream.byte_offset();
    }
    match objects.len() {
        ..=1 => text.into(),
        _ => format!("[{}]", objects.join(",")).into(),
    }
}

fn to_diagnostic(error: &Error, text: &str) -> Diagnostic {
    let hint = if text.contains("{{-") || text.contains("{{ .") || text.contains("{{.") {
        "; if this is a Helm template, check the output of `helm template`"
    } else if text.contains(":\u{a0}") || text.contains("\n\u{a0}") {
        "; replace the no-break spaces (U+00A0) in the file with ASCII spaces"
    } else {
        ""
    };
    let render = || error.render_with_formatter(&serde_saphyr::UserMessageFormatter) + hint;
    let message = describe_exceeded_limit(error).unwrap_or_else(render);
    Diagnostic::new(error.location().map_or(Origin::File, to_origin), message)
}

fn describe_exceeded_limit(error: &Error) -> Option<String> {
    let too_deep = || format!("values exceed the nesting limit of {MAX_DEPTH}");
    let too_many = |subject: &str, limit: usize| {
        let limit = format_thousands(limit as u64);
        format!("{subject} more than {limit} values")
    };
    Some(match (error.original_error(), error.budget_breach()) {
        (_, Some(BudgetBreach::Depth { .. })) => too_deep(),
        (Error::ExternalMessage { source, .. }, _)
            if let ExternalMessageSource::Parser(error) = &**source
                && matches!(error.kind(), ErrorKind::RecursionLimitExceeded) =>
        {
            too_deep()
        }
        (_, Some(BudgetBreach::Nodes { .. })) => too_many("the file has", MAX_NODES),
        (_, Some(BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. })) => {
            "anchors and aliases expand beyond the text size limit".to_owned()
        }
        (Error::AliasReplayLimitExceeded { .. }, _) | (_, Some(_)) => {
            too_many("anchors and aliases expand to", MAX_ALIASED_NODES)
        }
        _ => return None,
    })
}

fn to_origin(location: Location) -> Origin {
    match location.line() {
        0 => Origin::File,
        line => Origin::Line(line),
    }
}

impl<'de> Deserialize<'de> for YamlNode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<YamlContent>::deserialize(deserializer)?;
        let origin = to_origin(spanned.referenced);
        let content = spanned.value;
        Ok(Self { origin, content })
    }
}

impl<'de> Deserialize<'de> for YamlContent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> de::Visitor<'de> for ContentVisitor {
    type Value = YamlContent;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64);

    /// Kubernetes reads `3.0` as 3.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<YamlContent, E> {
        match value as i32 {
            integer if f64::from(integer) == value => self.visit_i64(integer.into()),
            _ => Ok(YamlContent::Scalar(value.into())),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<YamlContent, E> {
        Ok(YamlContent::Scalar(unescape_braces(text).into()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<YamlContent, E> {
        Ok(YamlContent::default())
    }

    fn visit_none<E: de::Error>(self) -> Result<YamlContent, E> {
        self.visit_unit()
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<YamlContent, A::Error> {
        let items = std::iter::from_fn(|| sequence.next_element().transpose());
        items.collect::<Result<_, _>>().map(YamlContent::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<YamlContent, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, content)) = mapping.next_entry::<YamlNode, YamlContent>()? {
            let origin = key.origin;
            let name = match key.content {
                YamlContent::Scalar(Value::String(name)) => name,
                // Serializing nested complex keys would double their length at each level.
                YamlContent::Map(_) | YamlContent::List(_) => "{…}".to_owned(),
                YamlContent::Scalar(other) => other.to_string(),
            };
            entries.push((name, YamlNode { origin, content }));
        }
        entries.shrink_to_fit();
        Ok(YamlContent::Map(entries))
    }
}
