//! What each command does. A rule checks everything before it changes anything.

mod access;
mod create;
mod details;
mod direct;
mod job;
mod members;
mod needs;
mod reactions;
mod receipt;
mod relation;
mod removal;
mod revise;
mod roster;
mod send;
mod user;

pub use job::{Outcomes, decide_job, needs_of_job};
pub use needs::{Needs, needs};
use tidings_bus::messages::lane::{Act, Actor, Command, Outcome, Target};
use tidings_protocol::Error;
use tidings_schema::{IdParts, tables};

use crate::{conversation::Conversation, draft::Draft};

type Decision = Result<Outcome, Error>;

fn decide(draft: &mut Draft, actor: &Actor, command: &Command) -> Decision {
    match command {
        Command::In(target, _) if draft.is_unreadable(target.conversation) => {
            Err(Error::unreadable())
        }
        Command::In(target, act) => draft
            .with_conversation(target.conversation, |draft, conversation| {
                decide_in(draft, conversation, actor, target, act)
            })
            .unwrap_or_else(|| Err(access::not_found())),
        Command::About(user, personal) => user::decide(draft, user, personal),
        Command::Amend(holder, amendment) => user::amend(draft, holder, amendment),
        Command::Unlist(conversation, user) => {
            draft.write(tables::written_in(user).at(*conversation).delete());
            Ok(Outcome::Done)
        }
        Command::Finish(chore) => {
            draft.write(tables::chores(chore.lane()).at(*chore).delete());
            Ok(Outcome::Done)
        }
    }
}

fn decide_in(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    target: &Target,
    act: &Act,
) -> Decision {
    let may_be_absent =
        matches!(act, Act::Create(_) | Act::Evict(_) | Act::Purge | Act::PurgeReactions { .. });
    // Or an id would tell whether its pair happens to be cached.
    if conversation.info.is_none() && target.peer.is_none() && !may_be_absent {
        return Err(access::not_found());
    }
    match act {
        Act::Send(send) => send::send(draft, conversation, (actor, target), send),
        Act::Revise { seq, revision } => revise::revise(draft, conversation, actor, *seq, revision),
        Act::Mark { delivered_seq, read_seq } => {
            receipt::mark(draft, conversation, actor.person()?, *delivered_seq, *read_seq)
        }
        Act::Mute(muted) => details::mute(draft, conversation, actor.person()?, *muted),
        Act::Update { title, data } => {
            details::update(draft, conversation, actor, title.as_deref(), data.as_ref())
        }
        Act::Create(create) => create::create(draft, conversation, actor, create),
        Act::Add { users, role } => members::add(draft, conversation, actor, users, *role),
        Act::Remove { users } => members::remove(draft, conversation, actor, users),
        Act::SetRole { users, role } => members::set_role(draft, conversation, actor, users, *role),
        Act::Follow(on) => members::follow(draft, conversation, actor.person()?, *on),
        Act::Contact(on) => relation::contact(draft, conversation, actor.person()?, *on),
        Act::Block(on) => relation::block(draft, conversation, actor.person()?, *on),
        Act::Freeze(frozen) => details::freeze(draft, conversation, *frozen),
        Act::Dissolve => removal::dissolve(draft, conversation),
        Act::Evict(users) => removal::evict(draft, conversation, users),
        Act::Trim(seq) => removal::trim(draft, conversation, *seq),
        Act::Purge => removal::purge(draft, conversation),
        Act::PurgeReactions { seq, page } => reactions::purge(draft, conversation.id, *seq, *page),
        Act::Erase { user, seq } => revise::erase(draft, conversation, user, *seq),
        Act::Withdraw { user, only_theirs_through } => {
            direct::withdraw(draft, conversation, user, *only_theirs_through)
        }
    }
}
