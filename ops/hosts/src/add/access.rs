//! Gives each host the credentials that log in to it and to its bastion.
//!
//! What the user names is the only thing tried. Otherwise a stored Secret stands, and only without one are the keys
//! that ssh would find tried. Such a key is the user's own and may log in to many other servers, so it is only used
//! to authorise a dedicated key.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Result, bail};
use rudderpost_ssh::transport::{AuthMethod, Credentials};
use secrecy::SecretString;

use super::{Candidate, Options, all_or_report, bastion_name, by_bastion};
use crate::enrolment::is_same_bastion;
use crate::keyring::{KeyFile, read_password, same};
use crate::login::{Attempt, FlagNames, TypedPassphrases};
use crate::secrets::Secrets;
use crate::ssh_config::Route;
use crate::{login, secrets};

const HOST_FLAGS: FlagNames = FlagNames { key: "-i", passphrase: "--passphrase-file", password: "--password-file" };
const BASTION_FLAGS: FlagNames = FlagNames {
    key: "--bastion-identity-file",
    passphrase: "--bastion-passphrase-file",
    password: "--bastion-password-file",
};

pub struct Access<'a> {
    args: &'a Options,
    /// The keys that are named. Each is read once, because it may come through a pipe.
    named: HashMap<PathBuf, KeyFile>,
    passphrase: Option<SecretString>,
    bastion_passphrase: Option<SecretString>,
    bastion_password: Option<SecretString>,
    typed: TypedPassphrases,
}

pub fn has_own_login(host: &Candidate) -> bool {
    host.route.identity_file.is_some() || host.request.password.is_some()
}

fn bastion_route(host: &Candidate, depth: usize) -> Option<&Route> {
    host.route.hops().get(depth).copied()
}

fn has_chain(host: &Candidate) -> bool {
    host.enrolment.after.spec.bastion.as_ref().is_some_and(|bastion| !bastion.via.is_empty())
}

/// Each key, and then each certificate for one. A key that is authorised itself never expires.
fn with_certificates(keys: Vec<KeyFile>, route: &Route) -> Vec<KeyFile> {
    let certified: Vec<_> = keys.iter().flat_map(|key| key.certified(&route.certificates)).collect();
    [keys, certified].concat()
}

impl<'a> Access<'a> {
    pub fn read(args: &'a Options, hosts: &[Candidate]) -> Result<Self> {
        let routes = hosts.iter().flat_map(|host| host.route.hops().into_iter().chain([&host.route]));
        let files: BTreeSet<_> =
            routes.flat_map(|route| &route.identity_file).chain(&args.bastion_identity_file).collect();
        let passphrase = read_password(args.passphrase_file.as_ref())?;
        Ok(Self {
            args,
            named: files.into_iter().map(|file| Ok((file.clone(), KeyFile::read(file)?))).collect::<Result<_>>()?,
            bastion_passphrase: read_password(args.bastion_passphrase_file.as_ref())?.or(passphrase.clone()),
            passphrase,
            bastion_password: read_password(args.bastion_password_file.as_ref())?,
            typed: TypedPassphrases::default(),
        })
    }

    fn key(&self, file: Option<&PathBuf>) -> Option<&KeyFile> {
        self.named.get(file?)
    }

    fn login_key(&self, host: &Candidate) -> Option<&KeyFile> {
        self.key(host.route.identity_file.as_ref())
    }

    fn bastion_key(&self, host: &Candidate, depth: usize) -> Option<&KeyFile> {
        let from_flag = self.args.bastion_identity_file.as_ref();
        self.key(from_flag.or_else(|| bastion_route(host, depth)?.identity_file.as_ref()))
    }

    /// Starts from the Secret that `--secret` names, or that the host has, unless the user gives another login.
    pub async fn take_stored(&self, hosts: &mut [Candidate], secrets: &mut Secrets) -> Result<()> {
        for host in hosts {
            let current = host.enrolment.before.as_ref().map(|before| &before.spec.credentials_ref.name);
            let stored = match self.args.secret.as_ref().or(current) {
                // A login that is given may be the very repair of the host's Secret.
                Some(name) if self.args.secret.is_none() && has_own_login(host) => {
                    secrets.read(name).await.ok().flatten()
                }
                Some(name) => secrets.read(name).await?,
                None => None,
            };
            let holds = |stored: &Option<SecretString>, given: Option<&SecretString>| {
                stored.as_ref().zip(given).is_some_and(|(stored, given)| same(stored, given))
            };
            let agrees = |stored: &Credentials| match self.login_key(host) {
                // A certificate may have been renewed since.
                Some(key) if holds(&stored.private_key, Some(&key.text)) => {
                    stored.certificate.is_none()
                        || key
                            .certified(&host.route.certificates)
                            .iter()
                            .any(|it| holds(&stored.certificate, it.certificate.as_ref()))
                }
                _ => holds(&stored.password, host.request.password.as_ref()) || !has_own_login(host),
            };
            host.credentials = match (stored, &self.args.secret) {
                (Some(stored), _) if agrees(&stored) => stored,
                (Some(_), Some(name)) => bail!("{}", secrets::conflict(name)),
                (None, Some(name)) if !has_own_login(host) => {
                    bail!("there is no Secret {name}; give the key with --identity-file")
                }
                // A new login for the host leaves the ways through sudo and the bastion as they are.
                (Some(stored), None) => {
                    let mut kept = stored.clone();
                    if keeps_bastion(host) {
                        stored.bastion_proofs().into_iter().flatten().for_each(|proof| set_bastion(&mut kept, proof));
                    }
                    Credentials {
                        private_key: None,
                        passphrase: None,
                        certificate: None,
                        password: None,
                        secret: None,
                        ..kept
                    }
                }
                (None, _) => Credentials::default(),
            };
            if self.passphrase.is_some() && self.login_key(host).is_some_and(KeyFile::is_encrypted) {
                host.credentials.passphrase =
                    self.passphrase.clone().filter(|_| host.credentials.private_key.is_some());
            }
            if host.request.sudo_password.is_some() && host.target()?.user != "root" {
                host.credentials.sudo_password = host.request.sudo_password.clone();
            }
        }
        Ok(())
    }

    pub async fn log_in_to_bastions(&mut self, hosts: &mut [Candidate], depth: usize) -> Result<()> {
        // In a chain it is the last bastion's, and the others must not learn it.
        let password = |host: &Candidate| {
            let is_last = host.enrolment.after.spec.bastion.as_ref().is_some_and(|it| it.via.len() == depth);
            self.bastion_password.clone().filter(|_| is_last)
        };
        let is_named = |host: &Candidate| self.bastion_key(host, depth).is_some() || password(host).is_some();
        let is_stored =
            |host: &Candidate| host.credentials.secret.is_some() && (keeps_bastion(host) || self.args.secret.is_some());
        let groups = by_bastion(hosts, depth, |host| {
            is_named(host) || !host.credentials.hop_proofs.is_empty() || !is_stored(host) || self.args.install_key
        })?;
        let (mut attempts, mut named) = (Vec::new(), Vec::new());
        for (bastion, behind) in &groups {
            let (host, route) = (&*behind[0], bastion_route(behind[0], depth).unwrap_or(&behind[0].route));
            let mut keys = Vec::from_iter(self.bastion_key(host, depth).cloned());
            let mut others = Vec::from_iter(password(host).map(AuthMethod::Password));
            if !is_named(host) {
                keys.extend(self.login_key(host).cloned());
                keys.extend(KeyFile::read_usual(&route.usual_keys));
                // One bastion's password is not for another.
                let stored = host.credentials.bastion_proofs().into_iter().flatten();
                others.extend(stored.filter(|proof| {
                    (keeps_bastion(host) && !has_chain(host)) || !matches!(proof, AuthMethod::Password(_))
                }));
                others.extend(route.agent.clone().map(AuthMethod::Agent));
            }
            attempts.push(Attempt {
                target: bastion.clone(),
                via: host.credentials.clone(),
                keys: with_certificates(keys, route),
                others,
            });
            named.push(is_named(host));
        }
        let (passphrase, ui) = (self.bastion_passphrase.as_ref(), &self.args.invocation.ui);
        let found = login::find(&attempts, passphrase, &mut self.typed, &BASTION_FLAGS, ui).await?;
        let proofs = all_or_report(attempts.iter().map(|attempt| bastion_name(&attempt.target)).zip(found))?;
        for ((((_, behind), attempt), proof), named) in groups.into_iter().zip(&attempts).zip(proofs).zip(named) {
            let gets_key = self.is_personal(attempt, &proof) || (self.args.install_key && !named);
            for host in behind {
                if has_chain(host) {
                    // The Secret has room for one key, which must open every bastion of the chain.
                    let it = &mut host.credentials;
                    let stored = it.bastion_proofs().into_iter().flatten().next();
                    it.hop_proofs.resize(depth, stored.unwrap_or(proof.clone()));
                    it.hop_proofs.push(proof.clone());
                    host.bastion_gets_key |= it.hop_proofs.iter().any(|other| !is_same_key(other, &proof));
                }
                let it = &mut host.credentials;
                (it.bastion_private_key, it.bastion_passphrase, it.bastion_password) = (None, None, None);
                it.bastion_certificate = None;
                set_bastion(it, proof.clone());
                host.bastion_gets_key |= gets_key;
            }
        }
        Ok(())
    }

    pub async fn log_in_to_hosts(&mut self, hosts: &mut [Candidate]) -> Result<()> {
        hosts.iter_mut().for_each(|host| host.gets_key = self.args.install_key);
        let open: Vec<_> = hosts.iter_mut().filter(|host| host.credentials.secret.is_none()).collect();
        let mut attempts = Vec::new();
        for host in &open {
            let mut keys = Vec::from_iter(self.login_key(host).cloned());
            if !has_own_login(host) {
                keys = KeyFile::read_usual(&host.route.usual_keys);
            }
            let agent = host.route.agent.clone().filter(|_| !has_own_login(host) || self.args.install_key);
            let others = [agent.map(AuthMethod::Agent), host.request.password.clone().map(AuthMethod::Password)];
            let others = others.into_iter().flatten().collect();
            attempts.push(Attempt {
                target: host.target()?,
                via: host.credentials.clone(),
                keys: with_certificates(keys, &host.route),
                others,
            });
        }
        let found =
            login::find(&attempts, self.passphrase.as_ref(), &mut self.typed, &HOST_FLAGS, &self.args.invocation.ui)
                .await?;
        let proofs = all_or_report(open.iter().zip(found))?;
        for ((host, attempt), proof) in open.into_iter().zip(&attempts).zip(proofs) {
            host.gets_key |= self.is_personal(attempt, &proof);
            set_login(&mut host.credentials, proof);
        }
        Ok(())
    }

    /// Whether it is the agent, or a key file that the user did not name.
    fn is_personal(&self, attempt: &Attempt, proof: &AuthMethod) -> bool {
        match proof {
            AuthMethod::Agent(_) => true,
            AuthMethod::Password(_) => false,
            AuthMethod::Key { key, .. } => {
                let is_it = |file: &KeyFile| same(&file.text, key);
                attempt.keys.iter().any(is_it) && !self.named.values().any(is_it)
            }
        }
    }
}

fn is_same_key(one: &AuthMethod, other: &AuthMethod) -> bool {
    matches!((one, other), (AuthMethod::Key { key, certificate, .. }, AuthMethod::Key { key: other, certificate: others, .. })
        if same(key, other) && certificate.is_some() == others.is_some())
}

fn keeps_bastion(host: &Candidate) -> bool {
    let before = host.enrolment.before.as_ref().and_then(|before| before.spec.bastion.as_ref());
    before.zip(host.enrolment.after.spec.bastion.as_ref()).is_some_and(|(old, new)| is_same_bastion(old, new))
}

pub fn set_login(it: &mut Credentials, proof: AuthMethod) {
    match proof {
        AuthMethod::Key { key, passphrase, certificate, .. } => {
            (it.private_key, it.passphrase, it.certificate) = (Some(key), passphrase, certificate)
        }
        AuthMethod::Password(password) => it.password = Some(password),
        AuthMethod::Agent(socket) => it.agent = Some(socket),
    }
}

pub fn set_bastion(it: &mut Credentials, proof: AuthMethod) {
    match proof {
        AuthMethod::Key { key, passphrase, certificate, .. } => {
            (it.bastion_private_key, it.bastion_passphrase, it.bastion_certificate) =
                (Some(key), passphrase, certificate)
        }
        AuthMethod::Password(password) => it.bastion_password = Some(password),
        AuthMethod::Agent(socket) => it.bastion_agent = Some(socket),
    }
}
