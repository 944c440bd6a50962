//! What one commit adds to the lane's change log.

use tidings_protocol::EventId;
use tidings_schema::{
    Event, Recipients,
    changes::{Change, ChangeKinds, ChangeSet, Detail, Details, Interest, LogEnd},
    record::Message,
    row::Row,
    tables,
};

/// Added to a consumer's time, so that no row expires before its consumer has given up on it.
const SPARE_MS: u64 = 60_000;

pub struct Changes {
    set: ChangeSet,
    details: Details,
    /// The kinds of change whose details some consumer needs.
    detailed: ChangeKinds,
    /// Until when the consumers need this commit's changes. `None` if none asks for that.
    needed_until: Option<u64>,
}

impl Changes {
    pub fn new(mut end: LogEnd, interests: &[Interest], capacity: usize, now_ms: u64) -> Self {
        end.subscribe(interests);
        let keep =
            interests.iter().map(|interest| interest.keep).max().filter(|keep| !keep.is_zero());
        let detailed = interests.iter().filter(|interest| interest.needs_details);
        Self {
            set: ChangeSet::after(end, capacity),
            details: Vec::new(),
            detailed: detailed
                .fold(ChangeKinds::default(), |all, interest| all.with(interest.kinds)),
            needed_until: keep.map(|keep| now_ms + keep.as_millis() as u64 + SPARE_MS),
        }
    }

    /// When a row that a detail points at may expire.
    pub fn needed_until(&self) -> Option<u64> {
        self.needed_until
    }

    /// Adds a change that has no detail.
    pub fn add(&mut self, id: EventId, change: Change) {
        self.set.push(id, change);
    }

    /// Makes the detail only if a consumer needs it.
    pub fn add_detailed(&mut self, id: EventId, change: Change, detail: impl FnOnce() -> Detail) {
        self.set.push(id, change);
        if self.detailed.contains(change.kind()) && change.has_detail() {
            self.details.push((id, detail()));
        }
    }

    /// Replaces the detail of the change that was added last, if a consumer needs one.
    pub fn replace_detail(&mut self, id: EventId, detail: Detail) {
        if let Some(last) = self.details.last_mut().filter(|last| last.0 == id) {
            last.1 = detail;
        }
    }

    /// `stored` is the event itself, or the pointer that stands for it in inboxes.
    pub fn add_event(
        &mut self,
        id: EventId,
        (event, stored): (&Event, &Event),
        recipients: &Recipients,
        message: Option<&Message>,
    ) {
        let Some(change) = Change::of_event(event, recipients, message) else { return };
        self.add_detailed(id, change, || match (change, recipients) {
            (Change::Preference, Recipients::Users(users)) if users.len() == 1 => {
                Detail::Preference { user: users[0].clone(), event: stored.clone() }
            }
            _ => Detail::Event(stored.clone()),
        });
    }

    /// Adds the log's row, unless nothing has changed, and returns where the log ends then.
    pub fn save(self, lane: u16, inbox_expiry: Option<u64>, rows: &mut Vec<Row>) -> LogEnd {
        let Self { set, details, needed_until, .. } = self;
        let number = set.end.row;
        if set.is_empty() {
            return LogEnd { row: number - 1, ..set.end };
        }
        let expiry = inbox_expiry.map(|expiry| expiry.max(needed_until.unwrap_or(0)));
        rows.push(tables::changes(lane, number).at(number).put(&set).expiring(expiry));
        if !details.is_empty() {
            rows.push(tables::change_details(lane, number).put(&details).expiring(needed_until));
        }
        set.end
    }
}
