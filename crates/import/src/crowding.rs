//! Finds the users whom the input puts in more groups than a server lets them be in.

use foldhash::HashMap;
use tidings_protocol::{
    History, JoinRule, UserId,
    admin::import::Conversation,
    limits::{INBOX_MEMBERS, LARGE_GROUPS_PER_USER},
};

use crate::{
    history::Chat,
    problems::{Problems, quoted},
};

/// A user keeps the groups that come last, which in a Slack export are those last written in.
pub fn check(chats: &mut [Chat], problems: &mut Problems) {
    let mut counts = HashMap::<UserId, usize>::default();
    for chat in chats.iter_mut().rev() {
        let Some(Conversation::Group(details)) = &chat.conversation else { continue };
        let is_open = details.join == JoinRule::Open && details.history == History::All;
        if details.managed || !(is_open || chat.members.len() > INBOX_MEMBERS) {
            continue;
        }
        for (user, (place, _)) in &chat.members {
            let count = counts.entry(user.clone()).or_default();
            *count += 1;
            if *count > LARGE_GROUPS_PER_USER {
                let why = format!(
                    "{} has no room for this group, because a user can be put in at most \
                     {LARGE_GROUPS_PER_USER} open or large groups",
                    quoted(user)
                );
                problems.error(*place, "members", why);
                chat.without_room.insert(user.clone());
            }
        }
    }
}
