//! `write_files`.

use std::collections::HashSet;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Tagged;

use super::field::Field;
use super::step::Step;
use super::users::User;
use super::{Invalid, MAX_SIZE, escape_for_display, yaml};
use crate::shell;

const KEYS: [&str; 7] = ["path", "content", "encoding", "owner", "permissions", "append", "defer"];
const ROOT: &str = "root:root";

pub struct File {
    name: String,
    pub path: String,
    pub content: Vec<u8>,
    /// As chown takes it. Empty leaves the owner as it is.
    owner: String,
    mode: u32,
    append: bool,
    /// Written once the mounts and users are there.
    pub deferred: bool,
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

pub fn parse(text: &str, list: &Field, users: &[User]) -> Result<Vec<File>, Invalid> {
    let entries = list.long_list()?;
    entries.iter().try_for_each(|entry| entry.check_keys(&KEYS))?;
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let tags = yaml::parse::<Tags>(text)?.write_files.into_iter().map(|file| file.content?.1);
    let names: HashSet<_> = users.iter().map(|user| user.name.as_str()).filter(|name| *name != "root").collect();
    let groups: HashSet<_> = users.iter().flat_map(User::groups).filter(|name| *name != "root").collect();
    let mut room = MAX_SIZE;
    let mut awaiting_owner = HashSet::new();
    let read = |(entry, tag): (&Field, Option<String>)| {
        let mut file = file(entry, tag.is_some_and(|tag| tag.ends_with("binary")), room)?;
        room -= file.content.len();
        let (user, group) = file.owner.split_once(':').unwrap_or((&file.owner, ""));
        if names.contains(user) || groups.contains(group) {
            awaiting_owner.insert(file.path.clone());
        }
        // Later entries for the same path wait too, or they would be overwritten.
        file.deferred |= awaiting_owner.contains(&file.path);
        Ok(file)
    };
    entries.iter().zip(tags).map(read).collect()
}

fn file(entry: &Field, binary: bool, room: usize) -> Result<File, Invalid> {
    let path = entry.get("path").text()?;
    if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
        return Err(entry.get("path").invalid("must name a file"));
    }
    if path.len() > 4000 || path.split('/').any(|name| name.len() > 255) {
        return Err(entry.get("path").invalid("is longer than 4000 bytes, or has a component longer than 255 bytes"));
    }
    let permissions = entry.get("permissions");
    let mode = match permissions.value {
        Value::Null => Some(0o644),
        Value::String(octal) => u32::from_str_radix(octal.trim().trim_start_matches("0o"), 8).ok(),
        // YAML reads 644 as decimal. Whoever means the rare modes that these numbers spell can quote them.
        number => match number.as_u64() {
            Some(400 | 440 | 444 | 500 | 0o1000..) | None => None,
            Some(mode) => mode.try_into().ok(),
        },
    };
    let owner = entry.get("owner");
    let owner = if owner.is_absent() { ROOT } else { owner.text()? };
    Ok(File {
        name: entry.name.clone(),
        path: if path.starts_with('/') { path.to_owned() } else { format!("/{path}") },
        content: content(entry, binary, room)?,
        // To chown, `user:` means the user's login group; to cloud-init, no change of group.
        owner: owner.trim().trim_end_matches(':').to_owned(),
        mode: mode
            .filter(|mode| *mode <= 0o7777)
            .ok_or_else(|| permissions.invalid("must be octal and in quotes, as in '0644'"))?,
        append: entry.get("append").flag()?.unwrap_or_default(),
        deferred: entry.get("defer").flag()?.unwrap_or_default(),
    })
}

fn content(entry: &Field, binary: bool, room: usize) -> Result<Vec<u8>, Invalid> {
    let field = entry.get("content");
    let base64 = |mut encoded: Vec<u8>| {
        encoded.retain(|byte| !byte.is_ascii_whitespace());
        BASE64_STANDARD.decode(encoded).map_err(|_| field.invalid("is not valid base64"))
    };
    let gunzip = |compressed: Vec<u8>| {
        let mut content = Vec::new();
        let read = MultiGzDecoder::new(compressed.as_slice()).take(room as u64 + 1).read_to_end(&mut content);
        read.map(|_| content).map_err(|_| field.invalid("is not valid gzip"))
    };
    let content = match field.value {
        Value::Null => Vec::new(),
        Value::String(content) if binary => base64(content.clone().into_bytes())?,
        Value::String(content) => content.clone().into_bytes(),
        _ => return Err(field.invalid("must be a string; put it in quotes")),
    };
    let content = match entry.get("encoding").text()?.trim().to_ascii_lowercase().as_str() {
        "" | "text/plain" => content,
        "b64" | "base64" => base64(content)?,
        "gz" | "gzip" => gunzip(content)?,
        "gz+b64" | "gz+base64" | "gzip+b64" | "gzip+base64" => gunzip(base64(content)?)?,
        _ => return Err(entry.get("encoding").invalid("must be base64, gzip, gzip+base64 or text/plain")),
    };
    if content.len() > room {
        return Err(field.invalid(format!("brings the total size of write_files above {} MiB", MAX_SIZE >> 20)));
    }
    Ok(content)
}

impl File {
    pub fn step(&self) -> Step {
        let name = format!("{} ({})", self.name, escape_for_display(&self.path));
        let how = if self.append { "append" } else { "replace" };
        let (mode, content) = (format!("{:04o}", self.mode), BASE64_STANDARD.encode(&self.content));
        let mut text = String::new();
        if !["", ROOT].contains(&self.owner.as_str()) {
            text += &shell::line(["_rp_make_folders", &self.path, &self.owner]);
        }
        text += &shell::line(["_rp_write_file", &name, &self.path, &mode, &self.owner, how, &content]);
        Step { name, text }
    }
}
