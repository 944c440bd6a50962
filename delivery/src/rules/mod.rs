//! What each command does. A rule checks everything before it changes anything.

mod relation;
mod send;
mod user;

use std::collections::{HashMap, HashSet};

use tidings_bus::messages::lane::{Act, Command, Outcome};
use tidings_protocol::{ConversationId, Error, ErrorCode, UserId};
use tidings_schema::{
    row::{Key, Slot},
    tables,
};

use crate::{conversation::Conversation, draft::Draft, room::List};

type Decision = Result<Outcome, Error>;

/// What a batch may read, whichever way its commands are decided.
#[derive(Default)]
pub struct Needs {
    pub records: HashSet<Key>,
    /// Places in users' lists.
    pub rooms: HashMap<(UserId, List), usize>,
}

impl Needs {
    fn record<T>(&mut self, slot: Slot<T>) {
        self.records.insert(slot.key);
    }

    fn room(&mut self, user: &UserId, list: List) {
        *self.rooms.entry((user.clone(), list)).or_default() += 1;
    }
}

pub fn needs(
    needs: &mut Needs,
    conversations: &HashMap<ConversationId, Conversation>,
    actor: &UserId,
    command: &Command,
) {
    match command {
        Command::In(target, act) => {
            let Some(conversation) = conversations.get(&target.conversation) else { return };
            match act {
                Act::Send(send) => send::needs(needs, conversation, send),
                Act::Contact { .. } => relation::needs(needs, conversation, actor),
            }
        }
        Command::Settings { .. } => needs.record(tables::settings(actor)),
        Command::Quota(..) => needs.record(tables::overrides(actor)),
    }
}

pub fn decide(draft: &mut Draft, actor: &UserId, command: &Command) -> Decision {
    match command {
        Command::In(target, act) => {
            let rule = |draft: &mut Draft, conversation: &mut Conversation| {
                if !conversation.has_begun() && target.peer.is_none() {
                    return Err(not_found());
                }
                match act {
                    Act::Send(send) => send::send(draft, conversation, actor, send),
                    Act::Contact { on } => relation::contact(draft, conversation, actor, *on),
                }
            };
            draft.with_conversation(target.conversation, rule).unwrap_or_else(|| Err(not_found()))
        }
        Command::Settings { presence, read_receipts } => {
            user::settings(draft, actor, *presence, *read_receipts)
        }
        Command::Quota(action, quota) => user::quota(draft, actor, *action, *quota),
    }
}

/// The same for what does not exist and for what the actor may not know of.
fn not_found() -> Error {
    ErrorCode::NotFound.because("no such conversation")
}
