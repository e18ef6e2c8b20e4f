//! An Addon's own rules of health, in CEL, with the meaning that Flux gives its `healthCheckExprs`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::Expr;
use cel::{Context, Env, ExecutionError, IdedExpr, Program, RuntimeOptions, extensions};
use rudderpost_api::meta::group_of;
use serde_json::Value;

use super::health::{self, Health};
use crate::api::HealthRule;
use crate::manifest::{Id, Object};

/// Tenants write rules too, and the manager is everybody's. This many steps take some milliseconds.
const MAX_ITERATIONS: u64 = 10_000;
/// The library recurses once for each operator, and an overflow would end the manager. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    environment.add_extension(extensions::strings).expect("it is added once");
    environment.add_extension(extensions::sets).expect("it is added once");
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

/// As in Flux, the version plays no part, and a rule without a kind is for its whole group.
pub fn find<'a>(rules: &'a [HealthRule], id: &Id) -> Option<&'a HealthRule> {
    let for_kind = |kind: Option<&str>| {
        rules.iter().find(|rule| group_of(&rule.api_version) == id.group && rule.kind.as_deref() == kind)
    };
    for_kind(Some(&id.kind)).or_else(|| for_kind(None))
}

/// It blocks.
pub fn judge(rule: &HealthRule, live: &Object) -> Health {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || evaluate(rule, live));
        let verdict = thread.ok().and_then(|thread| thread.join().ok());
        verdict.unwrap_or_else(|| Health::NotYet("has a health rule that cannot be run".into()))
    })
}

fn evaluate(rule: &HealthRule, live: &Object) -> Health {
    let expressions = [
        ("inProgress", rule.in_progress.as_ref(), Health::NotYet("is in progress, by its health rule".into())),
        ("failed", rule.failed.as_ref(), Health::Failed("has failed, by its health rule".into())),
        ("current", Some(&rule.current), Health::Healthy),
    ];
    let mut programs = Vec::new();
    for (field, expression, verdict) in expressions {
        match expression.map(|text| compile(text)).transpose() {
            Ok(program) => programs.extend(program.map(|program| (field, program, verdict))),
            Err(cause) => return Health::Failed(format!("has a health rule whose {field} {cause}")),
        }
    }
    if let Some(verdict) = health::unobserved(&live.id(), live) {
        return verdict;
    }
    let mut context = Context::with_env(ENVIRONMENT.clone());
    for (name, field) in live.0.as_object().into_iter().flatten() {
        context.add_variable_from_value(name, to_cel(field));
    }
    for (field, program, verdict) in programs {
        // Other errors quote the object's values.
        let cause = match program.execute(&context) {
            Ok(cel::Value::Bool(true)) => return verdict,
            Ok(cel::Value::Bool(false)) => continue,
            Ok(_) => return Health::Failed(format!("has a health rule whose {field} returns neither true nor false")),
            Err(ExecutionError::UndeclaredReference(name)) => format!("there is no field or function {name}"),
            Err(error @ ExecutionError::IterationBudgetExceeded { .. }) => error.to_string(),
            Err(ExecutionError::NoSuchKey(key)) if rule_mentions(rule, &key) => format!("there is no field {key}"),
            Err(_) => "it does not fit the types of the object's fields".into(),
        };
        return Health::NotYet(format!("has a health rule whose {field} cannot be evaluated yet: {cause}"));
    }
    Health::NotYet("is not current, by its health rule".into())
}

fn rule_mentions(rule: &HealthRule, key: &str) -> bool {
    rule.in_progress.iter().chain(&rule.failed).chain([&rule.current]).any(|text| text.contains(key))
}

fn compile(expression: &str) -> Result<Program, String> {
    let program = ENVIRONMENT.compile(expression).map_err(|errors| {
        let first = errors.errors.first().map(|it| format!(" at column {}: {}", it.pos.1, it.msg));
        format!("is not valid CEL{}", first.unwrap_or_default())
    })?;
    match builds_values(&program.expression().expr, false) {
        true => Err("builds strings or lists, which is not supported because their size is unbounded".into()),
        false => Ok(program),
    }
}

/// Whether it could multiply the size of a value again and again, which no count of steps bounds. A macro such as
/// `all` gives a value a name, and so within one nothing may be joined or collected.
fn builds_values(expression: &Expr, is_in_macro: bool) -> bool {
    let any = |all: &[&IdedExpr], is_in_macro| all.iter().any(|it| builds_values(&it.expr, is_in_macro));
    let is_total = |it: &IdedExpr| matches!(&it.expr, Expr::Ident(name) if name.starts_with('@'));
    let is_literal = |it: &IdedExpr| matches!(it.expr, Expr::Literal(_));
    match expression {
        // How `filter`, `map` and `exists_one` add to their result.
        Expr::Call(call) if call.func_name == "_+_" && call.args.first().is_some_and(is_total) => false,
        Expr::Call(call) => {
            ["replace", "join", "format"].contains(&call.func_name.as_str())
                || (is_in_macro && call.func_name == "_+_" && !call.args.iter().any(is_literal))
                || any(&Vec::from_iter(call.target.as_deref().into_iter().chain(&call.args)), is_in_macro)
        }
        Expr::Comprehension(it) => {
            collects_other_than(&it.loop_step.expr, &it.iter_var)
                || any(&[&it.iter_range, &it.accu_init, &it.loop_step, &it.result], true)
        }
        Expr::List(list) if is_in_macro => !list.elements.iter().all(is_literal),
        Expr::List(list) => any(&Vec::from_iter(&list.elements), false),
        Expr::Map(map) => !map.entries.is_empty(),
        Expr::Struct(_) => true,
        Expr::Select(select) => builds_values(&select.operand.expr, is_in_macro),
        _ => false,
    }
}

/// Whether the step of a macro adds anything to its list but its variable, or a field of that.
fn collects_other_than(step: &Expr, variable: &str) -> bool {
    fn is_part(expression: &Expr, variable: &str) -> bool {
        match expression {
            Expr::Select(select) => is_part(&select.operand.expr, variable),
            other => matches!(other, Expr::Ident(name) if name == variable),
        }
    }
    match step {
        Expr::Call(call) if call.func_name == "_+_" => call.args.iter().any(|it| match &it.expr {
            Expr::List(list) => !list.elements.iter().all(|it| is_part(&it.expr, variable)),
            _ => false,
        }),
        Expr::Call(call) if call.func_name == "_?_:_" => {
            call.args.iter().any(|it| collects_other_than(&it.expr, variable))
        }
        _ => false,
    }
}

/// Whole numbers are signed, as they are in Kubernetes' own CEL.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judged(current: &str, status: Value) -> Health {
        let rule = HealthRule {
            api_version: "x.io/v1".into(),
            kind: None,
            current: current.into(),
            in_progress: Some("status.?phase.orValue('') == 'Starting'".into()),
            failed: Some("has(status.conditions) && status.conditions.exists(c, c.type == 'Broken')".into()),
        };
        judge(&rule, &Object(json!({"metadata": {"generation": 2}, "spec": {"size": 3}, "status": status})))
    }

    #[test]
    fn progress_counts_before_failure_and_failure_before_health() {
        let (current, broken) = ("status.ready + 1 >= spec.size", json!([{"type": "Broken"}]));
        assert_eq!(judged(current, json!({"ready": 2})), Health::Healthy);
        let lists = "status.pods.filter(p, p.n + 1 > 1).map(p, p.n) == [2] && status.pods.exists_one(p, p.n in [0, 1])";
        assert_eq!(judged(lists, json!({"pods": [{"n": 0}, {"n": 2}]})), Health::Healthy);
        assert!(matches!(judged(current, json!({"ready": 2, "conditions": broken})), Health::Failed(_)));
        for (status, expected) in [
            (json!({"ready": 2, "conditions": broken, "phase": "Starting"}), "is in progress"),
            (json!({"ready": 2, "observedGeneration": 1}), "has not been seen"),
            (json!({"ready": 1}), "is not current"),
            (json!({}), "there is no field ready"),
            (json!({"ready": "a secret"}), "it does not fit"),
        ] {
            assert!(matches!(judged(current, status), Health::NotYet(text) if text.contains(expected)), "{expected}");
        }
    }

    #[test]
    fn a_rule_that_is_wrong_or_too_costly_says_so() {
        let list = format!("{:?}", (0..50).collect::<Vec<_>>());
        for (current, expected) in [
            ("status.ready ==", "is not valid CEL at column"),
            ("spec.size", "neither true nor false"),
            ("['a'].map(s, s + s).map(s, s + s) == []", "not supported"),
            ("[kind + kind].all(s, [s + s].all(s, true))", "not supported"),
            ("[1].all(s, [[s, s]].all(s, true))", "not supported"),
            ("[1, 2].map(n, spec) == []", "not supported"),
            (&format!("{list}.all(a, {list}.all(b, {list}.all(c, true)))"), "10000"),
            (&"(".repeat(1024), "is not valid CEL"),
            (&("1+".repeat(511) + "1"), "health rule"),
            (&("-".repeat(1023) + "1"), "health rule"),
            (&("spec".to_owned() + &".a".repeat(510)), "health rule"),
        ] {
            let (Health::Failed(text) | Health::NotYet(text)) = judged(current, json!({})) else { panic!("{current}") };
            assert!(text.contains(expected), "{text}");
        }
    }
}
