//! Asks `ssh -G` how ssh would reach a server. So `Include`, `Match` and the rest mean just what they mean to ssh.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use rudderpost_ops_management::input::Input;
use rudderpost_ops_management::names::Address;
use rudderpost_ssh::transport::SSH_PORT;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::destination::{Destination, Jump};
use super::ssh_args;

/// `Match exec` runs the user's commands.
const DEADLINE: Duration = Duration::from_secs(10);
/// ssh reports its default user as if it were configured. This one is configured last, to tell the two apart.
const UNSET: &str = "rudderpost-unset";
/// As many as an SSHHost takes.
const MAX_BASTIONS: usize = 5;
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
    /// Those that the configuration names. ssh also tries the file KEY-cert.pub beside each key.
    pub certificates: Vec<PathBuf>,
    pub agent: Option<PathBuf>,
    pub known_hosts: Vec<PathBuf>,
    pub revoked_host_keys: Option<PathBuf>,
    pub host_key_alias: Option<String>,
    /// `None` if nothing speaks of a bastion, and `Some(None)` if something says that there is none.
    pub bastion: Option<Option<Box<Route>>>,
}

impl Route {
    /// Its bastions, in the order in which a connection passes them.
    pub fn hops(&self) -> Vec<&Self> {
        let mut hops: Vec<_> =
            std::iter::successors(Some(self), |route| route.bastion.as_ref()?.as_deref()).skip(1).collect();
        hops.reverse();
        hops
    }
}

/// What `ssh -G` prints: a line for each option.
#[derive(Clone, Default)]
struct EffectiveOptions(String);

impl EffectiveOptions {
    fn all(&self, option: &'static str) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(option)?.strip_prefix(' '))
    }

    fn get(&self, option: &'static str) -> Option<&str> {
        self.all(option).next()
    }
}

pub struct SshConfig {
    /// The configuration, as it is.
    file: NamedTempFile,
    /// The same, followed by [`UNSET`] for ssh's last pass. That may add a pass, so it serves for nothing else.
    probe: NamedTempFile,
    name: String,
    /// Without ssh, only a configuration of the user's own is missed.
    is_own: bool,
    /// Without any configuration.
    defaults: OnceCell<EffectiveOptions>,
}

impl SshConfig {
    /// `file` is as for ssh's `-F`.
    pub fn new(file: Option<&Path>) -> Result<Self> {
        let own = home("~/.ssh/config".as_ref());
        let (name, text, is_own) = match file {
            Some(file) if file == "none" => ("its options".into(), String::new(), false),
            Some(file) => Input::read(file).map(|Input { name, text }| (name, text, true))?,
            None => (
                own.display().to_string(),
                format!("Include \"{}\"\nInclude {SYSTEM_FILE}", own.display()),
                own.exists(),
            ),
        };
        let copy = |more: &str| {
            let mut copy = NamedTempFile::new()?;
            write!(copy, "{text}\n{more}").map(|()| copy)
        };
        let copies = copy("").and_then(|file| Ok((file, copy(&format!("Match final all\nUser {UNSET}\n"))?)));
        let (file, probe) = copies.context("cannot create a temporary file")?;
        Ok(Self { file, probe, name, is_own, defaults: OnceCell::new() })
    }

    /// A bastion without a user gets the local one, as from ssh, if `as_ssh`.
    pub async fn route(&self, destination: &Destination, as_ssh: bool) -> Result<Route> {
        let (host, mut jump) = self.resolve(destination, false).await?;
        let (mut bastions, is_silent) = (Vec::new(), jump.is_none());
        while let Some(Jump::Via(via)) = jump {
            if bastions.len() == MAX_BASTIONS {
                bail!("it is behind more than {MAX_BASTIONS} bastions, or its bastions lead in a circle");
            }
            let bastion;
            (bastion, jump) = self.resolve(&via, as_ssh).await.with_context(|| format!("its bastion {via}"))?;
            bastions.push(bastion);
        }
        let chain = bastions.into_iter().rfold(None, |outer, it| Some(Box::new(Route { bastion: Some(outer), ..it })));
        Ok(Route { bastion: (!is_silent).then_some(chain), ..host })
    }

    async fn resolve(&self, destination: &Destination, takes_local_user: bool) -> Result<(Route, Option<Jump>)> {
        let report = self.ask(self.file.path(), destination).await?;
        let anywhere = Destination { host: "host.invalid".into(), ..Default::default() };
        let defaults = self.defaults.get_or_try_init(|| self.ask("/dev/null".as_ref(), &anywhere)).await?;
        let configured = |option| report.get(option).filter(|value| Some(*value) != defaults.get(option));

        let address: Address =
            report.get("hostname").unwrap_or(&destination.host).parse().map_err(anyhow::Error::msg)?;
        let port =
            destination.port.or(configured("port").and_then(|port| port.parse().ok()).filter(|it| *it != SSH_PORT));
        let mut user = destination.user.clone().or(configured("user").map(str::to_owned));
        if user.is_none()
            && (takes_local_user || self.ask(self.probe.path(), destination).await?.get("user") == report.get("user"))
        {
            user = report.get("user").map(str::to_owned);
        }
        let as_user = Destination { user: user.clone().or(Some("root".into())), ..destination.clone() };
        let files = async |option| {
            let mut found: Vec<PathBuf> = Vec::new();
            for text in report.all(option) {
                found.push(self.fill_tokens(&home(text.as_ref()).to_string_lossy(), &as_user).await?.into());
            }
            anyhow::Ok(found)
        };
        let mut usual_keys = files("identityfile").await?;
        if report.0.is_empty() {
            usual_keys = USUAL_KEYS.map(|key| home(key.as_ref())).into();
        }
        let mut known_hosts =
            configured("userknownhostsfile").map_or_else(|| USUAL_KNOWN_HOSTS.map(str::to_owned).into(), paths);
        known_hosts.extend(paths(report.get("globalknownhostsfile").unwrap_or("/etc/ssh/ssh_known_hosts")));
        let agent = match report.get("identityagent").unwrap_or("SSH_AUTH_SOCK") {
            "none" => None,
            name if name == "SSH_AUTH_SOCK" || name.starts_with('$') => {
                std::env::var_os(name.trim_matches(['$', '{', '}'])).map(PathBuf::from)
            }
            socket => Some(home(socket.as_ref())),
        };
        let jump = match (&destination.jump, report.get("proxyjump"), report.get("proxycommand")) {
            (Some(jump), ..) => Some(Ok(jump.clone())),
            (None, Some(jump), _) => Some(self.fill_tokens(jump, &as_user).await?.parse()),
            (None, None, command) => command.map(ssh_args::proxy_command),
        };
        let route = Route {
            address: address.host,
            port,
            user,
            identity_file: destination.identity_file.as_deref().map(home),
            usual_keys,
            certificates: files("certificatefile").await?,
            agent: agent.filter(|socket| socket.exists()),
            known_hosts: known_hosts.iter().map(|file| home(file.as_ref())).collect(),
            revoked_host_keys: files("revokedhostkeys").await?.pop().filter(|file| file != "none"),
            host_key_alias: report.get("hostkeyalias").map(str::to_owned),
            bastion: None,
        };
        Ok((route, jump.transpose().map_err(|cause| anyhow!("in {}: {cause}", self.name))?))
    }

    /// `ssh -G` leaves the `%` tokens and variables in paths of keys and in `ProxyJump`, but fills them in `ControlPath`.
    async fn fill_tokens(&self, text: &str, destination: &Destination) -> Result<String> {
        if !text.contains('%') && !text.contains("${") {
            return Ok(text.into());
        }
        let mut asking = destination.clone();
        asking.options.insert(0, format!("ControlPath=\"{text}\""));
        Ok(self.ask(self.file.path(), &asking).await?.get("controlpath").unwrap_or(text).into())
    }

    /// Empty if there is no ssh, and nothing for it to read.
    async fn ask(&self, file: &Path, destination: &Destination) -> Result<EffectiveOptions> {
        let mut ssh = Command::new("ssh");
        ssh.args(["-G", "-T", "-F"]).arg(file).stdin(Stdio::null()).kill_on_drop(true);
        ssh.args(destination.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(destination.options.iter().flat_map(|option| ["-o", option]));
        ssh.args(destination.port.map(|port| format!("-p{port}"))).args(["--", &destination.host]);
        let name = &self.name;
        let cause = match tokio::time::timeout(DEADLINE, ssh.output()).await {
            Ok(Ok(output)) if output.status.success() => {
                return Ok(EffectiveOptions(String::from_utf8_lossy(&output.stdout).into()));
            }
            Ok(Ok(output)) => {
                let text = String::from_utf8_lossy(&output.stderr).replace(&*file.to_string_lossy(), name);
                text.trim().lines().collect::<Vec<_>>().join("; ")
            }
            Ok(Err(error)) if error.kind() == ErrorKind::NotFound && !self.is_own => {
                return Ok(EffectiveOptions::default());
            }
            Ok(Err(error)) => format!("cannot run ssh: {error}"),
            Err(_) => format!("no answer within {} seconds", DEADLINE.as_secs()),
        };
        bail!("`ssh -G` cannot read {name} ({cause}). Correct the file, or ignore it with -F none")
    }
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
    async fn takes_what_ssh_decides_in_its_second_pass() {
        for config in ["Match final host 192.0.2.7", "Host *\n CanonicalizeHostname yes\nHost 192.0.2.*"] {
            let config = format!("Host box\n HostName 192.0.2.7\n{config}\n User ops\n UserKnownHostsFile /known/%r\n");
            let host = route(&config, "box").await.unwrap();
            assert_eq!((host.user.as_deref(), &*host.known_hosts[0]), (Some("ops"), "/known/ops".as_ref()), "{config}");
        }
        let me = route("Host h\n ProxyJump 192.0.2.1\n", "h").await.unwrap().hops()[0].user.clone();
        assert_eq!(route(&format!("Host h\n User {}\n", me.clone().unwrap()), "h").await.unwrap().user, me);
    }

    #[tokio::test]
    async fn follows_a_chain_however_it_is_written() {
        let host =
            route("Host h\n ProxyJump a,%r@%h-b:2\nHost a\n ProxyCommand ssh -W %h:%p gate\n", "h").await.unwrap();
        let hops: Vec<_> = host.hops().into_iter().map(|hop| (&*hop.address, hop.port)).collect();
        assert_eq!(hops, [("192.0.2.1", Some(2200)), ("a", None), ("h-b", Some(2))]);
    }

    #[tokio::test]
    async fn says_what_is_wrong_with_a_configuration() {
        for (config, cause) in [
            ("Hots x\n", "config: line 2: Bad configuration option"),
            ("Host h a\n ProxyJump b\nHost b\n ProxyJump a\n", "in a circle"),
            ("Host h\n ProxyCommand corkscrew proxy 80 %h %p\n", "only a ProxyCommand"),
        ] {
            let error = format!("{:#}", route(config, "h").await.unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
