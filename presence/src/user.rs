//! One user's presence, merged from all their connections.

use std::sync::Arc;

use tidings_protocol::{PresenceState, limits::CONNECTIONS_PER_USER};
use tidings_schema::Privacy;
use tokio::time::Instant;

pub struct Connection {
    pub gateway: u64,
    /// The gateway's session that last reported this connection.
    pub session: u64,
    pub id: u64,
    pub state: PresenceState,
    pub since: u64,
}

#[derive(Default)]
pub struct User {
    pub connections: Vec<Connection>,
    /// A closed connection's state, and the end of its grace period. The state counts until then, so
    /// that watchers do not see a quick reconnect.
    grace_period: Option<(PresenceState, Instant)>,
    pub last_seen: Option<u64>,
    /// Whether any gateway has reported a connection of this user to this owner.
    pub reported: bool,
    pub watching_gateways: Vec<u64>,
    /// `None` while the settings are loading. The user's presence is not sent meanwhile.
    pub privacy: Option<Arc<Privacy>>,
}

impl User {
    pub fn state(&self) -> PresenceState {
        let states = self.connections.iter().map(|connection| connection.state);
        states.chain(self.grace_period.map(|(state, _)| state)).max().unwrap_or_default()
    }

    /// Adds or updates a connection. If that makes too many, removes and returns the oldest.
    pub fn connect(&mut self, connection: Connection) -> Option<Connection> {
        self.connections
            .retain(|known| (known.gateway, known.id) != (connection.gateway, connection.id));
        self.connections.reserve_exact(1);
        self.connections.push(connection);
        (self.grace_period, self.reported) = (None, true);
        let oldest = (0..self.connections.len())
            .min_by_key(|at| (self.connections[*at].since, self.connections[*at].id))?;
        (self.connections.len() > CONNECTIONS_PER_USER).then(|| self.connections.remove(oldest))
    }

    /// Returns whether any connection was closed.
    pub fn disconnect(
        &mut self,
        is_closed: impl Fn(&Connection) -> bool,
        grace_ends: Instant,
    ) -> bool {
        let closed = self
            .connections
            .extract_if(.., |connection| is_closed(connection))
            .map(|connection| connection.state);
        let Some(state) = closed.max() else { return false };
        self.grace_period =
            Some((self.grace_period.map_or(state, |(earlier, _)| earlier.max(state)), grace_ends));
        true
    }

    /// Raises the last-seen time, which never falls, and returns it.
    pub fn seen_at(&mut self, unix_ms: u64) -> u64 {
        *self.last_seen.insert(self.last_seen.unwrap_or(0).max(unix_ms))
    }

    pub fn end_grace_period(&mut self, now: Instant) {
        self.grace_period.take_if(|(_, until)| *until <= now);
    }

    /// A user who is offline and unwatched is dropped from memory.
    pub fn is_present_or_watched(&self) -> bool {
        self.state() != PresenceState::Offline || !self.watching_gateways.is_empty()
    }
}
