//! Which servers can be run, and the settings that every workload gets.

use std::{path::PathBuf, time::Duration};

use crate::server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Tidings,
    Centrifugo,
    SocketIo,
    Relay,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tidings => "Tidings",
            Self::Centrifugo => "Centrifugo",
            Self::SocketIo => "Socket.IO",
            Self::Relay => "bare relay",
        }
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// Centrifugo's binary; `bench/run` installs it
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_CENTRIFUGO")]
    pub centrifugo: Option<PathBuf>,
    /// The Socket.IO server's script, with its packages installed; `bench/run` gives it
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_SOCKET_IO")]
    pub socket_io: Option<PathBuf>,
}

impl Options {
    pub fn has(&self, kind: Kind) -> bool {
        match kind {
            Kind::Centrifugo => self.centrifugo.is_some(),
            Kind::SocketIo => self.socket_io.is_some(),
            Kind::Tidings | Kind::Relay => true,
        }
    }
}

/// What every workload is run with.
pub struct Bench<'a> {
    pub server: &'a server::Options,
    pub peers: &'a Options,
    pub time_limit: Duration,
}
