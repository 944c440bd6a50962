//! Keeps the server and the load on different cores.

use std::{
    ffi::OsStr,
    process::{Command, Stdio},
    sync::OnceLock,
};

use anyhow::{Context, Result, ensure};

use crate::process::Process;

/// Pins this process to one core and returns another, for the server.
pub fn pin_generator() -> Result<u32> {
    // Once pinned, this process no longer sees the other core.
    static SERVER: OnceLock<u32> = OnceLock::new();
    if let Some(server) = SERVER.get() {
        return Ok(*server);
    }
    let allowed = Process::this().allowed_cores()?;
    let (server, generator) =
        first_and_last(&allowed).context("pinning needs two cores; pass --no-pin")?;
    let status = Command::new("taskset")
        .args(["--all-tasks", "--cpu-list", "--pid"])
        .args([generator, std::process::id()].map(|number| number.to_string()))
        .stdout(Stdio::null())
        .status()
        .context("cannot run `taskset`; install it or pass --no-pin")?;
    ensure!(status.success(), "`taskset` failed; pass --no-pin");
    Ok(*SERVER.get_or_init(|| server))
}

/// Runs the program on this core, if one is given.
pub fn command(core: Option<u32>, program: impl AsRef<OsStr>) -> tokio::process::Command {
    let Some(core) = core else { return tokio::process::Command::new(program) };
    let mut command = tokio::process::Command::new("taskset");
    command.arg("--cpu-list").arg(core.to_string()).arg(program);
    command
}

/// Picks the two ends of a list such as `0-3,8`, since neighbours may be two threads of one core.
fn first_and_last(list: &str) -> Option<(u32, u32)> {
    let mut cores = list.split([',', '-']);
    Some((cores.next()?.parse().ok()?, cores.next_back()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_different_cores_are_chosen_or_none() {
        assert_eq!(first_and_last("0-1"), Some((0, 1)));
        assert_eq!(first_and_last("2,4-7,12"), Some((2, 12)));
        assert_eq!(first_and_last("3"), None);
    }
}
