//! YAML that is also a Jinja template.
//!
//! cloud-init expands the whole text before it parses it. So each string must come out of a YAML parser as it went
//! in, and each Jinja tag must stand in the text exactly as the user wrote it: neither escaped nor folded.

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr, SingleQuoted, SpaceAfter};

use super::Error;

/// Writes a document. Members that are `null` are left out.
pub fn to_string(value: &Value) -> Result<String, Error> {
    serde_saphyr::to_string(&Node(value)).map_err(|error| Error::Yaml(error.to_string()))
}

struct Node<'a>(&'a Value);

impl Serialize for Node<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(members) => {
                let present = members.iter().filter(|(_, value)| !value.is_null());
                serializer.collect_map(present.map(|(key, value)| (key, Node(value))).collect::<Vec<_>>())
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Node)),
            Value::String(text) => string(text, serializer),
            other => other.serialize(serializer),
        }
    }
}

/// No string is left plain: what Jinja puts in it could turn it into a number, a boolean or a mapping.
fn string<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    let one_line = !text.contains('\n');
    let printable = !text.contains(needs_escape);
    // libyaml takes a tab at the start of a block for bad indentation.
    let fits_block = printable && !text.trim_start_matches('\n').starts_with('\t') && !text.trim().is_empty();
    let tags_allow_escapes =
        tags(text).all(|tag| !tag.contains(|c| matches!(c, '"' | '\\' | '\n' | '\t') || needs_escape(c)));

    if tags_allow_escapes && (one_line || !fits_block) {
        DoubleQuoted(text).serialize(serializer)
    } else if one_line && printable && !text.contains(['\'', '\t']) {
        SingleQuoted(text).serialize(serializer)
    } else if !fits_block {
        Err(S::Error::custom(
            "a value has quotes, backslashes or line breaks inside a Jinja tag, and also a carriage return, a control \
             character or a leading tab; remove those, or encode the file as base64 if the braces are not Jinja",
        ))
    } else if ends_with_statement(text) {
        // cloud-init's Jinja eats the line break after a statement, which would pull the next key into this block.
        SpaceAfter(LitStr(text)).serialize(serializer)
    } else {
        LitStr(text).serialize(serializer)
    }
}

/// Includes what YAML 1.1 parsers take for a line break.
fn needs_escape(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn ends_with_statement(text: &str) -> bool {
    let text = text.strip_suffix('\n').unwrap_or(text);
    text.ends_with("%}") || text.ends_with("#}")
}

/// The insides of the Jinja expressions and statements in `text`.
fn tags(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let start = text.as_bytes().windows(2).position(|pair| matches!(pair, b"{{" | b"{%"))?;
        let close = if text[start..].starts_with("{{") { "}}" } else { "%}" };
        let (tag, rest) = text[start + 2..].split_once(close)?;
        text = rest;
        Some(tag)
    })
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_comes_back_unchanged() {
        const PIECES: &[&str] = &[
            " ",
            "\n",
            "\t",
            "\r",
            "'",
            "\"",
            "\\",
            ": ",
            " #",
            "- ",
            "|",
            "---",
            "yes",
            "0644",
            "~",
            "é",
            "\0",
            "\u{85}",
            "\u{2028}",
            "{{ v1.local_hostname }}",
            "{% endif %}",
            "a long run of ordinary words that could be folded ",
        ];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let text: String =
                (0..random.random_range(0..7)).map(|_| PIECES[random.random_range(0..PIECES.len())]).collect();
            let value = json!({"list": [text, {"key": text, "next": [[text]]}], "z": text});
            let yaml = to_string(&value).unwrap();
            assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), value, "{yaml}");
        }
    }

    #[test]
    fn jinja_tags_stand_as_written_even_in_a_nested_document() {
        let long = format!("{{{{ {} }}}}", ["ds.meta_data.hostname"; 20].join(" ~ "));
        for tag in [
            r#"{{ ds["a-b"] }}"#,
            "{{ ds['a-b'] }}",
            r#"{{ ds['a'] | replace("\\", "") }}"#,
            "{% set a =\"\" %}",
            &long,
        ] {
            for text in [tag.to_owned(), format!("echo \"{tag}\" 'x'"), format!("first\n{tag}\nlast\n")] {
                let inner = to_string(&json!({"name": text})).unwrap();
                let outer = to_string(&json!({"content": inner})).unwrap();
                assert!(outer.contains(tag), "{outer}");
                assert_eq!(serde_saphyr::from_str::<Value>(&inner).unwrap()["name"], text);
            }
        }
    }

    #[test]
    fn a_block_that_ends_in_a_statement_has_a_line_break_to_spare() {
        let yaml = to_string(&json!({"a": "{% if x %}\ny\n{% endif %}\n", "b": 1})).unwrap();
        assert!(yaml.ends_with("{% endif %}\n\nb: 1\n"), "{yaml}");
    }

    #[test]
    fn refuses_a_tag_that_no_style_can_keep() {
        assert!(to_string(&json!("{{ a[\"b\"] }}\r\n")).unwrap_err().to_string().contains("carriage return"));
    }
}
