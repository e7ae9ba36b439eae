//! Conformance of recorded and live rollouts to the model.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::systems::in_place_support::live::{LiveTest, assert_live_rollouts_conform};
use crate::systems::in_place_support::recordings::assert_conforms_only_with_recorded_limit;

#[test]
fn recording_conforms_only_with_recorded_limit() {
    assert_conforms_only_with_recorded_limit("daemon-set", "maxSurge");
}

fn generate_spec(rng: &mut Rng, index: usize) -> Value {
    let limit = rng.choice([json!(1), json!(2), json!("30%"), json!("100%")]);
    let strategy = match index {
        0 => json!({"type": "OnDelete"}),
        1..=3 => json!({"rollingUpdate": {"maxSurge": limit, "maxUnavailable": 0}}),
        _ => json!({"rollingUpdate": {"maxUnavailable": limit}}),
    };
    json!({"updateStrategy": strategy})
}

#[test]
#[ignore = "needs etcd, the Kubernetes servers, kubectl and openssl on PATH"]
fn live_rollouts_conform_to_model() {
    assert_live_rollouts_conform(&LiveTest {
        name: "daemon-set",
        system: "daemon-set",
        kind: "DaemonSet",
        feature_gates: "",
        can_scale: false,
        generate_spec: &generate_spec,
    });
}
