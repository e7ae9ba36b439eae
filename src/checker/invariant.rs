//! User-defined state invariants in CEL (Common Expression Language).

use std::sync::Arc;

use cel::common::ast::{EntryExpr, Expr, IdedExpr};
use cel::{Context, Program, Value};
use dashmap::DashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::model::StateInvariant;
use crate::formatting::format_unknown_name;
use crate::model::{Property, System};

const MAX_INVARIANTS: usize = 32;
/// Maximum expression length, which also bounds the evaluation depth.
const MAX_CHARS: usize = 500;
/// Each level of macro nesting multiplies the evaluation cost by a list length.
const MAX_NESTED_MACROS: usize = 3;

/// Values of the variables that an expression references, sorted by variable name.
type VariableValues = SmallVec<i64, 6>;

/// A named expression that must be true in every reachable state.
pub struct Invariant {
    pub property: Property,
    program: Program,
    variable_names: Vec<String>,
    /// Cached results: many states have the same values, and CEL is slow relative to a step.
    violations: DashMap<VariableValues, Option<Arc<str>>, RandomState>,
}

impl Invariant {
    /// Compiles `expression`. `index` is the invariant's position in the model.
    pub fn new(index: usize, name: &str, expression: &str) -> Result<Self, String> {
        if index >= MAX_INVARIANTS {
            let message = format!("the model exceeds the limit of {MAX_INVARIANTS} invariants");
            return Err(message);
        }
        let program = compile_expression(expression)?;
        let references = program.references();
        let variables = references.variables().into_iter();
        let mut variable_names = Vec::from_iter(variables.map(str::to_owned));
        variable_names.sort_unstable();
        // Stateright requires `'static` names. The leak is small, and lasts for one run.
        let (name, description) = (name.to_owned().leak(), expression.trim().to_owned().leak());
        Ok(Self {
            property: Property::new_safety(name, description),
            program,
            variable_names,
            violations: DashMap::default(),
        })
    }

    /// Binds the expression to the variables of `system`. Evaluates it on `state` to find errors.
    pub fn bind_variables<S: System>(
        self: &Arc<Self>,
        system: &mut S,
        state: &S::State,
    ) -> Result<StateInvariant<S>, String> {
        let mut available = Vec::new();
        system.collect_variables(state, &mut |name, _| available.push(name));
        let slots = self.assign_slots(available)?;
        let count = self.variable_names.len();
        let read_values = move |system: &S, state: &S::State| {
            let mut values: VariableValues = std::iter::repeat_n(0, count).collect();
            let mut slots = slots.iter();
            system.collect_variables(state, &mut |_, value| {
                if let Some(&Some(slot)) = slots.next() {
                    values[slot] = value;
                }
            });
            values
        };
        self.evaluate_expression(&read_values(system, state))?;

        let names: Vec<&str> = self.variable_names.iter().map(String::as_str).collect();
        let invariant = Arc::clone(self);
        Ok(StateInvariant {
            property: self.property,
            is_preserved_by_reduction: system.preserve_variables(&names),
            check_state: Box::new(move |system, state| {
                invariant.find_violation(read_values(system, state))
            }),
        })
    }

    /// Returns the index in [`VariableValues`] of each `available` variable that is referenced.
    fn assign_slots(&self, available: Vec<&str>) -> Result<Vec<Option<usize>>, String> {
        let names = &self.variable_names;
        let is_unknown = |name: &&String| !available.contains(&name.as_str());
        if let Some(name) = names.iter().find(is_unknown) {
            return Err(format_unknown_name("variable", name, available));
        }
        let find_slot = |variable: &&str| names.iter().position(|name| name == variable);
        Ok(available.iter().map(find_slot).collect())
    }

    fn find_violation(&self, values: VariableValues) -> Option<Arc<str>> {
        if let Some(cached) = self.violations.get(&values) {
            return cached.clone();
        }
        let violation = self.describe_violation(&values).map(Arc::from);
        self.violations.insert(values, violation.clone());
        violation
    }

    /// An evaluation error, such as a division by zero, counts as a violation.
    fn describe_violation(&self, values: &[i64]) -> Option<String> {
        let outcome = match self.evaluate_expression(values) {
            Ok(true) => return None,
            Ok(false) => "is false".to_owned(),
            Err(error) => format!("fails to evaluate ({error})"),
        };
        let pairs = self.variable_names.iter().zip(values);
        let values = Vec::from_iter(pairs.map(|(name, value)| format!("{name} = {value}")));
        let separator = if values.is_empty() { "" } else { " with " };
        let (expression, values) = (self.property.description, values.join(", "));
        Some(format!("`{expression}` {outcome}{separator}{values}"))
    }

    fn evaluate_expression(&self, values: &[i64]) -> Result<bool, String> {
        let mut context = Context::default();
        for (name, &value) in self.variable_names.iter().zip(values) {
            context.add_variable_from_value(name.as_str(), value);
        }
        match self.program.execute(&context) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("the expression must evaluate to a boolean".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }
}

fn compile_expression(expression: &str) -> Result<Program, String> {
    if expression.chars().count() > MAX_CHARS {
        let message = format!("the expression exceeds the limit of {MAX_CHARS} characters");
        return Err(message);
    }
    // The parser's errors have no kinds, only messages.
    let program = Program::compile(expression).map_err(|errors| match errors.errors.first() {
        Some(first) if first.msg.contains("Recursion limit") => {
            "the expression is nested too deeply".to_owned()
        }
        Some(first) => {
            // Drops the parser's list of every expected token.
            let cause = first.msg.split(" expecting ").next().unwrap_or_default();
            format!("{cause}, at column {}", first.pos.1)
        }
        None => errors.to_string(),
    })?;
    match compute_macro_depth(program.expression()) {
        ..=MAX_NESTED_MACROS => Ok(program),
        _ => Err(format!(
            "macros such as `all` and `map` exceed the nesting and chaining limit of {MAX_NESTED_MACROS}"
        )),
    }
}

fn compute_macro_depth(expression: &IdedExpr) -> usize {
    let children = match &expression.expr {
        Expr::Comprehension(inner) => vec![&inner.iter_range, &inner.loop_step],
        Expr::Call(call) => Vec::from_iter(call.args.iter().chain(call.target.as_deref())),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Select(select) => vec![&*select.operand],
        Expr::Map(map) => Vec::from_iter(map.entries.iter().flat_map(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
            EntryExpr::StructField(field) => vec![&field.value],
        })),
        _ => Vec::new(),
    };
    let depth = children.into_iter().map(compute_macro_depth).max();
    depth.unwrap_or(0) + usize::from(matches!(expression.expr, Expr::Comprehension(_)))
}
