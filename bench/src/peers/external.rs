//! Another server's process, on loopback.

use std::{
    ffi::OsString,
    net::{Ipv4Addr, TcpListener},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rand::distr::{Alphanumeric, SampleString};
use tempfile::TempDir;
use tokio::{
    net::TcpStream,
    process::Child,
    time::{sleep, timeout},
};

use super::options::Bench;
use crate::{cores, process::Process};

pub struct External {
    pub child: Option<Child>,
    pub port: u16,
    pub secret: String,
    pub folder: TempDir,
    core: Option<u32>,
    time_limit: Duration,
}

impl External {
    pub fn reserve(bench: &Bench) -> Result<Self> {
        Ok(Self {
            child: None,
            port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(),
            secret: Alphanumeric.sample_string(&mut rand::rng(), 48),
            folder: TempDir::new()?,
            core: bench.server.core()?,
            time_limit: bench.time_limit,
        })
    }

    /// `line` is the program and its arguments.
    pub async fn start(mut self, line: Vec<OsString>) -> Result<Self> {
        let mut command = cores::command(self.core, &line[0]);
        // The shell's settings may belong to a real deployment.
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
            .args(&line[1..])
            .env("NODE_ENV", "production")
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let child = self.child.insert(
            command
                .kill_on_drop(true)
                .spawn()
                .with_context(|| format!("cannot run {:?}", line[0]))?,
        );
        let listening = async {
            while TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await.is_err() {
                ensure!(child.try_wait()?.is_none(), "{:?} ended before it listened", line[0]);
                sleep(Duration::from_millis(20)).await;
            }
            Ok(())
        };
        timeout(self.time_limit, listening).await.context("the server did not start")??;
        Ok(self)
    }

    pub fn url(&self, path: &str) -> String {
        format!("ws://127.0.0.1:{}{path}", self.port)
    }

    pub fn process(&self) -> Result<Process> {
        Process::of(&self.child)
    }
}
