//! Sends numbered reports to each shard's owner. After a failure, a new session reports everything.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tidings_bus::{
    Bus,
    messages::presence::{HEARTBEAT, Report, ReportNow},
};
use tidings_schema::Lanes;
use tokio::{sync::Notify, time::timeout};

use super::table::Table;

const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Shard {
    pub table: Mutex<Table>,
    pub report_needed: Notify,
    /// Signalled when a report that left no change unsent has been answered, or any report fails.
    pub reported: Notify,
}

pub fn start(bus: &Bus, lanes: Lanes, shards: &Arc<[Shard]>) {
    for index in lanes.all() {
        let (bus, shards) = (bus.clone(), shards.clone());
        tokio::spawn(async move { link(&bus, &shards[usize::from(index)], index).await });
    }
    let (bus, shards, mut requests) = (bus.clone(), shards.clone(), bus.subscribe::<ReportNow>());
    tokio::spawn(async move {
        while let Some(request) = requests.recv().await {
            if request.gateway.is_none_or(|id| id == bus.node_id())
                && let Some(shard) = shards.get(usize::from(request.shard))
            {
                shard.report_needed.notify_one();
            }
        }
    });
}

async fn link(bus: &Bus, shard: &Shard, index: u16) {
    for session in 0.. {
        run_session(bus, shard, index, session).await;
        shard.table.lock().end_session();
        shard.reported.notify_waiters();
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

/// Returns when a report fails.
async fn run_session(bus: &Bus, shard: &Shard, index: u16, session: u64) -> Option<()> {
    let call = async |number, changes, complete| {
        let report = Report { gateway: bus.node_id(), session, number, changes, complete };
        bus.call(index, report, REPORT_TIMEOUT).await.ok().flatten()
    };
    // The first report is empty, so that the full state is not collected while there is no owner.
    let owner = call(0, Vec::new(), false).await?.owner;
    shard.table.lock().begin_session();
    for number in 1.. {
        let (changes, complete) = shard.table.lock().take_changes()?;
        // A different owner assumes that this node got its earlier replies, so the session ends.
        let reply = call(number, changes, complete).await.filter(|one| one.owner == owner)?;
        let more = reply.more;
        shard.table.lock().apply_reply(reply);
        if complete && !more {
            shard.reported.notify_waiters();
            drop(timeout(HEARTBEAT, shard.report_needed.notified()).await);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use tidings_bus::{
        Node,
        messages::presence::{PresenceUpdate, ReportReply},
    };
    use tidings_protocol::UserId;

    use super::*;

    #[tokio::test]
    async fn when_another_owner_answers_all_is_asked_again() {
        let bus = Bus::in_process(Node { id: 1, ..Node::default() });
        let (shard, user): (Shard, UserId) = (Shard::default(), "alice".parse().unwrap());
        let _lookup = shard.table.lock().request_once(&user);
        let mut reports = bus.serve::<Report>(0);
        let answer = async {
            let mut received = Vec::new();
            for owner in [7, 7, 7, 8, 8, 8] {
                let (report, responder) = reports.next().await.unwrap();
                received.push((report.session, report.changes));
                responder.reply(Some(ReportReply { owner, more: true, ..ReportReply::default() }));
            }
            received
        };
        let received = tokio::select! {
            received = answer => received,
            () = link(&bus, &shard, 0) => unreachable!(),
        };
        let watch = vec![PresenceUpdate::Watch { user, on: true }];
        assert_eq!(received[1..4], [(0, watch.clone()), (0, vec![]), (0, vec![])]);
        assert_eq!(received[4..], [(1, vec![]), (1, watch)]);
    }
}
