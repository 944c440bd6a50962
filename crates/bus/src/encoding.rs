//! What can be sent between nodes, and how it becomes bytes.
//!
//! Messages grow as stored records do: see [`tidings_schema::format`]. A sender may fill a new
//! field, or use a new variant, only once [`crate::Bus::common_format`] has reached its version.

use serde::{Serialize, de::DeserializeOwned};
pub(crate) use tidings_schema::format::encode_message as encode;
use tidings_schema::format::{self, BASELINE, Unreadable};

pub trait Request: Serialize + DeserializeOwned + Send + 'static {
    const SERVICE: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

pub trait Topic: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    /// How many may wait for each subscriber.
    const BACKLOG: usize;
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let too_old = bytes.first().filter(|version| **version < BASELINE);
    if let Some(version) = too_old {
        return Err(format!("a message of version {version}, which is too old: upgrade that node"));
    }
    format::decode(bytes).map_err(|cause| match cause {
        Unreadable::Newer(version) => {
            format!("a message of version {version}, which is too new: upgrade this node")
        }
        Unreadable::Damaged => "a damaged message".into(),
    })
}

/// Logs and drops a message that cannot be read. Its sender times out, or the gap is noticed later.
pub(crate) fn decode_or_log<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    decode(bytes).inspect_err(|what| tracing::error!("another node sent {what}")).ok()
}
