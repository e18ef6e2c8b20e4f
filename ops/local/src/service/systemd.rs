//! The unit of one state folder, and what systemd is told about it.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rudderpost_ops_management::{Ui, files};
use tokio::process::Command;
use tokio::time::{Instant, sleep, timeout};

use super::unit::Scope;
use super::{LaunchSettings, unit};
use crate::folder::Folder;
use crate::settings::Settings;

/// Above the unit's `TimeoutStopSec`.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
/// Lingering starts the user's systemd in the background.
const USER_MANAGER_TIMEOUT: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(250);

pub struct Service {
    pub name: String,
    pub scope: Scope,
    pub file: PathBuf,
    state_dir: PathBuf,
}

impl Service {
    /// Neither the unit nor the folder need exist.
    pub fn of(folder: &Folder) -> Result<Self> {
        let (scope, units) = if rustix::process::geteuid().is_root() {
            (Scope::System, PathBuf::from("/etc/systemd/system"))
        } else {
            let xdg = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            let config = xdg.or_else(|| Some(std::env::home_dir()?.join(".config")));
            (Scope::User, config.context("there is no home folder to keep a unit in; set HOME")?.join("systemd/user"))
        };
        let state_dir = resolved(folder.path());
        let name = unit::name(&state_dir);
        Ok(Self { file: units.join(&name), name, scope, state_dir })
    }

    pub fn installed(folder: &Folder) -> Option<Self> {
        Self::of(folder).ok().filter(|service| service.file.exists())
    }

    pub fn text(&self) -> Result<String> {
        let program = std::env::current_exe().ok().filter(|path| path.exists());
        let program = program.context("rudderpost has been moved or replaced since it started; run it again")?;
        unit::text(self.scope, &program, &self.state_dir)
    }

    pub fn status_command(&self) -> String {
        format!("systemctl{} status {}", if self.scope == Scope::User { " --user" } else { "" }, self.name)
    }

    /// Makes sure that there is a systemd to run the unit, and that it outlasts the user's sessions.
    pub async fn prepare(&self, ui: &Ui) -> Result<()> {
        ensure!(
            Path::new("/run/systemd/system").is_dir(),
            "this machine does not run systemd. Configure its init system to run `rudderpost local start` at boot"
        );
        if self.scope == Scope::System {
            return Ok(());
        }
        let user = rustix::process::geteuid().as_raw().to_string();
        let loginctl = async |args: &[&str]| run(Command::new("loginctl").arg("--no-ask-password").args(args)).await;
        if !loginctl(&["show-user", &user, "--property=Linger"]).await.is_ok_and(|said| said.trim() == "Linger=yes") {
            loginctl(&["enable-linger", &user]).await.with_context(|| {
                format!(
                    "systemd would stop your services at logout, and you are not permitted to enable lingering. Run \
                     `sudo loginctl enable-linger {user}`, and then this command again"
                )
            })?;
            ui.note("Turned lingering on: your user's services now start at boot and outlast a logout");
        }
        let deadline = Instant::now() + USER_MANAGER_TIMEOUT;
        while let Err(error) = self.systemctl(&["show", "--property=Version"]).await {
            if Instant::now() > deadline {
                return Err(error.context(format!("your user's systemd is down; see `systemctl status user@{user}`")));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    pub async fn enable(&self) -> Result<()> {
        self.write().await?;
        self.systemctl(&["enable", &self.name]).await
    }

    /// The unit has to be stopped.
    pub async fn remove(&self) -> Result<()> {
        let disabled = self.systemctl(&["disable", &self.name]).await;
        fs::remove_file(&self.file).with_context(|| format!("cannot remove {}", self.file.display()))?;
        disabled.and(self.systemctl(&["daemon-reload"]).await)
    }

    /// Starts this very program, as `start` does without a service.
    pub async fn start(&self, folder: &Folder, settings: Settings) -> Result<()> {
        folder.store(super::FILE, &LaunchSettings::with_current_environment(settings))?;
        self.write().await?;
        self.systemctl(&["start", &self.name]).await
    }

    pub async fn stop(&self) -> Result<()> {
        self.systemctl(&["stop", &self.name]).await
    }

    async fn write(&self) -> Result<()> {
        let text = self.text()?;
        if files::read_if_any(&self.file)?.as_deref() != Some(text.as_bytes()) {
            if let Some(units) = self.file.parent() {
                fs::create_dir_all(units).with_context(|| format!("cannot create {}", units.display()))?;
            }
            files::write_private(&self.file, text)?;
            // systemd warns about a unit that not everyone may read.
            fs::set_permissions(&self.file, Permissions::from_mode(0o644))?;
        }
        self.systemctl(&["daemon-reload"]).await
    }

    async fn systemctl(&self, args: &[&str]) -> Result<()> {
        let mut command = Command::new("systemctl");
        command.arg("--no-ask-password");
        if self.scope == Scope::User {
            // su and cron leave this unset, or set for another user.
            let runtime = format!("/run/user/{}", rustix::process::geteuid().as_raw());
            command.arg("--user").env("XDG_RUNTIME_DIR", runtime).env_remove("DBUS_SESSION_BUS_ADDRESS");
        }
        run(command.args(args)).await.map(drop).with_context(|| format!("systemctl {} failed", args.join(" ")))
    }
}

/// The same for every path that leads to the folder, before it is created and after it is deleted.
fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(_), Some((parent, name))) => resolved(parent).join(name),
        (Err(_), None) => path.to_owned(),
    }
}

async fn run(command: &mut Command) -> Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let ended = timeout(COMMAND_TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let ended = ended.with_context(|| format!("{program} did not finish within {} s", COMMAND_TIMEOUT.as_secs()))?;
    let ended = ended.with_context(|| format!("cannot run {program}"))?;
    if !ended.status.success() {
        bail!("{}", String::from_utf8_lossy(&ended.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_to_a_folder_names_one_unit_whether_or_not_the_folder_exists() {
        let real = tempfile::tempdir().unwrap();
        let link = real.path().join("link");
        std::os::unix::fs::symlink(real.path(), &link).unwrap();
        let before = resolved(&link.join("a/state"));
        fs::create_dir_all(real.path().join("a/state")).unwrap();
        assert_eq!(before, resolved(&real.path().join("a/state/")));
    }
}
