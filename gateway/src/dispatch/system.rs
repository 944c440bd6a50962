//! The requests that only the app's backend can make.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use tidings_delivery::command::{self, Command, ConversationCommand, Outcome, Target, UserCommand};
use tidings_protocol::{
    ConversationId, Error, ErrorCode, UserId, answer,
    backend::{SystemRequest, Unread, Unreads},
    frame::encode,
    limits::USERS_PER_LOOKUP,
};
use tidings_schema::access::FOR_EVER;

use super::{Answer, conversations, export, order};
use crate::{Gateway, access, unavailable};

const CONCURRENT_LOOKUPS: usize = 16;

pub async fn answer(gateway: &Gateway, request: SystemRequest) -> Answer {
    let now_ms = gateway.clock.now_ms();
    let next_second = gateway.signer_clock.next_second(now_ms);
    match request {
        SystemRequest::ConversationFreeze(one) => {
            act(gateway, one.conversation, ConversationCommand::Freeze(one.frozen.unwrap_or(true)))
                .await
        }
        SystemRequest::ConversationDelete(one) => {
            act(gateway, one.conversation, ConversationCommand::Dissolve).await
        }
        SystemRequest::PresenceGet(one) => {
            let users = gateway.presences.look(one.viewer.as_ref(), &few(one.users)?).await?;
            Ok(encode(&answer::Presences { users }))
        }
        SystemRequest::UnreadGet(one) => unread(gateway, few(one.users)?).await,
        SystemRequest::UserGet(one) => {
            Ok(encode(&access::read(gateway, &one.user).await?.to_wire(one.user, now_ms)))
        }
        SystemRequest::UserKick(one) => change_access(gateway, one.user, UserCommand::Kick).await,
        SystemRequest::UserBan(one) => {
            super::check_until(one.until, now_ms)?;
            change_access(gateway, one.user, UserCommand::Ban(one.until.unwrap_or(FOR_EVER))).await
        }
        SystemRequest::UserUnban(one) => {
            change_access(gateway, one.user, UserCommand::Ban(0)).await
        }
        SystemRequest::UserRevoke(one) => {
            let answer = change_access(gateway, one.user, UserCommand::Revoke(next_second)).await?;
            // So that a token signed after the answer is good.
            let left_ms = next_second.saturating_sub(gateway.clock.now_ms()).min(1000);
            tokio::time::sleep(Duration::from_millis(left_ms)).await;
            Ok(answer)
        }
        SystemRequest::UserExport(one) => Ok(encode(&export::page(gateway, one).await?)),
        SystemRequest::UserErase(one) => {
            change_access(gateway, one.user, UserCommand::Erase(next_second)).await
        }
    }
}

async fn act(gateway: &Gateway, conversation: ConversationId, act: ConversationCommand) -> Answer {
    order(gateway, Command::In(Target { conversation, peer: None }, act)).await.map(command::answer)
}

async fn change_access(gateway: &Gateway, user: UserId, change: UserCommand) -> Answer {
    match order(gateway, Command::About(user.clone(), change)).await? {
        Outcome::Access(access) => Ok(encode(&access.to_wire(user, gateway.clock.now_ms()))),
        other => Ok(command::answer(other)),
    }
}

fn few(users: Vec<UserId>) -> Result<Vec<UserId>, Error> {
    if users.len() > USERS_PER_LOOKUP {
        let message = format!("a lookup may name at most {USERS_PER_LOOKUP} users");
        return Err(ErrorCode::LimitReached.because(message).at("users"));
    }
    Ok(users)
}

async fn unread(gateway: &Gateway, users: Vec<UserId>) -> Answer {
    let totals = stream::iter(users).map(|user| async move {
        let unread_total = conversations::unread_total(gateway, &user).await?;
        Ok(Unread { user, unread_total })
    });
    let users = totals.buffered(CONCURRENT_LOOKUPS).try_collect().await.map_err(unavailable)?;
    Ok(encode(&Unreads { users }))
}
