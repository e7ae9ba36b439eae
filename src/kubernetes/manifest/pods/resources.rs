//! Pod requests and limits, following component-helpers' `PodRequests` and the LimitRanger plugin.

use super::{namespaces::can_be_same_namespace, ports::is_sidecar, selector::parse_list};
use crate::input::InputError;
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::{ResourceList, format_quantity};

/// Prefix that distinguishes limits from requests in a pod's [`ResourceList`].
pub const LIMITS_PREFIX: &str = "limits.";

/// Parses a quantity such as `1.5Gi`, `250m` or `1e3`, rounding up. CPU is returned in millicores.
pub fn parse_quantity(resource: &str, text: &str) -> Option<u64> {
    let text = text.trim().trim_start_matches('+');
    let suffix = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = text.strip_suffix(suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let find_unit = |units: &[&str]| Some(units.iter().position(|&unit| unit == suffix)? as i32);
    let mut value: u128 = format!("{whole}{fraction}").parse().ok()?;
    let mut exponent = if resource.ends_with("cpu") { 3 } else { 0 };
    exponent -= i32::try_from(fraction.len()).ok()?;
    if let Some(index) = find_unit(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        value = value.saturating_mul(1 << (10 * (index + 1)));
    } else if let Some(index) = find_unit(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        exponent += 3 * (index - 3);
    } else {
        exponent += i32::from(suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?);
    }
    let scale = 10_u128.saturating_pow(exponent.unsigned_abs());
    let value = match exponent {
        ..0 => value.div_ceil(scale),
        0.. => value.saturating_mul(scale),
    };
    Some(value.min(1 << 60) as u64)
}

pub fn parse_resource_list(field: &Field) -> Result<ResourceList, InputError> {
    let mut resources = ResourceList::new();
    for (resource, value) in field.read_entries()? {
        if let Some(text) = value.read_string()? {
            let Some(quantity) = parse_quantity(&resource, &text) else {
                let expected = "expected a value such as 500m, 2 or 1Gi";
                return Err(value.create_error(format!("invalid quantity `{text}`; {expected}")));
            };
            resources.insert(resource, quantity);
        }
    }
    Ok(resources)
}

/// One entry of a LimitRange's `spec.limits`.
pub struct LimitRange {
    name: String,
    namespace: String,
    /// `Container` or `Pod`.
    limit_type: String,
    /// Default requests, and default limits under [`LIMITS_PREFIX`].
    defaults: ResourceList,
    min: ResourceList,
    max: ResourceList,
    ratios: ResourceList,
}

impl LimitRange {
    pub fn parse_items(object: &Object) -> Result<Vec<Self>, InputError> {
        parse_list(&object.get_path("spec.limits"), |field| {
            let parse = |key| parse_resource_list(&field.get_path(key));
            let (min, max) = (parse("min")?, parse("max")?);
            // `defaultRequest` falls back to `default`, then to `max`, then to `min`.
            let mut limits = max.clone();
            limits.extend(parse("default")?);
            let mut requests = min.clone();
            requests.extend(limits.clone().into_iter().chain(parse("defaultRequest")?));
            Ok(Self {
                name: object.name.clone(),
                namespace: object.namespace.clone(),
                limit_type: field.get_path("type").read_identifier(),
                defaults: combine_requests_and_limits(requests, limits),
                min,
                max,
                ratios: parse("maxLimitRequestRatio")?,
            })
        })
    }

    fn find_violation(&self, limit_type: &str, resources: &ResourceList) -> Option<String> {
        let request = |key: &String| resources.get(key).copied().unwrap_or(0);
        let limit = |key: &String| {
            let limit = resources.get(&format!("{LIMITS_PREFIX}{key}"));
            limit.copied().unwrap_or(u64::MAX)
        };
        let is_below = |(key, min): &(&String, &u64)| request(key) < **min;
        let is_above = |(key, max): &(&String, &u64)| limit(key).max(request(key)) > **max;
        let exceeds_ratio = |(key, ratio): &(&String, &u64)| {
            let unit = if *key == "cpu" { 1000 } else { 1 };
            limit(key).saturating_mul(unit) > request(key).saturating_mul(**ratio)
        };
        let bound = if self.limit_type != limit_type {
            return None;
        } else if let Some((key, min)) = self.min.iter().find(is_below) {
            format!("at least {}", format_quantity(key, *min))
        } else if let Some((key, max)) = self.max.iter().find(is_above) {
            format!("at most {}", format_quantity(key, *max))
        } else {
            let (key, _) = self.ratios.iter().find(exceeds_ratio)?;
            format!("a {key} limit within maxLimitRequestRatio")
        };
        let (name, subject) = (&self.name, limit_type.to_lowercase());
        let text = format!("LimitRange {name} rejects the pods: each {subject} must have {bound}");
        Some(text)
    }
}

#[derive(Clone, Default)]
pub struct PodResources {
    /// Requests, and limits under [`LIMITS_PREFIX`].
    pub resources: ResourceList,
    /// Resources of each container; empty if the pod sets pod-level resources.
    pub containers: Vec<ResourceList>,
    /// Message of the first violated LimitRange.
    pub limit_range_violation: Option<String>,
}

impl PodResources {
    /// Computes, per resource, the maximum of each init container plus the preceding sidecars, and
    /// the sum of all containers and sidecars.
    pub fn from_spec(
        spec: &Field,
        namespace: &str,
        ranges: &[LimitRange],
    ) -> Result<Self, InputError> {
        let applies = |range: &&LimitRange| can_be_same_namespace(&range.namespace, namespace);
        let ranges = || ranges.iter().filter(applies);
        let (mut usage, mut peak) = (Self::default(), ResourceList::new());
        for list in ["initContainers", "containers"] {
            for container in spec.get_path(list).read_items()? {
                let mut resources = parse_requirements(&container)?;
                let container_ranges = ranges().filter(|range| range.limit_type == "Container");
                for (key, &default) in container_ranges.flat_map(|range| &range.defaults) {
                    resources.entry(key.clone()).or_insert(default);
                }
                let violation =
                    ranges().find_map(|range| range.find_violation("Container", &resources));
                usage.limit_range_violation = usage.limit_range_violation.or(violation);
                let mut running = usage.resources.clone();
                merge_resources(&mut running, &resources, u64::saturating_add);
                merge_resources(&mut peak, &running, u64::max);
                if list == "containers" || is_sidecar(&container) {
                    usage.resources = running;
                }
                usage.containers.push(resources);
            }
        }
        // A pod-level limit is the default request only if no container requests the resource.
        let pod_level = parse_requirements(spec)?;
        let requested = parse_resource_list(&spec.get_path("resources.requests"))?;
        if !pod_level.is_empty() {
            usage.containers.clear();
        }
        for (key, value) in pod_level {
            let is_explicit = key.starts_with(LIMITS_PREFIX) || requested.contains_key(&key);
            if is_explicit || !peak.contains_key(&key) {
                peak.insert(key, value);
            }
        }
        let overhead = parse_resource_list(&spec.get_path("overhead"))?;
        merge_resources(&mut peak, &overhead, u64::saturating_add);
        let violation = ranges().find_map(|range| range.find_violation("Pod", &peak));
        usage.limit_range_violation = usage.limit_range_violation.or(violation);
        usage.resources = peak;
        Ok(usage)
    }
}

/// Parses the `resources` of a container or pod. An omitted request defaults to the limit.
fn parse_requirements(spec: &Field) -> Result<ResourceList, InputError> {
    let resources = spec.get_path("resources");
    resources.reject_misspelled_keys(&["requests", "limits", "claims"])?;
    let limits = parse_resource_list(&resources.get_path("limits"))?;
    let mut requests = limits.clone();
    requests.extend(parse_resource_list(&resources.get_path("requests"))?);
    Ok(combine_requests_and_limits(requests, limits))
}

fn combine_requests_and_limits(mut requests: ResourceList, limits: ResourceList) -> ResourceList {
    for (key, value) in limits {
        requests.insert(format!("{LIMITS_PREFIX}{key}"), value);
    }
    requests
}

fn merge_resources(target: &mut ResourceList, other: &ResourceList, combine: fn(u64, u64) -> u64) {
    for (key, &value) in other {
        let entry = target.entry(key.clone()).or_default();
        *entry = combine(*entry, value);
    }
}
