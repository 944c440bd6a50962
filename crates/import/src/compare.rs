//! Asks the server, before anything is stored, whether the input agrees with earlier imports.

use anyhow::Result;
use tidings_protocol::{
    Name, UserId,
    admin::import::{Batch, Conversation, Fate, Message, Options, Part},
};

use crate::{
    history::{Chat, History, Position},
    problems::Problems,
    send::Server,
};

/// The conversations, members and messages at which a request is full.
const REQUEST_ITEMS: usize = 2000;
/// It keeps the request for one crowded group within the server's limit on its size.
const SENDERS: usize = 1000;

/// Drops the groups that the server refuses. Returns false if the users had other ids in an earlier
/// import. Then nothing may be sent, because each direct conversation would be there twice.
pub fn compare(
    history: &mut History,
    (server, options): (&dyn Server, Options),
    problems: &mut Problems,
) -> Result<bool> {
    let (mut has_same_senders, mut has_known_member, mut first_new_member) = (true, false, None);
    let mut chats = history.chats.iter_mut().filter_map(|chat| Some((part(chat)?, chat)));
    loop {
        let mut batch = Batch { options: options.clone(), ..Batch::default() };
        let (mut asked, mut items) = (Vec::new(), 0);
        while items < REQUEST_ITEMS
            && let Some((part, chat)) = chats.next()
        {
            items += 1 + part.members.len() + part.messages.len();
            batch.parts.push(part);
            asked.push(chat);
        }
        if asked.is_empty() {
            break;
        }
        for (fates, chat) in server.compare(&batch)?.parts.iter().zip(asked) {
            for (fate, (position, _)) in fates.messages.iter().zip(chat.firsts.values()) {
                if let Fate::Refused(refusal) = fate {
                    problems.refuse(position.place, refusal);
                    has_same_senders = false;
                }
            }
            // Slack lists all members each time, and a bot keeps its id whatever the options.
            let members = fates.members.iter().zip(chat.members.keys());
            for (fate, _) in members.filter(|(_, user)| chat.is_slack && !user.contains("slack:")) {
                has_known_member |= *fate == Fate::Present;
                first_new_member = first_new_member.or((*fate == Fate::New).then_some(chat.place));
            }
            if let Fate::Refused(refusal) = &fates.conversation {
                problems.refuse(chat.place, refusal);
                chat.conversation = None;
            }
        }
    }
    // An export of other days shares no message with the earlier one.
    let strangers = first_new_member.filter(|_| !has_known_member && !options.merge);
    if let Some(place) = strangers {
        problems.error(place, "members", "an earlier import of this channel had none of them");
    }
    Ok(has_same_senders && strangers.is_none())
}

/// All members of a group or channel, the first message of each sender, and the last message.
fn part(chat: &Chat) -> Option<Part> {
    let conversation = chat.conversation.clone();
    let conversation = conversation.filter(|one| !matches!(one, Conversation::Direct(_)))?;
    let outline = |from: Option<&UserId>, position: &Position, id: &Name| Message {
        from: from.cloned(),
        ..Message::blank(id.clone(), position.micros / 1000)
    };
    let firsts = chat.firsts.iter().map(|(from, (position, id))| outline(Some(from), position, id));
    let last = chat.last.iter().filter_map(|last| Some(outline(None, &last.0, last.1.as_ref()?)));
    Some(Part {
        conversation,
        members: chat.members.iter().map(|(user, (_, role))| (user.clone(), *role)).collect(),
        messages: firsts.take(SENDERS).chain(last).collect(),
        marks: Vec::new(),
    })
}
