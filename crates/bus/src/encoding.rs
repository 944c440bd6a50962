//! What can be sent between nodes, and how it becomes bytes.

use bytes::Bytes;
use serde::{Serialize, de::DeserializeOwned};

/// The first byte of every message between processes. Nodes that differ in it do not form a cluster.
pub const MESSAGE_VERSION: u8 = 2;

pub trait Request: Serialize + DeserializeOwned + Send + 'static {
    const SERVICE: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

pub trait Topic: Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &'static str;
    /// How many may wait for each subscriber.
    const BACKLOG: usize;
}

pub(crate) fn encode(message: &impl Serialize) -> Bytes {
    postcard::to_extend(message, vec![MESSAGE_VERSION])
        .expect("messages have no sequence of unknown length")
        .into()
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes.split_first() {
        Some((&MESSAGE_VERSION, message)) => {
            postcard::from_bytes(message).map_err(|cause| format!("a damaged message: {cause}"))
        }
        Some((version, _)) => Err(format!(
            "a message of version {version}, not {MESSAGE_VERSION}: run one release on all nodes"
        )),
        None => Err("an empty message".into()),
    }
}

/// For messages that can only be passed over; their senders time out or notice the gap.
pub(crate) fn decode_or_log<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    decode(bytes).inspect_err(|what| tracing::error!("another node sent {what}")).ok()
}
