//! Gzipped JSON, as inventories and Helm's release Secrets hold it.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::fault::Fault;
use crate::manifest::MAX_BYTES;

pub fn pack(value: &impl serde::Serialize) -> Result<Vec<u8>, Fault> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer
        .write_all(serde_json::json!(value).to_string().as_bytes())
        .and_then(|()| packer.finish())
        .map_err(Fault::disk)
}

/// From gzipped JSON in base64.
pub fn unpack<T: serde::de::DeserializeOwned>(text: &[u8]) -> Option<T> {
    let (packed, mut json) = (BASE64_STANDARD.decode(text).ok()?, Vec::new());
    GzDecoder::new(&packed[..]).take(4 * MAX_BYTES as u64).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
