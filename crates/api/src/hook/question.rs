//! What the before-send hook is asked about a command.

use futures_util::try_join;
use tidings_delivery::command::{ConversationCommand, Create, Revision, Target};
use tidings_protocol::{
    Error, Json, Kind, UserId,
    webhook::{self, Context, Envelope, Proposal, TextProposal, Texts},
};
use tidings_queries::{conversation_access, unavailable};
use tidings_schema::{ids::kind_of, tables};
use tidings_store::Store;

use crate::deny::DenyList;

/// The hook's type for a command, or `None` if the command shows no new text to other users.
pub fn type_of(command: &ConversationCommand) -> Option<&'static str> {
    Some(match command {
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
pub fn field_of(command: &ConversationCommand) -> &'static str {
    match command {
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

/// Encodes the body of the call to the hook.
pub fn encode(
    r#type: &'static str,
    context: Context,
    command: &ConversationCommand,
    now_ms: u64,
) -> String {
    let message = |context, seq, key, body: &Json| {
        Envelope::encode(r#type, now_ms, Proposal { context, seq, key, body: body.clone() })
    };
    let none = Texts::default();
    let texts = match command.clone() {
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

/// Whether the command's key was used already, so that the lane will only repeat its first answer.
pub async fn is_retry(
    store: &Store,
    target: &Target,
    command: &ConversationCommand,
) -> Result<bool, Error> {
    Ok(match command {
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

/// Describes the conversation for the hook. It refuses a user who has no access, so that the app
/// is not asked about commands from outsiders.
pub async fn context(
    store: &Store,
    deny: &DenyList,
    user: &UserId,
    target: &Target,
    command: &ConversationCommand,
) -> Result<Context, Error> {
    let (conversation, kind) = (target.conversation, kind_of(target.conversation));
    let context = Context { from: user.clone(), conversation, kind, to: None, external_id: None };
    if let ConversationCommand::Create(_) = command {
        return Ok(context);
    }
    let info = async {
        let slot = (kind == Kind::Group).then(|| tables::info(conversation));
        store.get_many(slot).await.map_err(unavailable)
    };
    let (access, mut info) =
        try_join!(conversation_access::read(store, Some(user), target.clone()), info)?;
    deny.check_client_may_begin(&access)?;
    // In a channel, followers may edit and react. Other commands need an owner or admin.
    if !matches!(command, ConversationCommand::Revise { .. }) || access.membership.is_none() {
        access.check_may_know_members()?;
    }
    let external_id = info.pop().flatten().and_then(|info| info.external_id);
    Ok(Context { to: access.peer, external_id, ..context })
}
