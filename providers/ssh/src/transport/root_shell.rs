//! Reaches a root shell, directly or through sudo, before any script text is sent.
//!
//! The password is sent only when sudo prompts, and the script only once the shell has spoken. So the password can
//! never reach a shell, nor the script a prompt. Both go through standard input, which no process list shows.

use std::io::{self, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};
use ssh2::{Channel, ExtendedData, Session};

use super::Error;
use super::link::CallError;

// The command line spells both with quotes in the middle, so that an error which repeats it is not taken for them.
const READY: &[u8] = b"rudderpost-ready\n";
const PROMPT: &[u8] = b"rudderpost-password:";
const SHELL: &str = r#"/bin/sh -c 'echo rudderpost-"ready"; exec /bin/sh -s -- "$1"' sh "$SSH_CONNECTION""#;
/// A shell reads ahead on its standard input, and would swallow a payload. `read` does not, so here the script comes
/// as one line of base64.
const SHELL_WITH_PAYLOAD: &str =
    r#"/bin/sh -c 'echo rudderpost-"ready"; read -r s && eval "$(echo "$s" | base64 -d)"' sh "$SSH_CONNECTION""#;
const SUDO_WITH_PASSWORD: &str = "sudo -S -p rudderpost-'password:' --";
const SUDO: &str = "sudo -n --";

/// A host is not trusted with the manager's memory. The largest answer, a piece of log in base64, is a third of this.
const MAX_OUTPUT: u64 = 1 << 20;
const MAX_GREETING: usize = 64 << 10;

/// What a script reads on its standard input.
pub type Payload = Box<dyn io::Read + Send>;

/// Who a script runs as.
pub(super) enum RunAs {
    Own,
    /// Root, with this password if sudo asks for one.
    Sudo(Option<SecretString>),
}

/// `receive` reads what the script prints.
pub(super) fn run<T>(
    session: &Session,
    user: &str,
    run_as: &RunAs,
    script: &SecretString,
    payload: Option<Payload>,
    receive: impl FnOnce(&mut Channel) -> Result<T, CallError>,
) -> Result<T, CallError> {
    let mut channel = session.channel_session()?;
    let result = send(&mut channel, user, run_as, script, payload).and_then(|()| receive(&mut channel));
    if let Err(CallError::Broken(_)) = result {
        // After half a packet libssh2 sends no other, and would try for ever to send the one that closes the channel.
        session.set_timeout(1);
    }
    result
}

fn send(
    channel: &mut Channel,
    user: &str,
    run_as: &RunAs,
    script: &SecretString,
    payload: Option<Payload>,
) -> Result<(), CallError> {
    let (sudo, password) = match run_as {
        RunAs::Own => (None, None),
        RunAs::Sudo(Some(password)) => (Some(SUDO_WITH_PASSWORD), Some(password)),
        RunAs::Sudo(None) => (Some(SUDO), None),
    };
    // The two streams share a window: leaving either unread would stall the other.
    channel.handle_extended_data(ExtendedData::Merge)?;
    let shell = if payload.is_some() { SHELL_WITH_PAYLOAD } else { SHELL };
    channel.exec(&sudo.map_or(shell.into(), |sudo| format!("{sudo} {shell}")))?;

    if let Some(cause) = await_shell(channel, password)? {
        // Without it sudo would go on prompting, and freeing the channel would wait for that.
        channel.send_eof()?;
        return Err(CallError::Refused(match sudo {
            Some(_) => Error::SudoFailed { user: user.into(), cause },
            None => Error::CommandFailed(format!("user {user} cannot start a shell: {cause}")),
        }));
    }
    match payload {
        None => channel.write_all(script.expose_secret().as_bytes())?,
        Some(payload) => {
            channel.write_all((BASE64_STANDARD.encode(script.expose_secret()) + "\n").as_bytes())?;
            // libssh2 keeps only as much in flight as one write gives it.
            io::copy(&mut io::BufReader::with_capacity(1 << 20, payload), channel)?;
        }
    }
    Ok(channel.send_eof()?)
}

pub(super) fn into_memory(channel: &mut Channel) -> Result<Vec<u8>, CallError> {
    let mut output = Vec::new();
    if channel.take(MAX_OUTPUT).read_to_end(&mut output)? as u64 == MAX_OUTPUT {
        return Err(CallError::Refused(Error::CommandFailed("a script printed more than 1 MiB".into())));
    }
    Ok(output)
}

/// Returns why there is no shell, if there is none.
fn await_shell(channel: &mut Channel, mut password: Option<&SecretString>) -> io::Result<Option<String>> {
    let mut seen = Vec::new();
    let mut byte = [0];
    while seen.len() < MAX_GREETING && channel.read(&mut byte)? == 1 {
        seen.extend(byte);
        if seen.ends_with(READY) {
            return Ok(None);
        }
        if seen.ends_with(PROMPT) {
            let Some(password) = password.take() else { return Ok(Some("it refused the password".into())) };
            channel.write_all(format!("{}\n", password.expose_secret()).as_bytes())?;
            seen.clear();
        }
    }
    let seen = String::from_utf8_lossy(&seen);
    let last_line =
        seen.lines().map(str::trim).rfind(|line| !line.is_empty()).unwrap_or("the command exited without any output");
    Ok(Some(last_line.trim_end_matches('.').chars().filter(|c| !c.is_control()).take(200).collect()))
}
