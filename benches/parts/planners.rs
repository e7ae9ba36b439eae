//! Benchmarks one call of each built-in planner on a mid-rollout input.

use std::hint::black_box;

use criterion::Criterion;
use rollcheck::planner::{Planner, PlannerKind};
use rollcheck::systems::cluster_upgrade::planner as topology;
use rollcheck::systems::control_plane::planner::ControlPlanePlanner;
use rollcheck::systems::daemon_set::planner::DaemonSetPlanner;
use rollcheck::systems::deployment::planner as k8s;
use rollcheck::systems::machine_deployment::planner as capi;
use rollcheck::systems::run_levels::planner as cvo;
use rollcheck::systems::stateful_set::planner::StatefulSetPlanner;
use serde_json::{Value, json};

pub fn bench_planners(criterion: &mut Criterion) {
    for replicas in [3, 100, 5000] {
        for old_sets in [1, 3] {
            let size = format!("{replicas} replicas, {old_sets} old");
            bench_versions::<capi::MachineDeploymentPlanner>(
                criterion,
                &size,
                &build_rollout_request(replicas, old_sets),
            );
            bench_versions::<k8s::DeploymentPlanner>(
                criterion,
                &size,
                &build_rollout_request(replicas, old_sets),
            );
        }
    }
    for count in [3, 200] {
        bench_versions::<topology::TopologyPlanner>(
            criterion,
            &format!("{count} deployments"),
            &build_topology_request(count),
        );
    }
    bench_versions::<ControlPlanePlanner>(criterion, "5 Machines", &build_control_plane_request(5));
    for count in [3, 1000] {
        bench_versions::<StatefulSetPlanner>(
            criterion,
            &format!("{count} pods"),
            &build_stateful_set_request(count),
        );
    }
    bench_versions::<DaemonSetPlanner>(criterion, "1000 nodes", &build_daemon_set_request(1000));
    for count in [40, 900] {
        bench_versions::<cvo::TaskGraphPlanner>(
            criterion,
            &format!("{count} manifests"),
            &build_payload_request(count),
        );
    }
}

fn bench_versions<K: PlannerKind>(criterion: &mut Criterion, size: &str, request: &Value) {
    let view: K::View = serde_json::from_value(request.clone()).unwrap();
    for version in K::VERSIONS {
        let planner = Planner::<K>::from_name(version.name).unwrap();
        assert!(planner.compute_plan(&view).is_ok());
        criterion.bench_function(&format!("plan/{}/{size}", version.name), |bencher| {
            bencher.iter(|| planner.with_plan(black_box(&view), |plan| _ = black_box(plan)));
        });
    }
}

/// Builds a request with a third of `replicas` updated and available, so old sets must scale down.
/// It has the fields of every strategy; each planner ignores the others' fields.
fn build_rollout_request(replicas: u32, old_sets: u32) -> Value {
    let set = |count: u32| json!({"spec": count, "replicas": count, "available": count, "upToDate": count, "canUpdateInPlace": true});
    let surge = replicas.div_ceil(4);
    let new = replicas / 3;
    let old = (0..old_sets).map(|index| set((replicas + surge - new + index) / old_sets));
    json!({
        "replicas": replicas, "maxSurge": "25%", "maxUnavailable": "10%",
        "new": set(new), "old": old.collect::<Value>(),
        "pendingAcknowledge": 0, "alreadyAcknowledged": 0, "updating": 0,
    })
}

/// The surge Machine is healthy, so the planner must select a Machine to delete from three failure
/// domains.
fn build_control_plane_request(replicas: usize) -> Value {
    let machine = |index: usize| {
        json!({
            "upToDate": index == replicas, "node": true, "member": "voter", "pods": "healthy", "marked": false,
            "deleteMark": false, "deleting": "no", "domain": index % 3, "leader": index == 0,
        })
    };
    json!({
        "replicas": replicas, "maxSurge": 1, "domains": 3, "remediating": false, "etcdAnswers": true,
        "machines": (0..=replicas).map(machine).collect::<Value>(), "strays": [],
    })
}

fn build_stateful_set_request(replicas: usize) -> Value {
    let pod = |ordinal| json!({"revision": u8::from(ordinal > replicas / 2), "state": "ready"});
    json!({
        "maxUnavailableGate": true, "maxUnavailable": "10%", "replicas": replicas, "policy": "Parallel",
        "strategy": "RollingUpdate", "partition": 0, "revisions": 2, "update": 1, "current": 0,
        "pods": (0..replicas).map(pod).collect::<Value>(),
    })
}

fn build_daemon_set_request(nodes: usize) -> Value {
    let node_class =
        |revision| json!({"pods": [{"revision": revision, "state": "ready"}], "count": nodes / 2});
    json!({"strategy": "RollingUpdate", "maxUnavailable": "10%", "maxSurge": 0, "nodes": [node_class("old"), node_class("new")]})
}

fn build_topology_request(count: usize) -> Value {
    let entry = |index: usize| json!({"atNewVersion": index < count / 2, "upgrading": index == 0, "defer": index % 7 == 6, "holdSequence": false});
    json!({"concurrency": 3, "controlPlane": "stable", "deployments": (0..count).map(entry).collect::<Value>()})
}

fn build_payload_request(count: usize) -> Value {
    let manifest = |index: usize| {
        let (level, component) = (10 + 10 * (index * 8 / count), index * 40 / count);
        json!({"name": format!("0000_{level}_part{component:02}_{index:03}.yaml"), "job": false})
    };
    json!({"manifests": (0..count).map(manifest).collect::<Value>()})
}
