//! One server's members, and the ways to make it notify them all.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tidings_protocol::{ConversationId, Mentions, request::MessageSend};
use tokio::time::sleep;

use super::{arrivals::Arrival, service::Service};
use crate::{
    members,
    payload::{Bodies, USUAL_BODY_BYTES},
    requester::{Requester, send},
    server::Server,
    wire::User,
};

/// The senders have no devices, and are numbered above all who have.
pub const OWNER: User = User(10_000_000);
const WRITER: User = User(OWNER.0 + 1);
pub const TALKER: User = User(OWNER.0 + 2);
const METRICS_INTERVAL: Duration = Duration::from_millis(20);

/// What one batch of notifications took, from the first send until the last arrival.
pub struct Batch {
    pub per_second: f64,
    pub first_arrival: Duration,
    pub server_cpu_us_each: f64,
}

pub struct Round<'a> {
    pub server: &'a Server,
    pub service: &'a Service,
    pub members: Range<u32>,
    bodies: Bodies,
    notified: usize,
}

impl<'a> Round<'a> {
    pub fn new(server: &'a Server, service: &'a Service, members: Range<u32>) -> Self {
        Self { server, service, members, bodies: Bodies::new(USUAL_BODY_BYTES), notified: 0 }
    }

    /// Each member appears `times` times.
    pub fn everybody(&self, times: u32) -> Vec<User> {
        (0..times).flat_map(|_| self.members.clone().map(User)).collect()
    }

    /// Creates new groups, since a second message in one would be collapsed with the first.
    pub async fn groups(&self, count: u32) -> Result<(Requester, Vec<ConversationId>)> {
        let mut owner = Requester::connect(self.server, OWNER).await?;
        let groups = members::create_groups(&mut owner, count, self.members.clone()).await?;
        Ok((owner, groups))
    }

    pub fn mention_of_all(&self, group: ConversationId) -> Result<MessageSend> {
        Ok(MessageSend { mentions: Some(Mentions::All), ..send(&self.bodies, 0, group)? })
    }

    pub fn direct_message(&self, to: User) -> Result<MessageSend> {
        Ok(MessageSend { to: Some(to.id()?), ..MessageSend::new(self.bodies.json(to.0.into())?) })
    }

    /// Mentions everybody in so many groups at once.
    pub async fn notify_groups(&mut self, count: u32) -> Result<Batch> {
        let (mut owner, groups) = self.groups(count).await?;
        let sends = groups.into_iter().map(|group| self.mention_of_all(group)).collect();
        self.time(&mut owner, sends, &self.everybody(count)).await
    }

    /// Writes to each member in a new conversation.
    pub async fn notify_directly(&mut self) -> Result<Batch> {
        let (mut writer, owed) =
            (Requester::connect(self.server, WRITER).await?, self.everybody(1));
        let sends = owed.iter().map(|user| self.direct_message(*user)).collect();
        self.time(&mut writer, sends, &owed).await
    }

    async fn time(
        &mut self,
        sender: &mut Requester,
        sends: Vec<Result<MessageSend>>,
        owed: &[User],
    ) -> Result<Batch> {
        let process = self.server.process()?;
        let (cpu_before, start) = (process.cpu()?, Instant::now());
        sender.call_all(sends).await?;
        let arrived = self.settle(owed).await?;
        let cpu = process.cpu()? - cpu_before;
        let (_, first) = arrived.first().context("nothing was owed")?;
        Ok(Batch {
            per_second: per_second(start, &arrived)?,
            first_arrival: *first - start,
            server_cpu_us_each: cpu.as_micros() as f64 / owed.len() as f64,
        })
    }

    /// Takes the notifications, and waits until the server has their answers, so that the next
    /// measurement finds it idle.
    pub async fn settle(&mut self, owed: &[User]) -> Result<Vec<Arrival>> {
        let arrived = self.service.arrivals.take(owed, self.server.time_limit).await?;
        self.notified += arrived.len();
        let (began, notified) = (Instant::now(), self.notified as f64);
        loop {
            let sent = self.server.metrics()?.sum("tidings_push_total", &[("outcome", "sent")]);
            if sent == notified {
                return Ok(arrived);
            }
            let is_coming = sent < notified && began.elapsed() < self.server.time_limit;
            ensure!(is_coming, "the server counts {sent} notifications as sent, of {notified}");
            sleep(METRICS_INTERVAL).await;
        }
    }
}

pub fn per_second(start: Instant, arrived: &[Arrival]) -> Result<f64> {
    let (_, last) = arrived.last().context("nothing was owed")?;
    Ok(arrived.len() as f64 / (*last - start).as_secs_f64())
}
