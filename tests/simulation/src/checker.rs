//! Checks the devices' answers and events against the guarantees. It knows only the protocol.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::device::Device;

#[derive(Default)]
pub struct Checker {
    /// Groups and channels, by the key that made them.
    pub created: BTreeMap<String, Value>,
    conversations: BTreeMap<String, Conversation>,
    /// The `seq` and id of each key.
    positions: BTreeMap<String, (u64, String)>,
    /// By user and device.
    views: BTreeMap<(&'static str, String), View>,
}

#[derive(Default)]
struct Conversation {
    /// By `seq`.
    keys: BTreeMap<u64, String>,
    /// The users who are known to be members for the whole run.
    members: BTreeSet<String>,
    /// The ids of its edits, deletions and reactions.
    revisions: BTreeSet<u64>,
    /// By `seq`, the highest `rev` that was answered.
    accepted: BTreeMap<u64, u64>,
    /// By `seq`, the highest `rev` that was delivered.
    delivered: BTreeMap<u64, u64>,
    /// By device, the `seq` of its last send without a key that was answered.
    keyless: BTreeMap<String, u64>,
}

#[derive(Default)]
struct View {
    ids: BTreeSet<u64>,
    /// By conversation: the last event's id, and the last `seq`, which is `None` after leaving.
    positions: BTreeMap<String, (u64, Option<u64>)>,
}

fn text<'a>(frame: &'a Value, field: &str) -> Result<&'a str> {
    frame[field].as_str().with_context(|| format!("no `{field}` in {frame}"))
}

fn number(frame: &Value, field: &str) -> Result<u64> {
    frame[field].as_u64().with_context(|| format!("no `{field}` in {frame}"))
}

/// A message without a key is identified by its body, until that is edited or deleted.
fn name_of(message: &Value) -> Option<&str> {
    message["key"].as_str().or(message["body"].as_str())
}

fn raise(highest: &mut BTreeMap<u64, u64>, seq: u64, rev: u64) {
    let known = highest.entry(seq).or_default();
    *known = rev.max(*known);
}

impl Checker {
    pub fn expect(&mut self, user: &'static str, device: &str) {
        self.views.insert((user, device.into()), View::default());
    }

    pub fn messages(&self) -> usize {
        self.positions.len()
    }

    pub fn check_answer(&mut self, device: &Device, request: &Value, answer: &Value) -> Result<()> {
        if request["type"] == "message.send" {
            let conversation =
                self.position(name_of(request).context("it has no name")?, answer)?;
            let members = request["to"].as_str().into_iter().chain([device.user]);
            conversation.members.extend(members.map(String::from));
            if request["key"].is_null() {
                let seq = number(answer, "seq")?;
                let before = conversation.keyless.insert(device.name.clone(), seq);
                ensure!(before < Some(seq), "{answer} overtook the send before it");
            }
        } else if let Some(key) = request["key"].as_str() {
            self.created.insert(key.into(), answer["conversation"].clone());
        } else if let Some((id, rev)) = request["conversation"].as_str().zip(answer["rev"].as_u64())
        {
            let accepted = &mut self.conversations.entry(id.into()).or_default().accepted;
            raise(accepted, number(request, "seq")?, rev);
        }
        Ok(())
    }

    /// Every answer and event must agree on a message's `seq` and id.
    fn position(&mut self, key: &str, frame: &Value) -> Result<&mut Conversation> {
        let position = (number(frame, "seq")?, text(frame, "id")?.to_owned());
        let first = self.positions.entry(key.into()).or_insert_with(|| position.clone());
        ensure!(*first == position, "the key {key} gave two messages: {first:?} and {position:?}");
        let conversation =
            self.conversations.entry(text(frame, "conversation")?.into()).or_default();
        let first = conversation.keys.entry(position.0).or_insert_with(|| key.into());
        ensure!(first == key, "{first} and {key} both have seq {}", position.0);
        Ok(conversation)
    }

    pub fn check_event(&mut self, user: &'static str, device: &str, event: &Value) -> Result<()> {
        let (id, conversation) = (text(event, "id")?.parse()?, text(event, "conversation")?);
        let view = self.views.get_mut(&(user, device.into())).context("an unknown device")?;
        ensure!(view.ids.insert(id), "{device} got {id} twice");
        let (last_id, seq) = view.positions.entry(conversation.into()).or_insert((0, Some(0)));
        ensure!(id > *last_id, "{device} got {id} after {last_id}");
        *last_id = id;
        let is_about_user = event["users"].as_array().is_some_and(|all| all.contains(&user.into()));
        match (text(event, "type")?, event["change"].as_str().filter(|_| is_about_user)) {
            ("membership", Some("added")) => *seq = event["last_seq"].as_u64(),
            ("membership", Some("removed")) => {
                ensure!(
                    seq.take() == event["last_seq"].as_u64(),
                    "{device} missed what led to {id}"
                );
            }
            ("message", _) => {
                *seq = seq.map(|seq| seq + 1);
                ensure!(*seq == event["seq"].as_u64(), "{device} got {id} when {seq:?} was due");
                if let Some(name) = name_of(event) {
                    self.position(name, event)?;
                } else {
                    ensure!(event["rev"].is_u64(), "{event} has lost its key or its body");
                }
            }
            ("message.edited" | "message.deleted" | "reaction", _) => {
                let known = self.conversations.entry(conversation.into()).or_default();
                known.revisions.insert(id);
                raise(&mut known.delivered, number(event, "seq")?, number(event, "rev")?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks what must eventually hold once the faults have ended.
    pub fn check_converged(&self) -> Result<()> {
        for ((user, device), view) in &self.views {
            for ((_, other), theirs) in self.views.iter().filter(|((of, _), _)| of == user) {
                if let Some(id) = theirs.ids.difference(&view.ids).next() {
                    anyhow::bail!("{other} got {id}, and {device} did not");
                }
            }
            for (id, Conversation { keys, members, revisions, .. }) in &self.conversations {
                let last = keys.last_key_value().map_or(0, |(seq, _)| *seq);
                let seen = view.positions.get(id).and_then(|(_, seq)| *seq);
                ensure!(
                    seen.map_or(!members.contains(*user), |seen| seen >= last),
                    "{device} has {seen:?} of the {last} messages in {id}"
                );
                let missed = revisions.difference(&view.ids).next();
                ensure!(missed.is_none() || !members.contains(*user), "{device} missed {missed:?}");
            }
        }
        for conversation in self.conversations.values() {
            for (seq, rev) in &conversation.accepted {
                let delivered = conversation.delivered.get(seq).unwrap_or(&0);
                ensure!(rev <= delivered, "nobody got revision {rev} of {seq}");
            }
            let mut latest = BTreeMap::new();
            for (device, number) in conversation.keys.values().filter_map(|key| key.split_once('/'))
            {
                ensure!(
                    latest.insert(device, number) < Some(number),
                    "{device}/{number} was overtaken"
                );
            }
        }
        Ok(())
    }
}
