//! The standard run levels of an OpenShift release.

use super::payload::{Payload, Task, TaskKind};
use super::planner::ManifestName;

/// Level and component name, without the `cluster-` prefix or `-operator` suffix. Level 50 is for
/// unordered components.
const STANDARD_COMPONENTS: [(&str, &str); 9] = [
    ("10", "config"),
    ("20", "kube-apiserver"),
    ("25", "kube-controller-manager"),
    ("25", "kube-scheduler"),
    ("30", "openshift-apiserver"),
    ("70", "dns"),
    ("70", "multus"),
    ("70", "network"),
    ("80", "machine-config"),
];
const RESERVED_LEVELS: [&str; 2] = ["40", "60"];
/// Any component may defer manifests to this level, which follows the machine updates.
const POST_MACHINE_LEVEL: &str = "90";

pub struct StandardComponent {
    pub name: &'static str,
    pub level: &'static str,
    /// Indices of the tasks that form the component's rollout.
    pub tasks: Vec<usize>,
}

/// Returns the standard components in `payload`, sorted by level.
pub fn find_standard_components(payload: &Payload) -> Vec<StandardComponent> {
    let find_component = |&(level, name)| {
        let tasks = find_rollout_tasks(payload, name, level);
        (!tasks.is_empty()).then_some(StandardComponent { name, level, tasks })
    };
    Vec::from_iter(STANDARD_COMPONENTS.iter().filter_map(find_component))
}

/// Returns the rollout tasks of the component `name`. Omits CRDs and monitoring objects, which
/// components apply outside their standard `level`.
fn find_rollout_tasks(payload: &Payload, name: &str, level: &str) -> Vec<usize> {
    let is_member = |&index: &usize| {
        let task = &payload.tasks[index];
        let component = task.parse_name().map_or("", |parsed| parsed.component);
        let component = component.strip_prefix("cluster-").unwrap_or(component);
        component.strip_suffix("-operator").unwrap_or(component) == name
            && task.kind != TaskKind::Skipped
            && !(task.kind == TaskKind::Object && is_at_level(task, POST_MACHINE_LEVEL))
    };
    let tasks: Vec<usize> = (0..payload.tasks.len()).filter(is_member).collect();
    let tasks = payload.narrow_tasks(&tasks, |task| task.kind != TaskKind::Object);
    payload.narrow_tasks(&tasks, |task| {
        is_at_level(task, level) || matches!(task.kind, TaskKind::Workload | TaskKind::Operator)
    })
}

fn is_at_level(task: &Task, level: &str) -> bool {
    task.parse_name().is_some_and(|name| name.level == level)
}

/// Returns one message per file name that does not parse or uses a reserved level.
pub fn list_naming_violations(payload: &Payload) -> Vec<String> {
    let check_name = |task: &Task| match task.parse_name() {
        None => Some(format!(
            "{} does not match 0000_<level>_<component>_, so it is a separate stage in an update",
            task.file
        )),
        Some(ManifestName { level, .. }) => RESERVED_LEVELS
            .contains(&level)
            .then(|| format!("{} is at the reserved level {level}", task.file)),
    };
    let mut messages: Vec<String> = payload.tasks.iter().filter_map(check_name).collect();
    messages.dedup();
    messages
}

/// Returns the naming violations, then each standard component with no task at its standard level.
pub fn list_violations(payload: &Payload) -> Vec<String> {
    let mut messages = list_naming_violations(payload);
    for StandardComponent { name, level, tasks } in find_standard_components(payload) {
        let is_standard = |&task: &usize| is_at_level(&payload.tasks[task], level);
        if !tasks.iter().any(is_standard) {
            let first = &payload.tasks[tasks[0]].file;
            let message = format!("{name} belongs at level {level}, but starts with {first}");
            messages.push(message);
        }
    }
    messages
}
