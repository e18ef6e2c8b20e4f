//! A Cluster's variables, with their defaults.

use std::collections::BTreeMap;

use rudderpost_api::core::class_variables::ClassVariable;
use rudderpost_api::core::topology::Variable;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rules;
use crate::schema::Schema;

pub const BUILTIN: &str = "builtin";

/// By name, each with whether it is required.
pub struct Variables(BTreeMap<String, (Schema, bool)>);

/// What a Cluster keeps from one pass to the next, by the path of each value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pins {
    /// The defaults that it has got. A new default in the class then changes no cluster that exists.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    defaults: BTreeMap<String, Value>,
    /// The values for `oldSelf`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    accepted: BTreeMap<String, Value>,
}

impl Variables {
    pub fn check(all: &[ClassVariable]) -> Result<Self, String> {
        let mut checked = BTreeMap::new();
        for ClassVariable { name, definition } in all {
            let at = format!("spec.variables[{name}]");
            if name == BUILTIN || name.contains('.') {
                return Err(format!("{at}: a variable's name has no dot, and is not {BUILTIN}"));
            }
            let schema = Schema::check(&definition.schema.open_api, &format!("{at}.schema.openAPIV3Schema"))?;
            if checked.insert(name.clone(), (schema, definition.required)).is_some() {
                return Err(format!("{at} is defined twice"));
            }
        }
        Ok(Self(checked))
    }

    /// The values for the whole cluster. `earlier` are the pins of the last pass, and `pins` gets those of this one.
    pub fn resolve(&self, given: &[Variable], earlier: &Pins, pins: &mut Pins) -> Result<Map<String, Value>, String> {
        let (at, mut all) = ("variables", given.to_vec());
        for (name, (schema, is_required)) in self.0.iter().filter(|(name, _)| given.iter().all(|it| it.name != **name))
        {
            match pinned(&format!("{at}[{name}]"), schema.own.default.as_ref(), earlier, pins) {
                Some(value) => all.push(Variable { name: name.clone(), value }),
                None if *is_required => {
                    return Err(format!("spec.topology.{at} lacks {name}, which the class requires"));
                }
                None => {}
            }
        }
        self.complete(&all, at, earlier, pins)
    }

    /// Checks the values at the path `at` below `spec.topology`, and fills in the defaults within them.
    pub fn complete(
        &self,
        given: &[Variable],
        at: &str,
        earlier: &Pins,
        pins: &mut Pins,
    ) -> Result<Map<String, Value>, String> {
        let mut values = Map::new();
        for Variable { name, mut value } in given.iter().cloned() {
            let key = format!("{at}[{name}]");
            let path = format!("spec.topology.{key}.value");
            let Some((schema, _)) = self.0.get(&name) else {
                let known = Vec::from_iter(self.0.keys().map(String::as_str)).join(", ");
                return Err(format!("spec.topology.{key} is no variable of the class, which has: {known}"));
            };
            schema.fill(&mut value, &key, &mut |path, default| pinned(path, default, earlier, pins));
            let old = earlier.accepted.get(&key).filter(|old| **old != value);
            let checked = schema.validate(&value, &path).and_then(|()| rules::validate(schema, &value, old, &path));
            checked.map_err(|cause| {
                match pins.defaults.keys().find(|key| cause.contains(&key.replacen(']', "].value", 1))) {
                    Some(_) => {
                        format!("{cause}. The Cluster has that value from a default of its class, so set it yourself")
                    }
                    None => cause,
                }
            })?;
            pins.accepted.extend(rules::looks_back(schema).then(|| (key, value.clone())));
            values.insert(name, value);
        }
        Ok(values)
    }
}

fn pinned(path: &str, default: Option<&Value>, earlier: &Pins, pins: &mut Pins) -> Option<Value> {
    let value = earlier.defaults.get(path).or(default)?;
    pins.defaults.insert(path.into(), value.clone());
    Some(value.clone())
}
