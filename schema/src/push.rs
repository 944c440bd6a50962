//! What is stored for push notifications: devices, and what each was last sent.

use serde::{Deserialize, Serialize};
use tidings_protocol::{
    EventId, Name, UserId,
    push::{PushDevice, PushOutcome, PushProvider, PushResult},
};

use crate::{access::Access, ids::digest};

/// Where a device is reached. It has no `Debug`, because a token must not reach a log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Address {
    Apns {
        /// In lower-case hex.
        token: String,
        /// The app's bundle id.
        topic: String,
        is_sandbox: bool,
    },
    Fcm {
        token: String,
        project: String,
    },
    WebPush {
        /// A normalized URL.
        endpoint: String,
        /// An uncompressed point of P-256.
        public_key: Vec<u8>,
        auth_secret: [u8; 16],
    },
}

impl Address {
    pub fn provider(&self) -> PushProvider {
        match self {
            Self::Apns { .. } => PushProvider::Apns,
            Self::Fcm { .. } => PushProvider::Fcm,
            Self::WebPush { .. } => PushProvider::Webpush,
        }
    }

    /// The token, or the subscription's endpoint.
    pub fn token(&self) -> &str {
        match self {
            Self::Apns { token, .. } | Self::Fcm { token, .. } => token,
            Self::WebPush { endpoint, .. } => endpoint,
        }
    }

    pub fn digest(&self) -> [u8; 16] {
        digest(&[self.token().as_bytes()])
    }
}

/// Names one user's registration of one token.
pub type DeviceId = [u8; 16];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: DeviceId,
    pub name: Name,
    pub address: Address,
    /// When it was last registered.
    pub registered_at: u64,
    /// The user's `revoked_before` at that time. Comparing the two needs no clock.
    pub revoked_before: u64,
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Device").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Device {
    pub fn new(user: &UserId, name: Name, address: Address, access: &Access, now_ms: u64) -> Self {
        let id = digest(&[user.as_bytes(), &address.digest()]);
        Self { id, name, address, registered_at: now_ms, revoked_before: access.revoked_before }
    }

    /// Whether its badge can be set without a notification.
    pub fn has_badge(&self) -> bool {
        self.address.provider() != PushProvider::Webpush
    }

    /// A revocation or an erasure ends every earlier registration.
    pub fn is_revoked(&self, access: &Access) -> bool {
        self.revoked_before < access.revoked_before
    }

    pub fn to_wire(&self, last: Option<LastOutcome>) -> PushDevice {
        let (app, sandbox) = match &self.address {
            Address::Apns { topic, is_sandbox, .. } => (Some(topic.clone()), *is_sandbox),
            Address::Fcm { project, .. } => (Some(project.clone()), false),
            Address::WebPush { .. } => (None, false),
        };
        PushDevice {
            device: self.name.clone(),
            provider: self.address.provider(),
            app,
            sandbox,
            registered_at: self.registered_at,
            token: None,
            last: last.map(LastOutcome::to_wire),
        }
    }
}

/// A user's devices, in the order in which they were last registered.
pub type Devices = Vec<Device>;

/// The private key that signs Web Push requests, in PKCS #8.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WebPushKey(pub Vec<u8>);

impl std::fmt::Debug for WebPushKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("WebPushKey")
    }
}

/// Stands for a user in the change log, which holds no names. It leads to them only while they have a device.
pub fn user_digest(user: &UserId) -> [u8; 16] {
    digest(&[b"push", user.as_bytes()])
}

/// What became of a device's last notification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastOutcome {
    pub at: u64,
    pub result: PushResult,
    pub message: Option<EventId>,
    pub reason: Option<String>,
}

impl LastOutcome {
    /// A device's last badge is kept as long.
    pub const KEPT_MS: u64 = 30 * 86_400_000;

    pub fn to_wire(self) -> PushOutcome {
        let Self { at, result, message, reason } = self;
        PushOutcome { at, result, message, reason }
    }
}

/// The last notification of one conversation that a device was sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown {
    /// The token's digest leads to the user, so that this row needs no name.
    pub token: [u8; 16],
    pub seq: u64,
    /// The last mention among the messages that it has stood for.
    pub mention: Option<u64>,
    pub thread_seq: Option<u64>,
    /// The messages that were finished up to this event need no further notification.
    pub through: EventId,
    pub sent_at: u64,
    /// When the device was last made to sound for this conversation.
    pub sounded_at: u64,
    /// The row stays after it is cleared, so that a repeated job does not notify again.
    pub is_cleared: bool,
    /// When it was last cleared, no message up to here was left to show.
    pub cleared_seq: u64,
}

impl Shown {
    /// A notification that is older than this is no longer cleared.
    pub const KEPT_MS: u64 = 7 * 86_400_000;
}
