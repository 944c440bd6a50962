//! What the before-send hook is asked about a command.

use futures_util::try_join;

use tidings_delivery::command::{ConversationCommand, Create, Revision, Target};
use tidings_protocol::{
    Error, Json, Kind, UserId,
    webhook::{self, Context, Envelope, Proposal, TextProposal, Texts},
};
use tidings_schema::{ids::kind_of, tables};

use crate::{Gateway, dispatch, unavailable};

/// `None` if the act shows others no new text.
pub fn type_of(act: &ConversationCommand) -> Option<&'static str> {
    Some(match act {
        ConversationCommand::Send(_) => webhook::BEFORE_SEND,
        ConversationCommand::Revise { revision: Revision::Edit(_), .. } => webhook::BEFORE_EDIT,
        ConversationCommand::Revise { revision: Revision::React { on: true, .. }, .. } => {
            webhook::BEFORE_REACT
        }
        ConversationCommand::Create(_) => webhook::BEFORE_CREATE,
        ConversationCommand::Update { .. } => webhook::BEFORE_UPDATE,
        ConversationCommand::Add { .. } => webhook::BEFORE_ADD,
        _ => return None,
    })
}

/// The field of the request that a rejection names.
pub fn field_of(act: &ConversationCommand) -> &'static str {
    match act {
        ConversationCommand::Revise { revision: Revision::React { .. }, .. } => "reaction",
        ConversationCommand::Create(Create { title: Some(_), .. })
        | ConversationCommand::Update { title: Some(_), .. } => "title",
        ConversationCommand::Create(Create { data: Some(_), .. })
        | ConversationCommand::Update { .. } => "data",
        ConversationCommand::Create(_) => "members",
        ConversationCommand::Add { .. } => "users",
        _ => "body",
    }
}

/// The body of the call.
pub fn encode(
    r#type: &'static str,
    context: Context,
    act: &ConversationCommand,
    now_ms: u64,
) -> String {
    let message = |context, seq, key, body: &Json| {
        Envelope::encode(r#type, now_ms, Proposal { context, seq, key, body: body.clone() })
    };
    let none = Texts::default();
    let texts = match act.clone() {
        ConversationCommand::Send(send) => return message(context, None, send.key, &send.body),
        ConversationCommand::Revise { seq, revision: Revision::Edit(body) } => {
            return message(context, Some(seq), None, &body);
        }
        ConversationCommand::Revise { seq, revision: Revision::React { reaction, .. } } => {
            Texts { seq: Some(seq), reaction: Some(reaction), ..none }
        }
        ConversationCommand::Create(Create { title, data, members, .. }) => {
            Texts { title, data, users: Some(members).filter(|users| !users.is_empty()), ..none }
        }
        ConversationCommand::Update { title, data } => Texts { title, data, ..none },
        ConversationCommand::Add { users, .. } => Texts { users: Some(users), ..none },
        _ => none,
    };
    Envelope::encode(r#type, now_ms, TextProposal { context, texts })
}

/// Whether the act's key was used already, so that the lane will only repeat its first answer.
pub async fn is_retry(
    gateway: &Gateway,
    target: &Target,
    act: &ConversationCommand,
) -> Result<bool, Error> {
    let store = &gateway.store;
    Ok(match act {
        ConversationCommand::Send(send) if send.key.is_some() => {
            let first = store.get(tables::sent_key(send.digest)).await.map_err(unavailable)?;
            let Some(first) = first else { return Ok(false) };
            let state = store.state(target.conversation).await.map_err(unavailable)?;
            first.seq > state.head.deleted_seq
        }
        ConversationCommand::Create(_) => {
            store.get(tables::info(target.conversation)).await.map_err(unavailable)?.is_some()
        }
        _ => false,
    })
}

/// Refuses a stranger, so that the app hears only from those who are in the conversation.
pub async fn context(
    gateway: &Gateway,
    user: &UserId,
    target: &Target,
    act: &ConversationCommand,
) -> Result<Context, Error> {
    let (conversation, kind) = (target.conversation, kind_of(target.conversation));
    let context = Context { from: user.clone(), conversation, kind, to: None, external_id: None };
    if let ConversationCommand::Create(_) = act {
        return Ok(context);
    }
    let info = async {
        let slot = (kind == Kind::Group).then(|| tables::info(conversation));
        gateway.store.get_many(slot).await.map_err(unavailable)
    };
    let (standing, mut info) =
        try_join!(dispatch::standing(gateway, Some(user), target.clone()), info)?;
    standing.check_client_may_begin(gateway)?;
    // In a channel, followers may edit and react. All else is for its staff.
    if !matches!(act, ConversationCommand::Revise { .. }) || standing.membership.is_none() {
        standing.check_may_know_members()?;
    }
    let external_id = info.pop().flatten().and_then(|info| info.external_id);
    Ok(Context { to: standing.peer, external_id, ..context })
}
