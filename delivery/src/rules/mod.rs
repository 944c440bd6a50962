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

use crate::command::{Actor, Command, ConversationCommand, Outcome, Target};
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
        Command::ChangeQuota(holder, amendment) => user::amend(draft, holder, amendment),
        Command::Unlist(conversation, user) => {
            draft.write(tables::written_in(user).at(*conversation).delete());
            Ok(Outcome::Done)
        }
        Command::Finish(chore) => {
            draft.write(tables::background_jobs(chore.lane()).at(*chore).delete());
            Ok(Outcome::Done)
        }
    }
}

fn decide_in(
    draft: &mut Draft,
    conversation: &mut Conversation,
    actor: &Actor,
    target: &Target,
    act: &ConversationCommand,
) -> Decision {
    let may_be_absent = matches!(
        act,
        ConversationCommand::Create(_)
            | ConversationCommand::Evict(_)
            | ConversationCommand::Purge
            | ConversationCommand::PurgeReactions { .. }
    );
    // Or an id would tell whether its pair happens to be cached.
    if conversation.info.is_none() && target.peer.is_none() && !may_be_absent {
        return Err(access::not_found());
    }
    match act {
        ConversationCommand::Send(send) => send::send(draft, conversation, (actor, target), send),
        ConversationCommand::Revise { seq, revision } => {
            revise::revise(draft, conversation, actor, *seq, revision)
        }
        ConversationCommand::Mark { delivered_seq, read_seq } => {
            receipt::mark(draft, conversation, actor.person()?, *delivered_seq, *read_seq)
        }
        ConversationCommand::Mute(muted) => {
            details::mute(draft, conversation, actor.person()?, *muted)
        }
        ConversationCommand::Update { title, data } => {
            details::update(draft, conversation, actor, title.as_deref(), data.as_ref())
        }
        ConversationCommand::Create(create) => create::create(draft, conversation, actor, create),
        ConversationCommand::Add { users, role } => {
            members::add(draft, conversation, actor, users, *role)
        }
        ConversationCommand::Remove { users } => members::remove(draft, conversation, actor, users),
        ConversationCommand::SetRole { users, role } => {
            members::set_role(draft, conversation, actor, users, *role)
        }
        ConversationCommand::Follow(on) => {
            members::follow(draft, conversation, actor.person()?, *on)
        }
        ConversationCommand::Contact(on) => {
            relation::contact(draft, conversation, actor.person()?, *on)
        }
        ConversationCommand::Block(on) => {
            relation::block(draft, conversation, actor.person()?, *on)
        }
        ConversationCommand::Freeze(frozen) => details::freeze(draft, conversation, *frozen),
        ConversationCommand::Dissolve => removal::dissolve(draft, conversation),
        ConversationCommand::Evict(users) => removal::evict(draft, conversation, users),
        ConversationCommand::Trim(seq) => removal::trim(draft, conversation, *seq),
        ConversationCommand::Purge => removal::purge(draft, conversation),
        ConversationCommand::PurgeReactions { seq, page } => {
            reactions::purge(draft, conversation.id, *seq, *page)
        }
        ConversationCommand::Erase { user, seq } => revise::erase(draft, conversation, user, *seq),
        ConversationCommand::Withdraw { user, only_theirs_through } => {
            direct::withdraw(draft, conversation, user, *only_theirs_through)
        }
    }
}
