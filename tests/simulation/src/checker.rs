//! Checks the devices' answers and events against the guarantees. It knows only the protocol.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use crate::{
    coverage::Situation,
    device::Device,
    group::GUEST,
    spans::{CROWDED, Log, change_of},
};

#[derive(Default)]
pub struct Checker {
    /// Groups and channels, by the key that made them.
    pub created: BTreeMap<String, Value>,
    conversations: BTreeMap<String, Conversation>,
    /// The `seq` and id of each key.
    positions: BTreeMap<String, (u64, String)>,
    /// By user and device.
    views: BTreeMap<(&'static str, String), View>,
    has_anonymous_reaction: bool,
}

#[derive(Default)]
struct Conversation {
    /// By `seq`.
    keys: BTreeMap<u64, String>,
    log: Log,
    /// The sender and id of each send that was answered.
    sent: BTreeSet<(&'static str, u64)>,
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
    /// The events that came while the device caught up from a cursor.
    replayed: BTreeSet<u64>,
    /// The events that came after `synced`.
    live: BTreeSet<u64>,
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

    /// The highest `seq` that any device knows of.
    pub fn last_seq(&self, conversation: &Value) -> u64 {
        let known = conversation.as_str().and_then(|id| self.conversations.get(id));
        known.and_then(|known| known.keys.last_key_value()).map_or(0, |(seq, _)| *seq)
    }

    /// A request may take effect long before its answer, so a crowd counts from when it is asked for.
    pub fn note_resizing(&mut self, request: &Value) -> Result<()> {
        let group = self.conversations.entry(text(request, "conversation")?.into()).or_default();
        group.log.may_be_crowded |= request["users"].as_array().map(Vec::len) >= Some(CROWDED);
        Ok(())
    }

    pub fn check_answer(&mut self, device: &Device, request: &Value, answer: &Value) -> Result<()> {
        if request["type"] == "message.send" {
            let conversation =
                self.position(name_of(request).context("it has no name")?, answer)?;
            conversation.sent.insert((device.user, text(answer, "id")?.parse()?));
            if request["key"].is_null() {
                let seq = number(answer, "seq")?;
                let before = conversation.keyless.insert(device.name.clone(), seq);
                ensure!(before < Some(seq), "{answer} overtook the send before it");
            }
        } else if let Some(key) = request["key"].as_str() {
            self.created.insert(key.into(), answer["conversation"].clone());
            let created = self.conversations.entry(text(answer, "conversation")?.into());
            let log = &mut created.or_default().log;
            log.is_group = request["type"] == "group.create";
            log.hides_history = request["history"] == "joined";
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

    pub fn check_event(&mut self, from: &Device, event: &Value) -> Result<()> {
        let (user, device) = (from.user, from.name.as_str());
        let (id, conversation) = (text(event, "id")?.parse()?, text(event, "conversation")?);
        let view = self.views.get_mut(&(user, device.into())).context("an unknown device")?;
        ensure!(view.ids.insert(id), "{device} got {id} twice");
        if from.is_synced {
            view.live.insert(id);
        } else if from.has_resumed {
            view.replayed.insert(id);
        }
        let log = &mut self.conversations.entry(conversation.into()).or_default().log;
        log.add(user, id, event);
        if event["type"] == "message" && event["to"].is_string() {
            log.pair.extend([text(event, "from")?.into(), text(event, "to")?.into()]);
        }
        if log.is_group && event["type"] == "reaction" && event["user"].is_null() {
            ensure!(log.may_be_crowded, "{device} is not told who made {event}");
            self.has_anonymous_reaction = true;
        }
        let (last_id, seq) = view.positions.entry(conversation.into()).or_insert((0, Some(0)));
        ensure!(id > *last_id, "{device} got {id} after {last_id}");
        *last_id = id;
        match (text(event, "type")?, change_of(user, event)) {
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
                raise(&mut known.delivered, number(event, "seq")?, number(event, "rev")?);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn situations(&self) -> BTreeSet<Situation> {
        let mut found = BTreeSet::new();
        found.extend(self.has_anonymous_reaction.then_some(Situation::ReactionInACrowd));
        for Conversation { log, .. } in self.conversations.values() {
            found.extend(log.situations(GUEST));
            let Some(crossing) = log.crossing() else { continue };
            for View { live, replayed, .. } in self.views.values() {
                found.extend(live.contains(&crossing).then_some(Situation::LiveOverCrossing));
                found.extend(replayed.contains(&crossing).then_some(Situation::ResumeOverCrossing));
            }
        }
        found
    }

    /// Checks what must eventually hold once the faults have ended.
    pub fn check_converged(&self) -> Result<()> {
        for ((user, device), view) in &self.views {
            for (id, Conversation { log, sent, .. }) in &self.conversations {
                log.check(user, &view.ids).map_err(|why| anyhow!("{device} {why}"))?;
                let is_missing = |(from, id): &&(_, _)| from == user && !view.ids.contains(id);
                let missed = sent.iter().find(is_missing);
                ensure!(missed.is_none(), "{device} missed its user's {missed:?} in {id}");
            }
            let is_replaced = |id: u64| {
                self.conversations.values().any(|known| known.log.is_replaced(id, &view.ids))
            };
            for ((_, other), theirs) in self.views.iter().filter(|((of, _), _)| of == user) {
                if let Some(id) = theirs.ids.difference(&view.ids).find(|id| !is_replaced(**id)) {
                    bail!("{other} got {id}, and {device} did not");
                }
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
