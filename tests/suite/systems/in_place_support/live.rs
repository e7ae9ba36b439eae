//! Checks random rollouts on a live control plane for conformance to their model.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::cluster::control_plane::{ControlPlane, wait_until};
use crate::support::run_rollcheck;

const NODE_COUNT: usize = 4;
const WORKLOAD_COUNT: usize = 6;
const ROUND_COUNT: usize = 50;

pub struct LiveTest<'a> {
    /// The subdirectory of `ROLLCHECK_KEEP` for the recordings.
    pub name: &'a str,
    pub system: &'a str,
    pub kind: &'a str,
    pub feature_gates: &'a str,
    pub can_scale: bool,
    /// Generates the spec of the workload at an index. Workload 0 must use OnDelete.
    pub generate_spec: &'a dyn Fn(&mut Rng, usize) -> Value,
}

fn build_workload(kind: &str, name: &str, mut spec: Value) -> Value {
    let (labels, containers) = (
        json!({"app": name}),
        json!([{"name": "main", "image": "v1"}]),
    );
    spec["selector"] = json!({"matchLabels": labels});
    spec["template"] = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Advances pod lifecycles. With `inject_faults`, advances a random subset, and also fails or
/// deletes some ready pods. Returns whether any pod had a pending transition.
fn simulate_kubelets(cluster: &ControlPlane, rng: &mut Rng, inject_faults: bool) -> bool {
    let [mut terminated, mut ready, mut failed, mut deleted] = [const { String::new() }; 4];
    let mut has_pending_transition = false;
    for pod in cluster.get_json("pods")["items"].as_array().unwrap() {
        let (name, spec) = (pod["metadata"]["name"].as_str().unwrap(), &pod["spec"]);
        let conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        let is_ready = { conditions }
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        let is_on_delete = name.contains("0-");
        let (list, percent) = match is_ready {
            _ if pod["metadata"].get("deletionTimestamp").is_some() => (&mut terminated, 60),
            false if spec["containers"][0]["image"] == "broken" => continue,
            false if spec.get("nodeName").is_none() => (&mut ready, 0),
            false => (&mut ready, 60),
            true if is_on_delete => (&mut deleted, 10),
            true => (&mut failed, 1),
        };
        let is_fault = percent == 1 || percent == 10;
        has_pending_transition |= !is_fault;
        if (inject_faults && rng.u8(..100) < percent) || (!inject_faults && percent == 60) {
            *list += &format!(" {name}");
        }
    }
    let format_patch = |ready| {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        let patch = json!({"status": {"phase": "Running", "conditions": conditions}});
        format!("patch --subresource=status -p {patch}")
    };
    for (verb, pods) in [
        (format_patch("False"), failed),
        (
            "delete --force --grace-period=0 --wait=false".to_owned(),
            terminated,
        ),
        (format_patch("True"), ready),
        ("delete --wait=false".to_owned(), deleted),
    ] {
        if !pods.is_empty() {
            cluster.run_command_unchecked(&format!("kubectl {verb} pods {pods}"));
        }
    }
    has_pending_transition
}

fn apply_random_edit(cluster: &ControlPlane, rng: &mut Rng, workload: &str, can_scale: bool) {
    cluster.run_command(
        &match rng.choice(["v1", "v2", "v3", "broken", "scale"]).unwrap() {
            "scale" if can_scale => {
                format!("kubectl scale {workload} --replicas={}", rng.u8(1..=5))
            }
            image => format!("kubectl set image {workload} main={image}"),
        },
    );
}

fn wait_until_quiescent(cluster: &ControlPlane, rng: &mut Rng) {
    let mut idle_polls = 0;
    wait_until("no pod has a pending transition", || {
        idle_polls = if simulate_kubelets(cluster, rng, false) {
            0
        } else {
            idle_polls + 1
        };
        idle_polls == 5
    });
}

/// Creates the workloads, then applies random edits and faults, and records the watch events.
fn record_rollouts(test: &LiveTest, rng: &mut Rng, directory: &Path) {
    let resource = test.kind.to_lowercase();
    let controller = format!("{resource}-controller");
    let mut cluster = ControlPlane::start_with_controllers(&controller, test.feature_gates);
    for index in 0..NODE_COUNT {
        let metadata = json!({"name": format!("node-{index}")});
        let status = json!({"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}});
        let node =
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status});
        cluster.submit_object("create", &node);
    }
    for plural in [&format!("{resource}s"), "pods"] {
        cluster.record_watch(plural, &directory.join(format!("{plural}.json")));
    }
    for index in 0..WORKLOAD_COUNT {
        let spec = (test.generate_spec)(rng, index);
        let workload = build_workload(test.kind, &format!("workload{index}"), spec);
        cluster.submit_object("create", &workload);
    }
    wait_until_quiescent(&cluster, rng);
    cluster.run_command(&format!("kubectl set image {resource} --all main=v2"));
    for _ in 0..ROUND_COUNT {
        simulate_kubelets(&cluster, rng, true);
        let workload = format!("{resource}/workload{}", rng.usize(..WORKLOAD_COUNT));
        apply_random_edit(&cluster, rng, &workload, test.can_scale);
    }
    wait_until_quiescent(&cluster, rng);
    std::thread::sleep(Duration::from_secs(1));
}

/// `ROLLCHECK_SEED` sets the random seed. `ROLLCHECK_KEEP` names a directory in which to keep the
/// recordings.
pub fn assert_live_rollouts_conform(test: &LiveTest) {
    let seed = std::env::var("ROLLCHECK_SEED").map_or(0, |seed| seed.parse().unwrap());
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = match std::env::var_os("ROLLCHECK_KEEP") {
        Some(path) => PathBuf::from(path).join(test.name),
        None => temporary_directory.path().to_owned(),
    };
    std::fs::create_dir_all(&directory).unwrap();
    record_rollouts(test, &mut Rng::with_seed(seed), &directory);

    let arguments = ["audit", "--format", "json", directory.to_str().unwrap()];
    let output = run_rollcheck(&arguments, "");
    let audit: Value = output
        .stdout
        .parse()
        .unwrap_or_else(|_| panic!("{output:?}"));
    let rollouts = audit["rollouts"].as_array().unwrap();
    let mut event_count = 0;
    for rollout in rollouts {
        let mut faults = rollout["faults"].as_array().unwrap().iter();
        let divergence = faults.find(|fault| fault["property"] == "run-of-model");
        let conforms = divergence.is_none() && rollout["followed"] == true;
        assert!(conforms, "{}: {divergence:?}", rollout["name"]);
        assert_eq!(rollout["system"], test.system);
        event_count += rollout["events"].as_u64().unwrap();
    }
    println!(
        "{}: {} rollouts, {event_count} events",
        test.name,
        rollouts.len()
    );
    assert!(event_count > 300);
}
