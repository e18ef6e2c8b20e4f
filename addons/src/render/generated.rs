//! What a chart draws at random, such as a password, must not change just because an Addon takes its release over.
//!
//! Many charts keep such a value by themselves. The others show theirs by giving another at each rendering.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::Value;

use crate::manifest::{Id, Object};
use crate::remote::releases::Release;

/// A shorter word may turn up elsewhere by chance.
const SHORTEST_GENERATED: usize = 6;

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[A-Za-z0-9]+").expect("the pattern is valid"));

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
    let mut restorer = ValueRestorer::default();
    let mut differing: Vec<_> =
        objects.iter_mut().zip(again.to_vec()).filter(|(object, again)| *object != again).collect();
    for (object, again) in &mut differing {
        [&mut object.0, &mut again.0].into_iter().for_each(rudderpost_apply::fold_string_data);
    }
    // A field that the release lacks may use a value that a later object shows the release's own for.
    for is_last_round in [false, true] {
        for (object, again) in &mut differing {
            let (id, mut copy) = (object.id(), object.0.clone());
            let released = release.objects.iter().find(|other| is_same(&id, other)).map_or(&Value::Null, |it| &it.0);
            restorer.is_in_secret = id.kind == "Secret";
            restorer.value(&mut copy, &again.0, released);
            if is_last_round {
                object.0 = copy;
            }
        }
    }
}

#[derive(Default)]
struct ValueRestorer {
    /// For each value that the first rendering has drawn, the release's.
    known: BTreeMap<String, String>,
    is_in_secret: bool,
}

impl ValueRestorer {
    fn value(&mut self, value: &mut Value, again: &Value, released: &Value) {
        match value {
            _ if value == again => {}
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(key, it)| self.value(it, &again[key], &released[key]))
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    // Another version of the chart may have put a variable or a container before it.
                    let earlier = match item.get("name").filter(|name| **name == again[index]["name"]) {
                        Some(name) => released.as_array().into_iter().flatten().find(|it| it["name"] == *name),
                        None => released.get(index),
                    };
                    self.value(item, &again[index], earlier.unwrap_or(&Value::Null));
                }
            }
            Value::String(text) => *text = self.field(text, again.as_str().unwrap_or_default(), released.as_str()),
            _ if released.is_null() => {}
            _ => value.clone_from(released),
        }
    }

    fn field(&mut self, text: &str, again: &str, released: Option<&str>) -> String {
        let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok();
        let decoded = decode(text).zip(decode(again)).zip(released.map_or(Some(None), |it| decode(it).map(Some)));
        let Some(((plain, again), released)) = decoded.filter(|_| self.is_in_secret) else {
            return self.text(text, again, released);
        };
        let kept = BASE64_STANDARD.encode(self.text(&plain, &again, released.as_deref()));
        self.known.insert(text.into(), kept.clone());
        kept
    }

    /// As little of `released` as will do, since the rest of the text may hold a change that is wanted.
    fn text(&mut self, text: &str, again: &str, released: Option<&str>) -> String {
        let Some(released) = released else {
            let known = self.known.iter().filter(|(drawn, _)| drawn.len() >= SHORTEST_GENERATED);
            return known.fold(text.to_owned(), |text, (drawn, own)| text.replace(drawn, own));
        };
        let kept = self.by_word(text, again, released).or_else(|| self.by_line(text, again, released));
        let kept = kept.unwrap_or_else(|| released.to_owned());
        self.known.insert(text.into(), kept.clone());
        kept
    }

    /// For three texts that differ only within their words.
    fn by_word(&mut self, text: &str, again: &str, released: &str) -> Option<String> {
        if ![again, released].iter().all(|other| WORD.split(other).eq(WORD.split(text))) {
            return None;
        }
        let mut others = WORD.find_iter(again).zip(WORD.find_iter(released));
        let kept = WORD.replace_all(text, |word: &regex::Captures| match others.next() {
            Some((again, own)) if again.as_str() != &word[0] => {
                self.known.insert(word[0].into(), own.as_str().into());
                own.as_str().to_owned()
            }
            _ => word[0].to_owned(),
        });
        Some(kept.into())
    }

    /// For a file in which each drawn value has a line that starts as no other does.
    fn by_line(&mut self, text: &str, again: &str, released: &str) -> Option<String> {
        let mut keep = |(line, again): (&str, &str)| {
            if line == again {
                return Some(line.to_owned());
            }
            let shared: usize =
                line.chars().zip(again.chars()).take_while(|(a, b)| a == b).map(|it| it.0.len_utf8()).sum();
            let start = line[..shared].trim_end_matches(|c: char| c.is_ascii_alphanumeric());
            let mut candidates = released.split('\n').filter(|line| line.starts_with(start));
            let own = candidates.next().filter(|_| start.contains([':', '=']) && candidates.next().is_none())?;
            Some(self.by_word(line, again, own).unwrap_or_else(|| own.to_owned()))
        };
        let lines: Option<Vec<_>> = text.split('\n').zip(again.split('\n')).map(&mut keep).collect();
        lines.filter(|lines| lines.len() == text.split('\n').count()).map(|lines| lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kept(rendering: impl Fn(&str) -> Value, released: Value) -> Value {
        let (mut restorer, mut value) = (ValueRestorer::default(), rendering("drawnFirst"));
        restorer.value(&mut value.clone(), &rendering("drawnSecond"), &released);
        restorer.value(&mut value, &rendering("drawnSecond"), &released);
        value
    }

    #[test]
    fn a_drawn_value_is_the_releases_wherever_it_is_used() {
        let rendering = |random: &str| {
            let env = json!([{"name": "ADDED", "value": format!("u:{random}")}, {"name": "PASSWORD", "value": random}]);
            json!({"image": "new", "env": env})
        };
        let released = json!({"image": "old", "env": [{"name": "PASSWORD", "value": "in use!"}]});
        assert_eq!(kept(rendering, released), rendering("in use!"));
    }

    #[test]
    fn a_change_beside_a_drawn_value_is_made() {
        let url = |random: &str| json!(format!("postgres://u:{random}@db/two"));
        assert_eq!(kept(url, json!("postgres://u:inUse@db/one")), url("inUse"));
        let file = |random: &str| json!(format!("added = 1\ndb = two\npassword = {random}\n"));
        assert_eq!(kept(file, json!("db = one\npassword = in-use\n")), file("in-use"));
        let key = |random: &str| json!(format!("-----BEGIN KEY-----\n{random}\n-----END KEY-----\n"));
        assert_eq!(kept(key, key("in+use\nover/two")), key("in+use\nover/two"));
    }
}
