//! One named step of a compiled script.

use crate::shell;

pub struct Step {
    /// As the journal and conditions show it, so it holds no secret.
    pub name: String,
    pub text: String,
}

impl Step {
    /// A step that is one call of a function beside steps.sh.
    pub fn call<'a>(name: String, words: impl IntoIterator<Item = &'a str>) -> Self {
        let words: Vec<&str> = words.into_iter().collect();
        Self { text: shell::line([&["step", &name], words.as_slice()].concat()), name }
    }
}
