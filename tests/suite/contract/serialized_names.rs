//! Every field and variant name that serde reads or writes: model keys, reports, stored actions and
//! the planner protocol. Renaming one in Rust changes the snapshot unless `#[serde(rename)]`
//! preserves the serialized name.

use std::collections::BTreeSet;

use heck::{ToKebabCase, ToLowerCamelCase, ToSnakeCase, ToUpperCamelCase};
use syn::visit::Visit;
use syn::{Attribute, Fields, Ident, ItemEnum, ItemStruct};
use walkdir::WalkDir;

/// One line for each serialized type. It omits the type's Rust name, which is free to change.
#[derive(Default)]
struct SerializedNames(BTreeSet<String>);

impl Visit<'_> for SerializedNames {
    fn visit_item_struct(&mut self, item: &ItemStruct) {
        if derives_serde(&item.attrs) && matches!(item.fields, Fields::Named(_)) {
            let case = find_serde_option(&item.attrs, "rename_all");
            self.0.insert(format_fields(&item.fields, case.as_deref()));
        }
    }

    fn visit_item_enum(&mut self, item: &ItemEnum) {
        if !derives_serde(&item.attrs) {
            return;
        }
        let case = find_serde_option(&item.attrs, "rename_all");
        let variants = item.variants.iter().map(|variant| {
            let field_case = find_serde_option(&variant.attrs, "rename_all")
                .or_else(|| find_serde_option(&item.attrs, "rename_all_fields"));
            let name = get_serialized_name(&variant.ident, &variant.attrs, case.as_deref());
            name + &format_fields(&variant.fields, field_case.as_deref())
        });
        let tag = find_serde_option(&item.attrs, "tag").map_or(String::new(), |tag| tag + ": ");
        self.0.insert(tag + &Vec::from_iter(variants).join(" | "));
    }
}

/// The arguments of each attribute called `name`, as source text without spaces.
fn list_arguments(attributes: &[Attribute], name: &str) -> Vec<String> {
    let lists = attributes.iter().filter(|it| it.path().is_ident(name));
    let lists = lists.map(|it| it.meta.require_list().unwrap().tokens.to_string());
    let text = Vec::from_iter(lists).join(",").replace([' ', '\n'], "");
    text.split(',').map(str::to_owned).collect()
}

fn derives_serde(attributes: &[Attribute]) -> bool {
    let traits = list_arguments(attributes, "derive");
    traits.iter().any(|name| name.ends_with("erialize"))
}

fn find_serde_option(attributes: &[Attribute], option: &str) -> Option<String> {
    let prefix = format!("{option}=");
    let arguments = list_arguments(attributes, "serde");
    let value = arguments.iter().find_map(|it| it.strip_prefix(&prefix))?;
    Some(value.trim_matches('"').to_owned())
}

fn get_serialized_name(ident: &Ident, attributes: &[Attribute], case: Option<&str>) -> String {
    let arguments = list_arguments(attributes, "serde");
    let unnamed = ["flatten", "skip", "untagged", "other"];
    if let Some(option) = arguments.iter().find(|it| unnamed.contains(&it.as_str())) {
        return format!("<{option}>");
    }
    let name = ident.to_string().replace("r#", "");
    let name = find_serde_option(attributes, "rename").unwrap_or_else(|| match case {
        None => name,
        Some("camelCase") => name.to_lower_camel_case(),
        Some("PascalCase") => name.to_upper_camel_case(),
        Some("kebab-case") => name.to_kebab_case(),
        Some("snake_case") => name.to_snake_case(),
        Some("lowercase") => name.to_lowercase(),
        Some("UPPERCASE" | "SCREAMING_SNAKE_CASE") => name.to_uppercase(),
        Some(other) => panic!("add a conversion for rename_all = {other}"),
    });
    match find_serde_option(attributes, "alias") {
        Some(alias) => format!("{name} or {alias}"),
        None => name,
    }
}

fn format_fields(fields: &Fields, case: Option<&str>) -> String {
    let names = fields.iter().map(|field| match &field.ident {
        Some(ident) => get_serialized_name(ident, &field.attrs, case),
        None => "_".to_owned(),
    });
    match fields {
        Fields::Unit => String::new(),
        _ => format!("{{{}}}", Vec::from_iter(names).join(", ")),
    }
}

#[test]
fn serialized_names_are_unchanged() {
    let mut names = SerializedNames::default();
    for entry in WalkDir::new("src") {
        let path = entry.unwrap().into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            let source = std::fs::read_to_string(path).unwrap();
            names.visit_file(&syn::parse_file(&source).unwrap());
        }
    }
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("serialized-names", Vec::from_iter(names.0).join("\n"));
    });
}
