//! What an app receives.

use std::time::Duration;

use tidings_protocol::{
    ConversationId, Delta, Occupancy, Presence, PublicProfile,
    answer::Welcome,
    event::Event,
    frame::{Signal, Typing},
};

use crate::Error;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Update {
    /// Each event comes once and in order, across reconnects. The user's own messages come too.
    Event(Event),
    /// The state of a watched user or a contact. It comes again after a reconnect.
    Presence(Presence),
    /// Someone is writing. Show it for five seconds; it is not stored, and may be lost.
    Typing(Typing),
    /// Data from another member. It is not stored, and may be lost.
    Signal(Signal),
    /// New text of an open message. [`Delta::apply_to`] adds it to the text so far.
    Delta(Delta),
    /// A watched user's, a contact's or the user's own profile has changed. The watched ones come
    /// again after a reconnect.
    Profile(PublicProfile),
    /// Who is online in a watched conversation.
    Occupancy(Occupancy),
    /// Events are missing for good, as when they `expired` or the server's data was `rewound`.
    /// Reload what the app shows.
    Reset {
        reason: String,
    },
    Connected(Welcome),
    /// The backlog has been delivered, and events are now live.
    Synced,
    /// The connection or an attempt at one failed. The client tries again by itself.
    Disconnected {
        cause: Error,
        retry_in: Duration,
    },
    /// Sends have hit the rate limit and continue at that rate. This comes once until the queue
    /// empties.
    Throttled {
        retry_after: Duration,
        queued: usize,
    },
    /// A new connection watches this conversation again. Its events in between are missing unless
    /// the user is a member, so reload what the app shows of it.
    WatchRestored(ConversationId),
    /// A new connection may no longer watch this conversation, for example because it was deleted.
    WatchLost {
        conversation: ConversationId,
        cause: Error,
    },
    /// Refreshing the token or restoring watches failed. The connection goes on.
    Problem(Error),
    /// The last update: the client has given up, and every call fails with this error.
    Closed(Error),
}
