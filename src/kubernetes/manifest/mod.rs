//! Converts Kubernetes objects into models.
//!
//! Each supported kind has a [`ManifestAdapter`]. Its reader takes fields from the [`Object`] and
//! adds [`ParsedModel`]s to the [`ManifestContext`], which indexes all objects of the run.

pub mod cluster_class;
mod derived;
mod harmless;
pub mod in_place;
pub mod machines;
pub mod pods;
mod unused;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::object::Object;
use crate::input::{CliOverrides, InputError, SkippedInput, parsed_model::ParsedModel};

type ObjectReader = for<'a> fn(&'a Object, &mut ManifestContext<'a>) -> Result<(), InputError>;

pub const CLUSTER_API: &str = "cluster.x-k8s.io";

/// Converts the objects of one API group and kind into models of one system.
pub struct ManifestAdapter {
    pub group: &'static str,
    pub kind: &'static str,
    pub read: ObjectReader,
}

/// The objects of a run, and the models and diagnostics derived from them so far.
#[derive(Default)]
pub struct ManifestContext<'a> {
    by_kind: HashMap<(&'a str, &'a str), Vec<&'a Object>>,
    used_objects: HashSet<*const Object>,
    /// Initialized on first use by a workload reader.
    cluster: Option<Rc<pods::ClusterIndex<'a>>>,
    pub parsed_models: Vec<ParsedModel>,
    pub skipped: Vec<SkippedInput>,
    /// Read errors, each with the title of its object.
    pub errors: Vec<(String, InputError)>,
    /// Reasons why a node can never be drained, one sentence each.
    pub blocked_drains: Vec<String>,
    /// Whether `--set replicas` was given.
    pub has_replicas_override: bool,
    /// The value of `--set replicas`, if it is a single number.
    pub replicas_override: Option<u16>,
}

impl<'a> ManifestContext<'a> {
    /// Runs the readers of each supported object, and records unused objects in `skipped`. If
    /// several `adapters` read one kind, an object's first error skips its remaining readers.
    pub fn from_objects(
        objects: &'a [Object],
        adapters: &[&ManifestAdapter],
        overrides: &CliOverrides,
    ) -> Self {
        let mut settings = overrides.settings.iter();
        let replicas = settings.rfind(|setting| setting.key == "replicas");
        let mut context = Self {
            has_replicas_override: replicas.is_some(),
            replicas_override: replicas.and_then(|setting| setting.value.as_u64()?.try_into().ok()),
            ..Self::default()
        };
        for object in objects {
            let key = (object.group.as_str(), object.kind.as_str());
            context.by_kind.entry(key).or_default().push(object);
        }
        // Pod workloads are read before Machines, because pods may block Machine drains.
        let mut adapters = adapters.to_vec();
        adapters.sort_by_key(|adapter| adapter.group.ends_with(CLUSTER_API));
        let mut failed = HashSet::<*const Object>::new();
        for &&ManifestAdapter { group, kind, read } in &adapters {
            for object in context.list_objects(group, kind) {
                context.mark_used(object);
                let model_count = context.parsed_models.len();
                if !failed.contains(&(object as _))
                    && let Err(error) = read(object, &mut context)
                {
                    failed.insert(object);
                    context.parsed_models.truncate(model_count);
                    context.errors.push((object.format_title(), error));
                }
            }
        }
        let unused = unused::classify_objects(objects, &context.used_objects, &adapters, overrides);
        context.skipped.extend(unused);

        let blocking = context.skipped.iter().filter(|entry| entry.blocks_pass);
        let blocked: HashSet<_> = blocking.map(|entry| &entry.name).collect();
        for model in &mut context.parsed_models {
            let title = model.object.as_ref();
            model.blocks_pass |= title.is_some_and(|title| blocked.contains(title));
        }
        context
    }

    /// Returns the objects of `group` and `kind` from all files, in load order.
    pub fn list_objects(&self, group: &'a str, kind: &'a str) -> Vec<&'a Object> {
        let objects = self.by_kind.get(&(group, kind));
        objects.cloned().unwrap_or_default()
    }

    /// Records that `object` contributed to a model, so that it is not listed as skipped.
    pub fn mark_used(&mut self, object: &Object) {
        self.used_objects.insert(object);
    }

    /// Records that `object`, or a part of it that could change a verdict, is not checked. The run
    /// then cannot pass, and no property is reported as holding for `object`. Use the model's
    /// `notes` for omissions that cannot change a verdict.
    pub fn report_unchecked(&mut self, object: &Object, reason: impl Into<String>) {
        self.skipped
            .push(SkippedInput::new_blocking(object.format_title(), reason));
    }
}
