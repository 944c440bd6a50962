//! Collects what the saved rows say of each conversation's members.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tidings_protocol::{ConversationId, EventId, History, Kind, Notify, Role, UserId};

use super::{conversation::ConversationRepair, history::HistoryRepair};
use crate::{
    access::Access,
    format::decode,
    ids::kind_of,
    record::{ChannelHead, Info, LargeGroup, Membership, Roster},
    row::{Item, Key, Part, Row},
    tables::{self, Table},
};

#[derive(Default)]
pub struct MemberRepair {
    conversations: BTreeMap<ConversationId, ConversationRows>,
    /// The keys of the access rows of names whose earlier user was erased.
    erased: BTreeSet<Key>,
    /// Whether any conversation has a tenant, for when the setting itself is lost.
    has_tenants: bool,
}

#[derive(Default)]
pub(super) struct ConversationRows {
    /// The direct pair and the history setting, if the conversation's row survives.
    pub info: Option<(Option<[UserId; 2]>, History)>,
    pub in_directory: Option<EventId>,
    pub state: Option<ChannelHead>,
    pub roster: Option<Box<Roster>>,
    pub members: BTreeMap<UserId, MemberRows>,
}

impl ConversationRows {
    /// A group stays large for good, so any row that says so is right.
    fn is_large_group(&self, id: ConversationId) -> bool {
        let is_logged = |rows: &MemberRows| {
            let user_row = rows.user_row.as_ref().and_then(|row| row.large_group);
            user_row.or(rows.large_group).is_some() || !rows.in_followers.is_empty()
        };
        kind_of(id) == Kind::Group
            && (self.state.is_some_and(|state| state.is_large)
                || self.members.values().any(is_logged))
    }
}

#[derive(Default)]
pub(super) struct MemberRows {
    pub user_row: Option<UserRow>,
    pub is_in_roster: bool,
    pub is_in_old_members: bool,
    /// There are several if the deletion of an earlier one is lost.
    pub in_followers: Vec<u64>,
    pub large_group: Option<LargeGroup>,
    pub has_private_data: bool,
}

/// The fields of a user's membership row that the repair needs.
pub(super) struct UserRow {
    pub peer: Option<UserId>,
    pub role: Role,
    pub follow_number: u64,
    /// The row that it calls for among the user's large groups.
    pub large_group: Option<LargeGroup>,
    pub is_notified: bool,
    pub walked_in: bool,
    pub has_private_data: bool,
}

impl From<Membership> for UserRow {
    fn from(member: Membership) -> Self {
        Self {
            role: member.role,
            walked_in: member.walked_in,
            follow_number: member.follow_number,
            large_group: member.is_logged().then(|| member.as_large_group()),
            is_notified: member.preferences.notify == Some(Notify::All),
            has_private_data: member.preferences.has_private_data,
            peer: member.peer,
        }
    }
}

/// A row that could be rebuilt only in part.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "lost", rename_all = "snake_case")]
pub enum Rebuilt {
    /// The conversation's title, `data`, rules and `external_id` are lost.
    Details { conversation: ConversationId },
    /// The user's role, read marks, preferences and start of history are lost.
    Membership { conversation: ConversationId, user: UserId },
}

#[derive(Default)]
pub struct Repaired {
    pub rows: Vec<Row>,
    pub rebuilt: Vec<Rebuilt>,
}

impl MemberRepair {
    /// The tables whose rows [`Self::observe`] must see.
    pub const TABLES: [Table; 8] = [
        Table::Conversations,
        Table::Memberships,
        Table::Rosters,
        Table::Members,
        Table::Followers,
        Table::ChannelHeads,
        Table::Directory,
        Table::Access,
    ];

    /// Returns `None` for a row that says nothing about membership.
    pub fn observe(&mut self, row: &Row) -> Option<()> {
        let (partition, item, value) = (&row.key.partition, &row.key.item, row.value.as_ref()?);
        let owner = &partition.owner;
        match partition.table {
            Table::Conversations => {
                let Info { pair, history, tenant, .. } = decode(value).ok()?;
                self.has_tenants |= tenant.is_some();
                self.stored(owner)?.info = Some((pair, history));
            }
            Table::Memberships => self.observe_user_row(&row.key, value)?,
            Table::Rosters => {
                let roster: Roster = decode(value).ok()?;
                for user in &roster.users {
                    self.member_rows(owner, &user.clone().into())?.is_in_roster = true;
                }
                self.stored(owner)?.roster = Some(roster.into());
            }
            Table::Members => self.member_rows(owner, item)?.is_in_old_members = true,
            Table::Followers => {
                let user = Part::Text(decode(value).ok()?);
                self.member_rows(owner, &user)?.in_followers.extend(u64::from_part(item.clone()));
            }
            Table::ChannelHeads => self.stored(owner)?.state = decode(value).ok(),
            Table::Directory => {
                let stored = self.conversations.entry(decode(value).ok()?).or_default();
                stored.in_directory = Item::from_part(item.clone());
            }
            Table::Access if decode::<Access>(value).ok()?.erased_at > 0 => {
                self.erased.insert(row.key.clone());
            }
            _ => return None,
        }
        Some(())
    }

    fn observe_user_row(&mut self, Key { partition, item }: &Key, value: &[u8]) -> Option<()> {
        let (owner, user) = (&partition.owner, UserId::from_part(partition.owner.clone())?);
        if [tables::chats(&user).key, tables::follows(&user).key].contains(partition) {
            self.member_rows(item, owner)?.user_row =
                Some(decode::<Membership>(value).ok()?.into());
        } else if *partition == tables::large_groups(&user).key {
            self.member_rows(item, owner)?.large_group = decode(value).ok();
        } else if *partition == tables::private_data(&user).key {
            self.member_rows(item, owner)?.has_private_data = true;
        }
        Some(())
    }

    fn stored(&mut self, conversation: &Part) -> Option<&mut ConversationRows> {
        Some(self.conversations.entry(Item::from_part(conversation.clone())?).or_default())
    }

    fn member_rows(&mut self, conversation: &Part, user: &Part) -> Option<&mut MemberRows> {
        let user = Item::from_part(user.clone())?;
        Some(self.stored(conversation)?.members.entry(user).or_default())
    }

    /// Returns every member of every conversation, with repeats.
    pub fn users(&self) -> impl Iterator<Item = &UserId> {
        self.conversations.values().flat_map(|stored| stored.members.keys())
    }

    /// `is_in_gap` says whether the newest version of a row may be lost.
    pub fn repair(self, heads: &HistoryRepair, is_in_gap: &dyn Fn(&Key) -> bool) -> Repaired {
        let mut repaired = Repaired::default();
        for (id, stored) in self.conversations {
            let head = heads.head_of(id);
            // The janitor is still removing the members of a deleted conversation.
            if !head.deleted {
                ConversationRepair {
                    id,
                    head,
                    is_large: stored.is_large_group(id),
                    has_roster: stored.roster.is_some(),
                    has_tenants: self.has_tenants || heads.has_tenants(),
                    is_in_gap,
                    erased: &self.erased,
                    repaired: &mut repaired,
                }
                .conversation(stored);
            }
        }
        repaired
    }
}
