//! Enforces the import rules of docs/architecture.md.

use std::collections::BTreeSet;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, Macro, UseTree};
use walkdir::WalkDir;

/// Each layer may import only earlier ones.
const LAYERS: [&str; 10] = [
    "formatting",
    "planner",
    "model",
    "checker",
    "input",
    "kubernetes",
    "harness",
    "report",
    "cli",
    "systems",
];

/// `cluster-upgrade` runs the `machine-deployment` system for its workers.
const SYSTEM_DEPENDENCIES: [(&str, &str); 1] = [("cluster_upgrade", "machine_deployment")];

/// Collects the paths that start with `crate` or `super`, relative to the crate root.
struct PathCollector {
    module: Vec<String>,
    paths: BTreeSet<Vec<String>>,
}

impl PathCollector {
    fn add_path(&mut self, segments: &[String]) {
        let parent_count = segments.iter().take_while(|name| *name == "super").count();
        if segments[0] == "crate" {
            self.paths.insert(segments[1..].to_vec());
        } else if parent_count > 0 {
            let ancestor = &self.module[..self.module.len() - parent_count];
            self.paths
                .insert([ancestor, &segments[parent_count..]].concat());
        }
    }

    fn add_use_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let append = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_use_tree(&append(&path.ident), &path.tree),
            UseTree::Name(name) => self.add_path(&append(&name.ident)),
            UseTree::Rename(rename) => self.add_path(&append(&rename.ident)),
            UseTree::Glob(_) => self.add_path(prefix),
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use_tree(prefix, item);
                }
            }
        }
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use_tree(&[], &item.tree);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.add_path(&Vec::from_iter(segments));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, item: &Macro) {
        let text = item.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c)));
        for path in words.filter(|word| word.contains("::")) {
            self.add_path(&Vec::from_iter(path.split("::").map(str::to_owned)));
        }
    }
}

/// Returns the paths in `source` that the file at `relative_path` under `src` may not import.
fn find_forbidden_imports(relative_path: &str, source: &str) -> Vec<String> {
    let segments = relative_path.trim_end_matches(".rs").split('/');
    let module = Vec::from_iter(segments.filter(|&name| name != "mod").map(str::to_owned));
    let mut collector = PathCollector {
        module: module.clone(),
        paths: BTreeSet::new(),
    };
    collector.visit_file(&syn::parse_file(source).unwrap());

    let find_layer = |name: &String| LAYERS.iter().position(|layer| layer == name);
    let own_layer = find_layer(&module[0]).expect("every directory of src is a layer");
    let is_allowed = |path: &Vec<String>| match (&module[..], &path[..]) {
        ([_, own, ..], [layer, other, ..]) if layer == "systems" && module[0] == "systems" => {
            own == other || SYSTEM_DEPENDENCIES.contains(&(own, other))
        }
        (_, [layer, ..]) => find_layer(layer).is_some_and(|layer| layer <= own_layer),
        (_, []) => false,
    };
    let forbidden = collector.paths.iter().filter(|path| !is_allowed(path));
    Vec::from_iter(forbidden.map(|path| format!("{relative_path} imports {}", path.join("::"))))
}

#[test]
fn layers_import_only_earlier_layers_and_systems_are_independent() {
    let (mut forbidden, mut file_count) = (Vec::new(), 0);
    for entry in WalkDir::new("src") {
        let path = entry.unwrap().into_path();
        let is_crate_root = [Path::new("src/lib.rs"), Path::new("src/main.rs")].contains(&&*path);
        if path.extension().is_some_and(|extension| extension == "rs") && !is_crate_root {
            let relative_path = path.strip_prefix("src").unwrap().to_str().unwrap();
            let source = std::fs::read_to_string(&path).unwrap();
            forbidden.extend(find_forbidden_imports(relative_path, &source));
            file_count += 1;
        }
    }
    assert!(file_count > LAYERS.len());
    assert!(forbidden.is_empty(), "{forbidden:#?}");
}

#[test]
fn each_form_of_a_forbidden_import_is_detected() {
    for (file, source) in [
        ("model/a.rs", "use crate::{model::A, checker::B};"),
        ("model/a.rs", "use super::super::harness::*;"),
        ("model/mod.rs", "fn f() { super::cli::run() }"),
        (
            "model/a.rs",
            "fn f() { assert!(crate::report::is_valid()) }",
        ),
        ("model/a.rs", "use crate::SystemPlugin;"),
        ("systems/one/a.rs", "use crate::systems::other::State;"),
    ] {
        assert_eq!(find_forbidden_imports(file, source).len(), 1, "{source}");
    }
}
