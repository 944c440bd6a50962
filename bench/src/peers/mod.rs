//! The servers that are compared, and how to talk to each.

mod centrifugo;
mod external;
mod options;
mod protocol;
pub mod relay;
mod socket_io;
pub mod tidings;

use std::{rc::Rc, time::Duration};

use anyhow::Result;

pub use self::external::External;
pub use self::{
    options::{Bench, Kind, Options},
    protocol::{Parsed, Protocol},
};
use crate::{
    connection::{self, Socket},
    process::Process,
    report::Report,
    server::Server,
    shape::Shape,
};

/// A running server. Dropping it ends it.
pub enum Peer {
    Tidings(Box<Server>),
    External(Kind, Box<External>),
}

impl Peer {
    /// `flags` are for Tidings.
    pub async fn start(kind: Kind, bench: &Bench<'_>, flags: &[String]) -> Result<Self> {
        let external = External::reserve(bench)?;
        let command = match kind {
            Kind::Tidings => {
                return Ok(Self::Tidings(
                    Server::start(bench.server, flags, bench.time_limit).await?.into(),
                ));
            }
            Kind::Centrifugo => centrifugo::command(bench.peers, &external)?,
            Kind::SocketIo => socket_io::command(bench.peers, &external)?,
            Kind::Relay => relay::command(&external)?,
        };
        Ok(Self::External(kind, external.start(command).await?.into()))
    }

    /// Returns the server's protocol. For Tidings, this also creates the rooms.
    pub fn protocol(
        &self,
        shape: Shape,
        users: u32,
        keeps_history: bool,
        has_random_keys: bool,
    ) -> Result<Rc<dyn Protocol>> {
        Ok(match self {
            Self::Tidings(server) => {
                Rc::new(tidings::Tidings::with_rooms(server, shape, users, has_random_keys)?)
            }
            Self::External(Kind::Centrifugo, _) => {
                Rc::new(centrifugo::Centrifugo { keeps_history })
            }
            Self::External(Kind::SocketIo, _) => Rc::new(socket_io::SocketIo),
            Self::External(..) => Rc::new(relay::Relay),
        })
    }

    /// A socket for each user, which gets what is sent to them and to their room.
    pub async fn open(
        &self,
        shape: Shape,
        users: u32,
        keeps_history: bool,
        time_limit: Duration,
    ) -> Result<Vec<Socket>> {
        let open = async |user| {
            let room = shape.room(user);
            match self {
                Self::Tidings(server) => Ok(tidings::open(server, user).await?.0),
                Self::External(Kind::Centrifugo, peer) => {
                    centrifugo::Centrifugo { keeps_history }.open(peer, user, room).await
                }
                Self::External(Kind::SocketIo, peer) => socket_io::open(peer, user, room).await,
                Self::External(_, peer) => relay::open(peer, user, room).await,
            }
        };
        connection::open_all(users, time_limit, open).await
    }

    pub fn tidings(&self) -> Option<&Server> {
        if let Self::Tidings(server) = self { Some(server) } else { None }
    }

    pub fn process(&self) -> Result<Process> {
        match self {
            Self::Tidings(server) => server.process(),
            Self::External(_, peer) => peer.process(),
        }
    }

    /// The lines that every report starts with.
    pub fn report(&self, workload: &str) -> Report {
        match self {
            Self::Tidings(server) => server.report(workload),
            Self::External(kind, _) => {
                let mut report = Report::default();
                report.add("workload", workload);
                report.add("server", kind.name());
                report
            }
        }
    }

    /// Stops the server and returns the outcome. If the server had already exited, that error comes
    /// first, since it explains a broken socket better.
    pub async fn stop<T>(self, outcome: Result<T>) -> Result<T> {
        match self {
            Self::Tidings(mut server) => server.stop().await?,
            Self::External(_, mut peer) => crate::process::end(&mut peer.child).await?,
        }
        outcome
    }
}
