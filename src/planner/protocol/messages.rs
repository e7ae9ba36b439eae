//! Serialization and parsing of protocol lines.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::planner::{PlannerError, PlannerKind, Reason, is_default};

#[derive(Serialize)]
struct ResponseMessage<'a, Plan> {
    #[serde(flatten)]
    plan: Option<Plan>,
    #[serde(skip_serializing_if = "is_default")]
    error: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasons: &'a [Reason],
}

pub fn write_line(message: &impl Serialize, output: &mut Vec<u8>) {
    serde_json::to_writer(&mut *output, message).expect("views and plans serialize to JSON");
    output.push(b'\n');
}

pub fn write_response<K: PlannerKind>(
    view: &K::View,
    plan: Result<K::Plan, PlannerError>,
    reasons: &[Reason],
    output: &mut Vec<u8>,
) {
    let response = ResponseMessage {
        error: plan.is_err(),
        plan: plan.ok().or_else(|| K::create_error_plan(view)),
        reasons,
    };
    write_line(&response, output);
}

/// Omits the line number, because each message is one line.
pub(super) fn describe_json_error(error: serde_json::Error) -> String {
    error.to_string().replace(" at line 1 ", " at ")
}

/// Parses the plan or planner error in `line`. Fails if `line` is not a valid response to `view`.
pub(super) fn parse_plan<K: PlannerKind>(
    view: &K::View,
    line: &str,
) -> Result<Result<K::Plan, PlannerError>, String> {
    if is_error_response(line)? {
        return Ok(Err(PlannerError));
    }
    let plan = serde_json::from_str(line).map_err(describe_json_error)?;
    K::validate_plan(view, &plan).map(|()| Ok(plan))
}

fn is_error_response(line: &str) -> Result<bool, String> {
    #[derive(Deserialize)]
    struct ErrorField {
        error: Option<bool>,
    }
    if !line.trim_start().starts_with('{') {
        return Err("expected a JSON object".to_owned());
    }
    // Avoids parsing most responses twice.
    if !line.contains("\"error\"") {
        return Ok(false);
    }
    let field: ErrorField = serde_json::from_str(line).map_err(describe_json_error)?;
    Ok(field.error == Some(true))
}

/// Parses the `reasons` field of `line`: an array of strings, a string or an object.
pub(super) fn parse_reasons(line: &str) -> Vec<Reason> {
    let response: Value = line.parse().unwrap_or_default();
    let to_text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let format_entry = |(key, value)| format!("{key}: {}", to_text(value));
    let texts = match &response["reasons"] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(to_text).collect(),
        Value::Object(map) => map.iter().map(format_entry).collect(),
        single => vec![to_text(single)],
    };
    texts.iter().map(|text| Reason::parse(text)).collect()
}
