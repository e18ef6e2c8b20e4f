//! Go's durations, such as `1h30m`, as whole seconds.

use jiff::SignedDuration;

use crate::FILL_FIRST;

#[derive(Debug, PartialEq)]
pub(crate) struct Seconds {
    /// A number, or a variable that stands for one.
    pub text: String,
    /// How it differs from what was written.
    pub caveat: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("must be a duration of 0 or more, such as 90s, 5m or 1h30m")]
    Malformed,
    #[error("cannot be converted to seconds while it contains a variable; {FILL_FIRST}")]
    Variable,
}

pub(crate) fn seconds(text: &str) -> Result<Seconds, Fault> {
    match text.strip_prefix("${") {
        Some(rest) => of_variable(rest).ok_or(Fault::Variable),
        None if text.contains("${") => Err(Fault::Variable),
        None => of_duration(text).ok_or(Fault::Malformed),
    }
}

fn of_duration(text: &str) -> Option<Seconds> {
    let duration = parse(text)?;
    // 0 turns most timeouts off, which a short one must not do.
    let whole = duration.as_secs().clamp((!duration.is_zero()).into(), i32::MAX.into());
    let is_exact = duration == SignedDuration::from_secs(whole);
    let caveat =
        (!is_exact).then(|| format!("{text} becomes {whole} s, because v1beta2 stores whole seconds in 32 bits"));
    Some(Seconds { text: whole.to_string(), caveat })
}

/// `${NAME}s`, `${NAME}` or `${NAME:=5m}`, from after the opening brace.
fn of_variable(rest: &str) -> Option<Seconds> {
    let (inside, after) = rest.split_once('}')?;
    if after == "s" {
        return Some(Seconds { text: format!("${{{inside}}}"), caveat: None });
    }
    let inside = inside.trim();
    let (name, rest) = inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(inside.len()));
    let default = match [":=", ":-", "="].into_iter().find_map(|sign| Some((sign, rest.strip_prefix(sign)?))) {
        Some((sign, default)) => format!("{sign}{}", of_duration(default.trim_matches(['"', '\'']))?.text),
        None => rest.is_empty().then(String::new)?,
    };
    let caveat = format!("{name} must now be a number of seconds, such as 300 in place of 5m");
    (after.is_empty() && !name.is_empty())
        .then(|| Seconds { text: format!("${{{name}{default}}}"), caveat: Some(caveat) })
}

/// jiff's own parser wants the units in order, and a fraction only in the last.
fn parse(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanoseconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1.0,
            "us" | "µs" | "μs" => 1e3,
            "ms" => 1e6,
            "s" => 1e9,
            "m" => 6e10,
            "h" => 3.6e12,
            _ => return None,
        };
        nanoseconds += number.parse::<f64>().ok()? * unit;
        rest = tail;
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(nanoseconds.round() as i64));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(String, bool), Fault> {
        seconds(text).map(|seconds| (seconds.text, seconds.caveat.is_some()))
    }

    #[test]
    fn reads_what_go_reads_and_says_when_it_rounds() {
        for (text, whole, rounded) in [
            ("0", "0", false),
            ("0s", "0", false),
            ("1h30m0s", "5400", false),
            ("30s1.5h", "5430", false),
            ("+.1m", "6", false),
            ("2000ms", "2", false),
            ("1.9s", "1", true),
            ("5µs", "1", true),
            ("999999h", "2147483647", true),
        ] {
            assert_eq!(read(text), Ok((whole.into(), rounded)), "{text}");
        }
        for text in ["", "300", "-5m", "5 m", "1d", "m", "1.2.3s", "5m3"] {
            assert_eq!(read(text), Err(Fault::Malformed), "{text}");
        }
    }

    #[test]
    fn a_variable_stays_one_where_it_can_stand_for_seconds() {
        assert_eq!(read("${T:=30}s"), Ok(("${T:=30}".into(), false)));
        assert_eq!(read("${ T }"), Ok(("${T}".into(), true)));
        assert_eq!(read("${T:-\"5m\"}"), Ok(("${T:-300}".into(), true)));
        for text in ["${T}m", "1${T}", "${T:=${U}}", "${T%s}", "${A}${B}s", "${T"] {
            assert_eq!(read(text), Err(Fault::Variable), "{text}");
        }
    }
}
