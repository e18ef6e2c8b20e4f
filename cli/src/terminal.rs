//! Shows the operations' progress and questions on the terminal.

use std::io;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use rudderpost_ops_management::{Frontend, Ui};
use secrecy::SecretString;

use crate::output;

pub fn ui(assumes_yes: bool) -> Ui {
    Ui { frontend: Arc::new(Terminal), assumes_yes }
}

struct Terminal;

impl Frontend for Terminal {
    fn note(&self, text: &str) {
        output::note(text);
    }

    fn note_lines(&self, text: &str) {
        output::note_lines(text);
    }

    fn can_ask(&self) -> bool {
        io::stdin().is_terminal()
    }

    fn confirm(&self, question: &str) -> Result<bool> {
        write!(io::stderr(), "{} [y/N] ", output::one_line(question))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn ask_secret(&self, question: &str) -> Result<Option<SecretString>> {
        if !self.can_ask() || !io::stderr().is_terminal() {
            return Ok(None);
        }
        let terminal = console::Term::stderr();
        terminal.write_str(&format!("{}: ", output::one_line(question)))?;
        Ok(Some(terminal.read_secure_line()?.into()))
    }

    fn interrupted(&self) -> BoxFuture<'static, ()> {
        tokio::signal::ctrl_c().map(drop).boxed()
    }
}
