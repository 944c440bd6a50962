//! One module for each feature, and the list of all commands.
//!
//! A feature's module holds its commands, their planning from requests, their reads, their
//! permission checks and their rules. `rule.rs` has the traits that they implement.

pub mod access;
pub mod attachments;
pub mod clear;
mod common;
pub mod creation;
pub mod deletion;
pub mod details;
pub mod dismissals;
pub mod edits;
pub mod erasure;
pub mod follows;
pub mod freeze;
pub mod history_changes;
pub mod import;
pub mod invites;
pub mod jobs;
pub mod joining;
pub mod lists;
pub mod mark_unread;
pub mod members;
pub mod mentions;
pub mod messages;
pub mod mute;
pub mod pins;
pub mod preferences;
pub mod presence;
pub mod profiles;
pub mod push;
pub mod quotas;
pub mod reactions;
pub mod receipts;
pub mod relations;
pub mod reports;
pub mod restrictions;
pub mod settings;
pub mod streams;
pub mod threads;

use tidings_protocol::{Action, Error, Json, request::Request};
use tidings_schema::Lanes;
use tidings_store::Headroom;

pub use self::common::validate::size as check_size;
use crate::{
    actor::{Actor, Target},
    draft::Draft,
    loader::Loader,
    question::Question,
    registry::{BASE_WEIGHT, commands},
    rule::{Decision, In, Requester, Rule, StoredRequest},
};

pub enum Plan {
    /// A lane decides the command, and the quota for the action pays for it.
    Commit(Action, Command),
    Other(Request),
}

// Commands travel between nodes by position. Add a new one at the end, with the version of the
// node messages that brings it, and the requests that it serves:
//
//     Vote(In<polls::Vote>) since 3 for PollVote;
commands! {
    commands {
        SendMessage(In<messages::SendMessage>) for MessageSend;
        EditMessage(In<edits::EditMessage>) for MessageEdit;
        DeleteMessage(In<edits::DeleteMessage>) for MessageDelete;
        React(In<reactions::React>) for MessageReact;
        PurgeReactions(In<reactions::PurgeReactions>);
        Mark(In<receipts::Mark>) for ReceiptMark;
        Mute(In<mute::Mute>) for ConversationMute;
        UpdateDetails(In<details::UpdateDetails>) for ConversationUpdate;
        Create(In<creation::Create>) for GroupCreate, ChannelCreate;
        AddMembers(In<members::AddMembers>) for MemberAdd;
        RemoveMembers(In<members::RemoveMembers>) for MemberRemove;
        SetRole(In<members::SetRole>) for MemberRole;
        Follow(In<follows::Follow>) for ChannelFollow;
        Unfollow(In<follows::Unfollow>) for ChannelUnfollow;
        SetContact(In<relations::SetContact>) for ContactAdd, ContactRemove;
        SetBlock(In<relations::SetBlock>) for BlockAdd, BlockRemove;
        ChangeSettings(settings::ChangeSettings) for SettingsSet;
        Freeze(In<freeze::Freeze>);
        DeleteConversation(In<deletion::DeleteConversation>);
        EvictFollowers(In<deletion::EvictFollowers>);
        Trim(In<deletion::Trim>);
        Purge(In<deletion::Purge>);
        ChangeAccess(access::ChangeAccess);
        ChangeQuota(quotas::ChangeQuota);
        AnnouncePresence(presence::AnnouncePresence);
        BeginErasure(erasure::BeginErasure);
        EraseFromDirect(In<erasure::EraseFromDirect>);
        EraseFromMessage(In<erasure::EraseFromMessage>);
        EraseFromRevision(In<erasure::EraseFromRevision>);
        ForgetWrittenIn(erasure::ForgetWrittenIn);
        FinishErasure(erasure::FinishErasure);
        FinishJob(jobs::FinishJob);
        SetPreferences(In<preferences::SetPreferences>) for ConversationPreferences;
        MarkUnread(In<mark_unread::MarkUnread>) for ConversationMarkUnread;
        Clear(In<clear::Clear>) for ConversationClear;
        Join(In<joining::Join>) for ConversationJoin;
        PurgeChange(history_changes::PurgeChange);
        EraseFromChange(history_changes::EraseFromChange);
        AnswerRequest(In<joining::AnswerRequest>) for JoinRequestAnswer;
        CreateInvite(In<invites::CreateInvite>) for InviteCreate;
        RevokeInvite(In<invites::RevokeInvite>);
        AcceptInvite(In<invites::AcceptInvite>);
        SetProfile(profiles::SetProfile) for ProfileSet;
        Dismiss(dismissals::Dismiss) for SuggestionDismiss;
        StoreIndex(lists::StoreIndex);
        StoreSets(lists::StoreSets);
        ForgetSnapshots(lists::ForgetSnapshots);
        FollowThread(In<threads::FollowThread>) for ThreadFollow;
        EraseMention(In<mentions::EraseMention>);
        Pin(In<pins::Pin>) for MessagePin;
        Append(In<streams::Append>) for MessageAppend;
        CloseStream(In<streams::Close>) for MessageFinish, MessageStop;
        SealStream(In<streams::Seal>);
        CheckStream(In<streams::CheckStream>);
        ForgetStreams(streams::ForgetStreams);
        Restrict(In<restrictions::Restrict>) for MemberTimeout, MemberBan;
        Unban(In<restrictions::Unban>) for MemberUnban;
        PurgeRestrictions(In<restrictions::PurgeRestrictions>);
        FileReport(In<reports::FileReport>) for MessageReport;
        ResolveReports(reports::ResolveReports) for ReportResolve;
        EraseFromReport(reports::EraseFromReport);
        CreateAttachment(attachments::CreateAttachment);
        DropAttachment(attachments::DropAttachment);
        HoldFile(attachments::HoldFile);
        StoreContents(attachments::StoreContents);
        ReleaseFile(attachments::ReleaseFile);
        FinishFileJobs(attachments::FinishFileJobs);
        RegisterDevice(push::RegisterDevice);
        UnregisterDevices(push::UnregisterDevices) for PushUnregister;
        CreateWebPushKey(push::CreateWebPushKey);
        ImportConversation(In<import::ImportConversation>);
        ImportMembers(In<import::ImportMembers>);
        ImportMessages(In<import::ImportMessages>);
        ImportMarks(In<import::ImportMarks>);
    }
    not_stored {
        Hello, Ack, TokenRefresh, Typing, PresenceSet, PresenceWatch, PresenceUnwatch,
        MessageList, MessageGet, ConversationList, ConversationGet, MemberList, ChannelList, FeedList,
        ContactList, BlockList, InvitationList, SettingsGet, ConversationWatch, ConversationUnwatch,
        OccupancyList, JoinRequestList, InviteList, InviteGet, DirectoryList, SuggestionList, ProfileGet,
        UserSuggest, Signal, ThreadList, MentionList, PinList, ReportList, RestrictionList,
        MessageSearch,
        // These become commands once the API has looked up their code.
        InviteAccept, InviteRevoke,
        // The API answers these with the help of the file storage.
        AttachmentCreate, AttachmentForward, AttachmentGet,
        // These need the push services' settings and key.
        PushRegister, PushList,
    }
}

impl Command {
    /// The uploads that it would use.
    pub fn uploads(&self) -> Option<&attachments::Uploads> {
        match self {
            Self::SendMessage(send) => send.command().uploads.as_deref(),
            Self::SetProfile(change) => change.upload.as_deref(),
            _ => None,
        }
    }

    pub fn uploads_mut(&mut self) -> Option<&mut attachments::Uploads> {
        match self {
            Self::SendMessage(send) => send.parts_mut().1.uploads.as_deref_mut(),
            Self::SetProfile(change) => change.upload.as_deref_mut(),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_commands_keep_their_positions() {
        let released = "SendMessage EditMessage DeleteMessage React PurgeReactions Mark Mute \
            UpdateDetails Create AddMembers RemoveMembers SetRole Follow Unfollow SetContact \
            SetBlock ChangeSettings Freeze DeleteConversation EvictFollowers Trim Purge \
            ChangeAccess ChangeQuota AnnouncePresence BeginErasure EraseFromDirect \
            EraseFromMessage EraseFromRevision ForgetWrittenIn FinishErasure FinishJob";
        assert!(Command::NAMES.join(" ").starts_with(released), "{:?}", Command::NAMES);
    }
}
