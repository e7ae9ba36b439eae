//! clusterctl variable substitution never panics, and `${UNSET:=N}` parses like the integer `N`.

#![no_main]

use rollcheck_fuzz::load_configs;
use serde_json::Value;

fn build_manifest(name: &str, replicas: &str) -> Vec<u8> {
    let head = "apiVersion: cluster.x-k8s.io/v1beta2\nkind: MachineDeployment";
    let spec = format!("spec: {{clusterName: c, replicas: {replicas}}}");
    format!("{head}\nmetadata:\n  name: {name}\n{spec}\n").into_bytes()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    load_configs(&build_manifest(text, "1"));
    let unquoted = load_configs(&build_manifest("a", text));
    let quoted = |text: &str| load_configs(&build_manifest("a", &Value::from(text).to_string()));
    quoted(text);
    let as_default = quoted(&format!("${{ROLLCHECK_FUZZ_UNSET:={text}}}"));
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        assert_eq!(as_default, unquoted);
    }
});
