//! The `presence` workload: one user changes state again and again, and many watch.

use std::time::Instant;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use tidings_protocol::{
    PresenceState,
    answer::Presences,
    request::{PresenceSet, PresenceWatch},
};

use crate::{
    connection, report::Report, requester::Requester, server::Server, timings::Timings, wire::User,
};

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub watchers: u32,
    /// Each begins when the one before has reached everybody
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    pub changes: u32,
}

pub async fn run(&Options { watchers, changes }: &Options, server: &Server) -> Result<Report> {
    let (mut subject, watched) =
        (Requester::connect(server, User(watchers)).await?, User(watchers).id()?);
    let watch = async |user| {
        let mut watcher = Requester::connect(server, user).await?;
        watcher.call(PresenceWatch::new(vec![watched.clone()])).await.map(|_| watcher)
    };
    let (mut all, mut timings) =
        (connection::open_all(watchers, server.time_limit, watch).await?, Timings::default());
    for state in
        [PresenceState::Away, PresenceState::Online].into_iter().cycle().take(changes as usize)
    {
        let began = Instant::now();
        let latencies = all.iter_mut().map(async |watcher| {
            let (frame, _, arrived) = watcher.next("presence").await?;
            let Presences { users } = serde_json::from_slice(&frame)?;
            ensure!(
                matches!(&users[..], [only] if only.user == watched && only.state == state),
                "another change came"
            );
            Ok(arrived - began)
        });
        let (_, times) =
            tokio::try_join!(subject.call(PresenceSet::new(state)), try_join_all(latencies))?;
        times.into_iter().for_each(|time| timings.record(time));
    }
    let mut report = server.report("presence");
    report.add("watchers", watchers);
    report.add("changes", changes);
    timings.report("latency", &mut report)?;
    Ok(report)
}
