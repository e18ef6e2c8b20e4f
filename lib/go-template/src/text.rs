//! The functions for strings.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use gotmpl::Value;
use regex::{Regex, RegexBuilder};

use crate::functions::{Arguments, Function, string};
use crate::limits::{self, MAX_BYTES};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("toString", |it| Ok(string(shown(it.any(0)?)))),
    ("upper", |it| Ok(string(it.text(0)?.to_uppercase()))),
    ("lower", |it| Ok(string(it.text(0)?.to_lowercase()))),
    ("trim", |it| Ok(string(it.text(0)?.trim()))),
    ("trimAll", |it| it.text(0).and_then(|cut| Ok(string(it.text(1)?.trim_matches(|it| cut.contains(it)))))),
    ("trimPrefix", |it| Ok(string(it.text(1)?.strip_prefix(it.text(0)?).unwrap_or(it.text(1)?)))),
    ("trimSuffix", |it| Ok(string(it.text(1)?.strip_suffix(it.text(0)?).unwrap_or(it.text(1)?)))),
    ("nospace", |it| Ok(string(it.text(0)?.replace(char::is_whitespace, "")))),
    ("contains", |it| Ok(Value::Bool(it.text(1)?.contains(it.text(0)?)))),
    ("hasPrefix", |it| Ok(Value::Bool(it.text(1)?.starts_with(it.text(0)?)))),
    ("hasSuffix", |it| Ok(Value::Bool(it.text(1)?.ends_with(it.text(0)?)))),
    ("replace", |it| replace(it.text(2)?, it.text(0)?, it.text(1)?).map(string)),
    ("repeat", |it| repeat(it.text(1)?, it.int(0)?).map(string)),
    ("indent", |it| indent(it).map(string)),
    ("nindent", |it| Ok(string(format!("\n{}", indent(it)?)))),
    ("trunc", truncate),
    ("substr", |it| {
        let (text, start) = (it.text(2)?, usize::try_from(it.int(0)?).unwrap_or(0));
        part(text, start, usize::try_from(it.int(1)?).map_or(text.len(), |end| end.min(text.len())))
    }),
    ("quote", |it| Ok(words(it, |word| gotmpl::execute(r#"{{printf "%q" .}}"#, &string(word)).unwrap_or_default()))),
    ("squote", |it| Ok(words(it, |word| format!("'{word}'")))),
    ("cat", |it| Ok(words(it, |word| word))),
    ("join", |it| {
        let (separator, words) = (it.text(0)?, strings(it.any(1)?));
        limits::check(separator.len().saturating_mul(words.len())).map(|()| string(words.join(separator)))
    }),
    ("splitList", |it| Ok(Value::List(split(it)?.map(string).collect()))),
    ("split", |it| {
        let parts = split(it)?.enumerate().map(|(index, part)| (format!("_{index}").into(), string(part)));
        Ok(Value::Map(std::sync::Arc::new(parts.collect())))
    }),
    ("b64enc", |it| Ok(string(BASE64_STANDARD.encode(it.text(0)?)))),
    ("b64dec", |it| {
        let bytes = BASE64_STANDARD.decode(it.text(0)?.replace(['\r', '\n'], "")).ok();
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(string).ok_or("it is no text in base64".into())
    }),
    ("sha256sum", |it| Ok(string(hex::encode(digest(&SHA256, it.text(0)?.as_bytes()))))),
    ("regexMatch", |it| Ok(Value::Bool(regex(it)?.is_match(it.text(1)?)))),
    ("regexFind", |it| Ok(string(regex(it)?.find(it.text(1)?).map_or("", |found| found.as_str())))),
    ("regexFindAll", |it| {
        let (regex, most) = (regex(it)?, usize::try_from(it.int(2)?).unwrap_or(usize::MAX));
        Ok(Value::List(regex.find_iter(it.text(1)?).take(most).map(|found| string(found.as_str())).collect()))
    }),
    ("regexReplaceAll", |it| replace_matches(it, it.text(2)?)),
    ("regexReplaceAllLiteral", |it| replace_matches(it, &it.text(2)?.replace('$', "$$"))),
];

/// As `%v` prints it.
pub fn shown(value: &Value) -> String {
    match value {
        Value::Nil => "<nil>".into(),
        Value::Float(number) if *number != 0.0 && number.is_finite() && !(1e-4..1e6).contains(&number.abs()) => {
            let text = format!("{number:e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        other => other.to_string(),
    }
}

/// A list's items, or else the value itself, without what is not set.
pub fn strings(value: &Value) -> Vec<String> {
    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    items.iter().filter(|item| !matches!(item, Value::Nil)).map(shown).collect()
}

fn words(arguments: Arguments, format: fn(String) -> String) -> Value {
    string(Vec::from_iter(strings(&Value::List(arguments.0.into())).into_iter().map(format)).join(" "))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String, String> {
    limits::check(text.matches(old).count().saturating_mul(new.len())).map(|()| text.replace(old, new))
}

fn repeat(text: &str, count: i64) -> Result<String, String> {
    let count = usize::try_from(count).or(Err("the count is negative"))?;
    limits::check(text.len().max(1).saturating_mul(count)).map(|()| text.repeat(count))
}

fn indent(arguments: Arguments) -> Result<String, String> {
    let padding = repeat(" ", arguments.int(0)?)?;
    Ok(format!("{padding}{}", replace(arguments.text(1)?, "\n", &format!("\n{padding}"))?))
}

fn part(text: &str, start: usize, end: usize) -> Result<Value, String> {
    text.get(start..end).map(string).ok_or("the range is outside the text, or cuts a character".into())
}

/// A negative count keeps the end.
fn truncate(arguments: Arguments) -> Result<Value, String> {
    let (count, text) = (arguments.int(0)?, arguments.text(1)?);
    let kept = usize::try_from(count.unsigned_abs()).map_or(text.len(), |kept| kept.min(text.len()));
    if count < 0 { part(text, text.len() - kept, text.len()) } else { part(text, 0, kept) }
}

/// In Go an empty separator gives the characters, and no empty part around them.
fn split<'a>(arguments: Arguments<'a>) -> Result<impl Iterator<Item = &'a str>, String> {
    let separator = arguments.text(0)?;
    Ok(arguments.text(1)?.split(separator).filter(move |part| !separator.is_empty() || !part.is_empty()))
}

fn regex(arguments: Arguments) -> Result<Regex, String> {
    let built = RegexBuilder::new(arguments.text(0)?).size_limit(4 * MAX_BYTES).build();
    built.or(Err("the regular expression is not valid, or too large".into()))
}

fn replace_matches(arguments: Arguments, replacement: &str) -> Result<Value, String> {
    let (text, mut result, mut copied) = (arguments.text(1)?, String::new(), 0);
    for found in regex(arguments)?.captures_iter(text) {
        let whole = found.get_match();
        limits::check(result.len() + replacement.matches('$').count().saturating_mul(whole.len()) / 16)?;
        result += &text[copied..whole.start()];
        found.expand(replacement, &mut result);
        copied = whole.end();
    }
    Ok(string(result + &text[copied..]))
}
