use std::fs::File;
use std::io::{Read, Write};
use std::time::{Duration, Instant};

use rudderpost_runtime::logging::WIRE;
use secrecy::SecretString;
use ssh2::{Channel, Session};

use super::link::{CallError, Link};
use super::root_shell::{self, Payload, RunAs};
use super::{AuthMethod, Certificate, Credentials, Error, HostKey, Target, login, tunnel};

/// A logged-in connection to a host that proved one of its pinned keys.
pub struct Connection {
    link: Link,
    user: String,
    sudo_password: Option<SecretString>,
}

/// Returns the key that a host presents. No credentials are sent to it; they serve for its bastion.
pub async fn fetch_host_key(target: &Target, credentials: &Credentials) -> Result<HostKey, Error> {
    traced(target, "host key", async { dial(target, credentials).await?.handshake(&target.host_keys).await }).await
}

/// Returns the certificate that a host presents, if it has one. Nothing has checked it yet.
pub async fn fetch_host_certificate(target: &Target, credentials: &Credentials) -> Result<Option<Certificate>, Error> {
    let algorithms = format!("{},{}", HostKey::certificate_algorithms(), HostKey::algorithms(&[]));
    Ok(Certificate::from_blob(&dial(target, credentials).await?.handshake_with(algorithms).await?))
}

/// Returns the index of the first of `proofs` that a host accepts. `credentials` serve for its bastion.
///
/// All are tried on one connection, because sshd shuts out an address from which several have failed.
pub async fn first_accepted(target: &Target, credentials: &Credentials, proofs: &[AuthMethod]) -> Result<usize, Error> {
    let link = dial(target, credentials).await?;
    link.verify(&target.host_keys).await?;
    login::log_in(&link, &target.user, proofs.to_vec(), None).await
}

async fn dial(target: &Target, credentials: &Credentials) -> Result<Link, Error> {
    match &target.bastion {
        Some(bastion) => tunnel::dial(bastion, target, credentials).await,
        None => Link::dial(target, target.endpoint()).await,
    }
}

async fn traced<T>(target: &Target, what: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let began = Instant::now();
    let outcome = work.await;
    let (peer, took) = (format!("{}@{}", target.user, target.endpoint()), began.elapsed().as_millis());
    match &outcome {
        Ok(_) => tracing::trace!(target: WIRE, "SSH {peer}: {what} after {took} ms"),
        Err(error) => tracing::trace!(target: WIRE, "SSH {peer}: no {what} after {took} ms: {error}"),
    }
    outcome
}

impl Connection {
    pub async fn open(target: &Target, credentials: &Credentials) -> Result<Self, Error> {
        let open = async {
            let link = dial(target, credentials).await?;
            link.verify(&target.host_keys).await?;
            login::log_in(&link, &target.user, credentials.proofs(), credentials.secret.as_deref()).await?;
            Ok(Self { link, user: target.user.clone(), sudo_password: credentials.sudo_password.clone() })
        };
        traced(target, "login", open).await
    }

    /// The user and the server, as traces show them.
    pub fn peer(&self) -> String {
        format!("{}@{}", self.user, self.link.endpoint)
    }

    /// Runs `script` in `sh` as root and returns all that it printed. The script's `$1` is sshd's `SSH_CONNECTION`.
    ///
    /// Missing the deadline or dropping the future closes the connection. A script that has arrived runs on.
    pub async fn run_as_root(
        &mut self,
        script: SecretString,
        payload: Option<Payload>,
        deadline: Duration,
    ) -> Result<Vec<u8>, Error> {
        self.run(self.root(), script, payload, deadline, root_shell::into_memory).await
    }

    /// As [`Connection::run_as_root`], for output of any size, which goes into `file`.
    pub async fn download(&mut self, script: SecretString, file: File, deadline: Duration) -> Result<(), Error> {
        let store = move |channel: &mut Channel| {
            let mut buffer = vec![0; 1 << 20];
            while let length @ 1.. = channel.read(&mut buffer)? {
                // A full disk here must not pass for a host that does not answer.
                let unwritable =
                    |error| Error::CommandFailed(format!("the download cannot be written to the local file: {error}"));
                (&file).write_all(&buffer[..length]).map_err(unwritable).map_err(CallError::Refused)?;
            }
            Ok(())
        };
        self.run(self.root(), script, None, deadline, store).await
    }

    fn root(&self) -> RunAs {
        match self.user.as_str() {
            "root" => RunAs::Own,
            _ => RunAs::Sudo(self.sudo_password.clone()),
        }
    }

    /// As [`Connection::run_as_root`], as the user who logged in.
    pub async fn run_as_user(&mut self, script: SecretString, deadline: Duration) -> Result<Vec<u8>, Error> {
        self.run(RunAs::Own, script, None, deadline, root_shell::into_memory).await
    }

    async fn run<T: Send + 'static>(
        &mut self,
        run_as: RunAs,
        script: SecretString,
        payload: Option<Payload>,
        deadline: Duration,
        receive: impl FnOnce(&mut Channel) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, Error> {
        let user = self.user.clone();
        let run = move |session: &mut Session| root_shell::run(session, &user, &run_as, &script, payload, receive);
        self.link.call(deadline, run).await
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;
    use tokio::time::timeout;

    use super::*;

    async fn fetch(port: u16) -> Result<HostKey, Error> {
        let target =
            Target { address: "127.0.0.1".into(), port, user: "root".into(), host_keys: Vec::new(), bastion: None };
        fetch_host_key(&target, &Credentials::default()).await
    }

    #[tokio::test]
    async fn a_closed_port_is_unreachable() {
        // Bound but not listening, so that nothing else can take the port.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let error = fetch(socket.local_addr().unwrap().port()).await.unwrap_err();
        assert!(matches!(&error, Error::Unreachable { cause, .. } if cause == "connection refused"), "{error}");
    }

    #[tokio::test]
    async fn dropping_a_call_hangs_up_on_a_silent_server() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let call = tokio::spawn(fetch(listener.local_addr().unwrap().port()));
        let (mut peer, _) = listener.accept().await.unwrap();
        let mut banner = [0; 4];
        peer.read_exact(&mut banner).await.unwrap();
        assert_eq!(&banner, b"SSH-");

        call.abort();
        timeout(Duration::from_secs(60), peer.read_to_end(&mut Vec::new())).await.expect("still connected").unwrap();
    }
}
