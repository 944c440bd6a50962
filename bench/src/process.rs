//! What Linux knows about a process.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Child;

/// The unit of the times in `/proc/PID/stat`, whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    pub fn this() -> Self {
        Self(std::process::id())
    }

    pub fn of(child: &Option<Child>) -> Result<Self> {
        child.as_ref().and_then(Child::id).map(Self).context("the server is not running")
    }

    /// User and kernel time of all threads, ended ones included.
    pub fn cpu(self) -> Result<Duration> {
        cpu_in(&self.read("stat")?).context("cannot find the CPU times in /proc")
    }

    pub fn resident_bytes(self) -> Result<u64> {
        Ok(self.field("status", "VmRSS:")?.parse::<u64>()? * 1024)
    }

    /// The resident memory that belongs to no file.
    pub fn anonymous_bytes(self) -> Result<u64> {
        Ok(self.field("status", "RssAnon:")?.parse::<u64>()? * 1024)
    }

    /// The resident pages of mapped files, which the kernel can take back.
    pub fn file_backed_bytes(self) -> Result<u64> {
        Ok(self.field("status", "RssFile:")?.parse::<u64>()? * 1024)
    }

    pub fn peak_resident_bytes(self) -> Result<u64> {
        Ok(self.field("status", "VmHWM:")?.parse::<u64>()? * 1024)
    }

    /// Bytes sent to storage, in whole pages. Sockets do not count.
    pub fn written_bytes(self) -> Result<u64> {
        Ok(self.field("io", "write_bytes:")?.parse()?)
    }

    pub fn allowed_cores(self) -> Result<String> {
        self.field("status", "Cpus_allowed_list:")
    }

    fn field(self, file: &str, name: &str) -> Result<String> {
        let text = self.read(file)?;
        let value =
            text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        Ok(value.with_context(|| format!("/proc/{}/{file} has no {name}", self.0))?.to_owned())
    }

    fn read(self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.0);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

/// Kills a server, and fails if it had ended by itself.
pub async fn end(child: &mut Option<Child>) -> Result<()> {
    let Some(mut child) = child.take() else { return Ok(()) };
    if let Some(status) = child.try_wait()? {
        bail!("the server ended during the run ({status})");
    }
    Ok(child.kill().await?)
}

fn cpu_in(stat: &str) -> Option<Duration> {
    // The program's name, in brackets, may hold spaces and brackets itself.
    let mut times = stat.rsplit_once(')')?.1.split_whitespace().skip(11);
    let mut next = || times.next()?.parse::<u32>().ok();
    Some(TICK * next()? + TICK * next()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_is_user_plus_kernel_time() {
        let stat = "7 (a) b) S 1 7 7 0 -1 4194560 900 11 12 13 250 50 14 15 20 0 3 0 99";
        assert_eq!(cpu_in(stat), Some(Duration::from_secs(3)));
    }
}
