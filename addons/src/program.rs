//! Runs git, helm and kustomize: with none of the manager's environment, and within limits.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::fault::Fault;
use crate::manifest::{self, MAX_BYTES};
use crate::scratch::Scratch;

pub const DEADLINE: Duration = Duration::from_secs(120);
const MAX_MEMORY_KIB: u64 = 1 << 20;
const WATCH: Duration = Duration::from_millis(50);
/// What a download needs of the manager's environment.
const NETWORK: [&str; 9] = [
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
];

pub struct Program {
    name: &'static str,
    command: Command,
    home: PathBuf,
    /// How large its home may grow, and the refusal.
    quota: Option<(u64, Fault)>,
}

/// Ends a program's helpers with it, even if the work is dropped.
struct ProcessGroupGuard(Option<Pid>);

impl Drop for ProcessGroupGuard {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

impl Program {
    pub fn new(name: &'static str, home: &Scratch) -> Result<Self, Fault> {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(name));
        let path = candidates.find(|path| path.is_absolute() && path.is_file()).ok_or_else(|| {
            let advice = if name == "git" { "install it" } else { "`rudderpost up` downloads it for a local manager" };
            Fault::new("ProgramMissing", format!("there is no {name} on the manager's PATH; {advice}"))
        })?;
        let mut command = Command::new(path);
        command.env_clear().env("HOME", home.path()).env("TMPDIR", home.path()).current_dir(home.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        Ok(Self { name, command, home: home.path().into(), quota: None })
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn envs(mut self, all: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>) -> Self {
        self.command.envs(all);
        self
    }

    pub fn online(self) -> Self {
        self.envs(NETWORK.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
    }

    pub fn quota(self, bytes: u64, refusal: Fault) -> Self {
        Self { quota: Some((bytes, refusal)), ..self }
    }

    /// Its standard output. A failure gets `reason`, and the program's own words.
    pub async fn run(mut self, reason: &'static str) -> Result<Vec<u8>, Fault> {
        let name = self.name;
        let failed = |cause: String| Fault::new(reason, format!("{name} {cause}"));
        let mut child = self.command.spawn().map_err(|cause| failed(format!("failed to start: {cause}")))?;
        let id = child.id().unwrap_or_default();
        let mut group = ProcessGroupGuard(i32::try_from(id).ok().and_then(Pid::from_raw));
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let finished = async {
            let output = tokio::try_join!(read(stdout), read(stderr))?;
            Ok((output, child.wait().await.map_err(Fault::disk)?))
        };
        let ((stdout, stderr), status) = tokio::select! {
            finished = finished => finished?,
            fault = self.watch(id) => return Err(fault),
            () = tokio::time::sleep(DEADLINE) => return Err(failed(format!("timed out after {DEADLINE:?}"))),
        };
        // Its ID is free now, and may become another's.
        group.0 = None;
        self.check_quota()?;
        if status.success() {
            return Ok(stdout);
        }
        // The folder's name differs from run to run, and each new text would be a write.
        let stderr = String::from_utf8_lossy(&stderr).replace(&format!("{}/", self.home.display()), "");
        let is_relevant =
            |line: &&str| !line.is_empty() && !line.starts_with("Use --debug") && !line.starts_with("level=");
        let lines: Vec<&str> = stderr.lines().map(str::trim).filter(is_relevant).collect();
        let cause = if lines.is_empty() { status.to_string() } else { lines.join(" ") };
        Err(failed(format!("failed: {cause}")))
    }

    async fn watch(&self, id: u32) -> Fault {
        loop {
            tokio::time::sleep(WATCH).await;
            if let Err(fault) = self.check_quota() {
                return fault;
            }
            let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
            if resident.and_then(|kib| kib.parse::<u64>().ok()) > Some(MAX_MEMORY_KIB) {
                let message = format!("{} exceeded its memory limit of {} MiB", self.name, MAX_MEMORY_KIB >> 10);
                return Fault::new(Fault::TOO_LARGE, message);
            }
        }
    }

    fn check_quota(&self) -> Result<(), Fault> {
        match &self.quota {
            Some((bytes, refusal)) if size_of(&self.home) > *bytes => Err(refusal.clone()),
            _ => Ok(()),
        }
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(Fault::disk)?;
    }
    if bytes.len() > MAX_BYTES { Err(manifest::too_large()) } else { Ok(bytes) }
}

fn size_of(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size =
        |entry: fs::DirEntry| entry.metadata().map(|it| if it.is_dir() { size_of(&entry.path()) } else { it.len() });
    entries.flat_map(size).sum()
}
