//! Finds out what logs in to each server, asking the user for no more than is needed.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use rudderpost_ops_management::Ui;
use rudderpost_ssh::transport::{AuthMethod, Credentials, Error, Target, first_accepted};
use secrecy::SecretString;

use super::keyring::KeyFile;
use super::{HOSTS_AT_ONCE, keyring};

/// What to try on one server.
pub struct Attempt {
    pub target: Target,
    /// For its bastion.
    pub via: Credentials,
    pub keys: Vec<KeyFile>,
    /// Tried after the keys.
    pub others: Vec<AuthMethod>,
}

/// The flags that a message about a refused login points to.
pub struct FlagNames {
    pub key: &'static str,
    pub passphrase: &'static str,
    pub password: &'static str,
}

/// What the user has typed for each key file, so that none is asked about twice.
#[derive(Default)]
pub struct TypedPassphrases(HashMap<String, Option<SecretString>>);

impl TypedPassphrases {
    fn known(&self, key: &KeyFile, given: Option<&SecretString>) -> Option<AuthMethod> {
        let passphrase = given.or_else(|| self.0.get(&key.name)?.as_ref());
        (passphrase.is_some() || !key.is_encrypted()).then(|| key.proof(passphrase))
    }

    fn ask(&mut self, ui: &Ui, key: &KeyFile) -> Result<()> {
        if !self.0.contains_key(&key.name) {
            self.0.insert(key.name.clone(), keyring::ask(ui, &format!("Passphrase of {}", key.name))?);
        }
        Ok(())
    }
}

/// First tries all that needs no question, then the encrypted keys, then a typed password.
pub async fn find(
    attempts: &[Attempt],
    passphrase: Option<&SecretString>,
    typed: &mut TypedPassphrases,
    flags: &FlagNames,
    ui: &Ui,
) -> Result<Vec<Result<AuthMethod>>> {
    let mut searches: Vec<_> = attempts.iter().map(|attempt| Search::new(attempt, passphrase, typed)).collect();
    try_all(&mut searches).await;

    for search in searches.iter_mut().filter(|search| search.is_open()) {
        search.locked.iter().try_for_each(|key| typed.ask(ui, key))?;
        search.next = search.locked.iter().filter_map(|key| typed.known(key, None)).collect();
        search.locked.retain(|key| typed.known(key, None).is_none());
    }
    try_all(&mut searches).await;

    let mut wanting: Vec<_> = searches.iter_mut().filter(|search| search.wants_password()).collect();
    let names: Vec<_> = wanting.iter().map(|search| name(&search.attempt.target)).collect();
    if !names.is_empty()
        && let Some(password) = keyring::ask(ui, &format!("Password of {}", names.join(", ")))?
    {
        wanting.iter_mut().for_each(|search| search.next = vec![AuthMethod::Password(password.clone())]);
        try_all(&mut searches).await;
    }
    Ok(searches.into_iter().map(|search| search.result(flags)).collect())
}

pub fn name(target: &Target) -> String {
    format!("{}@{}", target.user, target.address)
}

struct Search<'a> {
    attempt: &'a Attempt,
    locked: Vec<&'a KeyFile>,
    next: Vec<AuthMethod>,
    outcome: Option<Result<AuthMethod, Error>>,
}

impl<'a> Search<'a> {
    fn new(attempt: &'a Attempt, passphrase: Option<&SecretString>, typed: &TypedPassphrases) -> Self {
        let ready = attempt.keys.iter().filter_map(|key| typed.known(key, passphrase));
        let locked = attempt.keys.iter().filter(|key| typed.known(key, passphrase).is_none()).collect();
        Self { attempt, locked, next: ready.chain(attempt.others.clone()).collect(), outcome: None }
    }

    /// Whether it is this server that refuses, and not its bastion, so that something else may be worth a try.
    fn is_open(&self) -> bool {
        matches!(
            self.outcome,
            Some(Err(Error::AuthenticationFailed { is_bastion: false, .. } | Error::InvalidCredentials(_)))
        )
    }

    fn wants_password(&self) -> bool {
        self.is_open()
            && matches!(self.outcome, Some(Err(Error::AuthenticationFailed { takes_password: true, .. })))
            && !self.attempt.others.iter().any(|proof| matches!(proof, AuthMethod::Password(_)))
    }

    fn result(self, flags: &FlagNames) -> Result<AuthMethod> {
        let locked = self.locked.first().filter(|_| self.is_open());
        let advice = match locked {
            Some(key) => format!(". {} is encrypted: give its passphrase with {}", key.name, flags.passphrase),
            None if self.wants_password() => {
                format!(". Give another key with {}, or a password with {}", flags.key, flags.password)
            }
            None if self.is_open() => format!(". Give another key with {}", flags.key),
            None => String::new(),
        };
        self.outcome.ok_or_else(|| anyhow!("no login was tried"))?.map_err(|error| anyhow!("{error}{advice}"))
    }
}

/// The first time, it connects even with nothing to offer, to learn whether the server takes passwords.
async fn try_all(searches: &mut [Search<'_>]) {
    let due = searches.iter_mut().filter(|search| search.outcome.is_none() || !search.next.is_empty());
    let tries = stream::iter(due).for_each_concurrent(HOSTS_AT_ONCE, |search| async move {
        let (proofs, Attempt { target, via, .. }) = (std::mem::take(&mut search.next), search.attempt);
        search.outcome = Some(first_accepted(target, via, &proofs).await.map(|index| proofs[index].clone()));
    });
    tries.await;
}
