//! What a batch may read, whichever way its commands are decided.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::command::{Actor, Command, ConversationCommand, Create, Revision, Send, UserCommand};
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
    fn in_conversation(&mut self, conversation: &Conversation, act: &ConversationCommand) {
        let id = conversation.id;
        match act {
            ConversationCommand::Send(send) => {
                send.after
                    .into_iter()
                    .chain([send.digest])
                    .for_each(|digest| self.record(tables::sent_key(digest)));
                let may_end = self.dissolving.contains(&id);
                let pair = conversation.pair.iter().flatten();
                pair.filter(|user| may_end || conversation.members.get(user).is_none())
                    .for_each(|user| self.room(user, List::Conversations));
            }
            ConversationCommand::Revise { seq, .. } | ConversationCommand::Erase { seq, .. }
                if *seq <= tables::LAST_SEQ =>
            {
                self.record(tables::message(id, *seq));
                if matches!(
                    act,
                    ConversationCommand::Revise { revision: Revision::Delete, .. }
                        | ConversationCommand::Erase { .. }
                ) {
                    self.record(tables::deletions(id).at(seq / HISTORY_BUCKET));
                }
            }
            ConversationCommand::Dissolve | ConversationCommand::Withdraw { .. } => {
                self.dissolving.push(id)
            }
            ConversationCommand::Create(Create { members: users, .. })
            | ConversationCommand::Add { users, .. } => {
                users.iter().for_each(|user| self.room(user, List::Conversations));
            }
            _ => {}
        }
    }

    /// What it needs of the user whom it is done by, or to.
    fn of_user(&mut self, conversation: &Conversation, actor: &UserId, act: &ConversationCommand) {
        match act {
            ConversationCommand::Revise { seq, revision: Revision::React { .. } }
            | ConversationCommand::Erase { seq, .. }
                if conversation.kind == Kind::Channel =>
            {
                self.record(tables::reactions(conversation.id, *seq, actor));
            }
            ConversationCommand::Send(Send { key: Some(key), digest, .. })
                if conversation
                    .members
                    .get(actor)
                    .is_some_and(|own| own.used_keys.exclude(key)) =>
            {
                self.records.know_absent(tables::sent_key(*digest).key);
            }
            ConversationCommand::Mark { .. } => self.record(tables::settings(actor)),
            ConversationCommand::Create(Create { members: users, .. })
            | ConversationCommand::Add { users, .. } => {
                self.room(actor, List::of(conversation.kind));
                users.iter().for_each(|user| self.record(tables::blocks(user).at(actor.clone())));
            }
            ConversationCommand::Follow(true) => self.room(actor, List::Follows),
            ConversationCommand::Contact(_) => {
                conversation
                    .peer_of(actor)
                    .into_iter()
                    .for_each(|peer| self.record(tables::contacts(actor).at(peer.clone())));
                self.room(actor, List::Contacts);
            }
            ConversationCommand::Block(_) => self.room(actor, List::Blocks),
            _ => {}
        }
    }

    fn in_channel(&mut self, channel: &Conversation, actor: &Actor, act: &ConversationCommand) {
        let (id, index) = (channel.id, tables::reaction_index);
        match act {
            ConversationCommand::Revise {
                seq,
                revision: Revision::Delete | Revision::React { .. },
            }
            | ConversationCommand::Erase { seq, .. } => self.record(index(id, *seq, 0)),
            ConversationCommand::Purge => {
                removal::next_purged(channel).for_each(|seq| self.record(index(id, seq, 0)))
            }
            ConversationCommand::PurgeReactions { seq, page } => {
                self.record(index(id, *seq, *page))
            }
            _ => {}
        }
        let named = match act {
            ConversationCommand::Remove { users }
            | ConversationCommand::SetRole { users, .. }
            | ConversationCommand::Evict(users) => &users[..],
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
            let subject = if let ConversationCommand::Erase { user, .. } = act {
                Some(user)
            } else {
                actor.user.as_ref()
            };
            subject.into_iter().for_each(|user| needs.of_user(conversation, user, act));
            if conversation.kind == Kind::Channel {
                needs.in_channel(conversation, actor, act);
            }
        }
        Command::About(user, personal) => match personal {
            UserCommand::Settings { .. } => needs.record(tables::settings(user)),
            UserCommand::Presence { .. } => needs.record(tables::announced_state(lane, user)),
            UserCommand::Kick
            | UserCommand::Ban(_)
            | UserCommand::Revoke(_)
            | UserCommand::Erase(_)
            | UserCommand::Forget => {
                needs.record(tables::access(user));
            }
        },
        Command::ChangeQuota(holder, _) => needs.record(tables::plan(holder)),
        Command::Finish(_) | Command::Unlist(..) => {}
    }
}
