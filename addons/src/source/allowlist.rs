//! The URLs from which one tenant may fetch. The manager sits in a network that tenants have no other way into.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use reqwest::Url;

use crate::api::AddonSourceGrant;
use crate::fault::Fault;

const NOT_ALLOWED: &str = "SourceNotAllowed";

/// git has a parser of its own, for which `@[` in a path starts another host. Of a URL like this, all parsers agree.
static PLAIN_URL: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^[a-z]+://([A-Za-z0-9._-]+@)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?(/([A-Za-z0-9._~+/-]|%20)*)?$";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Allowlist {
    account: String,
    prefixes: Vec<Url>,
}

impl Allowlist {
    pub fn new(account: &str, grants: &[Arc<AddonSourceGrant>]) -> Self {
        let urls = grants.iter().filter(|grant| grant.is_for(account)).flat_map(|grant| &grant.spec.urls);
        let mut prefixes: Vec<Url> = urls.filter_map(|url| url.parse().ok()).collect();
        prefixes.sort();
        Self { account: account.into(), prefixes }
    }

    pub fn with(mut self, prefix: Url) -> Self {
        self.prefixes.push(prefix);
        self
    }

    /// For a URL as the tenant has written it.
    pub fn check_source(&self, text: &str) -> Result<Url, Fault> {
        let url = Url::parse(text).ok().filter(|_| PLAIN_URL.is_match(text) && !text.contains(".."));
        let url = url.ok_or_else(|| {
            let rule = "its path may hold only letters, digits, %20 and the characters . _ ~ + - /, and no `..`";
            Fault::new(NOT_ALLOWED, format!("a tenant cannot fetch from {text}: {rule}"))
        })?;
        self.check(&url).map(|()| url)
    }

    pub fn check(&self, url: &Url) -> Result<(), Fault> {
        if self.prefixes.iter().any(|prefix| is_below(url, prefix)) {
            return Ok(());
        }
        let (account, url, advice) = (&self.account, without_secrets(url), "an administrator can add one");
        Err(Fault::new(
            NOT_ALLOWED,
            format!("no AddonSourceGrant lets the account {account} fetch from {url}; {advice}"),
        ))
    }
}

/// The query of a redirect is often a signature.
pub fn without_secrets(url: &Url) -> Url {
    let mut shown = url.clone();
    shown.set_query(None);
    let _ = shown.set_password(None);
    shown
}

fn is_below(url: &Url, prefix: &Url) -> bool {
    let server = |url: &Url| {
        let host = url.host_str().map(str::to_ascii_lowercase);
        (url.scheme().to_owned(), url.username().to_owned(), host, url.port_or_known_default())
    };
    let Some(rest) = url.path().strip_prefix(prefix.path().trim_end_matches('/')) else { return false };
    // Servers differ in how often they decode a path, and in what they take for the parent folder.
    let may_climb = ["..", "%2e", "%25"].iter().any(|part| rest.to_ascii_lowercase().contains(part));
    server(url) == server(prefix) && (rest.is_empty() || rest.starts_with('/')) && !may_climb
}

#[cfg(test)]
impl Allowlist {
    pub fn of(urls: &[&str]) -> Self {
        Self { account: "team:deployer".into(), prefixes: urls.iter().map(|url| url.parse().unwrap()).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::AddonSourceGrantSpec;

    #[test]
    fn a_url_allows_itself_and_the_paths_below_it_on_the_same_server() {
        let allowlist = Allowlist::of(&["https://git.invalid/team/", "ssh://git@git.invalid/team", "oci://r.invalid"]);
        for allowed in [
            "https://git.invalid/team",
            "https://GIT.invalid:443/team/my%20app.git",
            "ssh://git@git.invalid/team/app.git",
            "oci://r.invalid/any/chart",
        ] {
            assert!(allowlist.check_source(allowed).is_ok(), "{allowed}");
        }
        for refused in [
            "https://git.invalid/team-b/app.git",
            "https://git.invalid/",
            "http://git.invalid/team/app.git",
            "https://git.invalid:8443/team/app.git",
            "https://git.invalid.other.invalid/team/app.git",
            "https://git.invalid@other.invalid/team/app.git",
            "https://git.invalid/other/../team/app.git",
            "https://git.invalid/team/%2e%2e/other",
            "https://git.invalid/team/app?x=",
            "ssh://root@git.invalid/team/app.git",
            "ssh://git@git.invalid/team/a@[other.invalid]/b",
            "https://r.invalid/any",
        ] {
            assert_eq!(allowlist.check_source(refused).unwrap_err().reason, NOT_ALLOWED, "{refused}");
        }
        for redirect in ["team/..;/other?signature=s3cret", "team/.%2E%2fother", "team/%252e%252e/other"] {
            let fault = allowlist.check(&format!("https://git.invalid/{redirect}").parse().unwrap()).unwrap_err();
            assert!(!fault.message.contains("s3cret"), "{fault}");
        }
    }

    #[test]
    fn only_the_grants_for_its_account_count() {
        let grants = [("a:x", "https://a.invalid"), ("b:x", "https://b.invalid"), ("*", "https://all.invalid")];
        let objects = grants.map(|(account, url)| {
            let spec = AddonSourceGrantSpec { accounts: vec![account.into()], urls: vec![url.into()] };
            Arc::new(AddonSourceGrant::new("grant", spec))
        });
        let allowlist = Allowlist::new("a:x", &objects);
        assert_eq!(grants.map(|(_, url)| allowlist.check_source(url).is_ok()), [true, false, true]);
    }
}
