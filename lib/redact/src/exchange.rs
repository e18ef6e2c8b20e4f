//! Keeps credentials and bootstrap data out of HTTP traces, and out of errors in which a server quotes a request.

use std::sync::LazyLock;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use crate::{REDACTED, hide};

const MAX_LINE_CHARS: usize = 1000;
/// Catches a key or packed data of which only a part is quoted. A line of PEM has 64 characters, and no ID as many.
static ENCODED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/]{64,}=*").expect("a valid expression"));

/// One request and its response. A value that was hidden in the request is also hidden wherever the response repeats it.
pub struct Exchange {
    secret_fields: &'static [&'static str],
    known: Vec<String>,
}

impl Exchange {
    /// `secret_fields` names JSON fields, XML elements and form parameters.
    pub fn new(secret_fields: &'static [&'static str]) -> Self {
        Self { secret_fields, known: Vec::new() }
    }

    pub fn headers(&mut self, headers: &HeaderMap) -> String {
        let lines = headers.iter().map(|(name, value)| {
            let mut value = value.to_str().unwrap_or(REDACTED);
            if ["auth", "token", "cookie"].iter().any(|word| name.as_str().contains(word)) {
                self.known.extend(value.split([' ', '=', ';', '"']).filter(|it| it.len() > 15).map(str::to_owned));
                value = REDACTED;
            }
            format!("{name}: {value}")
        });
        lines.collect::<Vec<_>>().join("; ")
    }

    pub fn body(&mut self, text: &str) -> String {
        let text = if let Ok(mut value) = serde_json::from_str::<Value>(text) {
            self.json(&mut value);
            value.to_string()
        } else if let Ok(document) = roxmltree::Document::parse(text) {
            self.xml(&document)
        } else if !text.contains(['{', '<', ' ', '\n']) && text.contains('=') {
            text.split('&').map(|pair| self.form(pair)).collect::<Vec<_>>().join("&")
        } else if self.secret_fields.iter().any(|name| text.contains(name)) {
            format!("[{} bytes that cannot be parsed]", text.len())
        } else {
            text.to_owned()
        };
        self.text(&text)
    }

    pub fn text(&self, text: &str) -> String {
        let forms: Vec<_> = self.known.iter().flat_map(|secret| quoted_forms(secret)).collect();
        ENCODED.replace_all(&hide(text, forms.iter().map(String::as_str)), REDACTED).into_owned()
    }

    fn json(&mut self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    match value {
                        Value::String(text) if self.secret_fields.contains(&name.as_str()) => {
                            self.known.push(std::mem::replace(text, REDACTED.into()));
                        }
                        _ => self.json(value),
                    }
                }
            }
            _ => {}
        }
    }

    fn xml(&mut self, document: &roxmltree::Document) -> String {
        let (source, mut shown, mut done) = (document.input_text(), String::new(), 0);
        for element in document.descendants().filter(|it| self.secret_fields.contains(&it.tag_name().name())) {
            if element.range().start >= done {
                self.known.extend(element.text().map(str::to_owned));
                let name = element.tag_name().name();
                shown += &format!("{}<{name}>{REDACTED}</{name}>", &source[done..element.range().start]);
                done = element.range().end;
            }
        }
        shown + &source[done..]
    }

    fn form(&mut self, pair: &str) -> String {
        match pair.split_once('=') {
            Some((name, value)) if self.secret_fields.contains(&name) => {
                self.known.extend([value.to_owned(), percent_decode_str(value).decode_utf8_lossy().into_owned()]);
                format!("{name}={REDACTED}")
            }
            _ => pair.to_owned(),
        }
    }
}

/// The secret as it appears in plain text, in a JSON string and in XML.
fn quoted_forms(secret: &str) -> [String; 3] {
    let json = Value::from(secret).to_string();
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\r', "&#13;")];
    let xml = entities.iter().fold(secret.to_owned(), |text, (plain, entity)| text.replace(*plain, entity));
    [secret.to_owned(), json[1..json.len() - 1].to_owned(), xml]
}

/// A server's message as one line of bounded length, fit for a condition.
pub fn line(text: &str) -> String {
    let text = ENCODED.replace_all(text, REDACTED);
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty()).collect();
    words.join(" ").chars().take(MAX_LINE_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_the_request_and_wherever_the_answer_repeats_it() {
        let requests = [
            r#"{"auth": {"password": {"user": {"name": "me", "password": "hun\"t<er"}}}}"#,
            r#"<a><name>me</name><password x="y">hun"t<![CDATA[<]]>er</password></a>"#,
            "name=me&password=hun%22t%3Cer",
        ];
        let answers = [r#"{"message": "bad hun\"t<er"}"#, "<m>bad hun&quot;t&lt;er</m>", "bad hun\"t<er"];
        for request in requests {
            let mut exchange = Exchange::new(&["password"]);
            let shown = exchange.body(request);
            assert!(shown.contains("me") && !shown.contains("hun"), "{shown}");
            for answer in answers {
                let shown = exchange.body(answer);
                assert!(shown.contains("bad [redacted]"), "{request}: {shown}");
            }
        }
    }

    #[test]
    fn what_cannot_be_told_apart_is_left_out() {
        let mut exchange = Exchange::new(&["user_data"]);
        assert_eq!(exchange.body(r#"{"user_data": "cut of"#), "[21 bytes that cannot be parsed]");
        assert_eq!(line(&format!("too long:\n\t{}...", "QUJD".repeat(16))), "too long: [redacted]...");
    }
}
