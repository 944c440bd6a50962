//! The `streams` workload: many bots stream answers at once, each to one reader.

use std::{
    cell::RefCell,
    rc::Rc,
    task::Context,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, bail, ensure};
use clap::value_parser;
use tidings_protocol::{
    ConversationId, Delta, Json, TextBody,
    event::Event,
    frame::Events,
    request::{Call, MessageAppend, MessageFinish, MessageSend},
};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    connection::{self, Behaviour, Connections},
    pacer::{Pacer, Schedule},
    report::Report,
    requester::Requester,
    server::Server,
    timings::Timings,
    wire::{Frame, User},
};

const APPEND_BYTES: u64 = 5;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MOST_P99_MS: f64 = 50.0;
const MOST_WATCHER_KB: f64 = 100.0;
const MOST_OFFLINE_KB: f64 = 10.0;

#[derive(clap::Args)]
pub struct Options {
    /// Answers that are open at once. Each has a bot and a reader, with a connection each
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    streams: u32,
    /// Appends of five bytes to each
    #[arg(long, default_value_t = 600, value_parser = value_parser!(u32).range(1..=6000))]
    appends: u32,
    /// Appends a second to each
    #[arg(long, default_value_t = 40, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
}

/// What all readers have received.
#[derive(Default)]
struct Received {
    latencies: Timings,
    finished: u32,
    most_bytes: usize,
}

/// Writes each append when it is due, whether or not the last is answered.
struct Bot {
    conversation: ConversationId,
    pacer: Pacer,
    written: u64,
    appends: u64,
}

struct Reader {
    /// When its first append is due, and the time between two.
    schedule: (Instant, Duration),
    text: String,
    bytes: usize,
    answer: Rc<str>,
    all: Rc<RefCell<Received>>,
}

fn piece(number: u64) -> String {
    format!("{number:04} ")
}

pub async fn run(&Options { streams, appends, rate }: &Options, server: &Server) -> Result<Report> {
    let open = async |User(number)| {
        let (bot, reader) = (User(2 * number), User(2 * number + 1));
        let mut sockets =
            [Requester::connect(server, bot).await?, Requester::connect(server, reader).await?];
        let send = MessageSend {
            to: Some(reader.id()?),
            streaming: Some(true),
            ..MessageSend::new(Json::parse("{}")?)
        };
        Ok((sockets[0].call(send).await?.conversation, sockets.map(Requester::into_socket)))
    };
    let opened = connection::open_all(streams, server.time_limit, open).await?;
    let answer: Rc<str> = (0..appends.into()).map(piece).collect::<String>().into();
    let (all, mut connections) = (Rc::<RefCell<Received>>::default(), Connections::default());
    let period = Duration::from_secs(1) / rate;
    // Half a second more makes up for rounding. A bot ignores what is due after its finish.
    let schedule = Schedule {
        per_second: rate * streams,
        end: period * (appends + 1) + Duration::from_millis(500),
    };
    let (process, began) = (server.process()?, Instant::now());
    let (cpu, disk) = (process.cpu()?, process.written_bytes()?);
    for ((number, (conversation, [bot, reader])), pacer) in
        (0..).zip(opened).zip(schedule.start(streams, began))
    {
        connections.add(
            User(2 * number),
            bot,
            Bot { conversation, pacer, written: 0, appends: appends.into() },
        );
        let (schedule, answer, all) =
            ((began + period * number / streams, period), answer.clone(), all.clone());
        connections.add(
            User(2 * number + 1),
            reader,
            Reader { schedule, text: String::new(), bytes: 0, answer, all },
        );
    }
    while all.borrow().finished < streams {
        ensure!(
            began.elapsed() < schedule.end + server.time_limit,
            "some answers were not finished"
        );
        connections.run_for(POLL_INTERVAL).await?;
    }
    let (cpu, disk, elapsed) =
        (process.cpu()? - cpu, process.written_bytes()? - disk, began.elapsed());
    let offline_bytes = catch_up(server, &answer).await?;

    let (mut report, mut all, total) =
        (server.report("streams"), all.take(), f64::from(streams * appends));
    report.add("streams", streams);
    report.add("appends_checked", streams * appends);
    report.add("answer_bytes", answer.len());
    report.add("appends_per_second", rate * streams);
    all.latencies.report("latency", &mut report)?;
    report.add_target("latency_p99_ms", MOST_P99_MS)?;
    report.add_rounded("server_cpu_percent", 100.0 * cpu.as_secs_f64() / elapsed.as_secs_f64());
    report.add_rounded("disk_bytes_per_append", disk as f64 / total);
    for (name, bytes, most) in [
        ("watcher_kb", all.most_bytes, MOST_WATCHER_KB),
        ("offline_kb", offline_bytes, MOST_OFFLINE_KB),
    ] {
        report.add_rounded(name, bytes as f64 / 1000.0);
        report.add_target(name, most)?;
    }
    Ok(report)
}

/// What a new device of the first reader downloads. That user has acknowledged nothing.
async fn catch_up(server: &Server, answer: &str) -> Result<usize> {
    let (mut socket, mut bytes, mut events) =
        (Requester::say_hello(server, User(1), None).await?.into_socket(), 0, Vec::new());
    loop {
        let frame =
            tokio::time::timeout(server.time_limit, connection::next(&mut socket)).await??;
        bytes += frame.len();
        match Frame::parse(&frame)?.r#type {
            "events" => events.extend(serde_json::from_slice::<Events>(&frame)?.events),
            "synced" => break,
            _ => {}
        }
    }
    let [Event::Message(message)] = &events[..] else {
        bail!("{} events were replayed", events.len())
    };
    ensure!(has_text(message.body.as_ref(), answer), "the replayed answer is wrong");
    Ok(bytes)
}

fn has_text(body: Option<&Json>, text: &str) -> bool {
    body.and_then(TextBody::parse).is_some_and(|body| body.text == text)
}

impl Behaviour for Bot {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        Frame::parse(frame).map(drop)
    }

    fn request(&mut self, context: &mut Context<'_>) -> Option<Message> {
        while self.written > self.appends {
            self.pacer.next_due(Duration::default, context)?;
        }
        self.pacer.next_due(Duration::default, context)?;
        let (conversation, number) = (Some(self.conversation), self.written);
        self.written += 1;
        Some(Message::text(if number < self.appends {
            MessageAppend {
                conversation,
                ..MessageAppend::new(1, number * APPEND_BYTES, piece(number))
            }
            .frame(Some(number))
        } else {
            MessageFinish { conversation, ..MessageFinish::new(1) }.frame(Some(number))
        }))
    }
}

impl Behaviour for Reader {
    fn receive(&mut self, frame: &[u8]) -> Result<()> {
        self.bytes += frame.len();
        let mut all = self.all.borrow_mut();
        match Frame::parse(frame)?.r#type {
            "message.delta" => {
                let Delta { offset, text, .. } = serde_json::from_slice(frame)?;
                ensure!(
                    offset == self.text.len() as u64,
                    "a delta at {offset} follows {} bytes",
                    self.text.len()
                );
                self.text.push_str(&text);
                for number in offset / APPEND_BYTES..self.text.len() as u64 / APPEND_BYTES {
                    all.latencies
                        .record((self.schedule.0 + self.schedule.1 * number as u32).elapsed());
                }
            }
            "events" => {
                let last = serde_json::from_slice::<Events>(frame)?.events.pop();
                if let Event::Edited(end) = last.context("a frame has no event")? {
                    ensure!(
                        *self.text == *self.answer && has_text(end.body.as_ref(), &self.answer),
                        "the answer is wrong"
                    );
                    (all.finished, all.most_bytes) =
                        (all.finished + 1, all.most_bytes.max(self.bytes));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn request(&mut self, _: &mut Context<'_>) -> Option<Message> {
        None
    }
}
