//! A file that is kept in Git LFS is checked out as a pointer, which a generator or a chart would take for its content.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::fault::Fault;
use crate::manifest::Object;

/// Its length is a multiple of three, so in Base64 it does not depend on what follows.
const FIRST_LINE: &str = "version https://git-lfs.github.com/spec/v1";

pub fn refuse_pointer(object: &Object) -> Result<(), Fault> {
    let json = object.0.to_string();
    if !json.contains(&format!(r"{FIRST_LINE}\noid ")) && !json.contains(&BASE64_STANDARD.encode(FIRST_LINE)) {
        return Ok(());
    }
    let advice = "Git LFS is not supported, so commit the file itself";
    Err(Fault::new("Unsupported", format!("{} is made from a Git LFS file; {advice}", object.id())))
}
