//! Slack's channels and direct messages, as groups and direct conversations.

use std::collections::{BTreeMap, BTreeSet};

use tidings_protocol::{
    History, JoinRule, Json, Role, UserId, admin::import::Details, limits::TITLE_BYTES,
};

use super::{markup::unescaped, records, users::Users};
use crate::{
    archive::Archive,
    collector::{Collector, Definition},
    problems::Place,
    time,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Public,
    Private,
    Direct,
    /// Direct messages among more than two.
    Several,
}

pub const LISTS: [(&str, Kind); 4] = [
    ("channels.json", Kind::Public),
    ("groups.json", Kind::Private),
    ("dms.json", Kind::Direct),
    ("mpims.json", Kind::Several),
];

pub struct Listed {
    place: Place,
    kind: Kind,
    pub record: records::Conversation,
}

/// What a conversation's messages need to know of it.
pub struct Chat {
    pub number: usize,
    /// For a direct conversation, its users.
    pub pair: Option<BTreeSet<UserId>>,
    pub pins: BTreeSet<String>,
}

pub fn read(
    collector: &mut Collector,
    archive: &mut Archive,
    names: &[String],
    root: &str,
) -> Vec<Listed> {
    let mut all = Vec::new();
    for (name, kind) in LISTS.map(|(list, kind)| (format!("{root}{list}"), kind)) {
        if names.contains(&name) {
            let records = records::list(collector.problems, archive, &name).into_iter();
            all.extend(records.map(|(place, record)| Listed { place, kind, record }));
        }
    }
    all
}

impl Listed {
    /// Slack lists a direct conversation for everybody whose name was ever clicked. Those without
    /// messages are left out.
    pub fn define(
        self,
        collector: &mut Collector,
        users: &mut Users,
        has_messages: bool,
    ) -> Option<Chat> {
        let Self { place, kind, record } = &self;
        let is_channel = matches!(kind, Kind::Public | Kind::Private);
        if !is_channel && !has_messages {
            return None;
        }
        let mut members = Vec::new();
        for id in record.members.iter().flatten() {
            let account =
                users.get(collector, id).filter(|one| !(is_channel && one.is_deactivated));
            members.extend(account.map(|account| match is_channel && account.is_admin {
                _ if record.creator.as_ref() == Some(id) => (account.user, Role::Owner),
                true => (account.user, Role::Admin),
                false => (account.user, Role::Member),
            }));
        }
        let pair = BTreeSet::from_iter(members.iter().map(|(user, _)| user.clone()));
        let pair = Some(pair).filter(|_| *kind == Kind::Direct);
        // Two accounts of one person may each have had a conversation with somebody.
        let (id, definition) = match &pair {
            Some(pair) => (format!("slack:{pair:?}"), Definition::Direct),
            None => {
                let Some(details) = self.details(collector) else {
                    collector.problems.error(*place, "id", "it is too long");
                    return None;
                };
                (details.external_id.to_string(), Definition::Group(details))
            }
        };
        let number = collector.chat(*place, &id);
        collector.define(*place, number, Some(definition));
        members.into_iter().for_each(|(user, role)| collector.member(*place, number, user, role));
        let pins = self.record.pins.into_iter().flatten().filter_map(|pin| pin.id).collect();
        Some(Chat { number, pair, pins })
    }

    fn details(&self, collector: &Collector) -> Option<Details> {
        let (Self { kind, record, .. }, settings) = (self, collector.settings);
        let mut details = Details::new(format!("slack:{}", record.id).parse().ok()?);
        let created = record.created.as_ref().map(ToString::to_string).unwrap_or_default();
        let created = time::parse(created.trim_matches('"'), None, settings.now_ms);
        details.created_at = created.ok().map(|micros| micros / 1000);
        if *kind == Kind::Several {
            return Some(details);
        }
        let name =
            record.name.as_ref().filter(|name| !name.trim().is_empty()).unwrap_or(&record.id);
        details.title = Some(name[..name.floor_char_boundary(TITLE_BYTES)].to_owned());
        let texts = [("topic", &record.topic), ("purpose", &record.purpose)]
            .into_iter()
            .filter_map(|(field, text)| {
                let text = text.as_ref()?.value.as_ref().filter(|text| !text.is_empty())?;
                Some((field, format!("{:.250}", unescaped(text))))
            });
        let data = Some(BTreeMap::from_iter(texts)).filter(|data| !data.is_empty());
        details.data = data.and_then(|data| Json::of(&data).ok());
        (details.history, details.frozen) = (History::All, record.is_archived == Some(true));
        if *kind == Kind::Public && record.is_private != Some(true) && !settings.is_private {
            (details.join, details.listed) = (JoinRule::Open, true);
        }
        Some(details)
    }
}
