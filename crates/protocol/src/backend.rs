//! The backend API: the requests that only it has, and how any request is read from HTTP.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::DownloadableFile;
use crate::{
    Action, ConversationId, Error, ErrorCode, Invitation, Invite, JoinRule, Json, Kind, Name,
    Notify, PostRule, PublicProfile, Quota, Role, Settings, Tenant, UserId, answer,
    call::{Scope, Signature, requests, unknown_type},
    encoding::is_default,
    event::Message,
    json::parse_object,
    request::Request,
};

requests! {
    SystemRequest:
    /// Makes a conversation read-only for all but the system, or with `frozen: false` opens it again.
    System "conversation.freeze" ConversationFreeze { conversation: ConversationId; frozen: bool } -> answer::Done;
    /// Deletes a conversation with its history, for all its members.
    System "conversation.delete" ConversationDelete { conversation: ConversationId; } -> answer::Done;

    /// Lists all conversations, in no particular order. A page may be empty and still have a next.
    System "conversation.list_all" ConversationListAll {
        ; kind: Kind, tenant: Tenant, limit: usize, page_token: String
    } -> AllConversations;
    /// Gives the presence of up to 1,000 users.
    System "presence.get" PresenceGet {
        users: Vec<UserId>;
        /// Shows only what this user may see. Without it, privacy settings hide nothing.
        viewer: UserId
    } -> answer::Presences;
    /// Gives the unread totals of up to 1,000 users.
    System "unread.get" UnreadGet { users: Vec<UserId>; } -> Unreads;

    /// Tells whether a user is banned, has revoked tokens or is being erased.
    System "user.get" UserGet { user: UserId; } -> UserStatus;
    /// Closes the user's connections. They may connect again.
    System "user.kick" UserKick { user: UserId; } -> UserStatus;
    /// Closes the user's connections and refuses new ones.
    System "user.ban" UserBan {
        user: UserId;
        /// When the ban ends, in Unix milliseconds. Without it, it lasts until `user.unban`.
        until: u64
    } -> UserStatus;
    /// Ends a ban.
    System "user.unban" UserUnban { user: UserId; } -> UserStatus;
    /// Refuses every token of the user that was issued before the call, or that has no `iat`.
    System "user.revoke" UserRevoke { user: UserId; } -> UserStatus;
    /// Gives a page of all that is stored of a user.
    System "user.export" UserExport { user: UserId; page_token: String } -> Export;
    /// Begins to erase a user. `user.get` tells when it is done.
    System "user.erase" UserErase { user: UserId; } -> UserStatus;
    /// Tells whether a tenant is being erased.
    System "tenant.get" TenantGet { tenant: Tenant; } -> TenantStatus;
    /// Begins to erase a tenant, with all its users and conversations. `tenant.get` tells when it is done.
    System "tenant.erase" TenantErase { tenant: Tenant; } -> TenantStatus;
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AllConversations {
    pub conversations: Vec<ConversationSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConversationSummary {
    pub conversation: ConversationId,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The users of a direct conversation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<UserId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
    /// Left out for `invite`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub join: JoinRule,
    /// Left out for `members`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub post: PostRule,
    /// Whether this group is in the directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub listed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<Name>,

    /// How many members or followers it has.
    pub members: u64,
    pub last_seq: u64,
    /// The time of the last message, or else of its creation.
    pub active_at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TenantStatus {
    pub tenant: Tenant,
    pub erasing: bool,
    /// When the last erasure ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased_at: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unreads {
    /// In the order asked for.
    pub users: Vec<Unread>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Unread {
    pub user: UserId,
    /// The unread messages in all conversations that are not muted.
    pub unread_total: u64,
    /// The unread mentions in all conversations, muted ones too.
    #[serde(default)]
    pub mention_total: u64,
}

/// Whether a user is banned, has revoked tokens or is being erased.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
// Generated clients know it by this name.
#[schemars(rename = "Standing")]
pub struct UserStatus {
    pub user: UserId,
    pub banned: bool,
    /// Left out for a ban without an end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub banned_until: Option<u64>,
    /// Tokens issued before this time are refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_before: Option<u64>,
    pub erasing: bool,
    /// When the last erasure ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased_at: Option<u64>,
}

/// One page. Join the lists of all pages; a page may be empty and still have a next.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Export {
    /// Only on the first page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// What the user shows to others. Only on the first page, and left out if it is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub public_profile: Option<PublicProfile>,
    /// The conversations that the user is in, or left after writing or reacting.
    pub conversations: Vec<Participation>,
    /// What the user wrote, without others' reactions.
    pub messages: Vec<Message>,
    /// The files of this page's messages, and on the first page an uploaded avatar.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<DownloadableFile>,
    pub reactions: Vec<OwnReaction>,
    /// The open invitations to large groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invitations: Vec<Invitation>,
    /// The user's waiting requests to join groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub join_requests: Vec<OwnJoinRequest>,
    /// The threads that the user follows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<OwnThread>,
    /// The reports that the user has made, without the reported messages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<OwnReport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_page_token: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    #[serde(flatten)]
    pub status: UserStatus,
    pub settings: Settings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_seen: Option<u64>,
    pub devices: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub push_devices: Vec<crate::push::PushDevice>,
    pub contacts: Vec<UserId>,
    pub blocks: Vec<UserId>,
    /// The users and the conversations that are no longer suggested.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dismissed_users: Vec<UserId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dismissed_conversations: Vec<ConversationId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tier: Option<Name>,
    /// Only the overrides.
    pub quotas: BTreeMap<Action, Quota>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Participation {
    pub conversation: ConversationId,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Name>,
    /// Left out if the user has left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub membership: Option<OwnMembership>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub private_data: Option<Json>,
    /// The working invite links that the user has made.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invites: Vec<Invite>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnMembership {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<UserId>,
    pub role: Role,
    pub joined_at: u64,
    pub delivered_seq: u64,
    pub read_seq: u64,
    pub muted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub archived: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notify: Option<Notify>,
    /// When the user last cleared the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared_at: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timed_out: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnReaction {
    pub conversation: ConversationId,
    pub seq: u64,
    pub reaction: Name,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnJoinRequest {
    pub conversation: ConversationId,
    pub at: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnThread {
    pub conversation: ConversationId,
    pub thread_seq: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OwnReport {
    pub conversation: ConversationId,
    pub seq: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub at: u64,
}

/// The body of `POST /v1/api/TYPE`.
pub enum HttpCall {
    /// A request that clients have too, made as its `actor` or, without one, as the system.
    Shared(Option<UserId>, Request),
    System(SystemRequest),
}

pub fn signatures() -> impl Iterator<Item = &'static Signature> {
    Request::SIGNATURES.iter().chain(SystemRequest::SIGNATURES)
}

impl HttpCall {
    /// Unlike on a WebSocket, an unknown field is an error: a misspelt `actor` would act as the system.
    pub fn parse(r#type: &str, body: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Acting {
            #[serde(default, deserialize_with = "crate::names::not_null")]
            actor: Option<UserId>,
        }

        let Signature { scope, fields, .. } = signatures()
            .find(|signature| signature.r#type == r#type)
            .ok_or_else(|| Error { code: ErrorCode::NotFound, ..unknown_type(r#type) })?;
        if *scope == Scope::Connection {
            let message = format!("`{type}` is about a connection, so it needs a WebSocket");
            return Err(ErrorCode::NotFound.because(message).at("type"));
        }
        let is_known =
            |name: &str| fields.contains(&name) || (name == "actor" && *scope != Scope::System);
        let names: BTreeMap<String, IgnoredAny> = parse_object(body)?;
        if let Some(name) = names.keys().find(|name| !is_known(name)) {
            let name = format!("{name:.64}");
            return Err(Error::bad_field(&name, format!("`{type}` has no field {name:?}")));
        }
        if *scope == Scope::System {
            return SystemRequest::parse(r#type, body).map(Self::System);
        }
        let (request, Acting { actor }) = (Request::parse(r#type, body)?, parse_object(body)?);
        if *scope == Scope::User && actor.is_none() {
            return Err(Error::bad_field("actor", format!("`{type}` needs an `actor`")));
        }
        Ok(Self::Shared(actor, request))
    }
}
