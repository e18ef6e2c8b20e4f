//! The CEL rules in a variable's schema.

use rudderpost_api::core::class_variables::{ValueRule, ValueType};
use rudderpost_cel::{Expression, Failure, Variables, on_own_stack};
use serde_json::{Value, json};

use crate::schema::Schema;

const OLD: &str = "oldSelf";
const RESERVED: [&str; 21] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "false",
    "for",
    "function",
    "if",
    "import",
    "in",
    "let",
    "loop",
    "namespace",
    "null",
    "package",
    "return",
    "true",
    "var",
    "void",
    "while",
];

pub fn check(rules: &[ValueRule], at: &str) -> Result<(), String> {
    for (index, ValueRule { rule, .. }) in rules.iter().enumerate() {
        let compiled = on_own_stack(|| match Expression::compile(rule)?.unknown_function() {
            Some(name) => Err(format!("calls {name}, which is not supported")),
            None => Ok(()),
        });
        let compiled = compiled.unwrap_or_else(|| Err("cannot be compiled".into()));
        compiled.map_err(|cause| format!("{at}.x-kubernetes-validations[{index}].rule {cause}"))?;
    }
    Ok(())
}

fn any_rule(schema: &Schema, test: fn(&ValueRule) -> bool) -> bool {
    let mut within = schema.properties.values().chain(schema.additional.as_deref()).chain(schema.items.as_deref());
    schema.own.validations.iter().any(test) || within.any(|schema| any_rule(schema, test))
}

/// Whether a rule may compare the value with the one before.
pub fn looks_back(schema: &Schema) -> bool {
    any_rule(schema, |it| it.rule.contains(OLD))
}

/// `old` is the last value that was accepted, if this one differs from it.
pub fn validate(schema: &Schema, value: &Value, old: Option<&Value>, at: &str) -> Result<(), String> {
    if !any_rule(schema, |_| true) {
        return Ok(());
    }
    on_own_stack(|| walk(schema, value, old, at)).unwrap_or_else(|| Err(format!("{at}: its rules cannot be run")))
}

fn walk(schema: &Schema, value: &Value, old: Option<&Value>, at: &str) -> Result<(), String> {
    if !schema.own.validations.is_empty() {
        let (own, earlier) = (for_cel(schema, value), old.map(|old| for_cel(schema, old)));
        let variables = Variables::new([("self", &own)].into_iter().chain(earlier.iter().map(|it| (OLD, it))));
        schema.own.validations.iter().try_for_each(|rule| run(rule, &variables, old.is_some(), at))?;
    }
    match (value, &schema.items) {
        (Value::Object(fields), _) => fields.iter().try_for_each(|(name, field)| {
            let old = old.and_then(|old| old.get(name));
            schema.field(name).map_or(Ok(()), |schema| walk(schema, field, old, &format!("{at}.{name}")))
        }),
        // As in a CRD, nothing says which earlier item an item corresponds to.
        (Value::Array(items), Some(schema)) => {
            items.iter().enumerate().try_for_each(|(index, item)| walk(schema, item, None, &format!("{at}[{index}]")))
        }
        _ => Ok(()),
    }
}

fn run(rule: &ValueRule, variables: &Variables, has_old: bool, at: &str) -> Result<(), String> {
    let (expression, source) = (Expression::compile(&rule.rule)?, rule.rule.trim());
    if expression.uses(OLD) && !has_old {
        return Ok(());
    }
    let message = match expression.holds(variables) {
        Ok(true) => return Ok(()),
        Ok(false) => {
            let computed =
                rule.message_expression.as_ref().and_then(|it| Expression::compile(it).ok()?.text(variables).ok());
            computed.or(rule.message.clone()).unwrap_or_else(|| format!("it fails the rule {source}"))
        }
        Err(Failure::OtherType) => format!("the rule {source} gives neither true nor false"),
        Err(Failure::Error(cause)) => format!("the rule {source} cannot be run: {cause}"),
    };
    Err(format!("{at}{}: {message}", rule.field_path.as_deref().unwrap_or_default()))
}

/// With the names of fields escaped, and the types of numbers, as Kubernetes shows a value to a rule.
fn for_cel(schema: &Schema, value: &Value) -> Value {
    match (value, &schema.items) {
        (Value::Object(fields), _) => {
            let mut shown = json!({});
            for (name, field) in fields {
                let field = schema.field(name).map_or_else(|| field.clone(), |schema| for_cel(schema, field));
                let escaped = match RESERVED.contains(&name.as_str()) {
                    _ if !schema.properties.contains_key(name) => name.clone(),
                    true => format!("__{name}__"),
                    false => [("__", "underscores"), (".", "dot"), ("-", "dash"), ("/", "slash")]
                        .iter()
                        .fold(name.clone(), |name, (sign, word)| name.replace(sign, &format!("__{word}__"))),
                };
                // A reserved word may also be written as it is.
                if RESERVED.contains(&name.as_str()) {
                    shown[name] = field.clone();
                }
                shown[escaped] = field;
            }
            shown
        }
        (Value::Array(items), Some(schema)) => items.iter().map(|item| for_cel(schema, item)).collect(),
        (Value::Number(number), _) if schema.own.type_ == Some(ValueType::Number) => json!(number.as_f64()),
        _ => value.clone(),
    }
}
