//! Which commands may use the room that is held back on a full disk.

use crate::command::{Actor, Command, ConversationCommand, Revision, Submit, UserCommand};
use tidings_store::Headroom;

pub fn admits(headroom: Headroom, submit: &Submit) -> bool {
    submit.commands.iter().all(|command| headroom >= least_headroom(&submit.actor, command))
}

/// Users and long clean-ups get only part of the reserve, so that neither can keep a ban out.
fn least_headroom(actor: &Actor, command: &Command) -> Headroom {
    match command {
        Command::About(
            _,
            UserCommand::Kick
            | UserCommand::Ban(_)
            | UserCommand::Revoke(_)
            | UserCommand::Erase(_),
        )
        | Command::ChangeQuota(..)
        | Command::In(_, ConversationCommand::Freeze(_) | ConversationCommand::Dissolve) => {
            Headroom::Last
        }
        Command::About(_, UserCommand::Settings { .. } | UserCommand::Presence { .. }) => {
            Headroom::Plenty
        }
        Command::In(
            _,
            ConversationCommand::Revise { revision: Revision::Delete, .. }
            | ConversationCommand::Block(true),
        ) => Headroom::Reserve,
        Command::In(
            _,
            ConversationCommand::Send(_)
            | ConversationCommand::Revise { .. }
            | ConversationCommand::Mark { .. }
            | ConversationCommand::Mute(_)
            | ConversationCommand::Update { .. }
            | ConversationCommand::Create(_)
            | ConversationCommand::Add { .. }
            | ConversationCommand::Follow(true)
            | ConversationCommand::Contact(true),
        ) => Headroom::Plenty,
        // What remains takes something away: a member, a role, a conversation's rows or a user's.
        _ if actor.is_backend => Headroom::Reserve,
        _ => Headroom::Plenty,
    }
}
