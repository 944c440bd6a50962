//! One user's devices, merged.

use std::sync::Arc;

use tidings_protocol::{PresenceState, limits::CONNECTIONS_PER_USER};
use tidings_schema::Privacy;
use tokio::time::Instant;

pub struct Connection {
    pub gateway: u64,
    /// The gateway's session that last told of it.
    pub session: u64,
    pub id: u64,
    pub state: PresenceState,
    pub since: u64,
}

#[derive(Default)]
pub struct User {
    pub connections: Vec<Connection>,
    /// A closed connection counts until then, so that a quick reconnect shows nothing.
    lingering: Option<(PresenceState, Instant)>,
    pub last_seen: Option<u64>,
    /// Whether any gateway has told this owner of a connection.
    pub reported: bool,
    pub watching_gateways: Vec<u64>,
    /// `None` while it is being read. Nothing is shown meanwhile.
    pub privacy: Option<Arc<Privacy>>,
}

impl User {
    pub fn state(&self) -> PresenceState {
        let states = self.connections.iter().map(|connection| connection.state);
        states.chain(self.lingering.map(|(state, _)| state)).max().unwrap_or_default()
    }

    /// Adds or updates a connection. Returns the oldest one if that makes too many.
    pub fn connect(&mut self, connection: Connection) -> Option<Connection> {
        self.connections
            .retain(|known| (known.gateway, known.id) != (connection.gateway, connection.id));
        self.connections.reserve_exact(1);
        self.connections.push(connection);
        (self.lingering, self.reported) = (None, true);
        let oldest = (0..self.connections.len())
            .min_by_key(|at| (self.connections[*at].since, self.connections[*at].id))?;
        (self.connections.len() > CONNECTIONS_PER_USER).then(|| self.connections.remove(oldest))
    }

    /// Returns whether any connection was closed.
    pub fn disconnect(
        &mut self,
        is_closed: impl Fn(&Connection) -> bool,
        lingers_until: Instant,
    ) -> bool {
        let closed = self
            .connections
            .extract_if(.., |connection| is_closed(connection))
            .map(|connection| connection.state);
        let Some(state) = closed.max() else { return false };
        self.lingering =
            Some((self.lingering.map_or(state, |(earlier, _)| earlier.max(state)), lingers_until));
        true
    }

    /// Last seen only rises. Returns what it is now.
    pub fn seen_at(&mut self, unix_ms: u64) -> u64 {
        *self.last_seen.insert(self.last_seen.unwrap_or(0).max(unix_ms))
    }

    pub fn stop_lingering(&mut self, now: Instant) {
        self.lingering.take_if(|(_, until)| *until <= now);
    }

    pub fn is_of_interest(&self) -> bool {
        self.state() != PresenceState::Offline || !self.watching_gateways.is_empty()
    }
}
