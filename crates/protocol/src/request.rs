//! What a client sends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::call::{Call, Scope, Signature};
use crate::{
    AttachmentId, ConversationId, DirectoryOrder, Error, ErrorCode, History, JoinRule, Json,
    Mentions, Name, Notify, PostRule, PresenceState, ReachableBy, Role, SuggestionKind, Tenant,
    UserId, Visibility, answer,
    call::requests,
    json::parse_object,
    push::{PushProvider, PushSubscription},
    search::{Has, SearchOrder, SearchResults},
};

requests! {
    Request:
    /// Authenticates the connection, and says where its events resume.
    Connection "hello" Hello { token: String; device: Name, cursor: String, start: Start, presence: PresenceState } -> answer::Welcome;
    /// Saves a cursor for this device.
    Connection "ack" Ack { cursor: String; } -> answer::Done;
    /// Replaces the token with a newer one of the same user.
    Connection "token.refresh" TokenRefresh { token: String; } -> answer::Refreshed;

    /// Sends a message. Name the conversation with either `conversation` or `to`.
    Anyone "message.send" MessageSend {
        body: Json; conversation: ConversationId, to: UserId, key: Name, after_key: Name, reply_to_seq: u64,
        /// The sender has read only this far, so later messages stay unread.
        read_seq: u64,
        /// Makes it a reply in the thread of this message.
        thread_seq: u64,
        mentions: Mentions,
        /// Leaves the message open, so that `message.append` can add to its `body.text`.
        streaming: bool,
        /// Files that are uploaded or forwarded, and not yet sent.
        attachments: Vec<AttachmentId>
    } -> answer::Sent;
    /// Reads a page of the history.
    Anyone "message.list" MessageList {
        ; conversation: ConversationId, to: UserId, before_seq: u64, after_seq: u64, around_seq: u64, limit: usize,
        /// Also gives who joined, left or renamed.
        changes: bool,
        /// Gives only the replies to this message.
        thread_seq: u64,
        /// Leaves out all replies.
        top_level: bool
    } -> answer::Messages;
    /// Reads single messages, such as those that others quote.
    Anyone "message.get" MessageGet { seqs: Vec<u64>; conversation: ConversationId, to: UserId } -> answer::FoundMessages;
    /// Finds messages by their words, in all of the user's conversations or in the one that is named.
    Anyone "message.search" MessageSearch {
        query: String; conversation: ConversationId, to: UserId,
        /// Only this user's messages.
        from: UserId,
        /// Only messages whose `at` is below this.
        before: u64,
        /// Only messages whose `at` is above this.
        after: u64,
        has: Has, sort: SearchOrder, limit: usize, page_token: String
    } -> SearchResults;
    /// Replaces a message's body. Its mentions stay, unless new ones are given.
    Anyone "message.edit" MessageEdit {
        seq: u64, body: Json; conversation: ConversationId, to: UserId, mentions: Mentions
    } -> answer::Revised;
    /// Deletes a message, which keeps its `seq`.
    Anyone "message.delete" MessageDelete { seq: u64; conversation: ConversationId, to: UserId } -> answer::Revised;
    /// Adds a reaction, or with `on: false` takes it back.
    User "message.react" MessageReact {
        seq: u64, reaction: Name; conversation: ConversationId, to: UserId, on: bool
    } -> answer::Revised;
    /// Marks messages as delivered or read.
    User "receipt.mark" ReceiptMark {
        ; conversation: ConversationId, to: UserId, delivered_seq: u64, read_seq: u64,
        /// Applies `read_seq` to this thread, and not to the conversation.
        thread_seq: u64
    } -> answer::Marked;
    /// Tells the other members that the user is typing.
    User "typing" Typing { ; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Sends data to the other members who are online. It is never stored.
    Anyone "signal" Signal { data: Json; conversation: ConversationId, to: UserId } -> answer::Done;

    /// Begins an upload. Send the bytes to `upload_url`, and then name the attachment in `message.send`.
    Anyone "attachment.create" AttachmentCreate {
        name: String, size: u64; conversation: ConversationId, to: UserId, content_type: String,
        /// In place of a conversation: the file is a picture for `profile.set`.
        avatar: bool
    } -> answer::Upload;
    /// Makes a message's file ready to be sent in another conversation, named by `into` or `into_user`.
    Anyone "attachment.forward" AttachmentForward {
        seq: u64, attachment: AttachmentId; conversation: ConversationId, to: UserId, into: ConversationId, into_user: UserId
    } -> answer::Forwarded;
    /// Gives short-lived URLs for a message's file.
    Anyone "attachment.get" AttachmentGet {
        seq: u64, attachment: AttachmentId; conversation: ConversationId, to: UserId
    } -> crate::Download;

    /// Lists the threads that the user follows, latest reply first.
    User "thread.list" ThreadList {
        ; conversation: ConversationId, to: UserId, unread: bool, limit: usize, page_token: String
    } -> answer::Threads;
    /// Follows a thread, or with `on: false` stops.
    User "thread.follow" ThreadFollow { thread_seq: u64; conversation: ConversationId, to: UserId, on: bool } -> answer::Done;
    /// Lists the messages that mention the user, newest first.
    User "mention.list" MentionList {
        ; conversation: ConversationId, to: UserId, limit: usize, page_token: String
    } -> answer::Feed;
    /// Pins a message, or with `on: false` unpins it.
    Anyone "message.pin" MessagePin { seq: u64; conversation: ConversationId, to: UserId, on: bool } -> answer::Revised;
    /// Lists the pinned messages, last pinned first.
    Anyone "pin.list" PinList {
        ; conversation: ConversationId, to: UserId, limit: usize, page_token: String
    } -> answer::Pins;

    /// Adds text to an open message. `offset` is the length of its text so far, in UTF-8 bytes.
    Anyone "message.append" MessageAppend {
        seq: u64, offset: u64, text: String; conversation: ConversationId, to: UserId
    } -> answer::Appended;
    /// Closes one's own open message. A `body` replaces what was streamed.
    Anyone "message.finish" MessageFinish {
        seq: u64; conversation: ConversationId, to: UserId, #[serde(deserialize_with = "Json::present")] body: Json
    } -> answer::Revised;
    /// Closes anybody's open message, with the text that it has.
    Anyone "message.stop" MessageStop { seq: u64; conversation: ConversationId, to: UserId } -> answer::Revised;

    /// Reports a message to the conversation's admins and the backend.
    Anyone "message.report" MessageReport {
        seq: u64; conversation: ConversationId, to: UserId, reason: String
    } -> answer::Reported;
    /// Lists the open reports, newest first. Only the system may leave out the conversation.
    Anyone "report.list" ReportList {
        ; conversation: ConversationId, to: UserId,
        /// Gives the resolved reports instead.
        resolved: bool,
        limit: usize, page_token: String, tenant: Tenant
    } -> answer::Reports;
    /// Resolves all open reports of a message.
    Anyone "report.resolve" ReportResolve {
        seq: u64; conversation: ConversationId, to: UserId, reason: String
    } -> answer::Resolved;
    /// Keeps users from writing in a conversation.
    Anyone "member.timeout" MemberTimeout {
        users: Vec<UserId>; conversation: ConversationId, to: UserId,
        /// In Unix milliseconds. Without it, the timeout lasts until `member.unban`.
        until: u64
    } -> answer::Done;
    /// Removes users from a conversation, and keeps them out.
    Anyone "member.ban" MemberBan {
        users: Vec<UserId>; conversation: ConversationId, to: UserId,
        /// In Unix milliseconds. Without it, the ban lasts until `member.unban`.
        until: u64
    } -> answer::Done;
    /// Ends the users' bans and timeouts in a conversation.
    Anyone "member.unban" MemberUnban { users: Vec<UserId>; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Lists a conversation's bans and timeouts, by user.
    Anyone "restriction.list" RestrictionList {
        conversation: ConversationId; limit: usize, page_token: String
    } -> answer::Restrictions;

    /// Lists the user's conversations, latest first. A filter gives only those, or with `false` none of them.
    User "conversation.list" ConversationList {
        ; archived: bool, unread: bool, pinned: bool, limit: usize, page_token: String
    } -> answer::Conversations;
    /// Reads one conversation.
    Anyone "conversation.get" ConversationGet { ; conversation: ConversationId, to: UserId } -> crate::Conversation;
    /// Tells this connection who is online in a conversation. If the user may read it without being a
    /// member, it also gives its live events.
    Connection "conversation.watch" ConversationWatch { ; conversation: ConversationId, to: UserId } -> answer::Watching;
    /// Ends the watch of a conversation.
    Connection "conversation.unwatch" ConversationUnwatch { ; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Lists who is online in a conversation.
    Anyone "occupancy.list" OccupancyList {
        ; conversation: ConversationId, to: UserId, limit: usize, page_token: String
    } -> answer::Occupants;
    /// Mutes a conversation, or with `muted: false` unmutes it.
    User "conversation.mute" ConversationMute { ; conversation: ConversationId, to: UserId, muted: bool } -> answer::Done;
    /// Changes the user's own preferences for a conversation. `null` removes the private data.
    User "conversation.preferences" ConversationPreferences {
        ; conversation: ConversationId, to: UserId, archived: bool, pinned: bool, notify: Notify,
        #[serde(deserialize_with = "Json::present")] private_data: Json
    } -> answer::Done;
    /// Makes the messages from `seq` on unread again, for this user only.
    User "conversation.mark_unread" ConversationMarkUnread { seq: u64; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Hides the history so far from this user, and the list's entry until a new message.
    User "conversation.clear" ConversationClear { ; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Changes the details. An empty title or category, and `null` data, remove them.
    Anyone "conversation.update" ConversationUpdate {
        ; conversation: ConversationId, to: UserId, title: String,
        #[serde(deserialize_with = "Json::present")] data: Json,
        join: JoinRule, post: PostRule, listed: bool, category: String,
        /// The least time between two messages of a member. Zero turns it off.
        slow_mode_ms: u64
    } -> answer::Done;

    /// Creates a group. With `external_id` it finds the group if it exists.
    Anyone "group.create" GroupCreate {
        members: Vec<UserId>; title: String, data: Json, history: History, key: Name,
        join: JoinRule, post: PostRule, listed: bool, category: String,
        /// With tenants: whose group it is, if no user says so.
        tenant: Tenant,
        /// Only from the backend: its own name for the group, such as an order number.
        #[serde(deserialize_with = "crate::names::not_null")] external_id: Name,
        /// Only from the backend: clients cannot change the members, title or data.
        managed: bool
    } -> answer::Created;
    /// Adds users to a group.
    Anyone "member.add" MemberAdd { users: Vec<UserId>; conversation: ConversationId, to: UserId, role: Role } -> answer::Done;
    /// Removes users from a group or channel.
    Anyone "member.remove" MemberRemove { users: Vec<UserId>; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Gives members a role.
    Anyone "member.role" MemberRole { users: Vec<UserId>, role: Role; conversation: ConversationId, to: UserId } -> answer::Done;
    /// Lists the members, with their receipts.
    Anyone "member.list" MemberList {
        ; conversation: ConversationId, to: UserId, limit: usize, page_token: String
    } -> answer::Members;
    /// Joins an open group, asks to join one, or accepts an invitation.
    User "conversation.join" ConversationJoin { conversation: ConversationId; } -> answer::Joined;
    /// Lists who has asked to join a group, oldest first.
    Anyone "join_request.list" JoinRequestList {
        conversation: ConversationId; limit: usize, page_token: String
    } -> answer::JoinRequests;
    /// Accepts or declines a request to join.
    Anyone "join_request.answer" JoinRequestAnswer { conversation: ConversationId, user: UserId, accept: bool; } -> answer::Done;
    /// Makes an invite link to a group or a channel.
    Anyone "invite.create" InviteCreate {
        conversation: ConversationId;
        /// In Unix milliseconds.
        expires_at: u64,
        max_uses: u64
    } -> crate::Invite;
    /// Lists a conversation's working invite links, newest first.
    Anyone "invite.list" InviteList { conversation: ConversationId; limit: usize, page_token: String } -> answer::Invites;
    /// Ends an invite link.
    Anyone "invite.revoke" InviteRevoke { code: String; conversation: ConversationId } -> answer::Done;
    /// Shows where an invite link leads.
    Anyone "invite.get" InviteGet { code: String; } -> answer::InvitePreview;
    /// Joins the group, or follows the channel, to which an invite link leads.
    User "invite.accept" InviteAccept { code: String; } -> answer::Joined;
    /// Lists the user's invitations.
    User "invitation.list" InvitationList { ; limit: usize, page_token: String } -> answer::Invitations;

    /// Creates a channel.
    Anyone "channel.create" ChannelCreate {
        title: String; data: Json, key: Name, category: String, tenant: Tenant
    } -> answer::Created;
    /// Follows a channel.
    User "channel.follow" ChannelFollow { conversation: ConversationId; } -> answer::Done;
    /// Stops following a channel.
    User "channel.unfollow" ChannelUnfollow { conversation: ConversationId; } -> answer::Done;
    /// Lists all channels, or those that the user follows, newest first.
    Anyone "channel.list" ChannelList {
        ; following: bool, limit: usize, page_token: String, tenant: Tenant
    } -> answer::Channels;
    /// Lists the posts of all followed channels, newest first.
    User "feed.list" FeedList { ; limit: usize, page_token: String } -> answer::Feed;

    /// Finds listed groups and channels.
    Anyone "directory.list" DirectoryList {
        ;
        /// Each of its words must begin a word of the title.
        query: String,
        category: String, sort: DirectoryOrder, limit: usize, page_token: String, tenant: Tenant
    } -> answer::Directory;
    /// Suggests people to talk to, or conversations to join.
    User "suggestion.list" SuggestionList { of: SuggestionKind; limit: usize } -> answer::Suggestions;
    /// Stops suggesting a user or a conversation.
    User "suggestion.dismiss" SuggestionDismiss { ; user: UserId, conversation: ConversationId } -> answer::Done;

    /// Changes the user's profile. An empty text and `null` data remove a field.
    User "profile.set" ProfileSet {
        ; name: String, avatar: String, status: String, #[serde(deserialize_with = "Json::present")] data: Json,
        /// In place of `avatar`: a picture that was uploaded with `avatar: true`.
        avatar_attachment: AttachmentId
    } -> answer::CurrentProfile;
    /// Reads the profiles that the user may see.
    Anyone "profile.get" ProfileGet {
        users: Vec<UserId>;
        /// Where the user has seen them. It is needed for a conversation that the user is not in.
        conversation: ConversationId,
        /// Only on a WebSocket: sends a `profile` frame whenever one of them changes.
        watch: bool
    } -> answer::Profiles;
    /// Completes a name, among the people whom the user knows or the members of one conversation.
    User "user.suggest" UserSuggest {
        prefix: String; conversation: ConversationId, to: UserId, limit: usize
    } -> answer::Users;

    /// Sets this connection `online` or `away`.
    Connection "presence.set" PresenceSet { state: PresenceState; } -> answer::Done;
    /// Gives the users' presence, and from then on its changes.
    Connection "presence.watch" PresenceWatch { users: Vec<UserId>; } -> answer::Presences;
    /// Ends watches.
    Connection "presence.unwatch" PresenceUnwatch { users: Vec<UserId>; } -> answer::Done;

    /// Adds a contact.
    User "contact.add" ContactAdd { user: UserId; } -> answer::Done;
    /// Removes a contact.
    User "contact.remove" ContactRemove { user: UserId; } -> answer::Done;
    /// Lists the contacts, with their presence.
    User "contact.list" ContactList { ; limit: usize, page_token: String } -> answer::Contacts;
    /// Blocks a user.
    User "block.add" BlockAdd { user: UserId; } -> answer::Done;
    /// Unblocks a user.
    User "block.remove" BlockRemove { user: UserId; } -> answer::Done;
    /// Lists the blocked users.
    User "block.list" BlockList { ; limit: usize, page_token: String } -> answer::Blocks;

    /// Has this device notified of unread messages. Give `token` for APNs and FCM, or `subscription` for Web Push.
    User "push.register" PushRegister {
        device: Name, provider: PushProvider; token: String, subscription: PushSubscription,
        /// The bundle id for APNs, or the project id for FCM. It is needed only if the server has several.
        app: String,
        /// The token is from Apple's sandbox, as that of a development build is.
        sandbox: bool
    } -> answer::Done;
    /// Ends a device's notifications.
    User "push.unregister" PushUnregister { device: Name; } -> answer::Done;
    /// Lists the user's devices that get notifications, and gives the key that a browser subscribes with.
    User "push.list" PushList { ; } -> answer::PushDevices;

    /// Reads the user's settings.
    User "settings.get" SettingsGet { ; } -> answer::CurrentSettings;
    /// Changes the user's settings.
    User "settings.set" SettingsSet {
        ; presence: Visibility, read_receipts: bool, reachable_by: ReachableBy,
        /// With `false`, push notifications have no sender, title or text.
        push_preview: bool,
        /// In Unix milliseconds. No message until then causes a notification. Zero ends the quiet time.
        quiet_until: u64
    } -> answer::CurrentSettings;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// Skip the backlog.
    Now,
}

/// One inbound frame. The reference survives a bad request, so that the error can repeat it.
pub struct Incoming {
    pub reference: Option<Json>,
    pub request: Result<Request, Error>,
}

impl Incoming {
    pub fn parse(frame: &str) -> Self {
        #[derive(Deserialize)]
        struct Head<'a> {
            #[serde(borrow)]
            r#type: Option<&'a serde_json::value::RawValue>,
            r#ref: Option<Json>,
        }

        let head: Head = match parse_object(frame) {
            Ok(head) => head,
            Err(error) => return Self::refused(error),
        };
        if let Some(reference) = &head.r#ref
            && let Err(error) = check_reference(reference.text())
        {
            return Self::refused(error);
        }
        let r#type = head.r#type.and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
        let request = match r#type {
            Some(r#type) => Request::parse(&r#type, frame),
            None => Err(Error::bad_field("type", "a request needs a `type`, which is a string")),
        };
        Self { reference: head.r#ref, request }
    }

    pub fn refused(error: Error) -> Self {
        Self { reference: None, request: Err(error) }
    }
}

fn check_reference(text: &str) -> Result<(), Error> {
    if !text.starts_with(|first: char| first == '"' || first == '-' || first.is_ascii_digit()) {
        return Err(Error::bad_field("ref", "`ref` must be a number or a string"));
    }
    if text.len() > 256 {
        return Err(ErrorCode::TooLarge.because("`ref` may take at most 256 bytes").at("ref"));
    }
    crate::portable::check("ref", text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(frame: &str) -> (Option<String>, Option<String>) {
        let incoming = Incoming::parse(frame);
        let error = incoming.request.err().unwrap_or_else(|| panic!("accepted {frame}"));
        assert_eq!(error.code, ErrorCode::BadRequest);
        (incoming.reference.map(|reference| reference.text().to_owned()), error.field)
    }

    #[test]
    fn a_body_keeps_its_text() {
        for body in ["null", "123456789012345678901234567890.10", r#"{"b": 1,"a":"\u00e9"}"#] {
            let frame = format!(r#"{{"to":"bob","body":{body},"new":[1],"type":"message.send"}}"#);
            let Ok(Request::MessageSend(send)) = Incoming::parse(&frame).request else {
                panic!("refused {frame}")
            };
            assert_eq!(send.body.text(), body);
            assert_eq!(
                send.frame(Some(1)),
                format!(r#"{{"type":"message.send","ref":1,"body":{body},"to":"bob"}}"#)
            );
        }
    }

    #[test]
    fn errors_name_the_field_and_keep_the_reference() {
        for (frame, field) in [
            (r#"{"ref":"r","type":"nope"}"#, "type"),
            (r#"{"ref":"r","type":7}"#, "type"),
            (r#"{"ref":"r"}"#, "type"),
            (r#"{"ref":"r","type":"message.send","to":"bob"}"#, "body"),
            (r#"{"ref":"r","type":"message.send","to":5,"body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.send","to":"","body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.send","to":"a","to":"b","body":1}"#, "to"),
            (r#"{"ref":"r","type":"message.list","conversation":"x"}"#, "conversation"),
            (r#"{"ref":"r","type":"message.list","limit":-1}"#, "limit"),
            (r#"{"ref":"r","type":"presence.watch","users":["a",1]}"#, "users"),
            (r#"{"ref":"r","type":"presence.set","state":5}"#, "state"),
        ] {
            assert_eq!(refusal(frame), (Some(r#""r""#.into()), Some(field.into())), "{frame}");
        }
        assert_eq!(refusal(r#"{"ref":{},"type":"ack"}"#), (None, Some("ref".into())));
        for broken in ["", "{", r#"["ack",1]"#, "7", r#"{"type":"ack"} x"#] {
            assert_eq!(refusal(broken), (None, None));
        }
    }

    #[test]
    fn nesting_is_limited_but_brackets_in_text_are_not_nesting() {
        let send =
            |body: String| format!(r#"{{"ref":1,"type":"message.send","to":"b","body":{body}}}"#);
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(Incoming::parse(&send(nested(63))).request.is_ok());
        assert!(Incoming::parse(&send(format!(r#""\"{}""#, "[".repeat(99)))).request.is_ok());
        assert_eq!(refusal(&send(nested(64))), (Some("1".into()), None));
        assert_eq!(refusal(&send(nested(30_000))), (Some("1".into()), None));
    }
}
