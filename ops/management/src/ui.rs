//! How an operation reports its progress and asks its questions, whoever shows them.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use secrecy::SecretString;

/// A terminal, or anything else that has a user. Each default is that of having none.
pub trait Frontend: Send + Sync {
    /// One line of progress, with any indented lines that belong to it.
    fn note(&self, _text: &str) {}

    /// A text of several paragraphs, such as what a question is about.
    fn note_lines(&self, _text: &str) {}

    /// Whether anyone can answer a question.
    fn can_ask(&self) -> bool {
        false
    }

    fn confirm(&self, _question: &str) -> Result<bool> {
        Ok(false)
    }

    /// Asks without showing the answer. `None` if there is nobody to ask.
    fn ask_secret(&self, _question: &str) -> Result<Option<SecretString>> {
        Ok(None)
    }

    /// Completes when the user stops waiting.
    fn interrupted(&self) -> BoxFuture<'static, ()> {
        std::future::pending().boxed()
    }
}

struct Nobody;

impl Frontend for Nobody {}

#[derive(Clone)]
pub struct Ui {
    pub frontend: Arc<dyn Frontend>,
    /// The user has agreed beforehand, as with `--yes`.
    pub assumes_yes: bool,
}

impl Default for Ui {
    fn default() -> Self {
        Self { frontend: Arc::new(Nobody), assumes_yes: false }
    }
}

impl Ui {
    pub fn note(&self, text: impl Display) {
        self.frontend.note(&text.to_string());
    }

    pub fn warn(&self, text: impl Display) {
        self.note(format_args!("warning: {text}"));
    }

    pub fn note_lines(&self, text: impl AsRef<str>) {
        self.frontend.note_lines(text.as_ref());
    }

    /// Fails with `refusal` unless the user agrees.
    pub fn require_consent(&self, question: &str, refusal: &'static str) -> Result<()> {
        if !self.assumes_yes {
            ensure!(
                self.frontend.can_ask(),
                "nothing was changed: there is no terminal to ask on. Pass --yes to go ahead"
            );
            ensure!(self.frontend.confirm(question)?, refusal);
        }
        Ok(())
    }
}
