//! Keeps a session of reports going with each shard's owner.

use std::{sync::Arc, time::Duration};

use tidings_bus::{
    Bus,
    messages::presence::{HEARTBEAT, Report, ReportNow},
};
use tokio::time::timeout;

use super::Shard;
use crate::Gateway;

const REPORT_PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);

pub fn start_links(gateway: &Arc<Gateway>) {
    for index in gateway.dataset.lanes.all() {
        let gateway = gateway.clone();
        tokio::spawn(async move {
            link(&gateway.bus, &gateway.presences.shards[usize::from(index)], index).await;
        });
    }
    let (gateway, mut pokes) = (gateway.clone(), gateway.bus.subscribe::<ReportNow>());
    tokio::spawn(async move {
        while let Some(poke) = pokes.recv().await {
            if poke.gateway.is_none_or(|id| id == gateway.bus.node_id())
                && let Some(shard) = gateway.presences.shards.get(usize::from(poke.shard))
            {
                shard.due.notify_one();
            }
        }
    });
}

async fn link(bus: &Bus, shard: &Shard, index: u16) {
    for session in 0.. {
        run_session(bus, shard, index, session).await;
        shard.table.lock().end_session();
        shard.reported.notify_waiters();
        tokio::time::sleep(RETRY).await;
    }
}

/// Returns when a report fails.
async fn run_session(bus: &Bus, shard: &Shard, index: u16, session: u64) -> Option<()> {
    let call = async |number, changes, complete| {
        let report = Report { gateway: bus.node_id(), session, number, changes, complete };
        bus.call(index, report, REPORT_PATIENCE).await.ok().flatten()
    };
    // Empty, so that nothing is gathered while the shard has no owner.
    let owner = call(0, Vec::new(), false).await?.owner;
    shard.table.lock().begin_session();
    for number in 1.. {
        let (changes, complete) = shard.table.lock().take_changes()?;
        // Another owner believes that its earlier answers were heard.
        let reply = call(number, changes, complete).await.filter(|one| one.owner == owner)?;
        let more = reply.more;
        shard.table.lock().learn(reply);
        if complete && !more {
            shard.reported.notify_waiters();
            drop(timeout(HEARTBEAT, shard.due.notified()).await);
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
        let (name, version, roles) = Default::default();
        let bus = Bus::in_process(Node { id: 1, name, version, roles, started_at: 0 });
        let (shard, user): (Shard, UserId) = (Shard::default(), "alice".parse().unwrap());
        let _asker = shard.table.lock().ask(&user);
        let mut reports = bus.serve::<Report>(0);
        let answer = async {
            let mut heard = Vec::new();
            for owner in [7, 7, 7, 8, 8, 8] {
                let (report, responder) = reports.next().await.unwrap();
                heard.push((report.session, report.changes));
                responder.reply(Some(ReportReply { owner, more: true, ..ReportReply::default() }));
            }
            heard
        };
        let heard = tokio::select! {
            heard = answer => heard,
            () = link(&bus, &shard, 0) => unreachable!(),
        };
        let watch = vec![PresenceUpdate::Watch { user, on: true }];
        assert_eq!(heard[1..4], [(0, watch.clone()), (0, vec![]), (0, vec![])]);
        assert_eq!(heard[4..], [(1, vec![]), (1, watch)]);
    }
}
