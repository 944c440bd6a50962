//! `--deny`: the requests that only the app's backend may make.

use std::sync::Arc;

use tidings_delivery::command::{Actor, Command, DIRECT_START, denied};
use tidings_protocol::{
    ConversationId, Error, JoinRule, Kind, Mentions, SuggestionKind,
    request::{
        AttachmentForward, AttachmentGet, ConversationGet, ConversationUpdate, GroupCreate,
        MentionList, MessageGet, MessageList, MessageSearch, PinList, Request, SuggestionList,
        ThreadList,
    },
};
use tidings_queries::{conversation_access::ConversationAccess, unavailable};
use tidings_schema::{ids::kind_of, permission::not_found, tables};
use tidings_store::Store;

/// What `--deny` calls listing, reading, watching or following channels that the user does not follow.
/// It also keeps outsiders from finding and reading groups.
pub const CHANNEL_BROWSE: &str = "channel.browse";

/// A streamed message is one that changes after it is sent.
const STREAMING: &[&str] = &["message.append", "message.send", "message.edit"];

/// The request types that clients may not use. It may also name `direct.start` and `channel.browse`.
#[derive(Clone, Default)]
pub struct DenyList(Arc<[&'static str]>);

impl DenyList {
    pub fn new(names: Vec<&'static str>) -> Self {
        Self(names.into())
    }

    pub fn names(&self) -> &[&'static str] {
        &self.0
    }

    pub(crate) fn allows(&self, actor: &Actor, name: &str) -> bool {
        actor.is_backend || !self.0.contains(&name)
    }

    /// Makes the checks that need no read from the store.
    pub(crate) fn check(&self, actor: &Actor, request: &Request) -> Result<(), Error> {
        // Denying a request also denies the others that reach the same end.
        let kin: &[&str] = match request {
            Request::ChannelList(list) if list.following != Some(true) => &[CHANNEL_BROWSE],
            Request::ChannelFollow(_) => &[CHANNEL_BROWSE],
            Request::AttachmentGet(_)
            | Request::MessageGet(_)
            | Request::MessageSearch(_)
            | Request::ThreadList(_)
            | Request::MentionList(_)
            | Request::PinList(_)
            | Request::ReportList(_) => &["message.list"],
            Request::MessageSend(one) if one.streaming == Some(true) => STREAMING,
            Request::MessageAppend(_) | Request::MessageFinish(_) => STREAMING,
            Request::AttachmentCreate(one) if one.avatar == Some(true) => &["profile.set"],
            Request::Signal(_) | Request::AttachmentCreate(_) => &["message.send"],
            Request::AttachmentForward(_) => {
                &["attachment.create", "attachment.get", "message.send", "message.list"]
            }
            Request::MessagePin(_) => &["conversation.update"],
            Request::MemberTimeout(_) | Request::MemberBan(_) | Request::MemberUnban(_) => {
                &["member.remove"]
            }
            Request::RestrictionList(_) => &["member.list"],
            Request::ConversationWatch(_) => &["message.list", "conversation.get"],
            Request::ConversationJoin(_)
            | Request::JoinRequestAnswer(_)
            | Request::InviteCreate(_)
            | Request::InviteAccept(_) => &["member.add"],
            Request::GroupCreate(GroupCreate { join, listed, .. })
            | Request::ConversationUpdate(ConversationUpdate { join, listed, .. }) => {
                match (join.is_some_and(|join| join != JoinRule::Invite), *listed == Some(true)) {
                    (true, true) => &["member.add", "channel.create"],
                    (true, false) => &["member.add"],
                    (false, true) => &["channel.create"],
                    (false, false) => &[],
                }
            }
            Request::DirectoryList(_)
            | Request::SuggestionList(SuggestionList {
                of: SuggestionKind::Conversations, ..
            }) => &["channel.list", CHANNEL_BROWSE],
            Request::UserSuggest(_) | Request::SuggestionList(_) => &["member.list"],
            Request::OccupancyList(_) => &["presence.watch", "conversation.get"],
            Request::ConversationMarkUnread(_) => &["receipt.mark"],
            Request::ConversationPreferences(one) if one.notify.is_some() => &["conversation.mute"],
            Request::SettingsSet(one) if one.quiet_until.is_some() => &["conversation.mute"],
            _ => &[],
        };
        // A message keeps only the mentions of members, which tells who is one.
        let mentions = match request {
            Request::MessageSend(one) => one.mentions.as_ref(),
            Request::MessageEdit(one) => one.mentions.as_ref(),
            _ => None,
        };
        let probe =
            mentions.map(Mentions::users).filter(|users| !users.is_empty()).map(|_| "member.list");
        let mut needed = [request.r#type()].into_iter().chain(kin.iter().copied()).chain(probe);
        match needed.find(|name| !self.allows(actor, name)) {
            Some(name) => Err(denied(name).at("type")),
            None => Ok(()),
        }
    }

    /// A client that may not list the members gets its history without who joined and left.
    pub(crate) fn restrict(&self, actor: &Actor, request: &mut Request) {
        if let Request::MessageList(list) = request {
            list.changes.take_if(|_| !self.allows(actor, "member.list"));
        }
    }

    /// Makes the checks that need a read from the store.
    pub(crate) async fn check_read(
        &self,
        store: &Store,
        actor: &Actor,
        request: &Request,
    ) -> Result<(), Error> {
        if let Request::MessageList(MessageList { conversation: Some(id), .. })
        | Request::MessageGet(MessageGet { conversation: Some(id), .. })
        | Request::MessageSearch(MessageSearch { conversation: Some(id), .. })
        | Request::PinList(PinList { conversation: Some(id), .. })
        | Request::AttachmentGet(AttachmentGet { conversation: Some(id), .. })
        | Request::AttachmentForward(AttachmentForward { conversation: Some(id), .. })
        | Request::ThreadList(ThreadList { conversation: Some(id), .. })
        | Request::MentionList(MentionList { conversation: Some(id), .. })
        | Request::ConversationGet(ConversationGet { conversation: Some(id), .. }) = request
        {
            self.check_browsing(store, actor, *id).await?;
        }
        Ok(())
    }

    /// Whether the command is one that outsiders may send, although browsing is denied to the actor.
    pub(crate) fn needs_check(&self, actor: &Actor, command: &Command) -> bool {
        matches!(command, Command::FileReport(_)) && !self.allows(actor, CHANNEL_BROWSE)
    }

    /// Puts a refusal in the place of each command that [`Self::needs_check`] and fails it.
    pub(crate) async fn check_all(
        &self,
        store: &Store,
        actor: &Actor,
        commands: &mut [Result<Command, Error>],
    ) {
        for one in commands {
            let target = one
                .as_ref()
                .ok()
                .filter(|one| self.needs_check(actor, one))
                .and_then(Command::target);
            if let Some(conversation) = target.map(|target| target.conversation)
                && let Err(refusal) = self.check_browsing(store, actor, conversation).await
            {
                *one = Err(refusal);
            }
        }
    }

    /// If browsing is denied, a client may read only the conversations that it is in.
    pub(crate) async fn check_browsing(
        &self,
        store: &Store,
        actor: &Actor,
        conversation: ConversationId,
    ) -> Result<(), Error> {
        let kind = kind_of(conversation);
        if kind != Kind::Direct && !self.allows(actor, CHANNEL_BROWSE) {
            let membership = store.get(tables::membership(actor.person()?, conversation)).await;
            membership.map_err(unavailable)?.ok_or_else(|| {
                if kind == Kind::Channel { denied(CHANNEL_BROWSE) } else { not_found() }
            })?;
        }
        Ok(())
    }

    /// An invite link to a channel is a way to follow it.
    pub(crate) fn check_entering(
        &self,
        actor: &Actor,
        conversation: ConversationId,
    ) -> Result<(), Error> {
        let is_denied =
            |name: &&str| kind_of(conversation) == Kind::Channel && !self.allows(actor, name);
        ["channel.follow", CHANNEL_BROWSE]
            .into_iter()
            .find(is_denied)
            .map_or(Ok(()), |name| Err(denied(name).at("type")))
    }

    /// If `direct.start` is denied, a client may not act in a direct conversation with no messages.
    pub(crate) fn check_client_may_begin(&self, access: &ConversationAccess) -> Result<(), Error> {
        if !access.has_begun() && self.0.contains(&DIRECT_START) {
            return Err(denied(DIRECT_START));
        }
        Ok(())
    }
}
