//! `semver` and `semverCompare`. Their ranges mean something else than Cargo's: a bare version is exact, and one
//! pre-release in a range admits all pre-releases.

use std::sync::LazyLock;

use gotmpl::Value;
use regex::Regex;
use semver::Version;

use crate::functions::{Function, string};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("semverCompare", |it| matches(it.text(0)?, &whole(it.text(1)?)?).map(Value::Bool)),
    ("semver", |it| {
        let version = whole(it.text(0)?)?;
        let fields = [
            ("Major", Value::Uint(version.major)),
            ("Minor", Value::Uint(version.minor)),
            ("Patch", Value::Uint(version.patch)),
            ("Prerelease", string(version.pre.as_str())),
            ("Metadata", string(version.build.as_str())),
            ("Original", string(it.text(0)?)),
            ("String", string(version.to_string())),
        ];
        Ok(Value::from_entries(fields.map(|(name, value)| (name.to_owned(), value))))
    }),
];

/// A version of which the later numbers may be left out, or be wildcards. They count as 0.
struct Partial {
    version: Version,
    /// How many numbers are given.
    given: usize,
}

fn partial(text: &str) -> Option<Partial> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let parts: Vec<&str> = numbers.split('.').collect();
    let given = parts.iter().take_while(|part| !["x", "X", "*"].contains(part)).map(|part| part.parse().ok());
    let given: Vec<u64> = given.collect::<Option<_>>().filter(|_| parts.len() <= 3)?;
    let [major, minor, patch] = [0, 1, 2].map(|index| given.get(index).copied().unwrap_or(0));
    Some(Partial { version: format!("{major}.{minor}.{patch}{suffix}").parse().ok()?, given: given.len() })
}

fn whole(text: &str) -> Result<Version, String> {
    let numbers = text.split(['-', '+']).next().unwrap_or_default();
    partial(text).filter(|_| !numbers.contains(['x', 'X', '*'])).map(|it| it.version).ok_or("it is no version".into())
}

fn matches(range: &str, version: &Version) -> Result<bool, String> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\S+)\s+-\s+(\S+)").expect("it is valid"));
    static TERM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([!<>=~^]*)\s*([^\s,!<>=~^]+)").expect("it is valid"));
    let invalid = || "the range is not valid".to_owned();
    let mut holds = false;
    for alternative in SPAN.replace_all(range, ">=$1 <=$2").split("||") {
        let terms = TERM
            .captures_iter(alternative)
            .map(|it| it.extract())
            .map(|(_, [sign, text])| Some((sign, partial(text)?)));
        let terms: Vec<_> = terms.collect::<Option<Vec<_>>>().filter(|terms| !terms.is_empty()).ok_or_else(invalid)?;
        let mut all = version.pre.is_empty() || terms.iter().any(|(_, bound)| !bound.version.pre.is_empty());
        for (sign, bound) in &terms {
            all &= compare(sign, bound, version).ok_or_else(invalid)?;
        }
        holds |= all;
    }
    Ok(holds)
}

fn compare(sign: &str, Partial { version: bound, given }: &Partial, version: &Version) -> Option<bool> {
    let order = version.cmp_precedence(bound);
    let [own, other] = [version, bound].map(|it| [it.major, it.minor, it.patch]);
    let by_first = |count: usize| own[..count].cmp(&other[..count]);
    let is_within = |count: usize| order.is_ge() && by_first(count).is_eq();
    let (is_exact, tilde) =
        (*given == 3, if *given != 1 && *given != 2 && other == [0; 3] { 0 } else { *given.min(&2) });
    let as_given = if is_exact { order } else { by_first(*given.max(&1)) };
    Some(match sign {
        "" | "=" if is_exact => order.is_eq(),
        "" | "=" | "~" | "~>" => is_within(tilde),
        "!=" => as_given.is_ne() || (*given == 2 && version.pre != bound.pre),
        ">" => as_given.is_gt(),
        "<" => order.is_lt(),
        ">=" | "=>" => order.is_ge(),
        "<=" | "=<" => as_given.is_le(),
        "^" => is_within(other.iter().position(|number| *number > 0).map_or(*given, |index| index + 1)),
        _ => return None,
    })
}
