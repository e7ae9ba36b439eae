//! Conformance of recorded and live rollouts to the model.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::systems::in_place_support::live::{LiveTest, assert_live_rollouts_conform};
use crate::systems::in_place_support::recordings::assert_conforms_only_with_recorded_limit;

#[test]
fn recording_conforms_only_with_recorded_limit() {
    assert_conforms_only_with_recorded_limit("stateful-set", "maxUnavailable");
}

fn generate_spec(rng: &mut Rng, index: usize, gate_enabled: bool) -> Value {
    let limit = rng
        .choice([json!(1), json!(2), json!("50%")])
        .filter(|_| gate_enabled);
    let strategy = match index {
        0 => json!({"type": "OnDelete"}),
        1 => json!({"type": "RollingUpdate"}),
        _ => {
            json!({"rollingUpdate": {"partition": rng.choice([0, 0, 1]), "maxUnavailable": limit}})
        }
    };
    let policy = ["OrderedReady", "Parallel"][(index + usize::from(gate_enabled)) % 2];
    json!({"replicas": rng.u8(2..=4), "podManagementPolicy": policy, "updateStrategy": strategy})
}

#[test]
#[ignore = "needs etcd, the Kubernetes servers, kubectl and openssl on PATH"]
fn live_rollouts_conform_to_model() {
    for gate_enabled in [false, true] {
        assert_live_rollouts_conform(&LiveTest {
            name: &format!("stateful-set-gate-{gate_enabled}"),
            system: "stateful-set",
            kind: "StatefulSet",
            feature_gates: &format!("MaxUnavailableStatefulSet={gate_enabled}"),
            can_scale: true,
            generate_spec: &|rng, index| generate_spec(rng, index, gate_enabled),
        });
    }
}
