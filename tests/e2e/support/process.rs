//! Child processes that end with their test.

use std::{
    env, fs,
    process::{Child, Command, Stdio},
    thread,
};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{TIMEOUT, eventually, within};

const BINARY: &str = env!("CARGO_BIN_EXE_tidings");

/// The binary under test, without the settings of whoever runs the tests.
pub fn tidings() -> Command {
    isolated(BINARY)
}

/// Like [`tidings`], but under `ulimit` with these arguments. A write past `-f` fails, as on a full disk.
pub(super) fn tidings_with_limit(limit: &str) -> Command {
    let mut command = isolated("sh");
    let script = format!(r#"trap "" XFSZ; ulimit {limit}; exec "$0" "$@""#);
    command.args(["-c", &script, BINARY]);
    command
}

pub(super) fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy().to_uppercase();
        if text.starts_with("TIDINGS_") || text.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    // Otherwise the settings of an installed package would apply.
    command.env("TIDINGS_CONFIG", "/dev/null").stdin(Stdio::null());
    command
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    Process::spawn(command).wait()
}

#[derive(Debug)]
pub struct Finished {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// What a successful command printed.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.code, Some(0), "{self:?}");
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// The command ended with `code`, and its error names `cause`.
    #[track_caller]
    pub fn assert_failed(&self, code: i32, cause: &str) {
        assert_eq!(self.code, Some(code), "{self:?}");
        assert!(self.stderr.contains(cause), "the error does not name {cause:?}: {self:?}");
    }
}

/// Killed when dropped. If the test is failing, the end of its output is shown.
pub struct Process {
    pub child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let (stdout, stderr) = (Capture::new(), Capture::new());
        let child = command.stdout(stdout.sink()).stderr(stderr.sink()).spawn().unwrap();
        Self { child, stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for a whole line of standard output that starts with `prefix`, and returns its rest.
    #[track_caller]
    pub fn line_after(&mut self, prefix: &str) -> String {
        let mut rest = None;
        // A node may first create its keyspace, while other tests create theirs.
        within(4 * TIMEOUT, &format!("the process prints {prefix:?}"), || {
            let (running, stdout) = (self.is_running(), self.stdout());
            rest = stdout.split_inclusive('\n').find_map(|line| {
                Some(line.strip_prefix(prefix)?.strip_suffix('\n')?.trim().to_owned())
            });
            assert!(running || rest.is_some(), "the process ended before it printed {prefix:?}");
            rest.is_some()
        });
        rest.unwrap()
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&mut self, name: &str) {
        assert!(self.is_running(), "the process has ended already");
        let script = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    #[track_caller]
    pub fn wait(&mut self) -> Finished {
        eventually("the process ends", || !self.is_running());
        let code = self.child.wait().unwrap().code();
        Finished { code, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Resident memory that is not backed by a file. Linux only.
    pub fn resident_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() * 1024
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let tail = last_lines(&(self.stdout() + &self.stderr()));
            eprintln!("--- output of process {} ---\n{tail}", self.child.id());
        }
    }
}

pub fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}

/// Captures output in a file rather than a pipe, so that a line written before an answer can be
/// read as soon as the answer arrives.
struct Capture(NamedTempFile);

impl Capture {
    fn new() -> Self {
        Self(NamedTempFile::new().unwrap())
    }

    fn sink(&self) -> fs::File {
        self.0.as_file().try_clone().unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.0).unwrap()).into_owned()
    }
}
