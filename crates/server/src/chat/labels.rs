//! A cache of readable labels for conversations, since events carry only the id.

use std::{collections::HashMap, time::Duration};

use tidings_client::{Client, Event};
use tidings_protocol::{Conversation, ConversationId, Kind, UserId, request::ConversationGet};
use tokio::time::timeout;

use super::escape;

const MAX_LABELS: usize = 20_000;
/// How long an event waits for its conversation's title.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// An entry is `None` for a conversation that could not be looked up, such as a group that the user
/// has left.
#[derive(Default)]
pub struct Labels(HashMap<ConversationId, Option<(Kind, Option<String>)>>);

impl Labels {
    pub fn add(&mut self, found: &Conversation) {
        let name = found.title.clone().or_else(|| found.peer.as_deref().map(str::to_owned));
        self.0.insert(found.conversation, Some((found.kind, name)));
    }

    /// Asks the server about the event's conversation, unless that was done before. Safe to cancel.
    pub async fn look_up(&mut self, client: &Client, user: &UserId, event: &Event) {
        let Some(id) = conversation_to_label(event) else { return };
        let may_have_joined =
            matches!(event, Event::Membership(change) if change.users.contains(user));
        if self.0.get(&id).is_some_and(|known| known.is_some() || !may_have_joined) {
            return;
        }
        if self.0.len() >= MAX_LABELS {
            self.0.clear();
        }
        let get = ConversationGet { conversation: Some(id), to: None };
        match timeout(LOOKUP_TIMEOUT, client.request_patiently(get)).await {
            Ok(Ok(found)) => self.add(&found),
            _ => drop(self.0.insert(id, None)),
        }
    }

    /// Lets failed lookups be tried again, since they may succeed on a new connection.
    pub fn forget_failures(&mut self) {
        self.0.retain(|_, known| known.is_some());
    }

    /// The label to show with an event. If it changes the title, later events get the new one.
    pub fn of_event(&mut self, event: &Event) -> Option<String> {
        let label = self.of(conversation_to_label(event)?);
        if let Event::Updated(update) = event
            && let Some(Some((_, title))) = self.0.get_mut(&update.conversation)
        {
            title.clone_from(&update.title);
        }
        Some(label)
    }

    pub fn of(&self, id: ConversationId) -> String {
        let Some(Some((kind, name))) = self.0.get(&id) else { return id.to_string() };
        let word = match kind {
            Kind::Direct => "with",
            Kind::Group => "group",
            Kind::Channel => "channel",
        };
        format!("{word} {}", name.as_deref().map_or_else(|| id.to_string(), escape::name))
    }
}

/// The conversation to label an event with. A direct message needs no label besides its sender.
pub fn conversation_to_label(event: &Event) -> Option<ConversationId> {
    match event {
        Event::Message(message) => message.to.is_none().then_some(message.conversation),
        Event::Edited(edit) => Some(edit.conversation),
        Event::Deleted(deletion) => Some(deletion.conversation),
        Event::Reaction(reaction) => Some(reaction.conversation),
        Event::Membership(change) => Some(change.conversation),
        Event::Updated(update) => Some(update.conversation),
        Event::JoinRequest(request) => Some(request.conversation),
        Event::Pinned(pin) => Some(pin.conversation),
        Event::Restricted(change) => Some(change.conversation),
        Event::Frozen(change) => Some(change.conversation),
        Event::Dissolved(deletion) => Some(deletion.conversation),
        _ => None,
    }
}
