//! Storing the snapshots of a user's lists. Only the janitor asks for this.

use serde::{Deserialize, Serialize};
use tidings_protocol::{ConversationId, Error, ErrorCode, UserId};
use tidings_schema::{
    Lanes,
    access::Access,
    lists::{Index, Page, Position, Sets},
    tables,
};
use tidings_store::Headroom;

use crate::{
    actor::Actor,
    draft::Draft,
    loader::Loader,
    outcome::Outcome,
    records::Read,
    rule::{Decision, Rule},
};

/// How long the position of a conversation that has left stays for readers of an earlier version.
const DEPARTED_KEPT_MS: u64 = 3_600_000;
/// The weights of a page, and of a position or an item of a set.
const PAGE_BYTES: usize = 8 << 10;
const ITEM_BYTES: usize = 96;

/// The user whose lists were read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    pub user: UserId,
    /// As it was before the reading, so that nothing of an erased user passes to the next.
    pub erased_at: u64,
}

impl Owner {
    fn check(&self, access: Read<Access>, draft: &Draft) -> Result<(), Error> {
        let access = draft.get(access)?.unwrap_or_default();
        if access.erasing || access.erased_at != self.erased_at {
            return Err(ErrorCode::Conflict.because("the user is erased"));
        }
        Ok(())
    }
}

/// Stores the next version of an index, unless another has come first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreIndex {
    pub owner: Owner,
    /// The version that it follows. `None` begins a new index in place of any other.
    pub base: Option<u64>,
    pub index: Index,
    pub pages: Vec<(u64, Page)>,
    pub positions: Vec<(ConversationId, Position)>,
}

impl Rule for StoreIndex {
    type Reads = (Read<Access>, Read<u64>);

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.owner.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        let user = &self.owner.user;
        (loader.read(tables::access(user)), loader.read(tables::list_index_version(user)))
    }

    fn decide(&self, (access, version): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        self.owner.check(access, draft)?;
        // A damaged root is replaced.
        let stored = draft.get(version).unwrap_or_default();
        if stored >= Some(self.index.version) || self.base.is_some_and(|base| stored != Some(base))
        {
            return Err(ErrorCode::Conflict.because("the index has changed"));
        }
        // With an id for each version, a new index can begin above all rows of the earlier ones.
        draft.next_id();
        let user = &self.owner.user;
        for (number, page) in &self.pages {
            draft.put(tables::list_page(user, *number), page);
        }
        for (conversation, position) in &self.positions {
            let expiry = position.entry.is_none().then_some(draft.now_ms + DEPARTED_KEPT_MS);
            draft.write(tables::list_position(user, *conversation).put(position).expiring(expiry));
        }
        draft.put(tables::list_index(user), &self.index);
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        self.pages.len() * PAGE_BYTES + self.positions.len() * ITEM_BYTES
    }
}

/// Any snapshot of the sets is true for its own cursor, so their order does not matter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoreSets {
    pub owner: Owner,
    pub sets: Sets,
}

impl Rule for StoreSets {
    type Reads = Read<Access>;

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.owner.user)
    }

    fn reads(&self, loader: &mut Loader, _: &Actor) -> Self::Reads {
        loader.read(tables::access(&self.owner.user))
    }

    fn decide(&self, access: Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        self.owner.check(access, draft)?;
        let expiry = draft.expiry(self.sets.cursor.lowest());
        draft.write(tables::list_sets(&self.owner.user).put(&self.sets).expiring(expiry));
        Ok(Outcome::Done)
    }

    fn weight(&self) -> usize {
        let Sets { contacts, blocks, follows, large_groups, .. } = &self.sets;
        (contacts.len() + blocks.len() + follows.len() + large_groups.len()) * ITEM_BYTES
    }

    fn is_idempotent(&self) -> bool {
        true
    }
}

/// Makes readers scan. An erasure asks for this before it empties the inbox and the index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForgetSnapshots {
    pub user: UserId,
}

impl Rule for ForgetSnapshots {
    type Reads = ();

    fn lane(&self, lanes: Lanes) -> u16 {
        lanes.of_user(&self.user)
    }

    fn reads(&self, _: &mut Loader, _: &Actor) {}

    fn decide(&self, (): Self::Reads, draft: &mut Draft, _: &Actor) -> Decision {
        draft.write(tables::list_index(&self.user).delete());
        draft.write(tables::list_sets(&self.user).delete());
        Ok(Outcome::Done)
    }

    fn least_headroom(&self, _: &Actor) -> Headroom {
        Headroom::Reserve
    }
}
