//! What happened, as it arrives in an `events` frame.

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{ConversationId, EventId, Json, Name, Settings, UserId, frame::type_of};

macro_rules! events {
    ($($type:literal $variant:ident($fields:ty),)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(tag = "type")]
        pub enum Event {
            $(#[serde(rename = $type)] $variant($fields),)*
            /// A type from a newer server.
            #[serde(untagged)]
            Unknown(Json),
        }

        impl Event {
            pub const TYPES: &[&str] = &[$($type),*];

            pub fn id(&self) -> Option<EventId> {
                match self {
                    $(Self::$variant(event) => Some(event.id),)*
                    Self::Unknown(_) => None,
                }
            }

            // By hand, because serde cannot read raw JSON inside an internally tagged enum.
            fn from_json(json: Json) -> serde_json::Result<Self> {
                match type_of(json.text())?.as_ref() {
                    $($type => serde_json::from_str(json.text()).map(Self::$variant),)*
                    _ => Ok(Self::Unknown(json)),
                }
            }
        }
    };
}

events! {
    "message" Message(Message),
    "contact" Contact(Relation),
    "settings" Settings(SettingsChanged),
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: EventId,
    pub conversation: ConversationId,
    pub seq: u64,
    pub from: UserId,
    /// In a direct conversation, the other user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "Json::present")]
    pub body: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to_seq: Option<u64>,
    pub at: u64,
}

/// A user was put on one of the reader's lists, or taken off it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    pub id: EventId,
    pub user: UserId,
    pub on: bool,
    pub at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsChanged {
    pub id: EventId,
    pub settings: Settings,
    pub at: u64,
}
