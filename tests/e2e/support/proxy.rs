//! A TCP proxy that misbehaves on request.

use std::{
    io::{ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, Weak},
    thread,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Traffic {
    Forward,
    /// Nothing passes in either direction, not even the end of a connection.
    Discard,
    /// Requests reach the server, and what it sends is lost.
    DropAnswers,
}

/// Stops when dropped.
pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    traffic: Traffic,
    idle_limit: Duration,
    /// Counts the calls of `cut`. A connection ends when this changes.
    cuts: u64,
    connections: usize,
}

impl Proxy {
    pub fn to(server: SocketAddr) -> Self {
        Self::to_each(vec![server])
    }

    /// Takes the servers in turn, whether or not they are ready.
    pub fn to_each(servers: Vec<SocketAddr>) -> Self {
        let mut servers = servers.into_iter().cycle();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let state =
            State { traffic: Traffic::Forward, idle_limit: Duration::MAX, cuts: 0, connections: 0 };
        let proxy = Self { address: listener.local_addr().unwrap(), state: Arc::new(state.into()) };
        let state = Arc::downgrade(&proxy.state);
        thread::spawn(move || {
            while let Some(state) = state.upgrade() {
                match listener.accept() {
                    Ok((client, _)) => Pipe::start(client, servers.next().unwrap(), &state),
                    Err(_) => thread::sleep(POLL),
                }
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("ws://{}/v1/ws", self.address)
    }

    /// Applies to open connections and to later ones.
    pub fn set(&self, traffic: Traffic) {
        self.state.lock().unwrap().traffic = traffic;
    }

    /// Ends a connection on which the server has sent nothing for this long, as nginx does.
    pub fn limit_idle(&self, limit: Duration) {
        self.state.lock().unwrap().idle_limit = limit;
    }

    /// Ends the open connections, and forwards later ones.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.cuts += 1;
        state.traffic = Traffic::Forward;
    }

    /// How many connections have reached the server so far.
    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().connections
    }
}

/// One direction of a connection.
struct Pipe {
    from: TcpStream,
    to: TcpStream,
    from_server: bool,
    cuts: u64,
    state: Weak<Mutex<State>>,
}

impl Pipe {
    fn start(client: TcpStream, server: SocketAddr, state: &Arc<Mutex<State>>) {
        let Ok(server) = TcpStream::connect(server) else { return };
        let mut locked = state.lock().unwrap();
        locked.connections += 1;
        for (from, to, from_server) in [(&client, &server, false), (&server, &client, true)] {
            from.set_nonblocking(false).unwrap();
            from.set_nodelay(true).unwrap();
            from.set_read_timeout(Some(POLL)).unwrap();
            let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            let pipe =
                Self { from, to, from_server, cuts: locked.cuts, state: Arc::downgrade(state) };
            thread::spawn(move || pipe.copy());
        }
    }

    fn copy(mut self) {
        let (mut chunk, mut read_at) = ([0; 16 * 1024], Instant::now());
        loop {
            let read = self.from.read(&mut chunk).map_err(|error| error.kind());
            if read.is_ok() {
                read_at = Instant::now();
            }
            let Some(traffic) = self.traffic(read_at.elapsed()) else { break };
            let passes = traffic == Traffic::Forward
                || (traffic == Traffic::DropAnswers && !self.from_server);
            match read {
                Ok(length @ 1..) if passes && self.to.write_all(&chunk[..length]).is_err() => break,
                Ok(1..)
                | Err(ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                _ if traffic == Traffic::Discard => thread::sleep(POLL),
                _ => break,
            }
        }
        let _ = self.from.shutdown(Shutdown::Both);
        let _ = self.to.shutdown(Shutdown::Both);
    }

    /// `None` when the connection is to end.
    fn traffic(&self, idle: Duration) -> Option<Traffic> {
        let state = self.state.upgrade()?;
        let state = state.lock().unwrap();
        let too_idle = self.from_server && idle > state.idle_limit;
        (state.cuts == self.cuts && !too_idle).then_some(state.traffic)
    }
}
