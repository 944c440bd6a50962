//! The servers that are compared, and how to talk to each.

mod centrifugo;
mod foreign;
pub mod relay;
mod socket_io;
pub mod tidings;

use std::{path::PathBuf, rc::Rc, time::Duration};

use anyhow::Result;
use tokio_tungstenite::tungstenite::Message;

use self::foreign::Foreign;
use crate::{
    connection::{self, Socket},
    load::Shape,
    process::Process,
    report::Report,
    server::{self, Server},
    wire::User,
};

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
    centrifugo: Option<PathBuf>,
    /// The Socket.IO server's script, with its packages installed; `bench/run` gives it
    #[arg(long, global = true, value_name = "PATH", env = "BENCH_SOCKET_IO")]
    socket_io: Option<PathBuf>,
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
    pub patience: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum To {
    User(User),
    Room(u32),
}

/// What a frame says besides the bodies in it.
#[derive(Default)]
pub struct Heard {
    /// Sends that it answers. Every server answers them in order.
    pub accepted: usize,
    pub pong: Option<Message>,
}

pub trait Dialect {
    fn send(&self, number: u64, to: To, body: &str) -> Message;

    /// Fails for a refusal.
    fn hear(&self, frame: &[u8]) -> Result<Heard>;

    /// Whether the sender gets a copy.
    fn echoes(&self, to: To) -> bool;

    /// The frame that acknowledges this one, for a server that wants it.
    fn acknowledge(&self, _frame: &[u8]) -> Option<Message> {
        None
    }
}

/// A running server. Dropping it ends it.
pub enum Peer {
    Tidings(Box<Server>),
    Foreign(Kind, Box<Foreign>),
}

impl Peer {
    /// `flags` are for Tidings.
    pub async fn start(kind: Kind, bench: &Bench<'_>, flags: &[String]) -> Result<Self> {
        let foreign = Foreign::reserve(bench)?;
        let command = match kind {
            Kind::Tidings => {
                return Ok(Self::Tidings(
                    Server::start(bench.server, flags, bench.patience).await?.into(),
                ));
            }
            Kind::Centrifugo => centrifugo::command(bench.peers, &foreign)?,
            Kind::SocketIo => socket_io::command(bench.peers, &foreign)?,
            Kind::Relay => relay::command(&foreign)?,
        };
        Ok(Self::Foreign(kind, foreign.start(command).await?.into()))
    }

    /// Makes the rooms.
    pub fn dialect(
        &self,
        shape: Shape,
        users: u32,
        keeps_history: bool,
        has_random_keys: bool,
    ) -> Result<Rc<dyn Dialect>> {
        Ok(match self {
            Self::Tidings(server) => {
                Rc::new(tidings::Tidings::with_rooms(server, shape, users, has_random_keys)?)
            }
            Self::Foreign(Kind::Centrifugo, _) => Rc::new(centrifugo::Centrifugo { keeps_history }),
            Self::Foreign(Kind::SocketIo, _) => Rc::new(socket_io::SocketIo),
            Self::Foreign(..) => Rc::new(relay::Relay),
        })
    }

    /// A socket for each user, which gets what is sent to them and to their room.
    pub async fn open(
        &self,
        shape: Shape,
        users: u32,
        keeps_history: bool,
        patience: Duration,
    ) -> Result<Vec<Socket>> {
        let open = async |user| {
            let room = shape.room(user);
            match self {
                Self::Tidings(server) => Ok(tidings::open(server, user).await?.0),
                Self::Foreign(Kind::Centrifugo, peer) => {
                    centrifugo::Centrifugo { keeps_history }.open(peer, user, room).await
                }
                Self::Foreign(Kind::SocketIo, peer) => socket_io::open(peer, user, room).await,
                Self::Foreign(_, peer) => relay::open(peer, user, room).await,
            }
        };
        connection::open_all(users, patience, open).await
    }

    pub fn tidings(&self) -> Option<&Server> {
        if let Self::Tidings(server) = self { Some(server) } else { None }
    }

    pub fn process(&self) -> Result<Process> {
        match self {
            Self::Tidings(server) => server.process(),
            Self::Foreign(_, peer) => peer.process(),
        }
    }

    /// The lines that every report starts with.
    pub fn report(&self, workload: &str) -> Report {
        match self {
            Self::Tidings(server) => server.report(workload),
            Self::Foreign(kind, _) => {
                let mut report = Report::default();
                report.add("workload", workload);
                report.add("server", kind.name());
                report
            }
        }
    }

    /// Passes on the outcome, unless the server has ended: that explains a broken socket better.
    pub async fn stop<T>(self, outcome: Result<T>) -> Result<T> {
        match self {
            Self::Tidings(mut server) => server.stop().await?,
            Self::Foreign(_, mut peer) => crate::process::end(&mut peer.child).await?,
        }
        outcome
    }
}
