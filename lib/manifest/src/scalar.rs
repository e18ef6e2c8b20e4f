//! What an unquoted scalar means to kubectl: YAML 1.1 without base 60 and dates, on its way through JSON.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Surrounds the number that stands for a variable. Unicode sets it aside for internal use.
pub const MARK: char = '\u{fdd1}';

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted: its spelling gives its type.
    Plain,
    /// Unquoted and filled from a variable: text wherever the schema wants text.
    Filled,
    /// In quotes, or known to be text.
    Text,
    /// Below a `|` or `>`.
    Block,
    /// After a tag that has no meaning here, such as `!vault`. kubectl drops it, and takes the rest for text.
    Tagged,
}

impl Style {
    pub fn is_text(self) -> bool {
        !matches!(self, Self::Plain | Self::Filled)
    }
}

enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text,
}

/// A scalar's value.
pub fn resolve(text: &str, style: Style) -> Value {
    match if style.is_text() { Scalar::Text } else { classify(text) } {
        Scalar::Null => Value::Null,
        Scalar::Bool(value) => value.into(),
        Scalar::Integer(value) => i64::try_from(value).map_or_else(|_| (value as f64).into(), Value::from),
        // kubectl hands the server `3.0` as `3`.
        Scalar::Float(value) => value.to_string().parse::<i64>().map_or_else(|_| value.into(), Value::from),
        Scalar::Text => text.into(),
    }
}

/// The text that an unquoted key turns into, if it can be a key at all.
pub fn key(text: String) -> Option<String> {
    match classify(&text) {
        Scalar::Null => None,
        Scalar::Bool(value) => Some(value.to_string()),
        Scalar::Integer(value) => i64::try_from(value).ok().map(|value| value.to_string()),
        // In single precision, and in the shorter of Go's two notations.
        Scalar::Float(value) => {
            let scientific = format!("{:e}", value as f32);
            let (digits, exponent) = scientific.split_once('e')?;
            Some(match exponent.parse::<i32>().ok()? {
                -4..6 => (value as f32).to_string(),
                exponent => format!("{digits}e{exponent:+03}"),
            })
        }
        Scalar::Text => Some(text),
    }
}

pub fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF")
}

fn classify(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "y" | "Y" => Scalar::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "n" | "N" => Scalar::Bool(false),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => number(text),
        _ => Scalar::Text,
    }
}

fn number(text: &str) -> Scalar {
    static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$").expect("the pattern is valid")
    });
    // After a leading dot, an underscore must have a digit on each side.
    let has_digits_around = |(at, _): (usize, &str)| {
        [at - 1, at + 1].iter().all(|at| text.as_bytes().get(*at).is_some_and(u8::is_ascii_digit))
    };
    if text.starts_with('.') && !text.match_indices('_').all(has_digits_around) {
        return Scalar::Text;
    }
    let text = text.replace('_', "");
    // One that is too large, as the commit `52e1907` is, stays text.
    let float = || text.parse().ok().filter(|value: &f64| value.is_finite() && FLOAT.is_match(&text));
    integer(&text).map(Scalar::Integer).or_else(|| float().map(Scalar::Float)).unwrap_or(Scalar::Text)
}

/// As Go reads its own literals, within 64 bits.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return i64::from_str_radix(digits, 2).ok().filter(|_| text.starts_with("0b")).map(i128::from);
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    match text.as_bytes().first()? {
        b'-' => i64::try_from(-size).ok().map(i128::from),
        b'+' => i64::try_from(size).ok().map(i128::from),
        _ => Some(size),
    }
}
