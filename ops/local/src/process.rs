//! Processes that are known from a file. A pid alone may by now belong to anything.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

const POLL: Duration = Duration::from_millis(25);
/// A killed process can stay in a disk write for a while.
const KILL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot.
    start_time: u64,
    boot_id: String,
}

impl Process {
    /// Whatever runs under `pid` now.
    pub fn with_pid(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let start_time = start_time_unless_dead(&String::from_utf8_lossy(&stat))?;
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned();
        Some(Self { pid, start_time, boot_id })
    }

    pub fn is_alive(&self) -> bool {
        Self::with_pid(self.pid).as_ref() == Some(self)
    }

    /// Whether its program differs from this one, as two builds with one version number can.
    pub fn runs_another_binary(&self) -> bool {
        let (theirs, ours) = (format!("/proc/{}/exe", self.pid), "/proc/self/exe");
        let differs = || -> std::io::Result<bool> {
            let (their_file, our_file) = (fs::metadata(&theirs)?, fs::metadata(ours)?);
            let is_one_file = (their_file.dev(), their_file.ino()) == (our_file.dev(), our_file.ino());
            Ok(!is_one_file && (their_file.len() != our_file.len() || fs::read(&theirs)? != fs::read(ours)?))
        };
        // A process that cannot be examined is left running.
        differs().unwrap_or(false)
    }

    /// Sends SIGTERM, and SIGKILL after `grace`. Returns once the process is gone.
    pub async fn end(&self, grace: Duration) -> Result<()> {
        for (signal, patience) in [(Signal::TERM, grace), (Signal::KILL, KILL_TIMEOUT)] {
            self.signal(signal).with_context(|| format!("cannot signal process {}", self.pid))?;
            let deadline = Instant::now() + patience;
            while self.is_alive() && Instant::now() < deadline {
                sleep(POLL).await;
            }
        }
        if self.is_alive() {
            bail!("process {} is still there after SIGKILL", self.pid);
        }
        Ok(())
    }

    fn signal(&self, signal: Signal) -> Result<(), Errno> {
        let Some(pid) = i32::try_from(self.pid).ok().and_then(Pid::from_raw).filter(|_| self.is_alive()) else {
            return Ok(());
        };
        // The descriptor stays with one process, so the pid cannot be reused between the second check and the signal.
        let sent = pidfd_open(pid, PidfdFlags::empty())
            .and_then(|handle| if self.is_alive() { pidfd_send_signal(handle, signal) } else { Ok(()) });
        if sent == Err(Errno::SRCH) { Ok(()) } else { sent }
    }
}

/// Reads `/proc/PID/stat`, whose second field is a name that may hold spaces and brackets.
fn start_time_unless_dead(stat: &str) -> Option<u64> {
    let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
    let (state, threads, start_time) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
    // A zombie's other threads may still hold its ports and locks.
    let dead = state == "X" || (state == "Z" && threads == "1");
    start_time.parse().ok().filter(|_| !dead)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn reads_the_start_time_behind_any_name() {
        let stat = |state, threads| format!("7 (a) b) {state} 1 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 4242 0 0");
        assert_eq!(start_time_unless_dead(&stat("S", 1)), Some(4242));
        assert_eq!(start_time_unless_dead(&stat("Z", 3)), Some(4242));
        assert_eq!(start_time_unless_dead(&stat("Z", 1)), None);
    }

    #[test]
    fn the_parent_of_this_test_runs_another_binary() {
        let runs_another = |pid| Process::with_pid(pid).unwrap().runs_another_binary();
        assert_eq!([std::process::id(), std::os::unix::process::parent_id()].map(runs_another), [false, true]);
    }

    #[tokio::test]
    async fn a_reused_pid_is_not_signalled() {
        let mut child = std::process::Command::new("sleep").arg("60").spawn().unwrap();
        let current = Process::with_pid(child.id()).unwrap();
        let earlier = Process { start_time: current.start_time - 1, ..current.clone() };
        let last_boot = Process { boot_id: "another".into(), ..current.clone() };
        for stale in [earlier, last_boot] {
            stale.signal(Signal::KILL).unwrap();
        }
        current.end(Duration::from_secs(60)).await.unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
