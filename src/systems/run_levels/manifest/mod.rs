//! Loads a release payload, or one component's manifests, into a `run-levels` model.
//!
//! A directory that contains `0000_` files is treated as a model whose `payload` key names that
//! directory, so both forms share one code path.

mod directory;
mod object;

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use self::directory::{PayloadDirectory, get_file_name, has_manifest_extension};
use super::planner::PREFIX;
use super::previous::{UnresolvedDependency, find_unresolved_dependencies};
use super::{Config, RunLevels};
use crate::harness::model_file::{self, MAX_RUN_VALUES};
use crate::harness::{DirectoryContents, Registry};
use crate::input::node::YamlNode;
use crate::input::parsed_model::ParsedModel;
use crate::input::{CliOverrides, Diagnostic, InputError, Origin, SkippedInput};
use crate::model::System;

/// Removes the files that belong to a payload directory from `files`, which were found under
/// `root`. Returns one model per payload directory.
pub fn extract_models(root: &Path, files: &mut Vec<PathBuf>) -> Vec<ParsedModel> {
    let is_numbered = |file: &&PathBuf| *file != root && get_file_name(file).starts_with(PREFIX);
    let numbered = files.iter().filter(is_numbered);
    let directories = BTreeSet::from_iter(numbered.filter_map(|f| Some(f.parent()?.to_owned())));
    let is_in_payload = |file: &Path| file.parent().is_some_and(|path| directories.contains(path));
    files.retain(|file| !(is_in_payload(file) && has_manifest_extension(file)));
    Vec::from_iter(directories.iter().map(|path| create_model(path)))
}

fn create_model(directory: &Path) -> ParsedModel {
    let name = directory.display().to_string();
    let model = json!({"system": RunLevels::NAME, "payload": ".", "policy": "standard"});
    let model = YamlNode::from_value(model, Origin::File);
    ParsedModel::new(&name, name.clone(), model)
}

/// Loads the `payload` and `previous` directories into `manifests` and `previousManifests`.
pub fn load_directories(
    parsed: &mut ParsedModel,
    overrides: &CliOverrides,
    registry: &Registry,
) -> Result<DirectoryContents, Vec<InputError>> {
    let mut contents = DirectoryContents::default();
    let set =
        |parsed: &mut ParsedModel, key, value| parsed.set_key(key, value).map_err(|e| vec![e]);
    if let Some(path) = resolve_directory(parsed, overrides, "previous", "previousManifests")? {
        let manifests = json!(PayloadDirectory::load(&path, registry)?.manifests);
        set(parsed, "previousManifests", manifests)?;
    }
    let Some(path) = resolve_directory(parsed, overrides, "payload", "manifests")? else {
        return Ok(contents);
    };
    let directory = PayloadDirectory::load(&path, registry)?;
    if parsed.model.get_child("image").is_none() {
        set(parsed, "image", infer_image_name(&path))?;
    }
    set(parsed, "manifests", json!(directory.manifests))?;
    parsed.notes.extend(directory.notes);
    if Path::new(&parsed.file).is_dir() {
        contents.models = directory.models;
    }

    let configs = expand_configs(parsed, overrides);
    let list_applied = |config: &Config| config.list_applied_indices(&config.manifests);
    let applied: BTreeSet<usize> = configs.iter().flat_map(list_applied).collect();
    let objects = directory.objects.into_iter().enumerate();
    let objects = objects.filter_map(|(index, object)| applied.contains(&index).then_some(object));
    contents.objects = objects.collect();

    let is_specified = |key: &&str| {
        parsed.model.get_child(key).is_some() || overrides.settings.iter().any(|s| s.key == *key)
    };
    let keys = ["previousManifests", "existing", "expect"];
    if keys.iter().any(is_specified) {
        return Ok(contents);
    }
    let found = Vec::from_iter(configs.iter().flat_map(find_unresolved_dependencies));
    let mut seen = HashSet::new();
    let dependencies = Vec::from_iter(found.iter().filter(|found| seen.insert(found.get_key())));
    if !dependencies.is_empty() {
        let assumed = dependencies.iter().filter(|found| found.blocks_if_new);
        let manifests = assumed.map(|dependency| json!(dependency.object)).collect();
        set(parsed, "previousManifests", manifests)?;
        parsed.blocks_pass = true;
        let skipped = SkippedInput::new_blocking(&parsed.name, format_hint(&dependencies));
        contents.skipped.push(skipped);
    }
    Ok(contents)
}

fn format_hint(dependencies: &[&UnresolvedDependency]) -> String {
    let objects = Vec::from_iter(dependencies.iter().map(ToString::to_string)).join("; ");
    format!(
        "the verdict depends on whether the previous release has {objects}. Specify that release \
         with --set previous=DIR, or use --set 'existing=[]' if it has none of these objects"
    )
}

/// Resolves the directory at `key`. A `--set` value is relative to the working directory. A model's
/// value is relative to the model file, and is ignored if the model sets `target_key`.
fn resolve_directory(
    parsed: &ParsedModel,
    overrides: &CliOverrides,
    key: &str,
    target_key: &str,
) -> Result<Option<PathBuf>, Vec<InputError>> {
    let file = Path::new(&parsed.file);
    let base = file.parent().filter(|_| !file.is_dir()).unwrap_or(file);
    let setting = overrides.settings.iter().rfind(|s| s.key == key);
    let (value, base, origin) = match (setting, parsed.model.get_child(key)) {
        (Some(setting), _) => (setting.value.clone(), Path::new(""), Origin::Flag),
        (None, Some(node)) if parsed.model.get_child(target_key).is_none() => {
            (node.to_value(), base, node.origin)
        }
        _ => return Ok(None),
    };
    let path = match &value {
        Value::String(text) => base.join(text),
        other => base.join(other.to_string()),
    };
    // Removes `.` components.
    let path: PathBuf = path.components().collect();
    if !path.is_dir() {
        let message = format!("{key}: {} is not a directory", path.display());
        let error = Diagnostic::new(origin, message).with_file(&parsed.file);
        return Err(vec![error]);
    }
    Ok(Some(path))
}

/// Returns the model's valid configurations. Errors are reported later, when the model is built.
fn expand_configs(parsed: &ParsedModel, overrides: &CliOverrides) -> Vec<Config> {
    let mut model = parsed.model.clone();
    let schema = (super::PLUGIN.schema)();
    for setting in &overrides.settings {
        if model_file::SchemaNode(&schema).has_path(&setting.key) {
            let value = YamlNode::from_value(setting.value.clone(), Origin::Flag);
            let _ = model.set_path(&setting.key, value);
        }
    }
    model.remove_key("planner");
    let sweep = model_file::parse_sweep(model, &super::PLUGIN).ok();
    let sweep = sweep.filter(|sweep| sweep.size * sweep.count_values() <= MAX_RUN_VALUES);
    let combinations = sweep.iter().flat_map(|sweep| sweep.iter_combinations());
    Vec::from_iter(combinations.filter_map(|(_, keys)| serde_json::from_value(keys.into()).ok()))
}

/// Returns the name of the nearest ancestor of `directory` other than `manifests` or `install`,
/// because an image is named after its repository.
fn infer_image_name(directory: &Path) -> Value {
    let directory = directory.canonicalize().unwrap_or_default();
    let mut names = directory.ancestors().map(get_file_name);
    let name = names.find(|name| !matches!(&**name, "manifests" | "install"));
    let name = name.unwrap_or_default();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    // Null leaves the key at its default.
    (!words.is_empty()).then(|| words.join("-")).into()
}
