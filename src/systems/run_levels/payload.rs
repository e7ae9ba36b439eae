//! Filters and sorts a payload's manifests into tasks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::config::{Config, Manifest, ManifestObject, ObjectKey};
use super::planner::{self, FilterResult, ManifestFilter, ManifestName, SyncMode};
use super::planner::{PREFIX, PROFILE_PREFIX};
use crate::formatting::format_list;
use crate::model::ConfigError;

/// The effect of applying a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// A manifest given by file name only, which completes when applied.
    Synchronous,
    /// An object that only has to exist.
    Object,
    /// Starts an asynchronous rollout.
    Workload,
    /// A ClusterOperator: checks whether its component reports the new version.
    Operator,
    /// Provides no dependency: its capability is disabled, or it deletes its object.
    Skipped,
}

#[derive(Clone)]
pub struct Task {
    /// The file name in the release image.
    pub file: String,
    pub kind: TaskKind,
    pub filter_result: FilterResult,
    pub object: Option<ManifestObject>,
    /// Whether the previous release contains the object.
    pub existed: bool,
}

impl Task {
    pub fn parse_name(&self) -> Option<ManifestName<'_>> {
        ManifestName::parse(&self.file)
    }

    /// Returns the level and component, such as `70_network`, or else the whole file name.
    pub fn get_component_label(&self) -> &str {
        match self.parse_name() {
            Some(name) => &self.file[PREFIX.len()..][..name.level.len() + 1 + name.component.len()],
            None => &self.file,
        }
    }

    /// Returns `Deployment dns-operator (0000_70_dns_02.yaml)`, omitting unknown parts.
    pub fn format_title(&self) -> String {
        match &self.object {
            Some(ManifestObject { kind, name, .. }) => match name {
                Some(name) => format!("{kind} {name} ({})", self.file),
                None => format!("{kind} {}", self.file),
            },
            None => self.file.clone(),
        }
    }
}

pub struct Payload {
    pub tasks: Vec<Task>,
    /// Number of manifests that the filters exclude or skip.
    pub filtered_count: usize,
    /// Filtered objects that do not exist from an earlier release either.
    pub absent_objects: Vec<ManifestObject>,
    pub has_profiles: bool,
    /// Indices of the applied tasks per selector; empty if all its manifests are filtered out.
    selections: HashMap<String, Vec<usize>>,
}

impl Payload {
    pub fn load(config: &Config) -> Result<Self, ConfigError> {
        let (profiles, results) = config.classify_manifests(&config.manifests);
        let previous_objects = config.collect_previous_objects();
        let to_release_name = |manifest: &Manifest| match manifest.file() {
            file if file.starts_with(PREFIX) => file.to_owned(),
            file => format!("{PREFIX}50_{}_{file}", config.image),
        };
        let classified = config.manifests.iter().zip(results);
        let to_entry = |(manifest, result)| (to_release_name(manifest), manifest, result);
        let mut manifests: Vec<_> = classified.map(to_entry).collect();
        manifests.sort_by(|a, b| a.0.cmp(&b.0));

        let mut payload = Self {
            tasks: Vec::new(),
            filtered_count: 0,
            absent_objects: Vec::new(),
            has_profiles: !profiles.is_empty(),
            selections: HashMap::new(),
        };
        for (file, manifest, filter_result) in manifests {
            let identity = manifest.object().map(ManifestObject::get_key);
            let task = Task {
                file,
                kind: classify_task(manifest, filter_result),
                filter_result,
                object: manifest.object().cloned(),
                existed: identity.is_some_and(|identity| previous_objects.contains(&identity)),
            };
            payload.add_task(config, task, manifest.file());
        }
        if payload.tasks.is_empty() {
            let profiles = format_list(&Vec::from_iter(profiles.iter().map(|&p| p.to_owned())));
            let (profile, feature_set) = (&config.profile, config.feature_set);
            let message = format!(
                "the filters exclude every manifest for profile `{profile}` and feature set {feature_set:?}; profiles in the payload: {profiles}"
            );
            return Err(ConfigError::new_conflict("profile", message));
        }
        Ok(payload)
    }

    /// `source_file` is the manifest's file name without the added `0000_50_<image>_` prefix.
    fn add_task(&mut self, config: &Config, task: Task, source_file: &str) {
        let (label, result) = (task.get_component_label(), task.filter_result);
        let component = task.parse_name().map_or(label, |name| name.component);
        let selectors = [component, label, &task.file, source_file];
        for selector in selectors {
            let selection = self.selections.entry(selector.to_owned()).or_default();
            if result == FilterResult::Applied && selection.last() != Some(&self.tasks.len()) {
                selection.push(self.tasks.len());
            }
        }
        let is_filtered = matches!(result, FilterResult::Skipped | FilterResult::Excluded);
        self.filtered_count += usize::from(is_filtered);
        if is_filtered && !task.existed && !selectors.iter().any(|s| config.is_preexisting(s)) {
            self.absent_objects.extend(task.object.clone());
        }
        if result != FilterResult::Excluded {
            self.tasks.push(task);
        }
    }

    /// Returns the sorted task indices that `selector` matches. `key` is the model key for errors.
    pub fn select_tasks(&self, key: &str, selector: &str) -> Result<&[usize], ConfigError> {
        let selection = self.selections.get(selector).map(Vec::as_slice);
        selection.ok_or_else(|| {
            let known = self.selections.keys();
            let nearest = known.min_by_key(|&known| (strsim::levenshtein(known, selector), known));
            let nearest = nearest.map_or("", String::as_str);
            let message =
                format!("no component or file matches `{selector}`; did you mean `{nearest}`?");
            ConfigError::new(key, message)
        })
    }

    pub fn to_view(&self) -> planner::View {
        let manifests = Vec::from_iter(self.tasks.iter().map(|task| planner::Manifest {
            name: task.file.clone(),
            job: task.object.as_ref().is_some_and(ManifestObject::is_job),
        }));
        planner::View { manifests }
    }

    pub fn iter_tasks_of(&self, kind: TaskKind) -> impl Iterator<Item = usize> {
        (0..self.tasks.len()).filter(move |&task| self.tasks[task].kind == kind)
    }

    /// Returns the `tasks` that satisfy `predicate`, or all of them if none does.
    pub fn narrow_tasks(&self, tasks: &[usize], predicate: impl Fn(&Task) -> bool) -> Vec<usize> {
        let passes = |&task: &usize| predicate(&self.tasks[task]);
        match tasks.iter().any(passes) {
            true => tasks.iter().copied().filter(passes).collect(),
            false => tasks.to_vec(),
        }
    }
}

impl Config {
    /// Returns the profiles that `manifests` name, and the filter result of each manifest.
    fn classify_manifests<'a>(
        &self,
        manifests: &'a [Manifest],
    ) -> (BTreeSet<&'a str>, Vec<FilterResult>) {
        let objects = manifests.iter().filter_map(Manifest::object);
        let keys = objects.flat_map(|object| object.annotations.iter().flat_map(BTreeMap::keys));
        let profiles = BTreeSet::from_iter(keys.filter_map(|key| key.strip_prefix(PROFILE_PREFIX)));
        let filter = ManifestFilter {
            profile: (!profiles.is_empty()).then_some(&self.profile),
            feature_set: self.feature_set,
            feature_gates: &self.feature_gates,
            disabled_capabilities: &self.disabled_capabilities,
            exclude: self.exclude.as_deref(),
            major_version: self.major_version,
        };
        let classify = |manifest: &Manifest| match manifest.object() {
            Some(object) if let Some(annotations) = &object.annotations => {
                filter.classify_manifest(&object.kind, annotations)
            }
            _ => FilterResult::Applied,
        };
        (profiles, manifests.iter().map(classify).collect())
    }

    pub(super) fn list_applied_indices(&self, manifests: &[Manifest]) -> Vec<usize> {
        let results = self.classify_manifests(manifests).1;
        let is_applied = |&index: &usize| results[index] == FilterResult::Applied;
        (0..results.len()).filter(is_applied).collect()
    }

    fn collect_previous_objects(&self) -> HashSet<ObjectKey<'_>> {
        let manifests = match &self.previous_manifests {
            Some(manifests) if self.mode != SyncMode::Install => manifests,
            _ => return HashSet::new(),
        };
        let applied = self.list_applied_indices(manifests).into_iter();
        let objects = applied.filter_map(|index| manifests[index].object());
        objects.map(ManifestObject::get_key).collect()
    }
}

fn classify_task(manifest: &Manifest, result: FilterResult) -> TaskKind {
    const WORKLOAD_KINDS: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];
    let is_workload = |object: &ManifestObject| {
        let is_kind = |kind: &&str| object.matches_kind(kind, Some("apps"));
        object.is_job() || WORKLOAD_KINDS.iter().any(is_kind)
    };
    let config_group = Some("config.openshift.io");
    match manifest.object() {
        _ if result != FilterResult::Applied => TaskKind::Skipped,
        None => TaskKind::Synchronous,
        Some(object) if is_workload(object) => TaskKind::Workload,
        Some(object) if object.matches_kind("ClusterOperator", config_group) => TaskKind::Operator,
        Some(_) => TaskKind::Object,
    }
}
