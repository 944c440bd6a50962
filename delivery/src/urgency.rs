//! Which commands may use the room that is held back on a full disk.

use tidings_bus::messages::lane::{Act, Actor, Command, Personal, Revision, Submit};
use tidings_store::Headroom;

pub fn admits(headroom: Headroom, submit: &Submit) -> bool {
    submit.commands.iter().all(|command| headroom >= least_headroom(&submit.actor, command))
}

/// Users and long clean-ups get only part of the reserve, so that neither can keep a ban out.
fn least_headroom(actor: &Actor, command: &Command) -> Headroom {
    match command {
        Command::About(
            _,
            Personal::Kick | Personal::Ban(_) | Personal::Revoke(_) | Personal::Erase(_),
        )
        | Command::Amend(..)
        | Command::In(_, Act::Freeze(_) | Act::Dissolve) => Headroom::Last,
        Command::About(_, Personal::Settings { .. } | Personal::Presence { .. }) => {
            Headroom::Plenty
        }
        Command::In(_, Act::Revise { revision: Revision::Delete, .. } | Act::Block(true)) => {
            Headroom::Reserve
        }
        Command::In(
            _,
            Act::Send(_)
            | Act::Revise { .. }
            | Act::Mark { .. }
            | Act::Mute(_)
            | Act::Update { .. }
            | Act::Create(_)
            | Act::Add { .. }
            | Act::Follow(true)
            | Act::Contact(true),
        ) => Headroom::Plenty,
        // What remains takes something away: a member, a role, a conversation's rows or a user's.
        _ if actor.is_backend => Headroom::Reserve,
        _ => Headroom::Plenty,
    }
}
