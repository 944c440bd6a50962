//! What each command does. A rule checks everything before it changes anything.

mod access;
mod create;
mod details;
mod job;
mod members;
mod needs;
mod receipt;
mod relation;
mod revise;
mod roster;
mod send;
mod user;

pub use job::{Outcomes, decide_job, needs_of_job};
pub use needs::{Followers, Needs, needs};
use tidings_bus::messages::lane::{Act, Command, Outcome, Target};
use tidings_protocol::{Error, UserId};

use crate::{conversation::Conversation, draft::Draft};

type Decision = Result<Outcome, Error>;

fn decide(draft: &mut Draft, actor: &UserId, command: &Command) -> Decision {
    match command {
        Command::In(target, act) => draft
            .with_conversation(target.conversation, |draft, conversation| {
                decide_in(draft, conversation, actor, target, act)
            })
            .unwrap_or_else(|| Err(access::not_found())),
        Command::Settings { presence, read_receipts } => {
            user::settings(draft, actor, *presence, *read_receipts)
        }
        Command::Quota(action, quota) => user::quota(draft, actor, *action, *quota),
    }
}

fn decide_in(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &UserId,
    target: &Target,
    act: &Act,
) -> Decision {
    // Or an id would tell whether its pair happens to be cached.
    if conversation.info.is_none() && target.peer.is_none() && !matches!(act, Act::Create(_)) {
        return Err(access::not_found());
    }
    match act {
        Act::Send(send) => send::send(draft, conversation, actor, send),
        Act::Revise { seq, revision } => revise::revise(draft, conversation, actor, *seq, revision),
        Act::Mark { delivered_seq, read_seq } => {
            receipt::mark(draft, conversation, actor, *delivered_seq, *read_seq)
        }
        Act::Mute(muted) => details::mute(draft, conversation, actor, *muted),
        Act::Update { title, data } => {
            details::update(draft, conversation, actor, title.as_deref(), data.as_ref())
        }
        Act::Create(create) => create::create(draft, conversation, actor, create),
        Act::Add { users, role } => members::add(draft, conversation, actor, users, *role),
        Act::Remove { users } => members::remove(draft, conversation, actor, users),
        Act::SetRole { users, role } => members::set_role(draft, conversation, actor, users, *role),
        Act::Follow(on) => members::follow(draft, conversation, actor, *on),
        Act::Contact(on) => relation::contact(draft, conversation, actor, *on),
        Act::Block(on) => relation::block(draft, conversation, actor, *on),
    }
}
