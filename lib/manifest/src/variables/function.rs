//! The forms of clusterctl's variables that change a value, such as `${NAME%.*}` and `${NAME//a/b}`.

use regex::Regex;

/// A stretch of a template once its variables are filled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// The template's author wrote it, so it is read as YAML.
    Yaml(String),
    /// It comes from a variable's value, and stays text.
    Value(String),
}

impl Segment {
    pub fn text(&self) -> &str {
        let (Self::Yaml(text) | Self::Value(text)) = self;
        text
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Function<'a> {
    pub name: &'a str,
    /// As it is written, or `length`.
    pub operator: &'a str,
    /// They may hold variables themselves.
    pub arguments: Vec<String>,
}

/// The longer of two that start alike comes first.
const OPERATORS: [&str; 15] = ["^^", "^", ",,", ",", "##", "#", "%%", "%", "//", "/#", "/%", "/", ":?", ":+", ":"];

impl<'a> Function<'a> {
    /// Reads a whole `${…}`.
    pub fn parse(expression: &'a str) -> Option<Self> {
        let inside = expression.strip_prefix("${")?.strip_suffix('}')?;
        let (counts, inside) = inside.strip_prefix('#').map_or((false, inside), |inside| (true, inside));
        let end = inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len());
        let (name, rest) = inside.split_at(end);
        if !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return None;
        }
        if counts {
            return rest.is_empty().then_some(Self { name, operator: "length", arguments: Vec::new() });
        }
        let (operator, rest) = OPERATORS.into_iter().find_map(|it| Some((it, rest.strip_prefix(it)?)))?;
        let arguments = match operator {
            "^^" | "^" | ",," | "," => rest.is_empty().then(Vec::new)?,
            ":" => split(rest, ':'),
            _ if operator.starts_with('/') => split(rest, '/'),
            _ => vec![rest.to_owned()],
        };
        Some(Self { name, operator, arguments })
    }

    /// clusterctl takes these for `:-`, whatever they mean to a shell.
    pub fn is_default(&self) -> bool {
        matches!(self.operator, ":?" | ":+")
    }

    /// Whether clusterctl refuses it for a variable that is not set. With an argument, it takes that for empty.
    pub fn needs_value(&self) -> bool {
        self.arguments.is_empty()
    }

    /// `arguments` are its own, filled. The error says what is wrong with them.
    pub fn apply(&self, value: &str, arguments: &[Vec<Segment>]) -> Result<Vec<Segment>, &'static str> {
        let text = |index: usize| arguments.get(index).map(|parts| parts.iter().map(Segment::text).collect::<String>());
        let pattern = text(0).unwrap_or_default();
        let (first, rest) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
        let kept = match self.operator {
            "length" => value.len().to_string(),
            "^^" => value.to_uppercase(),
            ",," => value.to_lowercase(),
            "^" => first.to_uppercase() + rest,
            "," => first.to_lowercase() + rest,
            ":" => substring(value, &pattern, text(1).as_deref())?,
            "#" | "##" | "%" | "%%" => trim(value, self.operator, &pattern).ok_or("has a pattern that is not valid")?,
            _ => return Ok(replace(value, self.operator, &pattern, arguments.get(1).map_or(&[], Vec::as_slice))),
        };
        Ok(vec![Segment::Value(kept)])
    }
}

/// By bytes. As in clusterctl, an offset or a length that is no number leaves the value whole.
fn substring(value: &str, offset: &str, length: Option<&str>) -> Result<String, &'static str> {
    let (Ok(offset), Ok(length)) = (offset.parse::<isize>(), length.map_or(Ok(isize::MAX), str::parse)) else {
        return Ok(value.to_owned());
    };
    let start = usize::try_from(offset).unwrap_or_else(|_| value.len().saturating_add_signed(offset)).min(value.len());
    let length = usize::try_from(length).map_err(|_| "has a length below 0")?;
    let part = value.get(start..start.saturating_add(length).min(value.len()));
    part.map(str::to_owned).ok_or("would cut a character in two")
}

/// Cuts once, at the first `separator` outside a variable. Between slashes, `\/`, `\\` and `$$` are escapes.
fn split(text: &str, separator: char) -> Vec<String> {
    let (mut parts, mut part, mut depth) = (Vec::new(), String::new(), 0_usize);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_escaped = |next: &char| matches!((character, next), ('\\', '/' | '\\') | ('$', '$'));
        if let Some(escaped) = characters.next_if(|next| separator == '/' && depth == 0 && is_escaped(next)) {
            part.push(escaped);
        } else if character == separator && depth == 0 && parts.is_empty() {
            parts.push(std::mem::take(&mut part));
        } else {
            match character {
                '{' if depth > 0 || part.ends_with('$') => depth += 1,
                '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            part.push(character);
        }
    }
    parts.push(part);
    parts
}

/// The pattern is plain text here, as in clusterctl.
fn replace(value: &str, operator: &str, pattern: &str, replacement: &[Segment]) -> Vec<Segment> {
    let around: Vec<&str> = match operator {
        "/#" => value.strip_prefix(pattern).map_or(vec![value], |rest| vec!["", rest]),
        "/%" => value.strip_suffix(pattern).map_or(vec![value], |rest| vec![rest, ""]),
        _ if pattern.is_empty() => vec![value],
        "//" => value.split(pattern).collect(),
        _ => value.splitn(2, pattern).collect(),
    };
    around.into_iter().map(|part| vec![Segment::Value(part.to_owned())]).collect::<Vec<_>>().join(replacement)
}

/// The pattern is a shell's here: `*`, `?` and `[a-z]`.
fn trim(value: &str, operator: &str, pattern: &str) -> Option<String> {
    let mut expression = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '*' if operator == "#" => expression += ".*?",
            '*' => expression += ".*",
            '?' => expression += ".",
            '[' => {
                let (class, rest) = characters.as_str().split_once(']')?;
                let (negation, class) = class.strip_prefix('^').map_or(("", class), |class| ("^", class));
                let ranges: Vec<_> = class.split('-').map(regex::escape).collect();
                expression += &format!("[{negation}{}]", ranges.join("-"));
                characters = rest.chars();
            }
            '\\' => expression += &regex::escape(&characters.next()?.to_string()),
            _ => expression += &regex::escape(&character.to_string()),
        }
    }
    let expression = match operator {
        "%" => format!("(?s)^(.*){expression}$"),
        "%%" => format!("(?s)^(.*?){expression}$"),
        _ => format!("(?s)^{expression}(.*)$"),
    };
    let found = Regex::new(&expression).ok()?.captures(value).and_then(|found| found.get(1));
    Some(found.map_or(value, |kept| kept.as_str()).to_owned())
}
