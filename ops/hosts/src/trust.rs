//! Decides which keys to pin for a host, before any credential is sent to it.

use rudderpost_ops_management::Ui;
use rudderpost_ssh::transport::{Credentials, HostKey, Target, fetch_host_certificate};

use super::known_hosts::KnownKeys;

#[derive(Debug, PartialEq, Eq)]
pub enum Trust {
    /// Vouched for. If the host presents none of them, the login is refused with both fingerprints.
    Keys(Vec<HostKey>),
    /// Nothing vouches for the key, so the user must.
    Unconfirmed(HostKey),
}

/// The server's key, if one of the CAs in `known` vouches for it under `name`. It is that key which gets pinned, so the
/// manager depends neither on the CA nor on the certificate's renewal. A revoked certificate or CA is an error.
pub async fn certified_key(
    server: &Target,
    via: &Credentials,
    name: &str,
    known: &KnownKeys,
    ui: &Ui,
) -> anyhow::Result<Option<HostKey>> {
    if known.authorities.is_empty() && known.revoked.is_empty() && known.revocation_list.is_none() {
        return Ok(None);
    }
    let Some(certificate) = fetch_host_certificate(server, via).await? else { return Ok(None) };
    if certificate.signer.iter().chain([&certificate.key]).any(|key| known.revoked.contains(key))
        || known.is_in_revocation_list(&certificate.line).await?
    {
        anyhow::bail!("its certificate, or the CA that has signed it, is revoked");
    }
    let problem = certificate.check_for_host(name, &known.authorities, jiff::Timestamp::now()).err();
    if let Some(problem) = problem.as_ref().filter(|_| !known.authorities.is_empty()) {
        ui.warn(format_args!("the certificate of {name} {problem}"));
    }
    Ok(Some(certificate.key).filter(|_| problem.is_none()))
}

/// `pinned` are the keys of the SSHHost, if it exists. They always stay.
pub fn decide(
    presented: HostKey,
    pinned: Vec<HostKey>,
    fingerprints: &[String],
    known: KnownKeys,
) -> Result<Trust, String> {
    let fingerprint = presented.fingerprint();
    if known.revoked.contains(&presented) {
        return Err(format!("its key {fingerprint} is revoked in known_hosts or RevokedHostKeys"));
    }
    if !pinned.is_empty() {
        return Ok(Trust::Keys(pinned));
    }
    if fingerprints.contains(&fingerprint) {
        return Ok(Trust::Keys(vec![presented]));
    }
    if !fingerprints.is_empty() {
        return Err(format!("its {} key is {fingerprint}, which no --fingerprint names", kind(&presented)));
    }
    let keys: Vec<_> = known.keys.into_iter().filter(|key| !known.revoked.contains(key)).collect();
    if keys.contains(&presented) {
        Ok(Trust::Keys(vec![presented]))
    } else if let Some(old) = keys.iter().find(|key| kind(key) == kind(&presented)) {
        Err(format!(
            "its key is {fingerprint}, but known_hosts has {}. If the host was reinstalled, check the new key on its \
             console and pass it as --fingerprint",
            old.fingerprint()
        ))
    } else if keys.is_empty() {
        Ok(Trust::Unconfirmed(presented))
    } else {
        Ok(Trust::Keys(keys))
    }
}

/// Asks the user to vouch for keys that have been shown.
pub fn ask(ui: &Ui, question: &str) -> anyhow::Result<bool> {
    if !ui.frontend.can_ask() {
        anyhow::bail!(
            "there is no terminal to ask on. Check each key at its console and give it with --fingerprint; --yes \
             trusts it unchecked"
        );
    }
    ui.frontend.confirm(question)
}

/// For the flag `--fingerprint`.
pub fn fingerprint(text: &str) -> Result<String, String> {
    let text = text.trim_end_matches('=');
    match text.strip_prefix("SHA256:").is_some_and(|hash| hash.len() == 43) {
        true => Ok(text.to_owned()),
        false => Err("give it as `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` prints it: SHA256:...".to_owned()),
    }
}

pub fn describe(key: &HostKey) -> String {
    format!("{} {}", kind(key), key.fingerprint())
}

fn kind(key: &HostKey) -> String {
    key.to_string().split(' ').next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(last: char) -> HostKey {
        format!("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGvFobVPI1nbke0I9rXtPxaVK5W17IFpAQhxMm+uQ1V{last}")
            .parse()
            .unwrap()
    }

    fn known(keys: &[char], revoked: &[char]) -> KnownKeys {
        KnownKeys {
            keys: keys.iter().copied().map(key).collect(),
            revoked: revoked.iter().copied().map(key).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn a_pinned_key_stays_whatever_vouches_for_the_new_one() {
        let trust = decide(key('B'), vec![key('A')], &[key('B').fingerprint()], known(&['B'], &[]));
        assert_eq!(trust, Ok(Trust::Keys(vec![key('A')])));
    }

    #[test]
    fn only_the_presented_key_is_taken_from_known_hosts() {
        assert_eq!(decide(key('B'), vec![], &[], known(&['A', 'B'], &[])), Ok(Trust::Keys(vec![key('B')])));
    }

    #[test]
    fn a_contradicted_key_is_refused_and_an_unknown_one_is_asked_about() {
        let changed = decide(key('B'), vec![], &[], known(&['A'], &[])).unwrap_err();
        assert!(changed.contains(&key('A').fingerprint()) && changed.contains(&key('B').fingerprint()));
        assert!(decide(key('B'), vec![], &[key('A').fingerprint()], known(&['B'], &[])).is_err());
        assert!(decide(key('B'), vec![], &[key('B').fingerprint()], known(&[], &['B'])).is_err());
        assert_eq!(decide(key('B'), vec![], &[], KnownKeys::default()), Ok(Trust::Unconfirmed(key('B'))));
    }
}
