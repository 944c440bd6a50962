//! Threads.
//!
//! A reply writes nothing for the thread's followers. Each has a mark, and their unread count is
//! worked out from the thread's index when they ask.

mod follow;
mod marks;
mod replies;

use tidings_protocol::{Error, ErrorCode};
use tidings_schema::record::Message;

use crate::{
    conversation::Conversation,
    draft::Draft,
    features::common::revision::{self, MessageRead},
};

pub use follow::FollowThread;
pub(super) use marks::MarkRead;
pub(super) use replies::{NewReply, ReplyReads, RootRead, remove_reply};

/// A member who may not read the root takes part all the same, once there is a reply that they may read.
fn get_root(
    read: MessageRead,
    draft: &Draft,
    conversation: &Conversation,
    hidden_seq: u64,
) -> Result<Message, Error> {
    let at_field = |refusal: Error| {
        if refusal.code == ErrorCode::NotFound { refusal.at("thread_seq") } else { refusal }
    };
    let is_hidden = |root: &Message| read.seq.max(last_reply(root)) <= hidden_seq;
    let root = read.get(draft, conversation, 0).map_err(at_field)?;
    if is_hidden(&root) {
        return Err(ErrorCode::NotFound.because("no such message").at("thread_seq"));
    }
    if let Some(its_root) = root.thread_seq {
        let why =
            format!("threads do not nest, and that message is a reply in the thread of {its_root}");
        return Err(Error::bad_field("thread_seq", why));
    }
    if root.thread.is_none() {
        revision::check_not_deleted(&root).map_err(at_field)?;
    }
    Ok(root)
}

fn last_reply(root: &Message) -> u64 {
    root.thread.as_ref().map_or(0, |thread| thread.last_seq)
}
