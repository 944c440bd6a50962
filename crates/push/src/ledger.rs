//! What one lane's devices have been sent. It is written to the store once a second, not at each call.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tidings_protocol::{ConversationId, UserId};
use tidings_schema::{
    push::{DeviceId, LastOutcome, Shown},
    row::Range,
    tables,
};
use tidings_store::{Result, Store, UnlessUnreadable};

const ROWS_AT_ONCE: usize = 1024;

/// One conversation on one device, which has at most one notification.
pub type Place = (ConversationId, DeviceId);

/// Read it before the store, since an entry is forgotten once it is stored.
#[derive(Default)]
pub struct Ledger(Mutex<Unstored>);

#[derive(Default)]
struct Unstored {
    /// The places that an attempt is working on.
    claimed: BTreeMap<Place, UserId>,
    shown: BTreeMap<Place, Shown>,
    outcomes: BTreeMap<DeviceId, LastOutcome>,
    badges: BTreeMap<DeviceId, u64>,
}

/// While it lasts, no other attempt works on the place.
pub struct Claim<'a> {
    ledger: &'a Ledger,
    place: Place,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.ledger.0.lock().claimed.remove(&self.place);
    }
}

impl Ledger {
    /// `None` if another attempt has the place.
    pub fn claim(&self, place: Place, user: &UserId) -> Option<Claim<'_>> {
        let is_free = self.0.lock().claimed.insert(place, user.clone()).is_none();
        is_free.then(|| Claim { ledger: self, place })
    }

    pub fn is_claimed(&self, place: Place) -> bool {
        self.0.lock().claimed.contains_key(&place)
    }

    pub fn unstored(&self, place: Place) -> Option<Shown> {
        self.0.lock().shown.get(&place).cloned()
    }

    pub fn note_shown(&self, place: Place, shown: Shown) {
        self.0.lock().shown.insert(place, shown);
    }

    pub fn unstored_badge(&self, device: DeviceId) -> Option<u64> {
        self.0.lock().badges.get(&device).copied()
    }

    pub fn note_badge(&self, device: DeviceId, badge: u64) {
        self.0.lock().badges.insert(device, badge);
    }

    pub fn note_outcome(&self, device: DeviceId, outcome: LastOutcome) {
        self.0.lock().outcomes.insert(device, outcome);
    }

    /// The devices that show a notification which `is_affected`, or that may be about to.
    /// Each comes with the user who has its token now.
    pub async fn showing(
        &self,
        store: &Store,
        conversation: ConversationId,
        is_affected: impl Fn(&Shown) -> bool,
    ) -> Result<BTreeMap<DeviceId, UserId>> {
        let token_of = |device: DeviceId, shown: &Shown| {
            (!shown.is_cleared && is_affected(shown)).then_some((device, shown.token))
        };
        let (mut found, mut tokens): (BTreeMap<_, _>, Vec<_>) = {
            let (unstored, places) =
                (self.0.lock(), (conversation, [0; 16])..=(conversation, [u8::MAX; 16]));
            let claimed = unstored.claimed.range(places.clone());
            (
                claimed.map(|((_, device), user)| (*device, user.clone())).collect(),
                unstored
                    .shown
                    .range(places)
                    .filter_map(|(place, one)| token_of(place.1, one))
                    .collect(),
            )
        };
        let mut next = Some(Range::first(ROWS_AT_ONCE));
        while let Some(range) = next {
            let read = store.scan(tables::shown_notifications(conversation), range);
            let page = read.await.unless_unreadable()?.unwrap_or_default();
            tokens.extend(page.iter().filter_map(|(device, one)| token_of(*device, one)));
            let full = page.get(ROWS_AT_ONCE - 1);
            next = full.map(|(after, _)| Range::first(ROWS_AT_ONCE).above(Some(*after)));
        }
        let slots = Vec::from_iter(tokens.iter().map(|(_, token)| tables::push_owner(*token)));
        let owners = tokens.into_iter().zip(store.get_each(slots).await?);
        found.extend(owners.filter_map(|((device, _), user)| Some((device, user.ok()??))));
        Ok(found)
    }

    pub async fn flush(&self, store: &Store, now_ms: u64) -> Result<()> {
        let (shown, outcomes, badges) = {
            let unstored = self.0.lock();
            (unstored.shown.clone(), unstored.outcomes.clone(), unstored.badges.clone())
        };
        let shown_rows = shown.iter().map(|((conversation, device), one)| {
            let row = tables::shown_notifications(*conversation).at(*device).put(one);
            row.expiring(Some(now_ms + Shown::KEPT_MS))
        });
        let outcome_rows = outcomes.iter().map(|(device, one)| {
            tables::push_outcome(*device).put(one).expiring(Some(now_ms + LastOutcome::KEPT_MS))
        });
        let badge_rows = badges.iter().map(|(device, badge)| {
            tables::push_badge(*device).put(badge).expiring(Some(now_ms + LastOutcome::KEPT_MS))
        });
        for rows in
            Vec::from_iter(shown_rows.chain(outcome_rows).chain(badge_rows)).chunks(ROWS_AT_ONCE)
        {
            store.write(rows, now_ms).await?;
        }
        let mut unstored = self.0.lock();
        unstored.shown.retain(|place, now| shown.get(place) != Some(now));
        unstored.outcomes.retain(|device, now| outcomes.get(device) != Some(now));
        unstored.badges.retain(|device, now| badges.get(device) != Some(now));
        Ok(())
    }
}
