//! The public contract: what travels on the WebSocket and the admin API. See `docs/protocol.md`.
//!
//! Records hold this crate's plain enums, `Quota`, `Sent` and `Marked` by position, not by name.

pub mod admin;
pub mod answer;
mod attachment;
pub mod backend;
mod call;
pub mod close;
mod conversation;
pub mod describe;
mod discovery;
mod encoding;
mod error;
pub mod event;
pub mod frame;
mod history;
mod json;
mod kinds;
pub mod limits;
mod mentions;
mod moderation;
mod named;
mod names;
mod portable;
mod profile;
pub mod push;
mod quota;
pub mod request;
mod room;
pub mod search;
mod stream;
pub mod tenant;
mod thread;
mod user;
pub mod webhook;

pub use attachment::{Attachment, AttachmentId, Download, DownloadableFile, safe_file_name};
pub use conversation::{Channel, Conversation, Invitation, Member};
pub use discovery::{DirectoryOrder, Listed, Suggestion, SuggestionKind, SuggestionReason};
pub use error::{Error, ErrorCode};
pub use history::{HistoryChange, HistoryChangeKind};
pub use json::Json;
pub use kinds::{History, Kind, Notify, Role};
pub use mentions::Mentions;
pub use moderation::{Report, Resolution, Restriction, RestrictionKind};
pub use named::check_length;
pub use names::{ConversationId, EventId, Name, UserId};
pub use portable::sanitized as sanitized_json;
pub use profile::PublicProfile;
pub use quota::{Action, Quota, Rate, parse_amount};
pub use room::{Invite, JoinRequest, JoinRequestState, JoinRule, Occupancy, PostRule};
pub use stream::{Delta, StopReason, TextBody};
pub use tenant::Tenant;
pub use thread::{FollowedThread, Thread};
pub use user::{Presence, PresenceState, ReachableBy, Settings, Visibility};
