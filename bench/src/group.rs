//! The `group` workload: a message, an edit and a reaction in large groups, against a group of ten.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::value_parser;
use tidings_protocol::{
    ConversationId,
    event::Event,
    limits::GROUP_MEMBERS,
    request::{Hello, MemberList, MessageEdit, MessageReact},
};

use crate::{
    members::{self, LARGE, SMALL},
    payload::{Bodies, USUAL_BODY_BYTES},
    peers::tidings,
    report::{MOST_RATIO, Report},
    requester::{Requester, react, send},
    server::Server,
    timings::{Timings, milliseconds},
    wire::User,
};

const OWNER: User = User(0);
const WRITER: User = User(1);
/// Untimed rounds, over which the rows are counted.
const COUNTED_ROUNDS: u32 = 10;
const MOST_ROWS: f64 = 10.0;

#[derive(clap::Args)]
pub struct Options {
    /// The size of each group that is compared with one of 10
    #[arg(long, value_delimiter = ',', default_value = "1000,100000")]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL) + 1..=GROUP_MEMBERS as i64))]
    members: Vec<u32>,
    /// Messages, edits and reactions timed in each group
    #[arg(long, default_value_t = 300, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
}

#[derive(Clone, Copy)]
enum Work {
    Message,
    Edit,
    Reaction,
}

/// The edit and the reaction go to the message before them.
const ROUND: [(Work, &str); 3] =
    [(Work::Message, "message"), (Work::Edit, "edit"), (Work::Reaction, "reaction")];

pub async fn run(options: &Options, server: &mut Server) -> Result<Report> {
    let mut sizes = [&[SMALL], &options.members[..]].concat();
    sizes.sort_unstable();
    sizes.dedup();
    let (bodies, began, mut groups) = (Bodies::new(USUAL_BODY_BYTES), Instant::now(), Vec::new());
    let mut owner = Requester::connect(server, OWNER).await?;
    for size in sizes {
        let id = members::create_group(&mut owner, 1..size).await?;
        groups.push(Group { id, size, bodies: &bodies, seq: 0, costs: Default::default() });
    }
    drop(owner);
    let mut report = server.report("group");
    report.add_rounded("seeding_seconds", began.elapsed().as_secs_f64());
    report.add("rounds", options.rounds);
    server.restart().await?;

    let mut cursors = Vec::new();
    for group in &groups {
        cursors.push(tidings::open(server, group.last_member()).await?.1);
    }
    let mut writer = Requester::connect(server, WRITER).await?;
    for group in &mut groups {
        let cold = group.count_rows(server, &mut writer).await?;
        report.add_rounded(&format!("cold_message_{}_ms", group.size), milliseconds(cold));
    }
    for round in 0..options.rounds as usize {
        // Each round begins with another group, so that none is always the first.
        for turn in 0..groups.len() {
            let index = (round + turn) % groups.len();
            groups[index].time_round(&mut writer).await?;
        }
    }
    for (index, (_, work)) in ROUND.into_iter().enumerate() {
        let mut small_p50 = None;
        for Group { size, costs, .. } in &mut groups {
            let (name, cost) = (format!("{work}_{size}"), &mut costs[index]);
            report.add_rounded(&format!("{name}_rows"), cost.rows / f64::from(COUNTED_ROUNDS));
            let [p50, _] = cost.times.report(&name, &mut report)?;
            report.add_rounded(&format!("{name}_p50_ratio"), p50 / *small_p50.get_or_insert(p50));
            if *size >= LARGE {
                report.add_target(&format!("{name}_rows"), MOST_ROWS)?;
                report.add_target(&format!("{name}_p50_ratio"), MOST_RATIO)?;
            }
        }
    }
    for (index, cursor) in cursors.into_iter().enumerate() {
        // The last member of one group is also in every larger one.
        groups[index].check(server, cursor, groups.len() - index).await?;
    }
    report.add("groups_checked", groups.len());
    Ok(report)
}

#[derive(Default)]
struct Cost {
    rows: f64,
    times: Timings,
}

struct Group<'a> {
    id: ConversationId,
    size: u32,
    bodies: &'a Bodies,
    /// Of the last message.
    seq: u64,
    /// In the order of [`ROUND`].
    costs: [Cost; 3],
}

impl Group<'_> {
    fn last_member(&self) -> User {
        User(self.size - 1)
    }

    /// Also gives the time of the first message.
    async fn count_rows(&mut self, server: &Server, writer: &mut Requester) -> Result<Duration> {
        let (mut first, mut before) = (None, server.rows_written()?);
        for _ in 0..COUNTED_ROUNDS {
            for (index, (work, _)) in ROUND.into_iter().enumerate() {
                first.get_or_insert(self.time(work, writer).await?);
                let after = server.rows_written()?;
                self.costs[index].rows += after - std::mem::replace(&mut before, after);
            }
        }
        Ok(first.unwrap_or_default())
    }

    async fn time_round(&mut self, writer: &mut Requester) -> Result<()> {
        for (index, (work, _)) in ROUND.into_iter().enumerate() {
            let time = self.time(work, writer).await?;
            self.costs[index].times.record(time);
        }
        Ok(())
    }

    /// Gives the time until `ok`. An edit gives a message the body that has its `seq` as a number.
    async fn time(&mut self, work: Work, writer: &mut Requester) -> Result<Duration> {
        let conversation = Some(self.id);
        let (got, expected, time) = match work {
            Work::Message => {
                self.seq += 1;
                let (sent, time) = writer.time(send(self.bodies, 0, self.id)?).await?;
                (sent.seq, self.seq, time)
            }
            Work::Edit => {
                let edit = MessageEdit::new(self.seq, self.bodies.json(self.seq)?);
                let (edited, time) = writer.time(MessageEdit { conversation, ..edit }).await?;
                (edited.rev, 1, time)
            }
            Work::Reaction => {
                let reaction = MessageReact { conversation, ..react(self.seq)? };
                let (reacted, time) = writer.time(reaction).await?;
                (reacted.rev, 2, time)
            }
        };
        ensure!(got == expected, "message {} got the `seq` or `rev` {got}", self.seq);
        Ok(time)
    }

    /// The last member, who is in `groups` groups, must catch up on all of this one's events.
    async fn check(&self, server: &Server, cursor: String, groups: usize) -> Result<()> {
        let user = self.last_member();
        let hello = Hello { cursor: Some(cursor), ..tidings::hello(server, user)? };
        let mut member = Requester::greet(server, &hello).await?;
        let events = member.events(groups * ROUND.len() * self.seq as usize).await?;
        let seen = events.iter().filter_map(|event| match event {
            Event::Message(message) if self.bodies.is_in(message.seq, message) => {
                Some((message.conversation, message.seq, 0))
            }
            Event::Edited(edit) => Some((edit.conversation, edit.seq, 1)),
            Event::Reaction(reaction) => Some((reaction.conversation, reaction.seq, 2)),
            _ => None,
        });
        let expected = (1..=self.seq).flat_map(|seq| [0, 1, 2].map(|step| (self.id, seq, step)));
        ensure!(seen.filter(|(id, ..)| *id == self.id).eq(expected), "{user} got wrong events");

        let mut member = Requester::connect(server, user).await?;
        let list = MemberList { conversation: Some(self.id), ..MemberList::new() };
        let total = member.call(list).await?.total;
        ensure!(total == u64::from(self.size), "a group of {} counts {total}", self.size);
        Ok(())
    }
}
