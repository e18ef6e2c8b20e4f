//! The way to a host through its bastion.
//!
//! libssh2 runs a session only over a socket. So the host's session gets one end of a socket pair, and a task pumps
//! between the other end and a channel of the bastion's session. The bastion sees only the host's ciphertext.
//! Each tunnel has a connection of its own, so that one which stalls holds up no other.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use ssh2::{Channel, ErrorCode, Session};
use tokio::io::Interest;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::link::{CONNECT_DEADLINE, Link, Tunnel, unreachable};
use super::{Credentials, Error, Target, login};

/// By default sshd drops connections at random once ten have yet to log in (MaxStartups). This leaves half of those
/// to others, such as `host add` beside a manager.
const LOGINS_AT_ONCE: usize = 5;
/// Enough for several hundred hosts to log in, a few at a time, at a distant bastion.
const PERMIT_DEADLINE: Duration = Duration::from_secs(60);
/// Four of libssh2's packets.
const BUFFER: usize = 4 * 32_700;
const CHANNEL_FAILURE: ErrorCode = ErrorCode::Session(-21);

/// A link to `host` that has yet to shake hands. The bastion resolves the host's name.
pub(super) async fn dial(bastion: &Target, host: &Target, credentials: &Credentials) -> Result<Link, Error> {
    forward(log_in(bastion, credentials, bastion.bastion.is_some()).await?, host, host.endpoint()).await
}

/// `name` is what messages call `host`.
async fn forward(outer: Link, host: &Target, name: String) -> Result<Link, Error> {
    let endpoint = format!("{name} (behind {})", outer.endpoint);
    let (address, port) = (host.address.clone(), host.port);
    let forward = move |session: &mut Session| match session.channel_direct_tcpip(&address, port, None) {
        Err(error) if error.code() != CHANNEL_FAILURE => Err(error.into()),
        answer => Ok(answer),
    };
    // The bastion has just answered, so silence is the host's: its packets vanish.
    let channel = match timeout(CONNECT_DEADLINE, outer.call(CONNECT_DEADLINE * 2, forward)).await {
        Ok(answer) => answer?.map_err(|refusal| match refusal.message().contains("prohibited") {
            true => "the bastion does not let this user forward to it (AllowTcpForwarding, PermitOpen)".to_owned(),
            false => "the bastion cannot connect to it, or cannot resolve its name".to_owned(),
        }),
        Err(_) => Err(format!("no answer within {} seconds", CONNECT_DEADLINE.as_secs())),
    };
    let channel = channel.map_err(|cause| Error::Unreachable { endpoint: endpoint.clone(), cause })?;
    start(outer, channel, endpoint.clone()).map_err(|error| unreachable(&endpoint, &error))
}

async fn log_in(bastion: &Target, credentials: &Credentials, is_chain: bool) -> Result<Link, Error> {
    let proofs = credentials.proofs_for_hop(bastion, is_chain)?;
    let outer = match &bastion.bastion {
        Some(outer) => Some(Box::pin(log_in(outer, credentials, true)).await?),
        None => None,
    };
    let endpoint = format!("the bastion {}", bastion.endpoint());
    let login_permits = login_permits(&endpoint);
    let Ok(_permit) = timeout(PERMIT_DEADLINE, login_permits.acquire()).await else {
        let cause = format!("other hosts' logins kept it busy for {} seconds", PERMIT_DEADLINE.as_secs());
        return Err(Error::Unreachable { endpoint, cause });
    };
    let link = match outer {
        Some(outer) => forward(outer, bastion, endpoint).await?,
        None => Link::dial(bastion, endpoint).await?,
    };
    link.verify(&bastion.host_keys).await?;
    let mut login = login::log_in(&link, &bastion.user, proofs, credentials.secret.as_deref()).await;
    if let Err(Error::AuthenticationFailed { is_bastion, .. }) = &mut login {
        *is_bastion = true;
    }
    login.map(|_| link)
}

fn login_permits(bastion: &str) -> Arc<Semaphore> {
    static PERMITS: Mutex<BTreeMap<String, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());
    let mut all = PERMITS.lock();
    all.retain(|_, login_permits| login_permits.strong_count() > 0);
    let login_permits =
        all.get(bastion).and_then(Weak::upgrade).unwrap_or_else(|| Arc::new(Semaphore::new(LOGINS_AT_ONCE)));
    all.insert(bastion.to_owned(), Arc::downgrade(&login_permits));
    login_permits
}

fn start(outer: Link, channel: Channel, endpoint: String) -> io::Result<Link> {
    outer.session.set_blocking(false);
    let far = tokio::net::TcpStream::from_std(outer.socket.try_clone()?)?;
    let (inner, near) = UnixStream::pair()?;
    near.set_nonblocking(true)?;
    let mut pump = Pump { outer, channel, far, near: tokio::net::UnixStream::from_std(near)? };
    let failure = Arc::new(OnceLock::new());
    let report = failure.clone();
    let task = tokio::spawn(async move {
        // Recorded before the pump is dropped, which is how the host's session learns of the end.
        if pump.run().await.is_err() {
            report.get_or_init(|| unreachable(&pump.outer.endpoint, &io::Error::other("the connection broke")));
        }
    });
    Link::over(inner.into(), endpoint, Some(Tunnel { pump: task.abort_handle(), failure }))
}

struct Pump {
    /// Dropped first, so that freeing the channel finds the socket shut.
    outer: Link,
    channel: Channel,
    /// The bastion's socket, to wait on. Only libssh2 reads and writes it.
    far: tokio::net::TcpStream,
    near: tokio::net::UnixStream,
}

impl Pump {
    /// Returns when either end of the host's session hangs up. An error is that of the connection to the bastion.
    async fn run(&mut self) -> io::Result<()> {
        let (mut up, mut down) = (Buffer::new(), Buffer::new());
        loop {
            // What has become of the host's session is for its own calls to report.
            let Ok(Some(taken)) = up.fill(|space| self.near.try_read(space)) else { return Ok(()) };
            let Some(received) = down.fill(|space| self.channel.read(space))? else { return Ok(()) };
            let Ok(delivered) = down.drain(|bytes| self.near.try_write(bytes)) else { return Ok(()) };
            // A write also reads the socket, and what it finds there wakes nobody. So it comes last, and is watched.
            let queued = self.incoming();
            let sent = match up.drain(|bytes| self.channel.write(bytes)) {
                Err(_) if self.channel.eof() => return Ok(()),
                sent => sent?,
            };
            if taken || received || delivered || sent || queued != self.incoming() {
                tokio::task::yield_now().await;
                continue;
            }

            tokio::select! {
                ready = self.far.ready(Interest::READABLE | Interest::WRITABLE) => {
                    if ready?.is_read_closed() {
                        return Err(ErrorKind::UnexpectedEof.into());
                    }
                    // Forgets the readiness, so that the next wait lasts until the socket changes again.
                    for interest in [Interest::READABLE, Interest::WRITABLE] {
                        let _ = self.far.try_io(interest, || Err::<(), _>(ErrorKind::WouldBlock.into()));
                    }
                }
                _ = self.near.readable(), if up.is_empty() => {}
                _ = self.near.writable(), if !down.is_empty() => {}
            }
        }
    }

    fn incoming(&self) -> (u32, bool) {
        (self.channel.read_window().available, self.channel.eof())
    }
}

/// Bytes on their way. It is refilled only when empty, because libssh2 wants an unfinished write repeated unchanged.
struct Buffer {
    bytes: Vec<u8>,
    pending: Range<usize>,
}

impl Buffer {
    fn new() -> Self {
        Self { bytes: vec![0; BUFFER], pending: 0..0 }
    }

    fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// Whether anything came, or `None` at the end of the stream.
    fn fill(&mut self, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<Option<bool>> {
        if !self.is_empty() {
            return Ok(Some(false));
        }
        let count = unless_blocked(read(&mut self.bytes))?;
        self.pending = 0..count.unwrap_or_default();
        Ok((count != Some(0)).then_some(count.is_some()))
    }

    /// Whether anything went.
    fn drain(&mut self, write: impl FnOnce(&[u8]) -> io::Result<usize>) -> io::Result<bool> {
        if self.is_empty() {
            return Ok(false);
        }
        let count = unless_blocked(write(&self.bytes[self.pending.clone()]))?.unwrap_or_default();
        self.pending.start += count;
        Ok(count > 0)
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
