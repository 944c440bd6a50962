//! Everybody's name by the starts of its words, and the members of lately searched conversations.

use std::{collections::BTreeMap, num::NonZeroUsize};

use foldhash::HashMap;
use lru::LruCache;
use roaring::RoaringBitmap;
use tidings_protocol::{ConversationId, Tenant, UserId, tenant};
use tidings_schema::{
    Dataset, StateUpdate,
    format::decode,
    record::{ChannelHead, Profile},
    row::{Part, Row},
    tables::Table,
};

use crate::{
    replica::View,
    sketch::Sketch,
    words::{Query, Words},
};

const CACHED_CONVERSATIONS: NonZeroUsize = NonZeroUsize::new(4096).unwrap();
/// Up to this many people are tried one by one. For more, the index of words is quicker.
const FEW_PEOPLE: u64 = 2048;

/// A person's place in [`Names::people`]. It is never used twice.
type PersonId = u32;
/// The first bytes of a word, padded with zeros.
type WordStart = [u8; 8];

struct Person {
    user: UserId,
    words: Words,
    /// A member without a name is found by their id, and only within their conversations.
    has_name: bool,
}

/// Who is in a large group or follows a channel. It may also have some who have left.
#[derive(Default)]
struct MemberSet {
    people: RoaringBitmap,
    /// The members below this number have been read.
    next_number: u64,
    is_complete: bool,
}

pub struct Names {
    has_tenants: bool,
    people: Vec<Option<Person>>,
    ids: HashMap<UserId, PersonId>,
    /// Each word has its whole name's sketch, so that a search need not visit most of its people.
    words: HashMap<Option<Tenant>, BTreeMap<(WordStart, PersonId), Sketch>>,
    members: LruCache<ConversationId, MemberSet>,
}

fn start_of(word: &str, padding: u8) -> WordStart {
    std::array::from_fn(|at| word.as_bytes().get(at).copied().unwrap_or(padding))
}

impl Names {
    fn tenant_of(&self, user: &UserId) -> Option<Tenant> {
        self.has_tenants.then(|| Tenant::of(user))?
    }

    fn person(&self, id: PersonId) -> Option<&Person> {
        self.people.get(id as usize)?.as_ref()
    }

    fn words_of_id(&self, user: &UserId) -> Words {
        Words::new(
            tenant::split(user).filter(|_| self.has_tenants).map_or(user, |(_, subject)| subject),
        )
    }

    fn set(&mut self, user: &UserId, name: Option<&str>) -> PersonId {
        let id = self.take_out(user).unwrap_or_else(|| {
            self.people.push(None);
            self.people.len() as PersonId - 1
        });
        let words = name.map_or_else(|| self.words_of_id(user), Words::new);
        let index = self.words.entry(self.tenant_of(user)).or_default();
        index.extend(words.iter().map(|word| ((start_of(word, 0), id), words.sketch)));
        self.people[id as usize] =
            Some(Person { user: user.clone(), words, has_name: name.is_some() });
        self.ids.insert(user.clone(), id);
        id
    }

    fn take_out(&mut self, user: &UserId) -> Option<PersonId> {
        let id = self.ids.remove(user)?;
        let person = self.people[id as usize].take()?;
        let index = self.words.get_mut(&self.tenant_of(user))?;
        person.words.iter().for_each(|word| _ = index.remove(&(start_of(word, 0), id)));
        Some(id)
    }

    pub fn matches(&self, query: &Query, user: &UserId) -> bool {
        match self.ids.get(user).and_then(|id| self.person(*id)) {
            Some(person) => query.matches(&person.words),
            None => query.matches(&self.words_of_id(user)),
        }
    }

    /// The number from which a conversation's members must be read, unless its set is current.
    pub fn members_to_read(
        &mut self,
        conversation: ConversationId,
        state: &ChannelHead,
    ) -> Option<u64> {
        let set = self.members.get_or_insert_mut(conversation, MemberSet::default);
        if set.next_number < state.follows_ever {
            return Some(set.next_number);
        }
        // Those who have left are found out one by one, so they must not become many.
        let expected = state.followers..=state.followers + state.followers / 4 + 16;
        let is_current = std::mem::replace(&mut set.is_complete, true);
        (is_current && !expected.contains(&set.people.len())).then(|| {
            *set = MemberSet::default();
            0
        })
    }

    /// Adds the members who have the numbers `from..until`, unless another request has done so.
    pub fn add_members(
        &mut self,
        conversation: ConversationId,
        (from, until): (u64, u64),
        users: &[UserId],
    ) {
        let id_of = |user| self.ids.get(user).copied().unwrap_or_else(|| self.set(user, None));
        let ids: Vec<_> = users.iter().map(id_of).collect();
        if let Some(set) =
            self.members.peek_mut(&conversation).filter(|set| set.next_number == from)
        {
            set.people.extend(ids);
            set.next_number = until;
        }
    }

    /// Up to `count` matching members of these conversations, each with those that may have them.
    pub fn find_members(
        &self,
        query: &Query,
        viewer: &UserId,
        conversations: &[ConversationId],
        count: usize,
    ) -> Vec<(UserId, Vec<ConversationId>)> {
        let sets: Vec<_> = conversations
            .iter()
            .filter_map(|id| Some((*id, &self.members.peek(id)?.people)))
            .collect();
        let all = sets.iter().fold(RoaringBitmap::new(), |all, (_, people)| all | *people);
        let found = if all.len() > FEW_PEOPLE {
            self.search(query, viewer, count, |id| all.contains(id))
        } else {
            let people = all.iter().filter_map(|id| Some((id, self.person(id)?)));
            let mut found: Vec<_> =
                people.filter(|(_, person)| query.matches(&person.words)).collect();
            found.sort_by_key(|(_, person)| (&person.words, &person.user));
            found
        };
        let places = |id| {
            sets.iter().filter(|(_, people)| people.contains(id)).map(|(place, _)| *place).collect()
        };
        found
            .into_iter()
            .take(count)
            .map(|(id, person)| (person.user.clone(), places(id)))
            .collect()
    }

    /// Up to `count` matching people who have a name, in the viewer's tenant.
    pub fn find_anybody(&self, query: &Query, viewer: &UserId, count: usize) -> Vec<UserId> {
        let has_name = |id| self.person(id).is_some_and(|person| person.has_name);
        self.search(query, viewer, count, has_name)
            .into_iter()
            .map(|(_, person)| person.user.clone())
            .collect()
    }

    /// The order is that of the matching word, so "Ann" comes before "Anna".
    fn search(
        &self,
        query: &Query,
        viewer: &UserId,
        count: usize,
        admits: impl Fn(PersonId) -> bool,
    ) -> Vec<(PersonId, &Person)> {
        let Some((word, index)) = query.longest_word().zip(self.words.get(&self.tenant_of(viewer)))
        else {
            return Vec::new();
        };
        let mut found = RoaringBitmap::new();
        let ids = index.range((start_of(word, 0), 0)..=(start_of(word, u8::MAX), PersonId::MAX));
        (ids.filter(|((_, id), sketch)| query.may_match(**sketch) && admits(*id)))
            .filter_map(|((_, id), _)| Some((*id, self.person(*id)?)))
            .filter(|(id, person)| query.matches(&person.words) && found.insert(*id))
            .take(count)
            .collect()
    }
}

impl View for Names {
    const TABLE: Table = Table::Profiles;

    fn new(dataset: &Dataset) -> Self {
        let (people, ids, words) = Default::default();
        Self {
            has_tenants: dataset.has_tenants(),
            people,
            ids,
            words,
            members: LruCache::sparse(CACHED_CONVERSATIONS),
        }
    }

    fn update_for(row: Row) -> Option<StateUpdate> {
        let Part::Text(user) = row.key.partition.owner else { return None };
        Some(StateUpdate::Profile(user, decode::<Profile>(&row.value?).ok()?.name))
    }

    fn is_changed_by(update: &StateUpdate) -> bool {
        matches!(update, StateUpdate::Profile(..) | StateUpdate::Forgotten(_))
    }

    fn apply(&mut self, update: &StateUpdate) {
        match update {
            StateUpdate::Profile(user, name) => _ = self.set(user, name.as_deref()),
            StateUpdate::Forgotten(user) => _ = self.take_out(user),
            _ => {}
        }
    }
}
