use std::{
    io,
    net::{Shutdown, TcpStream},
    time::Duration,
};

use secrecy::{ExposeSecret, SecretString};
use ssh2::{ErrorCode, KeyboardInteractivePrompt, MethodType, Prompt, Session};
use tokio::time::timeout;

use super::{Credentials, Error, HostKey, Target, root_shell};

/// Allows for a lost SYN or two, and for a busy sshd.
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// Longer, because sshd may wait for reverse DNS or a directory server, and delays a refused password.
const LOGIN_DEADLINE: Duration = Duration::from_secs(30);

// From libssh2.h; the ssh2 crate does not export them.
const FILE: ErrorCode = ErrorCode::Session(-16);
const AUTHENTICATION_FAILED: ErrorCode = ErrorCode::Session(-18);
const PUBLICKEY_UNVERIFIED: ErrorCode = ErrorCode::Session(-19);
const KEYFILE_AUTH_FAILED: ErrorCode = ErrorCode::Session(-48);

/// A logged-in connection to a host that proved one of its pinned keys.
pub struct Connection {
    link: Link,
    user: String,
    sudo_password: Option<SecretString>,
}

/// What a script reads on its standard input.
pub type Payload = Box<dyn io::Read + Send>;

/// Returns the key that a host presents. No credentials are sent to it.
pub async fn fetch_host_key(target: &Target, _credentials: &Credentials) -> Result<HostKey, Error> {
    Ok(Link::open(&target.address, target.port, &[]).await?.1)
}

impl Connection {
    pub async fn open(target: &Target, credentials: &Credentials) -> Result<Self, Error> {
        let (link, presented) = Link::open(&target.address, target.port, &target.host_keys).await?;
        let endpoint = link.endpoint.clone();
        if !target.host_keys.contains(&presented) {
            return Err(Error::HostKeyMismatch { endpoint, presented, pinned: target.host_keys.clone() });
        }
        let (user, owned) = (target.user.clone(), credentials.clone());
        link.call(LOGIN_DEADLINE, move |session| log_in(session, endpoint, user, &owned)).await?;
        Ok(Self { link, user: target.user.clone(), sudo_password: credentials.sudo_password.clone() })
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
        let (user, password) = (self.user.clone(), self.sudo_password.clone());
        let run = move |session: &mut Session| root_shell::run(session, &user, password.as_ref(), &script, payload);
        self.link.call(deadline, run).await
    }
}

/// How blocking work ends badly: the connection broke, or the host gave an answer.
pub(super) enum Failure {
    Broken(io::Error),
    Refused(Error),
}

impl<E: Into<io::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

struct Link {
    endpoint: String,
    session: Session,
    /// A second handle on the session's socket. Shutting it down is the only way to interrupt libssh2.
    socket: TcpStream,
}

impl Link {
    async fn open(address: &str, port: u16, pinned: &[HostKey]) -> Result<(Self, HostKey), Error> {
        let endpoint = if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") };
        let dial = async {
            let connect = timeout(CONNECT_DEADLINE, tokio::net::TcpStream::connect((address, port)));
            let socket = connect.await.map_err(|_| silence(CONNECT_DEADLINE))??.into_std()?;
            socket.set_nodelay(true)?;
            let mut session = Session::new()?;
            session.set_tcp_stream(socket.try_clone()?);
            session.method_pref(MethodType::HostKey, &HostKey::algorithms(pinned))?;
            Ok(Self { endpoint: endpoint.clone(), session, socket })
        };
        let link = dial.await.map_err(|error| unreachable(&endpoint, &error))?;
        let handshake = |session: &mut Session| {
            session.handshake().map_err(|error| io::Error::other(format!("no SSH handshake ({})", error.message())))?;
            let (blob, _) = session.host_key().ok_or_else(|| io::Error::other("it presented no host key"))?;
            HostKey::from_blob(blob.to_vec()).map_err(Failure::Refused)
        };
        let key = link.call(CONNECT_DEADLINE, handshake).await?;
        Ok((link, key))
    }

    /// Runs `work` on a thread of its own, which ends with the deadline or with this future.
    async fn call<T: Send + 'static>(
        &self,
        deadline: Duration,
        work: impl FnOnce(&mut Session) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Error> {
        let mut hang_up = HangUp(Some(&self.socket));
        let mut session = self.session.clone();
        let cause = match timeout(deadline, tokio::task::spawn_blocking(move || work(&mut session))).await {
            Ok(Ok(Ok(value))) => {
                hang_up.0 = None;
                return Ok(value);
            }
            Ok(Ok(Err(Failure::Refused(error)))) => return Err(error),
            Ok(Ok(Err(Failure::Broken(error)))) => error,
            Ok(Err(stopped)) => stopped.into(),
            Err(_) => silence(deadline),
        };
        Err(unreachable(&self.endpoint, &cause))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Freeing a session waits for the peer, unless the socket is already shut.
        drop(HangUp(Some(&self.socket)));
    }
}

struct HangUp<'a>(Option<&'a TcpStream>);

impl Drop for HangUp<'_> {
    fn drop(&mut self) {
        if let Some(socket) = self.0 {
            // It fails only on a socket that is closed already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

fn silence(deadline: Duration) -> io::Error {
    io::Error::other(format!("no answer within {} seconds", deadline.as_secs()))
}

fn unreachable(endpoint: &str, error: &io::Error) -> Error {
    let cause = if error.raw_os_error().is_some() { error.kind().to_string() } else { error.to_string() };
    Error::Unreachable { endpoint: endpoint.into(), cause }
}

fn log_in(session: &Session, endpoint: String, user: String, credentials: &Credentials) -> Result<(), Failure> {
    let tolerate_refusal = |result: Result<(), ssh2::Error>| match result {
        Err(error) if ![AUTHENTICATION_FAILED, PUBLICKEY_UNVERIFIED].contains(&error.code()) => Err(error),
        _ => Ok(()),
    };
    if let Some(key) = &credentials.private_key {
        let passphrase = credentials.passphrase.as_ref().map_or("", ExposeSecret::expose_secret);
        match session.userauth_pubkey_memory(&user, None, key.expose_secret(), Some(passphrase)) {
            Err(error) if [FILE, KEYFILE_AUTH_FAILED].contains(&error.code()) => {
                let message = "the private key cannot be read. If it is encrypted, give its passphrase in the \
                               Secret's key passphrase";
                return Err(Failure::Refused(Error::InvalidCredentials(message.into())));
            }
            result => tolerate_refusal(result)?,
        }
    }
    if let Some(password) = credentials.password.as_ref().filter(|_| !session.authenticated()) {
        // One attempt only: each refused password counts towards locking the account.
        if session.auth_methods(&user)?.split(',').any(|method| method == "password") {
            tolerate_refusal(session.userauth_password(&user, password.expose_secret()))?;
        } else {
            tolerate_refusal(session.userauth_keyboard_interactive(&user, &mut Answer(password)))?;
        }
    }
    if session.authenticated() {
        return Ok(());
    }
    let offered = match (&credentials.private_key, &credentials.password) {
        (Some(_), Some(_)) => "key and password",
        (Some(_), None) => "key",
        (None, _) => "password",
    };
    Err(Failure::Refused(Error::AuthenticationFailed { endpoint, user, offered }))
}

struct Answer<'a>(&'a SecretString);

impl KeyboardInteractivePrompt for Answer<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt<'_>]) -> Vec<String> {
        prompts.iter().map(|prompt| if prompt.echo { "" } else { self.0.expose_secret() }.into()).collect()
    }
}

#[cfg(test)]
mod tests {
    use tokio::{io::AsyncReadExt, net::TcpListener};

    use super::*;

    async fn fetch(port: u16) -> Result<HostKey, Error> {
        let target = Target { address: "127.0.0.1".into(), port, user: "root".into(), host_keys: Vec::new() };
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
