//! Asking a Git server for a ref, and fetching its commit.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::checkout::commit_too_large;
use super::{Checkout, Credentials, FAILED};
use crate::fault::Fault;
use crate::program::Program;
use crate::scratch::Scratch;

/// Of one commit as it is sent, without history.
const MAX_PACK_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Redirects {
    /// Unless there is a login, which git would send to wherever it is redirected.
    Follow,
    Refuse,
}

#[derive(Default)]
enum Fetched {
    #[default]
    Pending,
    Done(Weak<Checkout>),
    /// A commit never shrinks, so it is not fetched again.
    TooLarge(Fault),
}

/// By URL, credentials and hash. Two refs that name one commit share its checkout.
#[derive(Default)]
pub struct Commits(Mutex<HashMap<[String; 3], Arc<tokio::sync::Mutex<Fetched>>>>);

impl Commits {
    fn slot(&self, key: [String; 3]) -> Arc<tokio::sync::Mutex<Fetched>> {
        let mut slots = self.0.lock();
        slots.retain(|other, slot| match slot.try_lock().as_deref() {
            _ if Arc::strong_count(slot) > 1 => true,
            Ok(Fetched::Done(checkout)) => checkout.strong_count() > 0,
            Ok(Fetched::Pending) => false,
            _ => other[..2] != key[..2] || *other == key,
        });
        slots.entry(key).or_default().clone()
    }
}

struct Remote<'a> {
    url: &'a str,
    scratch: Scratch,
    environment: Vec<(String, String)>,
}

impl<'a> Remote<'a> {
    /// Credentials go through the environment and private files: every user can read a command line.
    fn new(url: &'a str, credentials: &Credentials, redirects: Redirects) -> Result<Self, Fault> {
        let scratch = Scratch::new()?;
        let mut environment: Vec<(String, String)> = [
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_TERMINAL_PROMPT", "0"),
            // Not `file`: that would read the manager's own disk.
            ("GIT_ALLOW_PROTOCOL", if url.starts_with("https:") { "https" } else { "https:http:ssh" }),
            ("GIT_DIR", "git"),
        ]
        .map(|(name, value)| (name.into(), value.into()))
        .into();
        // One pack, so that its size shows while it arrives.
        let mut settings = vec![("fetch.unpackLimit", "1".to_owned()), ("transfer.fsckObjects", "false".into())];
        if url.starts_with("ssh:") {
            credentials.ssh(&scratch)?;
            let command = "ssh -F none -i ssh-privatekey -o IdentitiesOnly=yes -o BatchMode=yes -o ConnectTimeout=20 \
                -o StrictHostKeyChecking=yes -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=/dev/null";
            settings.push(("core.sshCommand", command.into()));
        } else {
            settings.extend(credentials.ca_file(&scratch)?.map(|file| ("http.sslCAInfo", file.display().to_string())));
            let login = credentials.basic()?;
            if login.is_some() || redirects == Redirects::Refuse {
                settings.push(("http.followRedirects", "false".into()));
            }
            settings.extend(login.map(|login| ("http.extraHeader", format!("Authorization: Basic {login}"))));
        }
        environment.push(("GIT_CONFIG_COUNT".into(), settings.len().to_string()));
        for (index, (key, value)) in settings.into_iter().enumerate() {
            environment.push((format!("GIT_CONFIG_KEY_{index}"), key.into()));
            environment.push((format!("GIT_CONFIG_VALUE_{index}"), value));
        }
        Ok(Self { url, scratch, environment })
    }

    fn git(&self, args: &[&str]) -> Result<Program, Fault> {
        Ok(Program::new("git", &self.scratch)?.online().envs(self.environment.clone()).args(args))
    }

    async fn text(&self, args: &[&str]) -> Result<String, Fault> {
        let output = self.git(args)?.run(FAILED).await.map_err(|mut fault| {
            if fault.message.contains("could not read Username") {
                fault.message = "the server requires credentials, or rejected them; check credentialsRef".into();
            } else if fault.message.contains("returned error: 30") {
                fault.message = "the server redirects, and git follows no redirect with credentials or for a tenant; \
                    use the redirect's target URL, which often ends in .git"
                    .into();
            }
            fault
        })?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    async fn resolve(&self, name: &str) -> Result<String, Fault> {
        if name.len() == 40 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(name.to_ascii_lowercase());
        }
        let listed = self.text(&["ls-remote", "--", self.url, name, &format!("{name}^{{}}")]).await?;
        choose(&listed, name).map(str::to_owned).ok_or_else(|| {
            let advice = "correct source.git.ref, or set it to a full commit hash";
            Fault::new("RefNotFound", format!("the repository has no branch or tag {name}; {advice}"))
        })
    }

    async fn fetch(self, commit: &str) -> Result<Checkout, Fault> {
        self.text(&["init", "--quiet", "--bare", "--template="]).await?;
        let refusal = commit_too_large(commit, &format!("{} MiB, compressed", MAX_PACK_BYTES >> 20));
        let fetch =
            self.git(&["fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", self.url, commit])?;
        fetch.quota(MAX_PACK_BYTES, refusal).run(FAILED).await?;
        let listing = self.text(&["ls-tree", "-r", "-t", "-l", "-z", commit]).await?;
        let mut checkout = Checkout::new(commit, &listing)?;
        let tree = format!("--work-tree={}", checkout.root().display());
        self.text(&[&tree, "read-tree", "--reset", "-u", commit]).await?;
        checkout.remove_escaping_links()?;
        Ok(checkout)
    }
}

/// A branch before a tag, and of an annotated tag its commit. `ls-remote` also lists refs that merely end in the name.
fn choose<'a>(listed: &'a str, name: &str) -> Option<&'a str> {
    let tag = format!("refs/tags/{name}");
    let wanted = [format!("refs/heads/{name}"), format!("{tag}^{{}}"), tag, format!("{name}^{{}}"), name.into()];
    let refs = || listed.lines().filter_map(|line| line.split_once('\t'));
    let is_hash = |hash: &str| !hash.is_empty() && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    wanted.iter().find_map(|wanted| refs().find(|(hash, found)| found == wanted && is_hash(hash))).map(|(hash, _)| hash)
}

pub async fn follow(
    url: &str,
    name: &str,
    credentials: &Credentials,
    redirects: Redirects,
    commits: &Commits,
) -> Result<Arc<Checkout>, Fault> {
    let remote = Remote::new(url, credentials, redirects)?;
    let commit = remote.resolve(name).await?;
    let slot = commits.slot([url.into(), credentials.digest(), commit.clone()]);
    let mut fetched = slot.lock().await;
    match &*fetched {
        Fetched::TooLarge(fault) => return Err(fault.clone()),
        Fetched::Done(checkout) if let Some(checkout) = checkout.upgrade() => return Ok(checkout),
        _ => {}
    }
    let result = remote.fetch(&commit).await.map(Arc::new);
    match &result {
        Ok(checkout) => {
            tracing::info!(url, commit, "fetched Git commit");
            *fetched = Fetched::Done(Arc::downgrade(checkout));
        }
        Err(fault) if fault.reason == Fault::TOO_LARGE => *fetched = Fetched::TooLarge(fault.clone()),
        Err(_) => {}
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_is_matched_whole() {
        let listed = "a\trefs/heads/old/v1\nb\trefs/tags/v1\nc\trefs/tags/v1^{}\nd\tHEAD\n";
        assert_eq!(
            ["v1", "refs/tags/v1", "HEAD", "1"].map(|name| choose(listed, name)),
            [Some("c"), Some("c"), Some("d"), None]
        );
    }
}
