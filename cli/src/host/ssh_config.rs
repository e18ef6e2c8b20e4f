//! Asks `ssh -G` how ssh would reach a server. So `Include`, `Match` and the rest mean just what they mean to ssh.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::destination::{Destination, Jump};
use super::enrolment::SSH_PORT;
use super::ssh_args;
use crate::flags::Address;
use crate::input::Input;

/// `Match exec` runs the user's commands.
const DEADLINE: Duration = Duration::from_secs(10);
/// ssh reports its own defaults as if they were configured. This is configured last, to tell the two apart.
const UNSET: &str = "rudderpost-unset";
const SYSTEM_FILE: &str = "/etc/ssh/ssh_config";
const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519"];
const USUAL_KNOWN_HOSTS: [&str; 2] = ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"];

/// How a server is reached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    /// The key that a flag or the inventory names.
    pub identity_file: Option<PathBuf>,
    /// The keys that ssh would try of itself. They need not exist.
    pub usual_keys: Vec<PathBuf>,
    pub agent: Option<PathBuf>,
    pub known_hosts: Vec<PathBuf>,
    pub host_key_alias: Option<String>,
    /// `None` if nothing speaks of a bastion, and `Some(None)` if something says that there is none.
    pub bastion: Option<Option<Box<Route>>>,
}

pub struct SshConfig {
    /// The configuration followed by our defaults, or `None` if there is none to read.
    file: Option<NamedTempFile>,
    name: String,
    /// Without ssh, only a configuration of the user's own is missed.
    is_own: bool,
}

impl SshConfig {
    /// `file` is as for ssh's `-F`.
    pub fn new(file: Option<&Path>) -> Result<Self> {
        let own = home("~/.ssh/config".as_ref());
        let (name, text) = match file {
            Some(file) if file == "none" => return Ok(Self { file: None, name: String::new(), is_own: false }),
            Some(file) => Input::read(file).map(|Input { name, text }| (name, text))?,
            None => (own.display().to_string(), format!("Include \"{}\"\nInclude {SYSTEM_FILE}", own.display())),
        };
        let mut copy = NamedTempFile::new().context("cannot create a temporary file")?;
        write!(copy, "{text}\nHost *\nUser {UNSET}\nUserKnownHostsFile /{UNSET}\n")?;
        Ok(Self { file: Some(copy), name, is_own: file.is_some() || own.exists() })
    }

    /// A bastion without a user gets the local one, as from ssh, if `as_ssh`.
    pub async fn route(&self, destination: &Destination, as_ssh: bool) -> Result<Route> {
        let (mut route, jump) = self.resolve(destination).await?;
        route.bastion = match jump {
            None => None,
            Some(Jump::Direct) => Some(None),
            Some(Jump::Via(via)) => match self.resolve(&via).await.with_context(|| format!("its bastion {via}"))? {
                (_, Some(Jump::Via(_))) => bail!("its bastion {via} is behind another; a chain is not supported"),
                (bastion, _) => {
                    let user = bastion.user.clone().or_else(|| local_user().filter(|_| as_ssh));
                    Some(Some(Box::new(Route { user, ..bastion })))
                }
            },
        };
        Ok(route)
    }

    async fn resolve(&self, destination: &Destination) -> Result<(Route, Option<Jump>)> {
        let report = self.ask(destination).await?;
        let all =
            |option: &'static str| report.lines().filter_map(move |line| line.strip_prefix(option)?.strip_prefix(' '));
        let get = |option| all(option).next().filter(|value| value.trim_start_matches('/') != UNSET);

        let address: Address = get("hostname").unwrap_or(&destination.host).parse().map_err(anyhow::Error::msg)?;
        let port = destination.port.or(get("port").and_then(|port| port.parse().ok()).filter(|port| *port != SSH_PORT));
        let user = destination.user.clone().or(get("user").map(str::to_owned));
        let tokens = [
            ('d', home("~".as_ref()).display().to_string()),
            ('h', address.host.clone()),
            ('n', destination.host.clone()),
            ('p', port.unwrap_or(SSH_PORT).to_string()),
            ('r', user.clone().unwrap_or("root".to_owned())),
            ('u', local_user().unwrap_or_default()),
        ];
        let path = |text: &str| home(expand(text, &tokens).as_ref());

        let usual_keys: Vec<_> = if report.is_empty() { USUAL_KEYS.into() } else { all("identityfile").collect() };
        let own_hosts = destination.known_hosts.as_ref().and_then(|file| file.to_str()).or(get("userknownhostsfile"));
        let mut known_hosts = own_hosts.map_or_else(|| USUAL_KNOWN_HOSTS.map(str::to_owned).into(), paths);
        known_hosts.extend(paths(get("globalknownhostsfile").unwrap_or("/etc/ssh/ssh_known_hosts")));
        let agent = match get("identityagent").unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') => {
                std::env::var_os(name.trim_matches(['$', '{', '}'])).map(PathBuf::from)
            }
            socket => Some(path(socket)),
        };
        let jump = match (&destination.jump, get("proxyjump"), get("proxycommand")) {
            (Some(jump), ..) => Some(Ok(jump.clone())),
            (None, Some(jump), _) => Some(jump.parse()),
            (None, None, command) => command.map(ssh_args::proxy_command),
        };
        let route = Route {
            address: address.host,
            port,
            user,
            identity_file: destination.identity_file.as_deref().map(home),
            usual_keys: usual_keys.into_iter().map(path).collect(),
            agent: agent.filter(|socket| socket.exists()),
            known_hosts: known_hosts.iter().map(|file| path(file)).collect(),
            host_key_alias: destination.host_key_alias.clone().or(get("hostkeyalias").map(str::to_owned)),
            bastion: None,
        };
        Ok((route, jump.transpose().map_err(|cause| anyhow!("in {}: {cause}", self.name))?))
    }

    /// A line for each option, or nothing if there is no configuration.
    async fn ask(&self, destination: &Destination) -> Result<String> {
        let Some(file) = &self.file else { return Ok(String::new()) };
        let mut ssh = Command::new("ssh");
        ssh.args(["-G", "-T", "-F"]).arg(file.path()).stdin(Stdio::null()).kill_on_drop(true);
        ssh.args(destination.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(destination.port.map(|port| format!("-p{port}"))).args(["--", &destination.host]);
        let name = &self.name;
        let cause = match tokio::time::timeout(DEADLINE, ssh.output()).await {
            Ok(Ok(output)) if output.status.success() => return Ok(String::from_utf8_lossy(&output.stdout).into()),
            Ok(Ok(output)) => {
                let text = String::from_utf8_lossy(&output.stderr).replace(&*file.path().to_string_lossy(), name);
                text.trim().lines().collect::<Vec<_>>().join("; ")
            }
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound && !self.is_own => return Ok(String::new()),
            Ok(Err(error)) => format!("cannot run ssh: {error}"),
            Err(_) => format!("no answer within {} seconds", DEADLINE.as_secs()),
        };
        bail!("`ssh -G` cannot read {name} ({cause}). Correct that, or do without it: -F none")
    }
}

fn local_user() -> Option<String> {
    ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
}

fn home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.components().chain(rest.components()).collect(),
        _ => path.to_owned(),
    }
}

/// ssh joins paths with spaces, and does not quote those that hold one.
fn paths(list: &str) -> Vec<String> {
    list.replace(" /", "\n/").replace(" ~", "\n~").lines().map(str::to_owned).collect()
}

/// Fills in the `%` tokens that `ssh -G` leaves in paths.
fn expand(text: &str, tokens: &[(char, String)]) -> String {
    let fill = |part: &str| {
        tokens.iter().fold(part.to_owned(), |part, (name, value)| part.replace(&format!("%{name}"), value))
    };
    text.split("%%").map(fill).collect::<Vec<_>>().join("%")
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn route(config: &str, destination: &str) -> Result<Route> {
        let folder = tempfile::tempdir().unwrap();
        let (main, more) = (folder.path().join("config"), folder.path().join("more"));
        std::fs::write(&more, "Host gate\n HostName 192.0.2.1\n User jump\n Port 2200\n").unwrap();
        std::fs::write(&main, format!("Include {}\n{config}", more.display())).unwrap();
        SshConfig::new(Some(&main))?.route(&destination.parse().unwrap(), true).await
    }

    #[tokio::test]
    async fn takes_what_ssh_makes_of_includes_and_matches() {
        let config = "Host Rack_*\n HostName 2001:DB8::7\n ProxyJump gate\n HostKeyAlias seven\n\
            IdentityFile /keys/%n-%r\n UserKnownHostsFile \"/my hosts/a\" /b\nMatch originalhost Rack_7\n User ops\n";
        let host = route(config, "Rack_7").await.unwrap();
        assert_eq!((&*host.address, host.port, host.user.as_deref()), ("2001:db8::7", None, Some("ops")));
        assert_eq!((host.usual_keys, host.host_key_alias), (vec!["/keys/Rack_7-ops".into()], Some("seven".into())));
        assert_eq!(host.known_hosts[..2], ["/my hosts/a", "/b"].map(PathBuf::from));
        let gate = host.bastion.unwrap().unwrap();
        assert_eq!((&*gate.address, gate.port, gate.user.as_deref()), ("192.0.2.1", Some(2200), Some("jump")));

        let given = route(config, "me@Rack_7:22").await.unwrap();
        assert_eq!((given.user.as_deref(), given.port), (Some("me"), Some(22)));
        let other = route(config, "192.0.2.9").await.unwrap();
        assert_eq!((other.user, other.bastion), (None, None));
    }

    #[tokio::test]
    async fn says_what_is_wrong_with_a_configuration() {
        for (config, cause) in [
            ("Hots x\n", "config: line 2: Bad configuration option"),
            ("Host h\n ProxyJump inner\nHost inner\n ProxyJump gate\n", "behind another"),
            ("Host h\n ProxyCommand corkscrew proxy 80 %h %p\n", "only a ProxyCommand"),
        ] {
            let error = format!("{:#}", route(config, "h").await.unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
