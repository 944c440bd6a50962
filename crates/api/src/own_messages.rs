//! Finds a user's own messages among those that `conversation.mark_unread` makes unread. This read
//! may be long, so it is made here and not on the lane, where others would wait for it.

use tidings_delivery::command::{Actor, Command, Target};
use tidings_protocol::{Action, Error, UserId};
use tidings_queries::{messages, unavailable};
use tidings_schema::tables;
use tidings_store::Store;

use crate::quotas::QuotaMeter;

/// Each read after the first is charged as a page of history.
const MESSAGES_PER_READ: usize = 32;

pub fn is_needed(command: &Command) -> bool {
    matches!(command, Command::MarkUnread(_))
}

/// Completes the commands that need it, or puts a refusal in their place.
pub async fn fill_in_all(
    store: &Store,
    quotas: &QuotaMeter,
    actor: &Actor,
    commands: &mut [Result<Command, Error>],
) {
    for one in commands {
        if let (Some(user), Ok(command)) = (&actor.user, &mut *one)
            && let Err(refusal) = fill_in(store, quotas, user, command).await
        {
            *one = Err(refusal);
        }
    }
}

async fn fill_in(
    store: &Store,
    quotas: &QuotaMeter,
    user: &UserId,
    command: &mut Command,
) -> Result<(), Error> {
    let Command::MarkUnread(command) = command else { return Ok(()) };
    let (Target { conversation, .. }, mark) = command.parts_mut();
    // The lane refuses a user who is no member.
    let Some(member) =
        store.get(tables::membership(user, *conversation)).await.map_err(unavailable)?
    else {
        return Ok(());
    };
    let state = store.state_for(*conversation, &member).await;
    mark.check(&member, state.map_err(unavailable)?.head)?;
    let mut seqs = mark.seq..member.own_read_seq() + 1;
    while !seqs.is_empty() {
        if seqs.start > mark.seq {
            quotas.charge(user, Action::Read).await?;
        }
        let page = messages::read(store, *conversation, &seqs, false, MESSAGES_PER_READ).await;
        for (seq, message) in page.map_err(unavailable)? {
            // A reply never moves the conversation's mark, whether or not it was marked unread.
            let is_own = message.from.user() == Some(user) && message.thread_seq.is_none();
            mark.own.extend(is_own.then_some(seq));
            seqs.start = seq + 1;
        }
    }
    Ok(())
}
