//! Reads a rendered cloud-config, and refuses by name whatever would not be honoured.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use serde_saphyr::Tagged;

use super::{Invalid, MAX_SIZE, shown};
use crate::shell;

const KEYS: [&str; 3] = ["bootcmd", "write_files", "runcmd"];
const FILE_KEYS: [&str; 6] = ["path", "content", "encoding", "owner", "permissions", "append"];

pub struct Document {
    /// Shell text, an entry each.
    pub bootcmd: Vec<String>,
    pub write_files: Vec<File>,
    pub runcmd: Vec<String>,
}

pub struct File {
    pub path: String,
    pub content: Vec<u8>,
    /// As chown takes it. Empty leaves the owner as it is.
    pub owner: String,
    pub mode: u32,
    pub append: bool,
}

/// A second view of the document, for the `!!binary` tags that a JSON value cannot hold.
#[derive(Deserialize)]
struct Tags {
    write_files: Vec<FileTags>,
}

#[derive(Deserialize)]
struct FileTags {
    content: Option<Tagged<Value>>,
}

pub fn parse(text: &str) -> Result<Document, Invalid> {
    if text.trim_start().lines().next().map(str::trim_end) != Some("#cloud-config") {
        return Err(Invalid("it does not begin with the line #cloud-config; no other format is supported".into()));
    }
    let root: Value = yaml(text)?;
    if !root.is_null() {
        check_keys(&root, "the cloud-config", &KEYS)?;
    }
    let commands = |key| {
        let entries = list(&root, key)?.iter().enumerate();
        entries.map(|(index, entry)| command(entry, &format!("{key}[{index}]"))).collect::<Result<_, _>>()
    };
    Ok(Document { bootcmd: commands("bootcmd")?, write_files: files(text, &root)?, runcmd: commands("runcmd")? })
}

fn yaml<T: DeserializeOwned>(text: &str) -> Result<T, Invalid> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        ignore_binary_tag_for_string: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        Invalid(format!("its YAML is not valid or repeats a key{}", place.unwrap_or_default()))
    })
}

fn check_keys(value: &Value, name: &str, known: &[&str]) -> Result<(), Invalid> {
    let map = value.as_object().ok_or_else(|| Invalid(format!("{name} must be a mapping")))?;
    let unknown: Vec<_> =
        map.keys().filter(|key| !known.contains(&key.as_str())).take(8).map(|key| shown(key)).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(Invalid(format!("{name} uses {}, but only {} are supported", unknown.join(", "), known.join(", "))))
}

fn list<'a>(root: &'a Value, key: &str) -> Result<&'a [Value], Invalid> {
    match &root[key] {
        Value::Null => Ok(&[]),
        Value::Array(entries) => Ok(entries),
        _ => Err(Invalid(format!("{key} must be a list"))),
    }
}

fn string<'a>(value: &'a Value, name: &str) -> Result<&'a str, Invalid> {
    match value.as_str() {
        Some(text) if text.contains('\0') => Err(Invalid(format!("{name} holds a NUL character"))),
        Some(text) => Ok(text),
        None => Err(Invalid(format!("{name} must be a string; put it in quotes"))),
    }
}

fn command(entry: &Value, name: &str) -> Result<String, Invalid> {
    let word = |word: &Value| match word {
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        _ => string(word, &format!("each word of {name}")).map(str::to_owned),
    };
    match entry {
        Value::Null => Ok(String::new()),
        Value::Array(words) => Ok(shell::line(words.iter().map(word).collect::<Result<Vec<_>, _>>()?)),
        _ => string(entry, name).map(str::to_owned),
    }
}

fn files(text: &str, root: &Value) -> Result<Vec<File>, Invalid> {
    let entries = list(root, "write_files")?;
    let name = |index| format!("write_files[{index}]");
    for (index, entry) in entries.iter().enumerate() {
        check_keys(entry, &name(index), &FILE_KEYS)?;
    }
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let mut room = MAX_SIZE;
    let tags = yaml::<Tags>(text)?.write_files.into_iter().map(|file| file.content.and_then(|content| content.1));
    let read = |(index, (entry, tag)): (usize, (&Value, Option<String>))| {
        let file = file(entry, &name(index), tag.is_some_and(|tag| tag.ends_with("binary")), room)?;
        room -= file.content.len();
        Ok(file)
    };
    entries.iter().zip(tags).enumerate().map(read).collect()
}

fn file(entry: &Value, name: &str, binary: bool, room: usize) -> Result<File, Invalid> {
    let invalid = |problem: &str| Invalid(format!("{name}.{problem}"));
    let text = |key: &str, default| match &entry[key] {
        Value::Null => Ok(default),
        value => string(value, &format!("{name}.{key}")),
    };

    let path = text("path", "")?;
    if path.is_empty() || path.ends_with('/') {
        return Err(invalid("path must name a file"));
    }
    let mode = match &entry["permissions"] {
        Value::Null => Some(0o644),
        Value::String(octal) => u32::from_str_radix(octal.trim().trim_start_matches("0o"), 8).ok(),
        number => number.as_u64().and_then(|mode| mode.try_into().ok()),
    };
    let append = match &entry["append"] {
        Value::Null => false,
        value => value.as_bool().ok_or_else(|| invalid("append must be true or false"))?,
    };

    let base64 = |mut encoded: Vec<u8>| {
        encoded.retain(|byte| !byte.is_ascii_whitespace());
        BASE64_STANDARD.decode(encoded).map_err(|_| invalid("content is not valid base64"))
    };
    let gunzip = |compressed: Vec<u8>| {
        let mut content = Vec::new();
        let read = MultiGzDecoder::new(compressed.as_slice()).take(room as u64 + 1).read_to_end(&mut content);
        read.map(|_| content).map_err(|_| invalid("content is not valid gzip"))
    };
    let content = match &entry["content"] {
        Value::Null => Vec::new(),
        Value::String(content) if binary => base64(content.clone().into_bytes())?,
        Value::String(content) => content.clone().into_bytes(),
        _ => return Err(invalid("content must be a string; put it in quotes")),
    };
    let content = match text("encoding", "")?.trim().to_ascii_lowercase().as_str() {
        "" | "text/plain" => content,
        "b64" | "base64" => base64(content)?,
        "gz" | "gzip" => gunzip(content)?,
        "gz+b64" | "gz+base64" | "gzip+b64" | "gzip+base64" => gunzip(base64(content)?)?,
        _ => return Err(invalid("encoding must be base64, gzip, gzip+base64 or text/plain")),
    };
    if content.len() > room {
        return Err(invalid(&format!("content takes the files beyond {} MiB in all", MAX_SIZE >> 20)));
    }

    Ok(File {
        path: if path.starts_with('/') { path.to_owned() } else { format!("/{path}") },
        content,
        // To chown, `user:` means the user's login group; to cloud-init, no change of group.
        owner: text("owner", "root:root")?.trim().trim_end_matches(':').to_owned(),
        mode: mode.filter(|mode| *mode <= 0o7777).ok_or_else(|| invalid("permissions must be octal, as in '0644'"))?,
        append,
    })
}
