//! Slack's channels and direct messages, as groups and direct conversations.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tidings_protocol::{
    History, JoinRule, Json, Role, UserId, admin::import::Details, limits::TITLE_BYTES,
};

use super::{
    markup::{self, Names},
    records,
    users::Users,
};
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

/// What the ids in a topic stand for.
struct Directory<'r, 'a, 'p> {
    collector: &'r mut Collector<'a, 'p>,
    users: &'r mut Users,
    channels: &'r HashMap<String, String>,
}

impl Names for Directory<'_, '_, '_> {
    fn user(&mut self, id: &str) -> Option<UserId> {
        self.users.id(self.collector, id)
    }

    fn channel(&self, id: &str) -> Option<&str> {
        self.channels.get(id).map(String::as_str)
    }
}

impl Listed {
    /// Slack lists a direct conversation for everybody whose name was ever clicked. Those without
    /// messages are left out.
    pub fn define(
        self,
        collector: &mut Collector,
        (users, channels): (&mut Users, &HashMap<String, String>),
        last_day: Option<&str>,
    ) -> Option<Chat> {
        let Self { place, kind, record } = &self;
        let is_channel = matches!(kind, Kind::Public | Kind::Private);
        if !is_channel && last_day.is_none() {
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
        if members.iter().all(|(_, role)| *role != Role::Owner)
            && let Some((_, role)) = members.iter_mut().find(|(_, role)| *role == Role::Admin)
        {
            *role = Role::Owner;
        }
        let everybody = BTreeSet::from_iter(members.iter().map(|(user, _)| user.clone()));
        let pair = (*kind == Kind::Direct).then(|| everybody.clone());
        let (id, definition) = match &pair {
            Some(_) => (format!("slack:{}", record.id), Definition::Direct),
            None => {
                let Some(details) = self.details(&mut Directory { collector, users, channels })
                else {
                    collector.problems.error(*place, "id", "it is too long");
                    return None;
                };
                (details.external_id.to_string(), Definition::Group(details))
            }
        };
        let number = collector.chat(*place, &id);
        collector.define(*place, number, Some(definition));
        collector.members_on(number, last_day.unwrap_or_default(), everybody);
        members.into_iter().for_each(|(user, role)| collector.member(*place, number, user, role));
        let pins = self.record.pins.into_iter().flatten().filter_map(|pin| pin.id).collect();
        Some(Chat { number, pair, pins })
    }

    fn details(&self, directory: &mut Directory) -> Option<Details> {
        let (Self { kind, record, .. }, settings) = (self, directory.collector.settings);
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
                Some((field, format!("{:.250}", markup::convert(text, directory).text)))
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
