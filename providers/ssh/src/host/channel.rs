//! The two ways to a root shell: over SSH, and on the machine that this process runs on.

use std::fs::File;
use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use tokio::process::Command;

use super::Host;
use crate::transport::{Connection, Error, Payload};

pub(crate) enum Channel {
    Ssh(Connection),
    /// The process is root already.
    Local,
}

impl Channel {
    /// Runs `script` in `sh` and returns all that it printed.
    pub async fn run(
        &mut self,
        script: SecretString,
        payload: Option<Payload>,
        deadline: Duration,
    ) -> Result<Vec<u8>, Error> {
        match self {
            Self::Ssh(connection) => connection.run_as_root(script, payload, deadline).await,
            Self::Local => match tokio::time::timeout(deadline, run_here(script, payload)).await {
                Ok(output) => output.map_err(|error| Error::CommandFailed(format!("cannot run /bin/sh: {error}"))),
                Err(_) => Err(Error::CommandFailed(format!("no answer within {} seconds", deadline.as_secs()))),
            },
        }
    }
}

impl Host {
    /// Runs `script` in `sh`, and stores all that it prints in `file`.
    pub(crate) async fn download(&mut self, script: String, file: File, deadline: Duration) -> Result<(), Error> {
        match &mut self.0 {
            Channel::Ssh(connection) => connection.download(script.into(), file, deadline).await,
            Channel::Local => Err(Error::CommandFailed("files are downloaded over SSH only".into())),
        }
    }
}

/// The empty argument stands for SSH_CONNECTION.
async fn run_here(script: SecretString, payload: Option<Payload>) -> io::Result<Vec<u8>> {
    let (reader, first) = match payload {
        None => ("exec /bin/sh -s -- '' 2>&1", script.expose_secret().to_owned()),
        Some(_) => (
            r#"exec 2>&1; read -r s && eval "$(echo "$s" | base64 -d)""#,
            BASE64_STANDARD.encode(script.expose_secret()) + "\n",
        ),
    };
    let (from, mut to) = io::pipe()?;
    let shell = Command::new("/bin/sh")
        .args(["-c", reader, "sh", ""])
        .stdin(from)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = io::Cursor::new(first).chain(payload.unwrap_or_else(|| Box::new(io::empty())));
    let fed = tokio::task::spawn_blocking(move || io::copy(&mut input, &mut to));
    let output = shell.wait_with_output().await?;
    fed.await??;
    Ok(output.stdout)
}
