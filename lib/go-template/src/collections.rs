//! The functions for lists and dictionaries. Where Go's order is random, this one is by key, so that no template is
//! rotated for nothing.

use std::sync::Arc;

use gotmpl::Value;

use crate::functions::{Arguments, Fields, Function, is_same, string};
use crate::limits;
use crate::text::{shown, strings};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("list", |it| Ok(list(it.0))),
    ("tuple", |it| Ok(list(it.0))),
    ("first", |it| Ok(it.list(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("last", |it| Ok(it.list(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("rest", |it| Ok(list(it.list(0)?.iter().skip(1)))),
    ("initial", |it| Ok(list(it.list(0)?.split_last().map_or(&[][..], |(_, initial)| initial)))),
    ("append", |it| Ok(list(it.list(0)?.iter().chain([it.any(1)?])))),
    ("push", |it| Ok(list(it.list(0)?.iter().chain([it.any(1)?])))),
    ("prepend", |it| Ok(list([it.any(1)?].into_iter().chain(it.list(0)?)))),
    ("concat", |it| Ok(list(&(0..it.0.len()).map(|index| it.list(index)).collect::<Result<Vec<_>, _>>()?.concat()))),
    ("reverse", |it| Ok(list(it.list(0)?.iter().rev()))),
    ("compact", |it| Ok(list(it.list(0)?.iter().filter(|item| item.is_truthy())))),
    ("without", |it| Ok(list(it.list(0)?.iter().filter(|item| !has(&it.0[1..], item))))),
    ("has", |it| Ok(Value::Bool(!matches!(it.any(1)?, Value::Nil) && has(it.list(1)?, it.any(0)?)))),
    ("uniq", |it| {
        let mut seen = std::collections::BTreeSet::new();
        Ok(list(it.list(0)?.iter().filter(|item| seen.insert((item.type_name(), shown(item))))))
    }),
    ("toStrings", |it| Ok(Value::List(strings(it.any(0)?).into_iter().map(string).collect()))),
    ("sortAlpha", |it| {
        let mut words = strings(it.any(0)?);
        words.sort();
        Ok(Value::List(words.into_iter().map(string).collect()))
    }),
    ("until", |it| {
        let count = it.int(0)?;
        limits::check(usize::try_from(count.unsigned_abs()).unwrap_or(usize::MAX))?;
        Ok(Value::List((0..count.abs()).map(|number| Value::Int(number * count.signum())).collect()))
    }),
    ("dict", |it| {
        let entry = |pair: &[Value]| (shown(&pair[0]).into(), pair.get(1).cloned().unwrap_or(string("")));
        Ok(map(it.0.chunks(2).map(entry)))
    }),
    ("get", |it| Ok(it.map(0)?.remove(it.text(1)?).unwrap_or(string("")))),
    ("hasKey", |it| Ok(Value::Bool(it.map(0)?.contains_key(it.text(1)?)))),
    ("set", |it| Ok(map(it.map(0)?.into_iter().chain([(it.text(1)?.into(), it.any(2)?.clone())])))),
    ("unset", |it| choose(it, false)),
    ("omit", |it| choose(it, false)),
    ("pick", |it| choose(it, true)),
    ("keys", |it| Ok(Value::List(maps(it, 0)?.into_iter().flat_map(Fields::into_keys).map(Value::String).collect()))),
    ("values", |it| Ok(list(it.map(0)?.values()))),
    ("pluck", |it| it.text(0).and_then(|key| Ok(list(maps(it, 1)?.iter().filter_map(|fields| fields.get(key)))))),
    ("dig", |it| {
        let [keys @ .., default, _] = it.0 else { return Err("it needs keys, a default and a map".into()) };
        let root = Value::Map(Arc::new(it.map(it.0.len() - 1)?));
        Ok(keys.iter().try_fold(&root, |value, key| value.field(key.as_str()?)).unwrap_or(default).clone())
    }),
    ("merge", |it| Ok(map(maps(it, 0)?.iter().fold(Fields::new(), |into, from| merge(into, from, false))))),
    ("mergeOverwrite", |it| Ok(map(maps(it, 0)?.iter().fold(Fields::new(), |into, from| merge(into, from, true))))),
];

fn list<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    Value::List(items.into_iter().cloned().collect())
}

fn map(fields: impl IntoIterator<Item = (Arc<str>, Value)>) -> Value {
    Value::Map(Arc::new(fields.into_iter().collect()))
}

fn maps(arguments: Arguments, first: usize) -> Result<Vec<Fields>, String> {
    (first..arguments.0.len()).map(|index| arguments.map(index)).collect()
}

fn has(items: &[Value], wanted: &Value) -> bool {
    items.iter().any(|item| is_same(item, wanted))
}

fn choose(arguments: Arguments, keeps_named: bool) -> Result<Value, String> {
    let is_named = |key: &str| arguments.0[1..].iter().any(|name| name.as_str() == Some(key));
    Ok(map(arguments.map(0)?.into_iter().filter(|(key, _)| is_named(key) == keeps_named)))
}

/// An empty value counts as missing.
fn merge(mut into: Fields, from: &Fields, overwrites: bool) -> Fields {
    for (key, new) in from {
        let merged = match (into.get(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) => map(merge((**old).clone(), new, overwrites)),
            (Some(old), _) if old.is_truthy() && !overwrites => continue,
            _ => new.clone(),
        };
        into.insert(key.clone(), merged);
    }
    into
}
