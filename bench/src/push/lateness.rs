//! How late a direct message's notification is, in calm and while a large group is being notified.

use std::{
    collections::HashMap,
    iter::Cycle,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use tokio::time::interval;

use super::round::{Round, TALKER};
use crate::{requester::Requester, timings::Timings, wire::User};

const SEND_INTERVAL: Duration = Duration::from_millis(50);

/// Writes to users outside the group in turn. The turns are far enough apart not to be collapsed.
pub struct Talker {
    requester: Requester,
    recipients: Cycle<Range<u32>>,
}

/// A recipient, and the time when the send's `ok` came.
type Accepted = (User, Instant);

impl Talker {
    /// Also sends one message that is not timed, for which the server must connect to the service.
    pub async fn connect(round: &mut Round<'_>, recipients: Range<u32>) -> Result<Self> {
        let requester = Requester::connect(round.server, TALKER).await?;
        let mut talker = Self { requester, recipients: recipients.cycle() };
        talker.in_calm(round, Duration::ZERO, &mut Timings::default()).await?;
        Ok(talker)
    }

    pub async fn in_calm(
        &mut self,
        round: &mut Round<'_>,
        duration: Duration,
        times: &mut Timings,
    ) -> Result<()> {
        let start = Instant::now();
        let accepted = self.talk(round, || start.elapsed() >= duration).await?;
        record(round, Vec::new(), &accepted, times).await
    }

    /// Talks from the `ok` of the group's message until its last notification has arrived.
    pub async fn beside_group(&mut self, round: &mut Round<'_>, times: &mut Timings) -> Result<()> {
        let (mut owner, groups) = round.groups(1).await?;
        owner.call_all(groups.into_iter().map(|group| round.mention_of_all(group))).await?;
        let start = Instant::now();
        let is_over = || {
            round.service.arrivals.count_for(&round.members) >= round.members.len()
                || start.elapsed() >= round.server.time_limit
        };
        let accepted = self.talk(round, is_over).await?;
        record(round, round.everybody(1), &accepted, times).await
    }

    /// Sends at least once.
    async fn talk(
        &mut self,
        round: &Round<'_>,
        is_over: impl Fn() -> bool,
    ) -> Result<Vec<Accepted>> {
        let (mut schedule, mut accepted) = (interval(SEND_INTERVAL), Vec::new());
        loop {
            schedule.tick().await;
            if !accepted.is_empty() && is_over() {
                return Ok(accepted);
            }
            let to = User(self.recipients.next().context("there is nobody to write to")?);
            self.requester.call(round.direct_message(to)?).await?;
            accepted.push((to, Instant::now()));
        }
    }
}

/// `owed` are the notifications that come beside those of the talker's messages.
async fn record(
    round: &mut Round<'_>,
    mut owed: Vec<User>,
    accepted: &[Accepted],
    times: &mut Timings,
) -> Result<()> {
    owed.extend(accepted.iter().map(|(user, _)| user));
    let mut latest_first = HashMap::<User, Vec<Instant>>::new();
    for (user, at) in round.settle(&owed).await?.into_iter().rev() {
        latest_first.entry(user).or_default().push(at);
    }
    for (user, ok) in accepted {
        let at = latest_first.get_mut(user).and_then(Vec::pop).context("it was checked")?;
        // A notification can overtake the `ok`.
        times.record(at.saturating_duration_since(*ok));
    }
    Ok(())
}
