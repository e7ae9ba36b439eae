//! Labels and label selectors.

use std::collections::BTreeMap;

use crate::formatting::format_unknown_name;
use crate::input::InputError;
use crate::kubernetes::object::Field;

pub type Labels = BTreeMap<String, String>;

pub fn parse_labels(field: &Field) -> Result<Labels, InputError> {
    let entries = field.read_entries()?.into_iter();
    let labels = entries.map(|(key, value)| (key, value.read_identifier()));
    Ok(labels.collect())
}

pub fn parse_strings(field: &Field) -> Result<Vec<String>, InputError> {
    parse_list(field, |item| Ok(item.read_identifier()))
}

pub fn parse_list<T>(
    list: &Field,
    parse_item: impl Fn(&Field) -> Result<T, InputError>,
) -> Result<Vec<T>, InputError> {
    list.read_items()?.iter().map(parse_item).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

const OPERATORS: [(&str, LabelOperator); 6] = [
    ("In", LabelOperator::In),
    ("NotIn", LabelOperator::NotIn),
    ("Exists", LabelOperator::Exists),
    ("DoesNotExist", LabelOperator::DoesNotExist),
    ("Gt", LabelOperator::Gt),
    ("Lt", LabelOperator::Lt),
];

#[derive(Clone)]
pub struct LabelRequirement {
    pub key: String,
    pub operator: LabelOperator,
    pub values: Vec<String>,
}

impl LabelRequirement {
    pub fn with_value(key: &str, operator: LabelOperator, value: &str) -> Self {
        Self {
            key: key.to_owned(),
            operator,
            values: vec![value.to_owned()],
        }
    }

    /// Parses a requirement whose key is in the field `key_field`, such as `key` or `scopeName`.
    pub fn from_field(field: &Field, key_field: &str) -> Result<Self, InputError> {
        field.reject_unknown_keys(&[key_field, "operator", "values"])?;
        let name = field.get_path("operator").read_identifier();
        let Some(&(_, operator)) = OPERATORS.iter().find(|(known, _)| *known == name) else {
            let message = format_unknown_name("operator", &name, OPERATORS.map(|(known, _)| known));
            return Err(field.get_path("operator").create_error(message));
        };
        Ok(Self {
            key: field.get_path(key_field).read_identifier(),
            operator,
            values: parse_strings(&field.get_path("values"))?,
        })
    }

    fn is_satisfied_by(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        let number = |text: Option<&String>| text?.parse::<i64>().ok();
        let numbers = || number(value).zip(number(self.values.first()));
        match self.operator {
            LabelOperator::In => is_listed,
            LabelOperator::NotIn => !is_listed,
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
            LabelOperator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            LabelOperator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }
}

/// Conjunction of requirements; an empty selector matches everything.
#[derive(Clone, Default)]
pub struct LabelSelector(pub Vec<LabelRequirement>);

impl LabelSelector {
    /// Parses a `LabelSelector`. Returns `None`, which matches nothing, if `field` is unset.
    pub fn from_field(field: &Field) -> Result<Option<Self>, InputError> {
        field.reject_unknown_keys(&["matchLabels", "matchExpressions"])?;
        let mut selector = Self::from_labels(&parse_labels(&field.get_path("matchLabels"))?);
        let expressions = Self::from_expressions(&field.get_path("matchExpressions"))?;
        selector.0.extend(expressions.0);
        Ok(field.is_set().then_some(selector))
    }

    pub fn from_expressions(list: &Field) -> Result<Self, InputError> {
        parse_list(list, |item| LabelRequirement::from_field(item, "key")).map(Self)
    }

    pub fn from_labels(labels: &Labels) -> Self {
        let equal = |(key, value): (&String, &String)| {
            LabelRequirement::with_value(key, LabelOperator::In, value)
        };
        Self(labels.iter().map(equal).collect())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|term| term.is_satisfied_by(labels))
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.0.iter().any(|requirement| requirement.key == key)
    }
}
