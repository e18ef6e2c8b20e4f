//! Bootstrap tokens, and their Secrets in the workload cluster.

use std::str::FromStr;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use rand::RngExt;
use rudderpost_api::MetaExt;
use rudderpost_runtime::{Change, Created, Error, Result, Writer, secret_value};
use secrecy::{ExposeSecret, SecretString};

/// Holds the token in the data Secret, beside the document that uses it.
pub const DATA_KEY: &str = "bootstrap-token";
pub const NAMESPACE: &str = "kube-system";

const ID_LENGTH: usize = 6;
const SECRET_LENGTH: usize = 16;
const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const SECRET_KEY: &str = "token-secret";
const EXPIRY_KEY: &str = "expiration";
const DESCRIPTION_START: &str = "Lets Machine ";

/// Whether this Secret of a workload cluster is a token that this controller has registered.
pub fn is_token_of_a_machine(secret: &Secret) -> bool {
    secret_value(secret, "description").is_some_and(|it| it.starts_with(DESCRIPTION_START.as_bytes()))
}

/// How long a token outlives its last refresh.
#[derive(Clone, Copy, Debug)]
pub struct TokenTtl(pub SignedDuration);

impl FromStr for TokenTtl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // An expiry has whole seconds, so a shorter token could be due for refresh as soon as it is written.
        let allowed = SignedDuration::from_secs(6)..=SignedDuration::from_hours(8760);
        text.parse()
            .ok()
            .filter(|ttl| allowed.contains(ttl))
            .map(Self)
            .ok_or("must be a duration from 6s to 8760h, such as 15m")
    }
}

/// A public ID, a dot and a secret.
#[derive(Clone, Debug)]
pub struct Token(SecretString);

impl Token {
    pub fn generate() -> Self {
        let mut random = rand::rng();
        let mut word = |length| {
            (0..length).map(|_| char::from(ALPHABET[random.random_range(..ALPHABET.len())])).collect::<String>()
        };
        Self(format!("{}.{}", word(ID_LENGTH), word(SECRET_LENGTH)).into())
    }

    /// The token that a data Secret was made with.
    pub fn of_data(secret: &Secret) -> Option<Self> {
        let text = str::from_utf8(secret_value(secret, DATA_KEY)?).ok()?;
        let (id, secret) = text.split_once('.')?;
        ((id.len(), secret.len()) == (ID_LENGTH, SECRET_LENGTH)).then(|| Self(text.into()))
    }

    pub fn text(&self) -> &SecretString {
        &self.0
    }

    pub fn secret_name(&self) -> String {
        format!("bootstrap-token-{}", self.parts().0)
    }

    fn parts(&self) -> (&str, &str) {
        self.0.expose_secret().split_once('.').unwrap_or_default()
    }

    /// Until when the workload cluster accepts this token, by its Secret there.
    pub fn expiry(&self, registered: &Secret) -> Option<Timestamp> {
        let expiry = str::from_utf8(secret_value(registered, EXPIRY_KEY)?).ok()?.parse().ok();
        expiry.filter(|_| self.is_in(registered))
    }

    fn is_in(&self, registered: &Secret) -> bool {
        secret_value(registered, SECRET_KEY) == Some(self.parts().1.as_bytes())
    }
}

/// Makes a token valid until `expiry`, whether or not its Secret is still there.
#[derive(derive_more::Debug)]
#[debug("Put({} until {expiry})", token.secret_name())]
pub struct TokenWrite {
    pub token: Token,
    pub machine: String,
    pub expiry: Timestamp,
    pub registered: Option<Arc<Secret>>,
}

impl TokenWrite {
    pub fn secret(&self) -> Secret {
        let mut secret = Secret { type_: Some("bootstrap.kubernetes.io/token".into()), ..Default::default() };
        (secret.metadata.name, secret.metadata.namespace) = (Some(self.token.secret_name()), Some(NAMESPACE.into()));
        self.fill(&mut secret);
        secret
    }

    fn fill(&self, secret: &mut Secret) {
        let (id, hidden) = self.token.parts();
        let data = [
            ("token-id", id),
            (SECRET_KEY, hidden),
            (EXPIRY_KEY, &format!("{:.0}", self.expiry)),
            ("usage-bootstrap-signing", "true"),
            ("usage-bootstrap-authentication", "true"),
            ("auth-extra-groups", "system:bootstrappers:kubeadm:default-node-token"),
            ("description", &format!("{DESCRIPTION_START}{} join", self.machine)),
        ];
        secret.data.get_or_insert_default().extend(data.map(|(key, value)| (key.into(), ByteString(value.into()))));
    }

    pub async fn apply(self, workload: &Writer) -> Result<()> {
        let registered = match &self.registered {
            Some(registered) => registered.clone(),
            None => match workload.create(&self.secret()).await? {
                Created::New(_) => return Ok(()),
                Created::Existing(registered) => registered,
            },
        };
        if !self.token.is_in(&registered) {
            return Err(Error::other(format!(
                "Secret {NAMESPACE}/{} in the workload cluster holds another token; delete it, or delete Machine {}",
                registered.name(),
                self.machine
            )));
        }
        match Change::of(&*registered, |secret| self.fill(secret)) {
            Some(change) => workload.change(&change).await,
            None => Ok(()),
        }
    }
}
