//! Proves to a server who the user is.

use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use ssh2::{ErrorCode, KeyboardInteractivePrompt, Prompt, Session};

use super::Error;
use super::link::{CallError, Link};

/// sshd may wait for reverse DNS or a directory server, and delays a refused password.
const LOGIN_DEADLINE: Duration = Duration::from_secs(30);

// From libssh2.h; the ssh2 crate does not export them.
const FILE: ErrorCode = ErrorCode::Session(-16);
const AUTHENTICATION_FAILED: ErrorCode = ErrorCode::Session(-18);
const PUBLICKEY_UNVERIFIED: ErrorCode = ErrorCode::Session(-19);
const AGENT_PROTOCOL: ErrorCode = ErrorCode::Session(-42);
const KEYFILE_AUTH_FAILED: ErrorCode = ErrorCode::Session(-48);

/// One way to log in. `Debug` shows no secret.
#[derive(Clone, Debug)]
pub enum AuthMethod {
    Key {
        key: SecretString,
        passphrase: Option<SecretString>,
        /// Offered in place of the bare public key.
        certificate: Option<SecretString>,
        /// The message for a key that cannot be read, which says where it and its passphrase come from.
        unreadable: String,
    },
    Password(SecretString),
    /// Every key of the ssh-agent at this socket.
    Agent(PathBuf),
}

/// Tries the proofs in turn on a link whose key has been checked, and returns the index of the one that is accepted.
pub(super) async fn log_in(
    link: &Link,
    user: &str,
    proofs: Vec<AuthMethod>,
    secret: Option<&str>,
) -> Result<usize, Error> {
    let (endpoint, user, secret) = (link.endpoint.clone(), user.to_owned(), secret.map(str::to_owned));
    let log_in = move |session: &mut Session| {
        let methods = session.auth_methods(&user)?.to_owned();
        let allows = |method| methods.split(',').any(|allowed| allowed == method);
        let (mut refusals, mut problem) = (0, None);
        for (index, proof) in proofs.iter().enumerate() {
            let outcome = match proof {
                _ if session.authenticated() => Ok(()),
                AuthMethod::Key { key, passphrase, certificate, unreadable } => {
                    let passphrase = passphrase.as_ref().map_or("", ExposeSecret::expose_secret);
                    let certificate = certificate.as_ref().map(ExposeSecret::expose_secret);
                    match session.userauth_pubkey_memory(&user, certificate, key.expose_secret(), Some(passphrase)) {
                        Err(error) if [FILE, KEYFILE_AUTH_FAILED].contains(&error.code()) => {
                            problem.get_or_insert_with(|| Error::InvalidCredentials(unreadable.clone()));
                            continue;
                        }
                        outcome => count(outcome, &mut refusals),
                    }
                }
                // One attempt only: each refused password counts towards locking the account.
                AuthMethod::Password(password) if allows("password") => {
                    count(session.userauth_password(&user, password.expose_secret()), &mut refusals)
                }
                AuthMethod::Password(password) => {
                    count(session.userauth_keyboard_interactive(&user, &mut PasswordPrompt(password)), &mut refusals)
                }
                AuthMethod::Agent(socket) => ask_agent(session, &user, socket, &mut refusals),
            };
            match outcome {
                Ok(()) if session.authenticated() => return Ok(index),
                Ok(()) => {}
                // sshd hangs up after MaxAuthTries refusals.
                Err(_) if refusals > 1 => break,
                Err(error) => return Err(error.into()),
            }
        }
        let takes_password = allows("password") || allows("keyboard-interactive");
        let refused = Error::AuthenticationFailed {
            endpoint,
            user,
            offered: offered(&proofs),
            secret,
            takes_password,
            is_bastion: false,
        };
        Err(CallError::Refused(problem.unwrap_or(refused)))
    };
    link.call(LOGIN_DEADLINE, log_in).await
}

/// A refusal is an answer, and the next proof may follow it.
fn count(outcome: Result<(), ssh2::Error>, refusals: &mut usize) -> Result<(), ssh2::Error> {
    match outcome {
        Err(error) if [AUTHENTICATION_FAILED, PUBLICKEY_UNVERIFIED, AGENT_PROTOCOL].contains(&error.code()) => {
            *refusals += 1;
            Ok(())
        }
        outcome => outcome,
    }
}

fn ask_agent(session: &Session, user: &str, socket: &Path, refusals: &mut usize) -> Result<(), ssh2::Error> {
    let mut agent = session.agent()?;
    agent.set_identity_path(socket)?;
    // As for ssh, an agent that has gone is one without keys.
    let keys = agent.connect().and_then(|()| agent.list_identities()).and_then(|()| agent.identities());
    for key in keys.unwrap_or_default() {
        if !session.authenticated() {
            count(agent.userauth(user, &key), refusals)?;
        }
    }
    Ok(())
}

fn offered(proofs: &[AuthMethod]) -> &'static str {
    let keys = proofs.iter().filter(|proof| !matches!(proof, AuthMethod::Password(_))).count();
    match (keys, keys < proofs.len()) {
        (1, false) if matches!(proofs, [AuthMethod::Key { certificate: Some(_), .. }]) => "certificate",
        (0, false) => "login",
        (0, true) => "password",
        (1, false) => "key",
        (1, true) => "key and password",
        (_, false) => "keys",
        (_, true) => "keys and password",
    }
}

struct PasswordPrompt<'a>(&'a SecretString);

impl KeyboardInteractivePrompt for PasswordPrompt<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt<'_>]) -> Vec<String> {
        prompts.iter().map(|prompt| if prompt.echo { "" } else { self.0.expose_secret() }.into()).collect()
    }
}
