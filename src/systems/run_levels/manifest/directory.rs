//! Loads a payload directory. As upstream, one invalid manifest fails the whole load.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::object;
use crate::harness::Registry;
use crate::harness::documents::ClassifiedDocuments;
use crate::input::parsed_model::ParsedModel;
use crate::input::{Diagnostic, InputError, Origin, SourceFile, sources};
use crate::kubernetes::object::Object;
use crate::systems::run_levels::config::Manifest;

#[derive(Default)]
pub struct PayloadDirectory {
    pub manifests: Vec<Manifest>,
    /// The full object of each manifest. Empty if all files are empty.
    pub objects: Vec<Object>,
    pub models: Vec<ParsedModel>,
    pub notes: Vec<String>,
}

impl PayloadDirectory {
    pub fn load(path: &Path, registry: &Registry) -> Result<Self, Vec<InputError>> {
        let mut directory = Self::default();
        let (mut empty_files, mut errors) = (Vec::new(), Vec::new());
        let mut ignored = BTreeSet::new();
        for file in sources::find_input_files(path).map_err(|error| vec![error])? {
            if file.parent() != Some(path) || !has_manifest_extension(&file) {
                let top_level_entry = file.strip_prefix(path).unwrap_or(&file).iter().next();
                ignored.extend(top_level_entry.map(|name| name.to_string_lossy().into_owned()));
                continue;
            }
            let source = SourceFile::read(&file).map_err(|error| vec![error])?;
            if source.bytes.is_empty() {
                empty_files.push(Manifest::Name(get_file_name(&file)));
            }
            let documents = ClassifiedDocuments::parse(&source.bytes, registry);
            let diagnostics = directory.add_file(&file, &source.name, documents);
            errors.extend(diagnostics.into_iter().map(|e| e.with_file(&source.name)));
        }
        if !ignored.is_empty() {
            let names = Vec::from_iter(ignored).join(", ");
            let note = format!(
                "the cluster-version operator ignores subdirectories and other file extensions; not part of the payload: {names}"
            );
            directory.notes.push(note);
        }
        if directory.manifests.is_empty() {
            directory.manifests = empty_files;
            let note = "the files are empty, so only their names are checked";
            directory.notes.push(note.to_owned());
        }
        if directory.manifests.is_empty() {
            let error = Diagnostic::new(Origin::File, "the directory has no manifests");
            errors.push(error.with_file(&path.to_string_lossy()));
        }
        errors.is_empty().then_some(directory).ok_or(errors)
    }

    fn add_file(
        &mut self,
        file: &Path,
        name: &str,
        documents: ClassifiedDocuments,
    ) -> Vec<Diagnostic> {
        let load_error = |origin, cause: &str| {
            Diagnostic::new(origin, format!("{cause}, so the payload would not load"))
        };
        let mut errors = documents.errors;
        if documents.other_count > 0 {
            errors.push(load_error(Origin::File, "a document has no `kind`"));
        }
        for origin in documents.list_origins {
            errors.push(load_error(origin, "the document is a List"));
        }
        let mut seen = HashSet::new();
        for node in documents.objects {
            match object::parse_manifest(get_file_name(file), &node) {
                Ok(manifest) => self.manifests.push(Manifest::Object(manifest)),
                Err(error) => errors.push(error),
            }
            let mut object = Object::new(name, node);
            object.in_payload = true;
            let id = [&object.group, &object.kind, &object.namespace, &object.name];
            if object.name.is_empty() {
                let cause = "the object has no metadata.name";
                errors.push(load_error(object.origin(), cause));
            } else if !seen.insert(id.map(String::clone)) {
                let cause = format!("duplicate {} {} in this file", object.kind, object.name);
                errors.push(load_error(object.origin(), &cause));
            }
            self.objects.push(object);
        }
        self.models
            .extend(ParsedModel::from_documents(name, documents.models));
        errors
    }
}

pub fn has_manifest_extension(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("yaml" | "yml" | "json"))
}

pub fn get_file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
