//! Compares the three strategy migrations on a live control plane with the model's verdicts.

use rollcheck::systems::deployment::migration::{Migration, MigrationInput, Plan};
use serde_json::{Value, json};

use crate::cluster::control_plane::{ControlPlane, is_complete, is_observed};
use crate::cluster::parse_count;
use crate::support::{check_model, list_violated_properties};
use crate::systems::deployment::properties::check_migration;

/// Each migration runs in the namespace of the same name, so anti-affinity does not apply between
/// them.
const MIGRATIONS: [(&str, Migration); 3] = [
    ("one-step", Migration::OneStep),
    ("two-step", Migration::TwoStep),
    ("two-step-observed", Migration::TwoStepObserved),
];

fn build_router_deployment(namespace: &str, new_template: bool, new_strategy: bool) -> Value {
    let version = if new_template { "v2" } else { "v1" };
    let labels = json!({"app": "router", "hash": version});
    let anti_affinity_labels = if new_template {
        labels.clone()
    } else {
        json!({"app": "router"})
    };
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": anti_affinity_labels}});
    let limits = match new_strategy {
        true => json!({"maxSurge": 1, "maxUnavailable": 0}),
        false => json!({"maxSurge": 0, "maxUnavailable": "25%"}),
    };
    let pod = json!({
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "containers": [{"name": "router", "image": format!("router:{version}")}],
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "router", "namespace": namespace},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"app": "router"}},
            "strategy": {"rollingUpdate": limits},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

fn has_new_strategy(deployment: &Value) -> bool {
    deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 1
}

/// Runs one reconcile of each migration's operator.
fn reconcile_operators(cluster: &ControlPlane) {
    for (namespace, migration) in MIGRATIONS {
        let deployment = cluster.get_json(&format!("deploy router -n {namespace}"));
        let view = MigrationInput {
            has_same_placement: deployment["spec"]["template"]["metadata"]["labels"]["hash"]
                == "v2",
            has_same_strategy: has_new_strategy(&deployment),
            all_updated: parse_count(&deployment["status"]["updatedReplicas"])
                == parse_count(&deployment["status"]["replicas"]),
            is_observed: is_observed(&deployment),
        };
        let plan = migration.compute_plan(view, &mut ());
        if plan != Plan::Wait && !view.has_same_strategy {
            cluster.submit_object(
                "replace",
                &build_router_deployment(namespace, true, plan == Plan::WriteSpec),
            );
        }
    }
}

#[test]
#[ignore = "needs etcd, the Kubernetes servers, kubectl and openssl on PATH"]
fn live_migrations_match_model_verdicts() {
    let cluster = ControlPlane::start();
    for name in ["a", "b"] {
        let allocatable = json!({"cpu": "4", "memory": "8Gi", "pods": "110"});
        let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name}});
        let status = json!({"capacity": allocatable, "allocatable": allocatable});
        cluster.submit_object(
            "create",
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}),
        );
    }
    for (namespace, _) in MIGRATIONS {
        cluster.run_command(&format!("kubectl create namespace {namespace}"));
        cluster.submit_object("create", &build_router_deployment(namespace, false, false));
    }
    cluster.wait_until_complete();

    // Reproduces the model's counterexample: the operator reconciles twice before the Deployment
    // controller runs.
    cluster.with_controllers_suspended(|| (0..2).for_each(|_| reconcile_operators(&cluster)));
    cluster.wait_until_quiescent(|| reconcile_operators(&cluster));

    let deadlocks = MIGRATIONS.map(|(namespace, _)| {
        let predicted =
            list_violated_properties(&check_migration(namespace, 2, 2)).contains(&"converges");
        let deployment = cluster.get_json(&format!("deploy router -n {namespace}"));
        assert!(has_new_strategy(&deployment), "{namespace}");
        assert_eq!(!is_complete(&deployment), predicted, "{namespace}");
        let snapshot = cluster.run_command(&format!(
            "kubectl get deploy,rs,pods,nodes -n {namespace} -o yaml"
        ));
        assert_eq!(
            list_violated_properties(&check_model(&snapshot)).contains(&"converges"),
            predicted,
            "{namespace}"
        );
        predicted
    });
    assert_eq!(deadlocks, [true, true, false]);
}
