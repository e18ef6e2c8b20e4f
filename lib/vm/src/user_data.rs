//! Bootstrap data, in the form and the size that a cloud takes.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use k8s_openapi::api::core::v1::Secret;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{secret_text, secret_value};

use crate::{Cause, Fault, Result};

pub fn invalid(what: impl AsRef<str>) -> Fault {
    Fault::new(Cause::InvalidBootstrapData, format!("the bootstrap data cannot be used: {}", what.as_ref()))
}

pub(crate) fn of(secret: Option<&Secret>) -> Result<&str> {
    let secret = secret.ok_or_else(|| invalid("the Machine's bootstrap Secret does not exist. Create it"))?;
    if secret_text(secret, "format").is_some_and(|format| format != "cloud-config") {
        return Err(invalid(format!("only the format cloud-config is supported; correct Secret {}", secret.name())));
    }
    let text = secret_value(secret, "value").and_then(|bytes| str::from_utf8(bytes).ok());
    text.ok_or_else(|| invalid(format!("Secret {} has no UTF-8 text in the key \"value\". Add it", secret.name())))
}

/// Compressed with gzip, which cloud-init undoes, and then in base64.
pub fn packed(data: &str, limit: usize) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    let compressed = encoder.write_all(data.as_bytes()).and_then(|()| encoder.finish());
    let text = BASE64_STANDARD.encode(compressed.map_err(|error| invalid(error.to_string()))?);
    check_size(&text, " with gzip and base64", limit).map(|()| text)
}

pub fn plain(data: &str, limit: usize) -> Result<&str> {
    check_size(data, "", limit).map(|()| data)
}

fn check_size(text: &str, form: &str, limit: usize) -> Result<()> {
    match text.len() {
        size if size > limit => Err(invalid(format!(
            "its size is {size} bytes{form}, and the cloud's limit is {limit} bytes. Move large files into the image, \
             and replace the Machine"
        ))),
        _ => Ok(()),
    }
}
