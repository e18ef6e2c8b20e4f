//! Running programs, in an environment that holds nothing of the developer's own clusters.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use crate::{PATIENCE, tail};

const POLL: Duration = Duration::from_millis(20);
const INHERITED: [&str; 4] = ["PATH", "TMPDIR", "LAB_DIR", "RUST_BACKTRACE"];

/// A command that is yet to run.
#[must_use]
pub struct Run {
    command: Command,
    /// Its home folder, which also holds its input and output.
    home: TempDir,
    input: Vec<u8>,
    patience: Duration,
}

impl Run {
    pub fn new(program: impl AsRef<OsStr>, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let home = TempDir::new().expect("a temporary folder");
        let mut command = Command::new(program);
        command.args(args).env_clear().env("HOME", home.path());
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        Self { command, home, input: Vec::new(), patience: PATIENCE }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(self, input: impl AsRef<[u8]>) -> Self {
        Self { input: input.as_ref().to_vec(), ..self }
    }

    /// Replaces [`PATIENCE`] for the waits on this process.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn spawn(self) -> Process {
        let Self { mut command, home, input, patience } = self;
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
        let mut spawn = || {
            fs::write(home.path().join(".stdin"), &input)?;
            command.stdin(File::open(home.path().join(".stdin"))?);
            command.stdout(File::create(home.path().join(".stdout"))?);
            command.stderr(File::create(home.path().join(".stderr"))?).spawn()
        };
        let child = spawn().unwrap_or_else(|cause| panic!("cannot run `{line}`: {cause}"));
        Process { child, home, line, patience, waited_for: false }
    }

    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// Its standard output; it must succeed.
    #[track_caller]
    pub fn ok(self) -> String {
        self.run().ok()
    }

    /// Its standard error; it must fail.
    #[track_caller]
    pub fn fails(self) -> String {
        self.run().fails()
    }

    /// For `Drop`, where a panic would abort all tests: whatever it printed within the deadline.
    pub fn best_effort(self) -> String {
        let mut process = self.spawn();
        process.exit_status();
        process.waited_for = true;
        process.stdout() + &process.stderr()
    }
}

#[derive(Debug)]
pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    line: String,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.succeeded(), "`{}` ended with {:?}:\n{}{}", self.line, self.code, self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn fails(self) -> String {
        assert!(!self.succeeded(), "`{}` should have failed:\n{}{}", self.line, self.stdout, self.stderr);
        self.stderr
    }
}

/// A running program. Dropping it kills it.
pub struct Process {
    child: Child,
    home: TempDir,
    line: String,
    patience: Duration,
    waited_for: bool,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.read(".stdout")
    }

    pub fn stderr(&self) -> String {
        self.read(".stderr")
    }

    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let Some(status) = self.exit_status() else {
            panic!("`{}` is still running after {:?}", self.line, self.patience);
        };
        self.waited_for = true;
        Output { code: status.code(), stdout: self.stdout(), stderr: self.stderr(), line: self.line.clone() }
    }

    /// Waits until `text` is on its standard output or error.
    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        let deadline = Instant::now() + self.patience;
        loop {
            let running = self.is_running();
            if self.stdout().contains(text) || self.stderr().contains(text) {
                return;
            }
            assert!(running && Instant::now() < deadline, "`{}` did not print {text:?}", self.line);
            std::thread::sleep(POLL);
        }
    }

    /// SIGKILL; waits for the end.
    pub fn kill(&mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// SIGTERM; waits for the end.
    pub fn terminate(&mut self) -> Output {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// SIGINT, as from Ctrl-C; waits for the end.
    pub fn interrupt(&mut self) -> Output {
        self.signal(Signal::INT);
        self.wait()
    }

    pub fn signal(&mut self, signal: Signal) {
        // The pid of a child that has not been reaped is still its own.
        if self.is_running() {
            rustix::process::kill_process(Pid::from_child(&self.child), signal).expect("a signal to a child");
        }
    }

    fn exit_status(&mut self) -> Option<std::process::ExitStatus> {
        let deadline = Instant::now() + self.patience;
        while self.is_running() && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
        self.child.try_wait().ok().flatten()
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.home.path().join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() && !self.waited_for {
            eprintln!("--- `{}`\n{}\n{}", self.line, tail(&self.stdout(), 40), tail(&self.stderr(), 100));
        }
    }
}
