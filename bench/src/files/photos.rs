//! The `photos` workload: the latency of messages beside users who upload photos without pause.

use std::{
    fs,
    ops::Range,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::value_parser;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use super::{
    http::Content,
    photo,
    sender::{Method, Sender},
};
use crate::{
    load::{self, Load},
    payload::USUAL_BODY_BYTES,
    peers::Peer,
    report::{MIB, MOST_RATIO, Report},
    server::Server,
    shape::Shape,
    timings::{Comparison, Timings},
    wire::User,
};

/// The uploaders are numbered from here on, above those who write.
const FIRST_UPLOADER: u32 = 1_000_000;
const PHASES: [&str; 2] = ["calm", "busy"];
const WARM_UP: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// Users who upload one photo after another
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..=256))]
    uploaders: u32,
    /// Upload this file in place of a generated photo
    #[arg(long, value_name = "FILE", conflicts_with = "width")]
    photo: Option<PathBuf>,
    /// Of the generated photo, in pixels. Its height is three quarters of that
    #[arg(long, default_value_t = 4000, value_parser = value_parser!(u32).range(4..=10_000))]
    width: u32,
    /// The others, who write to each other in pairs
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(2..=i64::from(FIRST_UPLOADER)))]
    connections: u32,
    /// The others' messages a second, in all
    #[arg(long, default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    rate: u32,
    /// Of each calm or busy phase
    #[arg(long, default_value = "10s", value_parser = crate::duration::parse)]
    duration: Duration,
    /// Each has a calm phase and a busy one
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
}

impl Options {
    /// The run stops the load when it is done. The duration here only bounds a run that is stuck.
    fn load(&self, time_limit: Duration) -> load::Options {
        load::Options {
            shape: Shape::Pairs,
            connections: self.connections,
            in_flight: 0,
            random_keys: false,
            rate: Some(self.rate),
            body_bytes: USUAL_BODY_BYTES as u32,
            warm_up: Duration::ZERO,
            duration: (self.duration + time_limit) * (2 * self.rounds + 1),
        }
    }
}

#[derive(Default)]
struct Phases {
    /// When the calm phases ran, and the busy ones.
    spans: [Vec<Range<Instant>>; 2],
    uploads: Timings,
    photos: usize,
    /// The busy phases, with the time to finish the uploads that they began.
    uploading: Duration,
}

pub async fn run(options: &Options, peer: &Peer) -> Result<Report> {
    let server = peer.tidings().context("it is Tidings")?;
    let photo = Content::of(match &options.photo {
        Some(path) => fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
        None => photo::generate(options.width)?,
    });
    let mut sender = Sender::connect(server, User(FIRST_UPLOADER)).await?;
    let first = sender.send(Method::Put, &photo).await?;
    ensure!(sender.locate(&first).await?.1, "the server made no thumbnail of this photo");
    drop(sender);

    let others = options.load(server.time_limit);
    let mut load = Load::open(&others, peer, true, server.time_limit).await?;
    load.keep_latencies();
    let mut phases = tokio::select! {
        ended = load.run_until(others.duration) => {
            ended?;
            bail!("the phases took too long");
        }
        phases = run_phases(options, server, &photo) => phases?,
    };
    let latencies = load.finish().await?;

    let mut report = server.report("photos");
    report.add("uploaders", options.uploaders);
    report.add_rounded("photo_mib", photo.size as f64 / MIB);
    report.add("photos", phases.photos);
    report.add_rounded("photos_per_second", phases.photos as f64 / phases.uploading.as_secs_f64());
    phases.uploads.report("upload", &mut report)?;
    report.add("others_per_second", options.rate);
    let mut times = Comparison::default();
    for ((name, spans), times) in PHASES.iter().zip(&phases.spans).zip(&mut times.0) {
        let within = latencies.iter().filter(|(due, _)| spans.iter().any(|one| one.contains(due)));
        report.add(&format!("{name}_samples"), within.clone().count());
        within.for_each(|(_, latency)| times.record(*latency));
    }
    times.report_as("latency", PHASES, &mut report).context("raise --rate")?;
    report.add_target("latency_p99_ratio", MOST_RATIO)?;
    Ok(report)
}

async fn run_phases(options: &Options, server: &Server, photo: &Content) -> Result<Phases> {
    let mut phases = Phases::default();
    sleep(options.duration.min(WARM_UP)).await;
    for phase in (0..options.rounds).flat_map(Comparison::order) {
        let uploaders = if phase == 0 { 0 } else { options.uploaders };
        let users = (0..uploaders).map(|number| User(FIRST_UPLOADER + number));
        let senders = try_join_all(users.map(|user| Sender::connect(server, user))).await?;
        let start = Instant::now();
        let end = start + options.duration;
        let times =
            try_join_all(senders.into_iter().map(|one| upload_until(one, photo, end))).await?;
        for time in times.into_iter().flatten() {
            phases.uploads.record(time);
            phases.photos += 1;
        }
        if uploaders > 0 {
            phases.uploading += start.elapsed();
        }
        sleep(options.duration.saturating_sub(start.elapsed())).await;
        // Fewer and fewer uploads run after `end`, which would dilute the phase.
        phases.spans[phase].push(start..end);
    }
    Ok(phases)
}

/// Returns how long each upload took.
async fn upload_until(mut sender: Sender, photo: &Content, end: Instant) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    while Instant::now() < end {
        times.push(sender.send(Method::Put, photo).await?.upload_time);
    }
    Ok(times)
}
