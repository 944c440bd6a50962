//! Turns requests into the commands that lanes decide, and their outcomes into answers.

use tidings_bus::messages::lane::{Act, Command, Outcome, Send};
use tidings_protocol::{
    Action, Error, ErrorCode, Json, Name, UserId, answer,
    frame::encode,
    limits::BODY_BYTES,
    request::{MessageSend, Request},
};
use tidings_schema::ids;

use super::{Plan, target};

pub fn plan(actor: &UserId, request: Request) -> Result<Plan, Error> {
    let with_user =
        |user, act| target(actor, None, Some(user)).map(|target| Command::In(target, act));
    let (action, command) = match request {
        Request::MessageSend(request) => (Action::Send, send(actor, request)?),
        Request::ContactAdd(request) => {
            (Action::Update, with_user(request.user, Act::Contact { on: true })?)
        }
        Request::ContactRemove(request) => {
            (Action::Update, with_user(request.user, Act::Contact { on: false })?)
        }
        Request::SettingsSet(request) => (
            Action::Update,
            Command::Settings { presence: request.presence, read_receipts: request.read_receipts },
        ),
        other => return Ok(Plan::Other(other)),
    };
    Ok(Plan::Commit(action, command))
}

fn send(
    actor: &UserId,
    MessageSend { body, conversation, to, key, after_key, reply_to_seq }: MessageSend,
) -> Result<Command, Error> {
    let target = target(actor, conversation, to)?;
    check_size("body", &body, BODY_BYTES)?;
    let digest_of = |key: &Name| {
        ids::digest(&[target.conversation.0.as_bytes(), actor.as_bytes(), key.as_bytes()])
    };
    let (digest, after) =
        (key.as_ref().map_or_else(rand::random, digest_of), after_key.as_ref().map(digest_of));
    Ok(Command::In(target, Act::Send(Send { body, key, digest, after, reply_to_seq })))
}

fn check_size(field: &str, json: &Json, limit: usize) -> Result<(), Error> {
    match json.text().len() {
        bytes if bytes > limit => Err(ErrorCode::TooLarge
            .because(format!("`{field}` is {bytes} bytes; the limit is {limit}"))
            .at(field)),
        _ => Ok(()),
    }
}

pub fn answer(outcome: Outcome) -> String {
    match outcome {
        Outcome::Done => encode(&answer::Done {}),
        Outcome::Sent(sent) => encode(&sent),
        Outcome::Settings(settings) => {
            encode(&answer::CurrentSettings { settings: settings.to_wire() })
        }
    }
}
