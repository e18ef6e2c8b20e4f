//! What a chart draws at random, such as a password, must not change just because an Addon takes its release over.
//!
//! Many charts keep such a value by themselves. The others show theirs by giving another at each rendering.

use serde_json::Value;

use crate::manifest::{Id, Object};
use crate::remote::releases::Release;

/// Wherever `objects` and `again`, two renderings of one chart, differ, puts in what the release has.
pub fn keep_released(objects: &mut [Object], again: &[Object], release: &Release) {
    let is_same = |id: &Id, other: &Object| {
        let mut other = other.id();
        // The release's objects have been given their namespaces.
        if id.namespace.is_empty() && other.namespace == release.name.namespace || other.namespace.is_empty() {
            other.namespace.clone_from(&id.namespace);
        }
        *id == other
    };
    for (object, again) in objects.iter_mut().zip(again).filter(|(object, again)| **object != **again) {
        let (id, mut again) = (object.id(), again.0.clone());
        if let Some(released) = release.objects.iter().find(|other| is_same(&id, other)) {
            [&mut object.0, &mut again].into_iter().for_each(rudderpost_apply::fold_string_data);
            keep(&mut object.0, &again, &released.0);
            tracing::warn!(
                "each field of {id} that the chart draws at random keeps its whole value from {}",
                release.name
            );
        }
    }
}

fn keep(value: &mut Value, again: &Value, released: &Value) {
    match value {
        _ if value == again || released.is_null() => {}
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| keep(field, &again[key], &released[key])),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                // Another version of the chart may have put a variable or a container before it.
                let earlier = match item.get("name").filter(|name| **name == again[index]["name"]) {
                    Some(name) => released.as_array().into_iter().flatten().find(|it| it["name"] == *name),
                    None => released.get(index),
                };
                keep(item, &again[index], earlier.unwrap_or(&Value::Null));
            }
        }
        _ => value.clone_from(released),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_differs_between_two_renderings_comes_from_the_release() {
        let rendering = |random: &str| json!({"image": "new", "env": [{"name": "ADDED", "value": random}, {"name": "PASSWORD", "value": random}]});
        let mut value = rendering("first");
        keep(
            &mut value,
            &rendering("second"),
            &json!({"image": "old", "env": [{"name": "PASSWORD", "value": "in use"}]}),
        );
        let env = json!([{"name": "ADDED", "value": "first"}, {"name": "PASSWORD", "value": "in use"}]);
        assert_eq!(value, json!({"image": "new", "env": env}));
    }
}
