//! The hook and streamed messages. Their text reaches readers unchecked, so the hook is shown it
//! when they are closed, and the lane deletes one that it has not passed.

use tidings_delivery::{
    command::{Actor, Audience, Body, Command, Content, In, Question, Retry},
    features::streams::{Close, Seal, Verdict},
};
use tidings_protocol::{
    Error, ErrorCode,
    webhook::{BEFORE_SEND, Context},
};
use tidings_queries::{
    conversation_access,
    messages::{MessageView, add_streamed_text},
    unavailable,
};
use tidings_schema::{permission::Operation, tables};

use super::{Hook, lookup};

impl Hook {
    /// Notes in a client's commands that the hook has not seen their text.
    pub fn mark_unchecked(&self, actor: &Actor, commands: &mut [Command]) {
        if actor.is_backend || !self.before_send.types.contains(&BEFORE_SEND) {
            return;
        }
        for command in commands {
            match command {
                Command::SendMessage(send) => send.parts_mut().1.is_unchecked = true,
                Command::Append(append) => append.parts_mut().1.is_unchecked = true,
                _ => {}
            }
        }
    }

    pub(super) async fn screen_closing(
        &self,
        actor: &Actor,
        command: &mut In<Close>,
    ) -> Result<(), Error> {
        let (Self { store, deny, .. }, (target, close)) = (self, command.parts_mut());
        let has_new_body = close.body.is_some() && !actor.is_backend;
        if !self.before_send.types.contains(&BEFORE_SEND) {
            return Ok(());
        }
        if has_new_body {
            close.verdict = Verdict::Missing;
        }
        if close.stop.is_some() {
            self.lanes.commit_one(actor, In::new(target.clone(), Seal { seq: close.seq })).await?;
        }
        // Whatever is left undecided here, the lane refuses.
        let access = conversation_access::read(store, actor.user.as_ref(), target.clone()).await?;
        let (conversation, seq) = (access.conversation, close.seq);
        if !access.readable().contains(&seq) {
            return Ok(());
        }
        access.check(Operation::SeeMembers)?;
        let stored = store.get(tables::message(conversation, seq)).await.map_err(unavailable)?;
        let Some(message) = stored.filter(|message| message.is_open()) else { return Ok(()) };
        let mut view = MessageView { conversation, seq, member_at: message.id, message };
        let stream = add_streamed_text(store, &mut view).await.map_err(unavailable)?;
        let message = view.message;
        let may_close = close.stop.is_some()
            || actor.user.is_none()
            || actor.user.as_ref() == message.from.user();
        let is_needed =
            may_close && stream.is_some_and(|stream| stream.is_unchecked || has_new_body);
        let Some((author, body)) = message
            .from
            .user()
            .zip(close.body.as_ref().or(message.body.as_ref()))
            .filter(|_| is_needed)
        else {
            return Ok(());
        };
        // The backend's own text is never checked.
        if close.body.is_some() && actor.is_backend {
            close.verdict = Verdict::Allowed;
            return Ok(());
        }

        let content = Body {
            key: message.key.as_ref(),
            thread_seq: message.thread_seq,
            ..Body::of(seq, body, message.mentions.as_ref())
        };
        // The author may have left since, so their access is not checked.
        let question = Question {
            r#type: BEFORE_SEND,
            field: "body",
            content: Content::Body(content),
            audience: Audience::Newcomers,
            retry: Retry::Never,
        };
        let context = lookup::context(store, deny, author, target, question.audience).await?;
        match self.ask(&question, Context { to: message.to.clone(), ..context }).await {
            // The body goes with the command, so that only text that the hook has seen is kept.
            Ok(new) => {
                (close.body, close.verdict) =
                    (Some(new.unwrap_or_else(|| body.clone())), Verdict::Allowed)
            }
            // The message stays open, so that this can be tried again. A wait is for its author alone.
            Err(refusal)
                if refusal.code == ErrorCode::Unavailable
                    || (refusal.code == ErrorCode::RateLimited && close.stop.is_none()) =>
            {
                return Err(refusal);
            }
            Err(refusal) => close.verdict = Verdict::Rejected(refusal.into()),
        }
        Ok(())
    }
}
