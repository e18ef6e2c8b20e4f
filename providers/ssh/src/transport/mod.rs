//! SSH connections that check the host's key first and never wait without a deadline.

mod certificate;
mod connection;
mod credentials;
mod host_key;
mod link;
mod login;
mod root_shell;
mod tunnel;

pub use certificate::Certificate;
pub use connection::{Connection, fetch_host_certificate, fetch_host_key, first_accepted};
pub use credentials::Credentials;
pub use host_key::HostKey;
pub use login::AuthMethod;
pub use root_shell::Payload;

use crate::api::{SSHHost, reasons};

pub const SSH_PORT: u16 = 22;

/// The port that a `port` field of an SSHHost stands for.
pub fn port_or_default(port: Option<i32>) -> u16 {
    port.and_then(|port| port.try_into().ok()).unwrap_or(SSH_PORT)
}

/// Where to connect, as whom, and which keys prove that it is the right host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub address: String,
    pub port: u16,
    pub user: String,
    pub host_keys: Vec<HostKey>,
    /// The server to go through, which may have a bastion of its own.
    pub bastion: Option<Box<Target>>,
}

/// Why a host cannot be used. Each message gives the cause and the fix, and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot reach {endpoint}: {cause}. Check the address and port, and that sshd is running")]
    Unreachable { endpoint: String, cause: String },
    #[error(
        "{endpoint} presents the host key {}, but {} pinned. If the host was reinstalled, check the new key at its \
         console and accept it with `rudderpost host trust NAME`",
        .presented.fingerprint(),
        pins(.pinned)
    )]
    HostKeyMismatch { endpoint: String, presented: HostKey, pinned: Vec<HostKey> },
    #[error("a host key is not valid: {0}. Copy a line of /etc/ssh/ssh_host_*_key.pub into hostKeys")]
    InvalidHostKey(&'static str),
    #[error("{0}")]
    InvalidCredentials(String),
    #[error(
        "{endpoint} refused the {offered} of user {user}. Correct the credentials{} or the user name, or authorise \
         these credentials on that server",
        .secret.as_ref().map(|name| format!(" in Secret {name}")).unwrap_or_default()
    )]
    AuthenticationFailed {
        endpoint: String,
        user: String,
        offered: &'static str,
        secret: Option<String>,
        takes_password: bool,
        /// A bastion on the way refused, and not the target itself.
        is_bastion: bool,
    },
    #[error(
        "user {user} cannot become root through sudo: {cause}. Allow the user in sudoers. If sudo asks for a password, \
         put it in the Secret's key sudo-password"
    )]
    SudoFailed { user: String, cause: String },
    #[error("{0}")]
    CommandFailed(String),
}

impl Target {
    pub fn of(host: &SSHHost) -> Result<Self, Error> {
        let spec = &host.spec;
        let user = spec.user.as_deref().unwrap_or("root");
        let mut bastion = None;
        for hop in spec.bastion.iter().flat_map(crate::api::Bastion::hops) {
            let server = Self::direct(&hop.address, hop.port, hop.user.as_deref().unwrap_or(user), &hop.host_keys)?;
            bastion = Some(Box::new(Self { bastion, ..server }));
        }
        Ok(Self { bastion, ..Self::direct(&spec.address, spec.port, user, &spec.host_keys)? })
    }

    fn direct(address: &str, port: Option<i32>, user: &str, host_keys: &[String]) -> Result<Self, Error> {
        Ok(Self {
            address: address.into(),
            port: port_or_default(port),
            user: user.into(),
            host_keys: host_keys.iter().map(|key| key.parse()).collect::<Result<_, _>>()?,
            bastion: None,
        })
    }

    /// Its bastions, in the order in which a connection passes them.
    pub fn hops(&self) -> Vec<&Self> {
        let mut hops: Vec<_> = std::iter::successors(self.bastion.as_deref(), |hop| hop.bastion.as_deref()).collect();
        hops.reverse();
        hops
    }

    /// The address and port, as messages show them.
    pub fn endpoint(&self) -> String {
        let Self { address, port, .. } = self;
        if address.contains(':') { format!("[{address}]:{port}") } else { format!("{address}:{port}") }
    }
}

impl Error {
    /// The reason for a condition that reports this error.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unreachable { .. } => reasons::HOST_UNREACHABLE,
            Self::HostKeyMismatch { .. } => reasons::HOST_KEY_MISMATCH,
            Self::InvalidHostKey(_) => reasons::INVALID_HOST_KEY,
            Self::InvalidCredentials(_) => reasons::INVALID_CREDENTIALS,
            Self::AuthenticationFailed { .. } => reasons::AUTHENTICATION_FAILED,
            Self::SudoFailed { .. } => reasons::SUDO_FAILED,
            Self::CommandFailed(_) => reasons::HOST_COMMAND_FAILED,
        }
    }
}

fn pins(keys: &[HostKey]) -> String {
    let fingerprints: Vec<_> = keys.iter().map(HostKey::fingerprint).collect();
    match fingerprints.as_slice() {
        [] => "no key is".into(),
        [only] => format!("{only} is"),
        several => format!("{} are", several.join(", ")),
    }
}
