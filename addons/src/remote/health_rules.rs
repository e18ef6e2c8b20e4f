//! An Addon's own rules of health, in CEL, with the meaning that Flux gives its `healthCheckExprs`.

use rudderpost_api::meta::group_of;
use rudderpost_cel::{Expression, Failure, Variables, on_own_stack};

use super::health::{self, Health};
use crate::api::HealthRule;
use crate::manifest::{Id, Object};

/// As in Flux, the version plays no part, and a rule without a kind is for its whole group.
pub fn find<'a>(rules: &'a [HealthRule], id: &Id) -> Option<&'a HealthRule> {
    let for_kind = |kind: Option<&str>| {
        rules.iter().find(|rule| group_of(&rule.api_version) == id.group && rule.kind.as_deref() == kind)
    };
    for_kind(Some(&id.kind)).or_else(|| for_kind(None))
}

/// It blocks.
pub fn judge(rule: &HealthRule, live: &Object) -> Health {
    on_own_stack(|| evaluate(rule, live))
        .unwrap_or_else(|| Health::NotYet("has a health rule that cannot be run".into()))
}

fn evaluate(rule: &HealthRule, live: &Object) -> Health {
    let expressions = [
        ("inProgress", rule.in_progress.as_ref(), Health::NotYet("is in progress, by its health rule".into())),
        ("failed", rule.failed.as_ref(), Health::Failed("has failed, by its health rule".into())),
        ("current", Some(&rule.current), Health::Healthy),
    ];
    let mut programs = Vec::new();
    for (field, expression, verdict) in expressions {
        match expression.map(|text| Expression::compile(text)).transpose() {
            Ok(program) => programs.extend(program.map(|program| (field, program, verdict))),
            Err(cause) => return Health::Failed(format!("has a health rule whose {field} {cause}")),
        }
    }
    if let Some(verdict) = health::unobserved(&live.id(), live) {
        return verdict;
    }
    let variables =
        Variables::new(live.0.as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field)));
    for (field, program, verdict) in programs {
        let cause = match program.holds(&variables) {
            Ok(true) => return verdict,
            Ok(false) => continue,
            Err(Failure::OtherType) => {
                return Health::Failed(format!("has a health rule whose {field} returns neither true nor false"));
            }
            Err(Failure::Error(cause)) => cause,
        };
        return Health::NotYet(format!("has a health rule whose {field} cannot be evaluated yet: {cause}"));
    }
    Health::NotYet("is not current, by its health rule".into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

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
