//! Host patterns, such as `node[01:06]:2222`.

use std::net::Ipv6Addr;

use super::MAX_HOSTS;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A DNS name has at most 253 characters; ranges are written longer than what they stand for.
const MAX_LENGTH: usize = 512;

/// The names that a pattern stands for, and its port.
pub fn expand(pattern: &str) -> Result<(Vec<String>, Option<&str>), String> {
    if pattern.len() > MAX_LENGTH {
        return Err(format!("the host's name is longer than {MAX_LENGTH} characters"));
    }
    let bracketed = pattern.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    if let Some((address, rest)) = bracketed.filter(|(address, _)| address.parse::<Ipv6Addr>().is_ok())
        && (rest.is_empty() || rest.starts_with(':'))
    {
        return Ok((vec![address.to_owned()], rest.strip_prefix(':')));
    }

    // Text and ranges alternate.
    let mut parts: Vec<_> = pattern.split(['[', ']']).collect();
    let brackets: String = pattern.matches(['[', ']']).collect();
    if brackets != "[]".repeat(parts.len() / 2) {
        return Err("the brackets do not pair up; write a group as [name], and a range as node[01:06]".to_owned());
    }
    let is_ipv6 = parts.iter().step_by(2).map(|text| text.matches(':').count()).sum::<usize>() > 1;
    let mut port = None;
    if let Some(last) = parts.last_mut().filter(|_| !is_ipv6)
        && let Some((text, digits)) = last.split_once(':')
    {
        if digits.is_empty() {
            return Err("a host's name ends with a colon; if this is YAML, begin the file with ---".to_owned());
        }
        (*last, port) = (text, Some(digits));
    }
    let mut names = vec![String::new()];
    for (index, part) in parts.into_iter().enumerate() {
        let endings = if index % 2 == 0 { vec![part.to_owned()] } else { range(part)? };
        if names.len() * endings.len() > MAX_HOSTS {
            return Err(format!("the ranges make more hosts than the limit of {MAX_HOSTS}"));
        }
        names = names.iter().flat_map(|name| endings.iter().map(move |ending| format!("{name}{ending}"))).collect();
    }
    Ok((names, port))
}

/// At most one more than the limit.
fn range(text: &str) -> Result<Vec<String>, String> {
    let invalid = |cause: &str| format!("the range [{text}] {cause}");
    let (first, last, stride) = match text.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, stride] => (first, last, stride),
        _ => return Err(invalid("must be written as [FIRST:LAST] or [FIRST:LAST:STRIDE]")),
    };
    let stride =
        stride.parse().ok().filter(|stride| *stride > 0).ok_or_else(|| invalid("needs a stride of 1 or more"))?;
    let first = if first.is_empty() { "0" } else { first };
    let width = if first.starts_with('0') { first.len() } else { 1 };
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let values: Vec<_> = match (letter(first).zip(letter(last)), first.parse::<u64>(), last.parse::<u64>()) {
        (Some((first, last)), ..) => (first..=last).step_by(stride).map(|at| LETTERS[at..=at].to_owned()).collect(),
        _ if width > 1 && last.len() != width => return Err(invalid("must have as many digits at both ends")),
        (None, Ok(first), Ok(last)) => {
            (first..=last).step_by(stride).take(MAX_HOSTS + 1).map(|number| format!("{number:0width$}")).collect()
        }
        _ => return Err(invalid("must run between two numbers or two letters")),
    };
    if values.is_empty() { Err(invalid("runs backwards")) } else { Ok(values) }
}
