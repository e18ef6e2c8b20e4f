//! `contentFormat: Template`: as much of Go's text/template as a single variable calls for.
//!
//! Understood: fields, string literals, comments, the trim markers, `if`, `with`, `else`, `end`, `not`, `eq` and `ne`.
//! Anything else is refused by name, on a branch that is not taken too.

/// No message quotes the template, which may come from a Secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("a {{{{ is never closed")]
    Unclosed,
    #[error("an if or with has no end, or an else or end has no if or with")]
    Unbalanced,
    #[error(
        "only .controlPlane.version, string literals, comments, if, with, else, end, not, eq and ne are supported; \
         to pass Jinja through, write {{{{ \"{{{{ v1.local_hostname }}}}\" }}}}"
    )]
    Unsupported,
    #[error("the control plane has no spec.version; guard the use with {{{{ if .controlPlane }}}}")]
    NoVersion,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct Error {
    line: usize,
    fault: Fault,
}

#[derive(Debug, Clone, PartialEq)]
enum Value {
    Root,
    ControlPlane,
    Text(String),
    Flag(bool),
}

enum Word<'a> {
    Bare(&'a str),
    Literal(String),
}

/// An open `if` or `with`.
struct Block {
    taken: bool,
    in_else: bool,
    /// What `.` means in the first branch of a `with`.
    dot: Option<Value>,
}

struct Expansion<'a> {
    version: Option<&'a str>,
    blocks: Vec<Block>,
    output: String,
}

/// `version` is the control plane's `spec.version`, if it has one.
pub fn expand(template: &str, version: Option<&str>) -> Result<String, Error> {
    let mut expansion = Expansion { version, blocks: Vec::new(), output: String::new() };
    let at =
        |rest: &str, fault| Error { line: template[..template.len() - rest.len()].matches('\n').count() + 1, fault };
    let mut rest = template;
    while let Some((text, action)) = rest.split_once("{{") {
        let trimmed = action.strip_prefix('-').filter(|action| action.starts_with(char::is_whitespace));
        expansion.write(if trimmed.is_some() { text.trim_end() } else { text });
        let (words, after) = words(trimmed.unwrap_or(action)).map_err(|fault| at(action, fault))?;
        expansion.act(&words).map_err(|fault| at(action, fault))?;
        rest = after;
    }
    expansion.write(rest);
    if expansion.blocks.is_empty() { Ok(expansion.output) } else { Err(at(rest, Fault::Unbalanced)) }
}

/// The words of one action, and the text after it.
fn words(mut rest: &str) -> Result<(Vec<Word<'_>>, &str), Fault> {
    let mut words = Vec::new();
    loop {
        rest = rest.trim_start();
        if let Some(after) = rest.strip_prefix("}}") {
            return Ok((words, after));
        } else if let Some(after) = rest.strip_prefix("-}}") {
            return Ok((words, after.trim_start()));
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or(Fault::Unclosed)?.1;
        } else if let Some(raw) = rest.strip_prefix('`') {
            let (text, after) = raw.split_once('`').ok_or(Fault::Unclosed)?;
            words.push(Word::Literal(text.into()));
            rest = after;
        } else if rest.starts_with('"') {
            // JSON's escapes are the common ones of Go's.
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter();
            words.push(Word::Literal(strings.next().and_then(Result::ok).ok_or(Fault::Unsupported)?));
            rest = &rest[strings.byte_offset()..];
        } else {
            let end =
                rest.find(|c: char| c.is_whitespace() || c == '}').filter(|end| *end > 0).ok_or(Fault::Unclosed)?;
            words.push(Word::Bare(&rest[..end]));
            rest = &rest[end..];
        }
    }
}

impl Expansion<'_> {
    fn active(&self) -> bool {
        self.blocks.iter().all(|block| block.taken != block.in_else)
    }

    fn write(&mut self, text: &str) {
        if self.active() {
            self.output.push_str(text);
        }
    }

    fn act(&mut self, words: &[Word]) -> Result<(), Fault> {
        /// Every action looks at every open block, so depth is bounded.
        const MAX_DEPTH: usize = 32;
        match words {
            [] => {}
            [Word::Bare(keyword @ ("if" | "with")), condition @ ..] if self.blocks.len() < MAX_DEPTH => {
                let value = self.evaluate(condition)?;
                let taken = self.is_true(&value);
                self.blocks.push(Block { taken, in_else: false, dot: (*keyword == "with").then_some(value) });
            }
            [Word::Bare("else")] => {
                self.blocks.last_mut().filter(|block| !block.in_else).ok_or(Fault::Unbalanced)?.in_else = true;
            }
            [Word::Bare("end")] => drop(self.blocks.pop().ok_or(Fault::Unbalanced)?),
            _ => match self.evaluate(words)? {
                Value::Text(text) => self.write(&text),
                Value::Flag(flag) => self.write(&flag.to_string()),
                Value::Root | Value::ControlPlane => return Err(Fault::Unsupported),
            },
        }
        Ok(())
    }

    fn evaluate(&self, words: &[Word]) -> Result<Value, Fault> {
        match words {
            [word] => self.operand(word),
            [Word::Bare("not"), word] => Ok(Value::Flag(!self.is_true(&self.operand(word)?))),
            [Word::Bare(test @ ("eq" | "ne")), left, right] => {
                Ok(Value::Flag((self.operand(left)? == self.operand(right)?) == (*test == "eq")))
            }
            _ => Err(Fault::Unsupported),
        }
    }

    fn operand(&self, word: &Word) -> Result<Value, Fault> {
        let dot = self.blocks.iter().rev().filter(|block| !block.in_else).find_map(|block| block.dot.as_ref());
        match (dot.unwrap_or(&Value::Root), word) {
            (_, Word::Literal(text)) => Ok(Value::Text(text.clone())),
            (dot, Word::Bare(".")) => Ok(dot.clone()),
            (Value::Root, Word::Bare(".controlPlane")) | (_, Word::Bare("$.controlPlane")) => Ok(Value::ControlPlane),
            (Value::Root, Word::Bare(".controlPlane.version"))
            | (Value::ControlPlane, Word::Bare(".version"))
            | (_, Word::Bare("$.controlPlane.version")) => match self.version {
                None if self.active() => Err(Fault::NoVersion),
                version => Ok(Value::Text(version.unwrap_or_default().into())),
            },
            _ => Err(Fault::Unsupported),
        }
    }

    fn is_true(&self, value: &Value) -> bool {
        match value {
            Value::Root | Value::ControlPlane => self.version.is_some(),
            Value::Text(text) => !text.is_empty(),
            Value::Flag(flag) => *flag,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_with_and_without_a_version() {
        for (template, known, unknown) in [
            ("{{ if .controlPlane }}{{.controlPlane.version}}{{ else }}none{{ end }}", "v1.34.3", "none"),
            ("a \n{{- with .controlPlane -}}\n {{ .version }}{{ end }}!", "av1.34.3!", "a!"),
            ("{{ if .controlPlane }}{{ if eq .controlPlane.version `v1.34.3` }}y{{ end }}{{ end }}", "y", ""),
            ("{{ if not .controlPlane }}n{{ end }}{{/* }} */}}", "", "n"),
            (r#"{{ "{{ ds[\"a\"] }}" }}"#, r#"{{ ds["a"] }}"#, r#"{{ ds["a"] }}"#),
        ] {
            assert_eq!(expand(template, Some("v1.34.3")).unwrap(), known);
            assert_eq!(expand(template, None).unwrap(), unknown);
        }
    }

    #[test]
    fn names_the_line_and_the_fault() {
        for (template, line, fault) in [
            ("a\n{{ .controlPlane.version }}", 2, Fault::NoVersion),
            ("{{ ds.meta_data.hostname }}", 1, Fault::Unsupported),
            ("{{ if .controlPlane }}\n\n{{ .typo }}{{ end }}", 3, Fault::Unsupported),
            ("{{ if .controlPlane }}", 1, Fault::Unbalanced),
            ("{{ end }}", 1, Fault::Unbalanced),
            ("{{ .controlPlane }", 1, Fault::Unclosed),
        ] {
            assert_eq!(expand(template, None), Err(Error { line, fault }), "{template}");
        }
    }
}
