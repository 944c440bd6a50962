//! What a batch may read, whichever way its commands are decided.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tidings_bus::messages::lane::{Act, Actor, Command, Create, Personal, Revision, Send};
use tidings_protocol::{ConversationId, Kind, UserId};
use tidings_schema::{
    row::Slot,
    tables::{self, HISTORY_BUCKET},
};

use super::removal;
use crate::{conversation::Conversation, records::Records, room::List};

#[derive(Default)]
pub struct Needs {
    pub records: Records,
    /// Places in users' lists.
    pub rooms: BTreeMap<(UserId, List), usize>,
    /// Which of each channel's followers to load.
    pub followers: BTreeMap<ConversationId, BTreeSet<UserId>>,
    /// A later send in the same batch would begin such a conversation again.
    dissolving: Vec<ConversationId>,
}

impl Needs {
    fn record<T>(&mut self, slot: Slot<T>) {
        self.records.want(slot.key);
    }

    fn room(&mut self, user: &UserId, list: List) {
        *self.rooms.entry((user.clone(), list)).or_default() += 1;
    }

    /// What an act needs whoever does it.
    fn in_conversation(&mut self, conversation: &Conversation, act: &Act) {
        let id = conversation.id;
        match act {
            Act::Send(send) => {
                send.after
                    .into_iter()
                    .chain([send.digest])
                    .for_each(|digest| self.record(tables::sent_key(digest)));
                let may_end = self.dissolving.contains(&id);
                let pair = conversation.pair.iter().flatten();
                pair.filter(|user| may_end || conversation.members.get(user).is_none())
                    .for_each(|user| self.room(user, List::Conversations));
            }
            Act::Revise { seq, .. } | Act::Erase { seq, .. } if *seq <= tables::LAST_SEQ => {
                self.record(tables::message(id, *seq));
                if matches!(act, Act::Revise { revision: Revision::Delete, .. } | Act::Erase { .. })
                {
                    self.record(tables::deletions(id).at(seq / HISTORY_BUCKET));
                }
            }
            Act::Dissolve | Act::Withdraw { .. } => self.dissolving.push(id),
            Act::Create(Create { members: users, .. }) | Act::Add { users, .. } => {
                users.iter().for_each(|user| self.room(user, List::Conversations));
            }
            _ => {}
        }
    }

    /// What it needs of the user whom it is done by, or to.
    fn of_user(&mut self, conversation: &Conversation, actor: &UserId, act: &Act) {
        match act {
            Act::Revise { seq, revision: Revision::React { .. } } | Act::Erase { seq, .. }
                if conversation.kind == Kind::Channel =>
            {
                self.record(tables::reactions(conversation.id, *seq, actor));
            }
            Act::Send(Send { key: Some(key), digest, .. })
                if conversation
                    .members
                    .get(actor)
                    .is_some_and(|own| own.used_keys.exclude(key)) =>
            {
                self.records.know_absent(tables::sent_key(*digest).key);
            }
            Act::Mark { .. } => self.record(tables::settings(actor)),
            Act::Create(Create { members: users, .. }) | Act::Add { users, .. } => {
                self.room(actor, List::of(conversation.kind));
                users.iter().for_each(|user| self.record(tables::blocks(user).at(actor.clone())));
            }
            Act::Follow(true) => self.room(actor, List::Follows),
            Act::Contact(_) => {
                conversation
                    .peer_of(actor)
                    .into_iter()
                    .for_each(|peer| self.record(tables::contacts(actor).at(peer.clone())));
                self.room(actor, List::Contacts);
            }
            Act::Block(_) => self.room(actor, List::Blocks),
            _ => {}
        }
    }

    fn in_channel(&mut self, channel: &Conversation, actor: &Actor, act: &Act) {
        let (id, index) = (channel.id, tables::reaction_index);
        match act {
            Act::Revise { seq, revision: Revision::Delete | Revision::React { .. } }
            | Act::Erase { seq, .. } => self.record(index(id, *seq, 0)),
            Act::Purge => {
                removal::next_purged(channel).for_each(|seq| self.record(index(id, seq, 0)))
            }
            Act::PurgeReactions { seq, page } => self.record(index(id, *seq, *page)),
            _ => {}
        }
        let named = match act {
            Act::Remove { users } | Act::SetRole { users, .. } | Act::Evict(users) => &users[..],
            _ => &[],
        };
        let users = named.iter().chain(&actor.user);
        let missing = users.filter(|user| channel.members.get(user).is_none());
        self.followers.entry(id).or_default().extend(missing.cloned());
    }
}

pub fn needs(
    needs: &mut Needs,
    conversations: &HashMap<ConversationId, Conversation>,
    lane: u16,
    (actor, command): (&Actor, &Command),
) {
    match command {
        Command::In(target, act) => {
            let Some(conversation) = conversations.get(&target.conversation) else { return };
            needs.in_conversation(conversation, act);
            let subject =
                if let Act::Erase { user, .. } = act { Some(user) } else { actor.user.as_ref() };
            subject.into_iter().for_each(|user| needs.of_user(conversation, user, act));
            if conversation.kind == Kind::Channel {
                needs.in_channel(conversation, actor, act);
            }
        }
        Command::About(user, personal) => match personal {
            Personal::Settings { .. } => needs.record(tables::settings(user)),
            Personal::Presence { .. } => needs.record(tables::announced_state(lane, user)),
            Personal::Kick
            | Personal::Ban(_)
            | Personal::Revoke(_)
            | Personal::Erase(_)
            | Personal::Forget => {
                needs.record(tables::access(user));
            }
        },
        Command::Amend(holder, _) => needs.record(tables::plan(holder)),
        Command::Finish(_) | Command::Unlist(..) => {}
    }
}
