//! Manifest parsing shared by StatefulSets and DaemonSets.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ManifestContext;
use super::pods::{PodWorkload, WorkloadDiagnostics, find_unknown_keys};
use crate::formatting::format_unknown_name;
use crate::input::{InputError, parsed_model::ParsedModel};
use crate::kubernetes::object::{Field, Object};
use crate::kubernetes::scheduler::Scheduling;

const KNOWN_FIELDS: &str = "selector template updateStrategy minReadySeconds revisionHistoryLimit";

pub struct WorkloadBuilder<'a> {
    pub workload: PodWorkload<'a>,
    pub parsed: ParsedModel,
    pub diagnostics: WorkloadDiagnostics,
    pub scheduling: Scheduling,
    /// The `rollingUpdate` block, or `None` with OnDelete.
    pub limits: Option<Field<'a>>,
}

impl<'a> WorkloadBuilder<'a> {
    /// `fields` lists the `spec` fields specific to this kind, separated by spaces.
    pub fn from_object(
        object: &'a Object,
        system: &str,
        fields: &str,
        context: &mut ManifestContext<'a>,
    ) -> Result<Option<Self>, InputError> {
        let spec = object.get_path("spec");
        let known = format!("{KNOWN_FIELDS} {fields}");
        spec.reject_misspelled_keys(&Vec::from_iter(known.split_whitespace()))?;
        if spec.get_path("strategy").is_set() {
            let kind = &object.kind;
            let message = format!("a {kind} uses spec.updateStrategy, not spec.strategy");
            return Err(spec.get_path("strategy").create_error(message));
        }
        let Some(workload) = PodWorkload::from_object(object, context)? else {
            return Ok(None);
        };
        let mut diagnostics = WorkloadDiagnostics::default();
        for key in find_unknown_keys(&spec, &known)? {
            diagnostics.report_unsupported(format!("the field spec.{key}"));
        }
        let (placement, scheduling) = workload.resolve_placement(&mut diagnostics)?;
        let keys = json!({"system": system, "placement": placement});
        let mut parsed = ParsedModel::from_object(object, keys);
        parsed.ignores_setting = Some(|key, _| matches!(key, "maxSurge" | "maxUnavailable"));

        let strategy = spec.get_path("updateStrategy");
        strategy.reject_unknown_keys(&["type", "rollingUpdate"])?;
        let limits = match strategy.get_path("type").read_string()?.as_deref() {
            None | Some("" | "RollingUpdate") => Some(strategy.get_path("rollingUpdate")),
            Some("OnDelete") => {
                parsed.set_key("strategy", "OnDelete")?;
                None
            }
            Some(other) => {
                let message = format_unknown_name("strategy", other, ["RollingUpdate", "OnDelete"]);
                return Err(strategy.get_path("type").create_error(message));
            }
        };
        Ok(Some(Self {
            workload,
            parsed,
            diagnostics,
            scheduling,
            limits,
        }))
    }

    /// Reads `status.<key>`. Returns 0 if it is absent, because the API server omits zero counts.
    pub fn read_status_count(&self, key: &str) -> Result<u32, InputError> {
        let status = self.workload.object.get_path("status");
        Ok(status.get_path(key).read_value()?.unwrap_or(0))
    }

    /// Adds a blocking diagnostic if the live status shows a rollout in progress.
    pub fn check_status_is_complete(
        &mut self,
        desired: u32,
        ready: u32,
        expected_updated: u32,
        updated: u32,
    ) -> Result<(), InputError> {
        let is_updating = self.limits.is_some() && updated < expected_updated;
        if self.read_status_count("observedGeneration")? > 0 && (ready < desired || is_updating) {
            self.diagnostics.add_blocker(format!(
                "its status has {ready} of {desired} pods ready and {updated} updated, but the model \
                starts with all pods ready; use `rollcheck audit` to check a recorded rollout"
            ));
        }
        Ok(())
    }

    /// Adds the `one failure` and `broken template` scenarios, and `extra_scenario`, to `context`.
    pub fn emit_models(
        mut self,
        extra_scenario: Option<(&str, Value)>,
        context: &mut ManifestContext,
    ) -> Result<(), InputError> {
        if !self.scheduling.nodes.is_empty() {
            let node_count = self.scheduling.iter_eligible_nodes().count();
            self.parsed.set_key("nodes", node_count)?;
        }
        if self.scheduling != Scheduling::default() {
            self.parsed.set_key("scheduling", json!(self.scheduling))?;
        }
        self.parsed.notes.append(&mut self.diagnostics.notes);
        let failure = json!({"environment.failures": 1});
        let broken = json!({"environment.brokenTemplate": true});
        let scenarios = [("one failure", failure), ("broken template", broken)];
        for (scenario, keys) in scenarios.into_iter().chain(extra_scenario) {
            let model = self.parsed.with_scenario(scenario, &keys)?;
            context.parsed_models.push(model);
        }
        let object = self.workload.object;
        self.diagnostics.report_blockers(object, context);
        Ok(())
    }
}

/// Deserializes the space-separated `keys`, or returns `None` if one is a sweep or invalid.
pub fn deserialize_keys<T: DeserializeOwned>(parsed: &ParsedModel, keys: &str) -> Option<T> {
    let get_entry = |key| Some((key, parsed.model.get_path(key)?.to_value()));
    serde_json::from_value(keys.split(' ').filter_map(get_entry).collect()).ok()
}
