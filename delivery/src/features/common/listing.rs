//! Keeps a conversation's row in the directory in step with its details and its members' activity.

use tidings_schema::{
    listing::{Details, hour_at},
    record::Membership,
};

use crate::{actor::Actor, conversation::Conversation};

/// Call this after any change to the conversation's `info`.
pub fn refresh(conversation: &mut Conversation) {
    let Some(info) = conversation.info.as_ref().filter(|info| info.was_ever_listed()) else {
        conversation.is_listing_changed |= conversation.listing.take().is_some();
        return;
    };
    let details = info.is_listed(conversation.kind).then(|| Details::of(info));
    let listing = conversation.listing.get_or_insert_default();
    conversation.is_listing_changed |= listing.details != details;
    listing.details = details;
}

/// Counts the actor as active. It changes a row at most once an hour for each member.
pub fn record_activity(conversation: &mut Conversation, actor: &Actor, now_ms: u64) {
    if conversation.listing.is_none() {
        return;
    }
    let now = hour_at(now_ms);
    let last = conversation.membership_of(actor).map(|member| member.active_hour);
    if let Some((listing, last)) =
        conversation.listing.as_mut().zip(last.filter(|last| *last < now))
    {
        listing.activity.record(last, now);
        conversation.is_listing_changed = true;
        conversation.change_membership_of(actor, |member| member.active_hour = now);
    }
}

pub fn forget_activity(conversation: &mut Conversation, leaver: &Membership) {
    if let Some(listing) = conversation.listing.as_mut().filter(|_| leaver.active_hour > 0) {
        listing.activity.forget(leaver.active_hour);
        conversation.is_listing_changed = true;
    }
}
