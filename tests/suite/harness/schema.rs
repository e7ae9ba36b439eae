//! The JSON Schema of model files.

use serde_json::Value;

use crate::support::run_rollcheck;

#[test]
fn shipped_schema_equals_generated_schema() {
    let generated: Value = run_rollcheck(&["schema"], "").stdout.parse().unwrap();
    let shipped = include_str!("../../../docs/model.schema.json");
    assert!(
        shipped.parse::<Value>().unwrap() == generated,
        "run `cargo run -- schema > docs/model.schema.json`"
    );
}
