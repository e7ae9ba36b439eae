//! Rollouts on a live control plane with insufficient and sufficient zones, CPU and quota.

use rollcheck::checker::SearchOptions;
use serde_json::{Value, json};

use crate::cluster::control_plane::{ControlPlane, is_complete};
use crate::support::{check_inputs, list_violated_properties};

const ZONE: &str = "topology.kubernetes.io/zone";

/// Returns the namespace and objects, including dedicated nodes, of a case in which `limit` admits
/// `size` pods. A rollout of two replicas needs a `size` of 3.
fn build_case(limit: &str, size: usize) -> (String, Vec<Value>) {
    let name = format!("{limit}-{size}");
    let node = |index: usize| {
        let (node, zones) = (
            format!("{name}-{index}"),
            if limit == "zones" { size } else { 3 },
        );
        let labels = json!({"kubernetes.io/hostname": node, ZONE: format!("{name}-{}", index % zones), "pool": name});
        let cpu = if limit == "cpu" && index >= size {
            "900m"
        } else {
            "1900m"
        };
        let allocatable = json!({"cpu": cpu, "memory": "8Gi", "pods": "110"});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": labels}, "status": {"capacity": allocatable, "allocatable": allocatable}})
    };
    let (labels, metadata) = (
        json!({"app": "web"}),
        json!({"name": "web", "namespace": name}),
    );
    let mut pod =
        json!({"nodeSelector": {"pool": name}, "containers": [{"name": "web", "image": "web:1"}]});
    let mut objects: Vec<Value> = (0..4).map(node).collect();
    match limit {
        "zones" => {
            let term = json!({"topologyKey": ZONE, "labelSelector": {"matchLabels": labels}});
            pod["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        }
        "cpu" => pod["containers"][0]["resources"] = json!({"requests": {"cpu": "1"}}),
        _ => objects.push(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": size.to_string()}}})),
    }
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    objects.push(
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    );
    (name, objects)
}

fn is_deadlock_predicted(manifests: &str) -> bool {
    let checks = check_inputs(manifests, SearchOptions::default()).checks;
    list_violated_properties(&checks[0].findings).contains(&"converges")
}

#[test]
#[ignore = "needs etcd, the Kubernetes servers, kubectl and openssl on PATH"]
fn live_scheduler_and_quota_deadlocks_match_model_verdicts() {
    let controllers = "deployment-controller,replicaset-controller,resourcequota-controller";
    let cluster = ControlPlane::start_with_controllers(controllers, "");
    let cases = ["zones", "cpu", "quota"]
        .map(|limit| [build_case(limit, 2), build_case(limit, 3)])
        .concat();
    for (name, objects) in &cases {
        cluster.run_command(&format!("kubectl create namespace {name}"));
        objects
            .iter()
            .for_each(|object| cluster.submit_object("create", object));
    }
    cluster.wait_until_complete();
    for (name, _) in &cases {
        cluster.run_command(&format!("kubectl -n {name} set image deploy/web web=web:2"));
    }
    cluster.wait_until_quiescent(|| {});

    for (name, objects) in &cases {
        let is_deadlocked = !is_complete(&cluster.get_json(&format!("deploy web -n {name}")));
        let manifests = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let snapshot = cluster.run_command(&format!(
            "kubectl get deploy,rs,pods,nodes,quota -n {name} -o yaml"
        ));
        let predicted = [
            is_deadlock_predicted(&manifests.to_string()),
            is_deadlock_predicted(&snapshot),
        ];
        assert_eq!(
            (is_deadlocked, predicted),
            (name.ends_with('2'), [is_deadlocked; 2]),
            "{name}"
        );
    }
}
