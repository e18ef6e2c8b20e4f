//! An SSH session whose blocking calls end at a deadline.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ssh2::{MethodType, Session};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::{Error, HostKey, Target};

/// Allows for a lost SYN or two, and for a busy sshd.
pub(super) const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

/// Why a blocking call failed: the connection broke, or the host refused.
pub(super) enum CallError {
    Broken(io::Error),
    Refused(Error),
}

impl<E: Into<io::Error>> From<E> for CallError {
    fn from(error: E) -> Self {
        Self::Broken(error.into())
    }
}

/// The task that carries a link through a bastion. Dropping it closes the connection to the bastion.
pub(super) struct Tunnel {
    pub pump: AbortHandle,
    /// Set if it was the connection to the bastion that broke, which to the host's session looks like any other end.
    pub failure: Arc<OnceLock<Error>>,
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

pub(super) struct Link {
    /// What messages call the server.
    pub endpoint: String,
    pub session: Session,
    /// A second handle on the session's socket. Shutting it down is the only way to interrupt libssh2.
    pub socket: TcpStream,
    tunnel: Option<Tunnel>,
}

impl Link {
    pub async fn dial(target: &Target, endpoint: String) -> Result<Self, Error> {
        let dial = async {
            let connect = timeout(CONNECT_DEADLINE, tokio::net::TcpStream::connect((&*target.address, target.port)));
            let socket = connect.await.map_err(|_| timed_out(CONNECT_DEADLINE))??.into_std()?;
            socket.set_nodelay(true)?;
            Self::over(socket.into(), endpoint.clone(), None)
        };
        dial.await.map_err(|error| unreachable(&endpoint, &error))
    }

    /// `socket` may be any stream socket: it is only handed to libssh2, and shut down.
    pub fn over(socket: OwnedFd, endpoint: String, tunnel: Option<Tunnel>) -> io::Result<Self> {
        let mut session = Session::new()?;
        session.set_tcp_stream(socket.try_clone()?);
        Ok(Self { endpoint, session, socket: socket.into(), tunnel })
    }

    /// Returns the key that the server has proved to hold, of a pinned type if it has one.
    pub async fn handshake(&self, pinned: &[HostKey]) -> Result<HostKey, Error> {
        HostKey::from_blob(&self.handshake_with(HostKey::algorithms(pinned)).await?)
    }

    /// Returns the server's key or certificate in its wire format.
    pub async fn handshake_with(&self, algorithms: String) -> Result<Vec<u8>, Error> {
        let handshake = move |session: &mut Session| {
            session.method_pref(MethodType::HostKey, &algorithms)?;
            // libssh2 would choose ChaCha20, which it computes itself, more slowly than OpenSSL does AES.
            let mut ciphers = session.supported_algs(MethodType::CryptCs)?;
            ciphers.sort_by_key(|cipher| !cipher.contains("-gcm"));
            session.method_pref(MethodType::CryptCs, &ciphers.join(","))?;
            session.handshake().map_err(|error| io::Error::other(format!("no SSH handshake ({})", error.message())))?;
            let (blob, _) = session.host_key().ok_or_else(|| io::Error::other("the server presented no host key"))?;
            Ok(blob.to_vec())
        };
        self.call(CONNECT_DEADLINE, handshake).await
    }

    /// A handshake that fails unless the server holds one of the `pinned` keys.
    pub async fn verify(&self, pinned: &[HostKey]) -> Result<(), Error> {
        let presented = self.handshake(pinned).await?;
        if pinned.contains(&presented) {
            return Ok(());
        }
        Err(Error::HostKeyMismatch { endpoint: self.endpoint.clone(), presented, pinned: pinned.to_vec() })
    }

    /// Runs `work` on a thread of its own, which ends with the deadline or with this future.
    pub async fn call<T: Send + 'static>(
        &self,
        deadline: Duration,
        work: impl FnOnce(&mut Session) -> Result<T, CallError> + Send + 'static,
    ) -> Result<T, Error> {
        let mut hang_up = HangUp(Some(&self.socket));
        let mut session = self.session.clone();
        let cause = match timeout(deadline, tokio::task::spawn_blocking(move || work(&mut session))).await {
            Ok(Ok(Ok(value))) => {
                hang_up.0 = None;
                return Ok(value);
            }
            Ok(Ok(Err(CallError::Refused(error)))) => return Err(error),
            Ok(Ok(Err(CallError::Broken(error)))) => error,
            Ok(Err(stopped)) => stopped.into(),
            Err(_) => timed_out(deadline),
        };
        let of_bastion = self.tunnel.as_ref().and_then(|tunnel| tunnel.failure.get().cloned());
        Err(of_bastion.unwrap_or_else(|| unreachable(&self.endpoint, &cause)))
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

fn timed_out(deadline: Duration) -> io::Error {
    io::Error::other(format!("no answer within {} seconds", deadline.as_secs()))
}

pub(super) fn unreachable(endpoint: &str, error: &io::Error) -> Error {
    let cause = if error.raw_os_error().is_some() { error.kind().to_string() } else { error.to_string() };
    Error::Unreachable { endpoint: endpoint.into(), cause }
}
