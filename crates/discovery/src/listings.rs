//! The listed groups and the channels of every tenant, in memory.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use foldhash::HashMap;
use tidings_protocol::{ConversationId, EventId, JoinRule, Kind, Tenant};
use tidings_schema::{
    Dataset, StateUpdate,
    format::decode,
    ids::kind_of,
    letters::plain_letters,
    listing::{Activity, Hour, Listing},
    row::{Item, Row},
    tables::Table,
};

use crate::{replica::View, words::Words};

pub struct Entry {
    pub summary: Summary,
    pub title: Words,
    /// As [`category_key`] gives it.
    pub category: Option<Box<str>>,
    activity: Activity,
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub conversation: ConversationId,
    pub since: EventId,
    pub join: JoinRule,
    pub members: u64,
    /// The members who were active in the week before [`Listings::hour`].
    pub active: u64,
}

impl Summary {
    pub fn can_be_joined(&self) -> bool {
        self.join != JoinRule::Invite || kind_of(self.conversation) == Kind::Channel
    }
}

pub fn category_key(category: &str) -> Box<str> {
    plain_letters(category.trim()).collect()
}

#[derive(Default)]
pub struct Listings {
    by_tenant: HashMap<Option<Tenant>, BTreeMap<EventId, Entry>>,
    places: HashMap<ConversationId, (Option<Tenant>, EventId)>,
    hour: Hour,
}

impl Listings {
    /// Counts the active members again, if the week has moved on.
    pub fn advance_to(&mut self, hour: Hour) {
        if std::mem::replace(&mut self.hour, hour) != hour {
            for entry in self.by_tenant.values_mut().flat_map(BTreeMap::values_mut) {
                entry.summary.active = entry.activity.in_past_week(hour);
            }
        }
    }

    pub fn hour(&self) -> Hour {
        self.hour
    }

    pub fn get(&self, conversation: ConversationId) -> Option<Summary> {
        let (tenant, since) = self.places.get(&conversation)?;
        Some(self.by_tenant.get(tenant)?.get(since)?.summary)
    }

    pub fn newest(&self, tenant: Option<Tenant>, before: EventId) -> impl Iterator<Item = &Entry> {
        self.by_tenant
            .get(&tenant)
            .into_iter()
            .flat_map(move |all| all.range(..before).rev())
            .map(|(_, entry)| entry)
    }

    /// The `count` admitted entries with the highest scores. Of two that tie, the newer wins.
    pub fn highest(
        &self,
        tenant: Option<Tenant>,
        count: usize,
        score: impl Fn(&Summary) -> u64,
        admits: impl Fn(&Entry) -> bool,
    ) -> Vec<Summary> {
        let mut best = BinaryHeap::with_capacity(count + 1);
        for entry in self.newest(tenant, EventId(u64::MAX)) {
            let key =
                Reverse((score(&entry.summary), entry.summary.since, entry.summary.conversation));
            if (best.len() < count || best.peek().is_some_and(|worst| key < *worst))
                && admits(entry)
            {
                best.push(key);
                if best.len() > count {
                    best.pop();
                }
            }
        }
        best.into_sorted_vec().into_iter().filter_map(|Reverse((.., id))| self.get(id)).collect()
    }
}

impl View for Listings {
    const TABLE: Table = Table::Listings;

    fn new(_: &Dataset) -> Self {
        Self::default()
    }

    fn update_for(row: Row) -> Option<StateUpdate> {
        Some(StateUpdate::Listing(
            Item::from_part(row.key.partition.owner)?,
            Some(decode(&row.value?).ok()?),
        ))
    }

    fn is_changed_by(update: &StateUpdate) -> bool {
        matches!(update, StateUpdate::Listing(..))
    }

    fn apply(&mut self, update: &StateUpdate) {
        let StateUpdate::Listing(conversation, listing) = update else { return };
        if let Some((tenant, since)) = self.places.remove(conversation) {
            self.by_tenant.get_mut(&tenant).map(|all| all.remove(&since));
        }
        if let Some(Listing { details: Some(details), members, activity }) =
            listing.as_deref().cloned()
        {
            let (conversation, since, active) =
                (*conversation, details.since, activity.in_past_week(self.hour));
            let entry = Entry {
                summary: Summary { conversation, since, join: details.join, members, active },
                title: Words::new(&details.title),
                category: details.category.as_deref().map(category_key),
                activity,
            };
            self.by_tenant.entry(details.tenant.clone()).or_default().insert(since, entry);
            self.places.insert(conversation, (details.tenant, since));
        }
    }
}
