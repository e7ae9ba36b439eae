//! Resource quantities.

use std::collections::BTreeMap;

/// Quantity by resource name: CPU in millicores, memory and storage in bytes, others in units.
pub type ResourceList = BTreeMap<String, u64>;

/// The resource of which each pod consumes 1.
pub const PODS: &str = "pods";

/// Returns a pod's request for `resource`. The default is 1 for `pods`, otherwise 0.
pub fn get_pod_request(requests: &ResourceList, resource: &str) -> u64 {
    let default = (resource == PODS).into();
    requests.get(resource).copied().unwrap_or(default)
}

/// Formats `count` of `resource` as, for example, `4 pods`, `1500m of cpu` or `2Gi of memory`.
pub fn format_quantity(resource: &str, count: u64) -> String {
    let mut units = [(1 << 30, "Gi"), (1 << 20, "Mi"), (1 << 10, "Ki")].into_iter();
    let binary = units.find(|&(size, _)| count > 0 && count.is_multiple_of(size));
    let number = match (resource.trim_start_matches("limits."), binary) {
        (PODS, _) if count == 1 => return "1 pod".to_owned(),
        (PODS, _) => return format!("{count} pods"),
        ("cpu", _) if count.is_multiple_of(1000) => (count / 1000).to_string(),
        ("cpu", _) => format!("{count}m"),
        (_, Some((size, unit))) => format!("{}{unit}", count / size),
        (_, None) => count.to_string(),
    };
    format!("{number} of {resource}")
}
