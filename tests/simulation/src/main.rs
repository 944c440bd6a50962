//! Runs a cluster's real services, with clients, in one thread and in simulated time.
//!
//! turmoil gives each node a runtime that can be crashed. mad-turmoil replaces the process's clocks
//! and entropy, so that tokio's choices and the order of hash tables follow from the seed too.

mod checker;
mod coverage;
mod device;
mod group;
mod journal;
mod network;
mod node;
mod scenario;
mod spans;
mod tables;
mod world;

use std::{
    collections::BTreeSet,
    env,
    process::{self, Command},
    sync::atomic::{AtomicU64, Ordering},
    thread,
};

use anyhow::{Result, bail, ensure};
use clap::Parser;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng};

use crate::coverage::Situation;

/// One seed in this many is run twice, to show that it replays.
const REPLAYED: u64 = 10;

#[derive(Parser)]
#[command(about)]
enum Arguments {
    /// Runs many seeds, and stops at the first that fails
    Run {
        #[arg(value_parser = clap::value_parser!(u64).range(1..))]
        seeds: u64,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
    },
    /// Runs one seed, and prints every fault and every frame
    Replay { seed: u64 },
}

fn main() -> Result<()> {
    match Arguments::parse() {
        Arguments::Run { seeds, from } => run(from, seeds),
        Arguments::Replay { seed } => replay(seed),
    }
}

fn run(from: u64, seeds: u64) -> Result<()> {
    let (next, end) = (AtomicU64::new(from), from.saturating_add(seeds));
    let covered = Mutex::new(Vec::new());
    let work = || loop {
        let seed = next.fetch_add(1, Ordering::Relaxed);
        if seed >= end {
            return anyhow::Ok(());
        }
        let situations = check(seed).inspect_err(|_| next.store(end, Ordering::Relaxed))?;
        covered.lock().push(situations);
    };
    let threads = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("it does not panic"))
    })?;
    coverage::check(&covered.lock())?;
    println!("Seeds {from} to {} passed.", end - 1);
    Ok(())
}

/// Each seed has a process of its own, since tokio mixes a count of its runtimes into their seeds.
fn check(seed: u64) -> Result<BTreeSet<Situation>> {
    let replay = || Command::new(env::current_exe()?).args(["replay", &seed.to_string()]).output();
    let first = replay()?;
    if !first.status.success() {
        let why = String::from_utf8_lossy(&first.stderr);
        bail!("seed {seed} failed; see it again with `replay {seed}`\n{why}");
    }
    ensure!(
        !seed.is_multiple_of(REPLAYED) || replay()?.stdout == first.stdout,
        "seed {seed} went another way the second time"
    );
    Ok(Situation::all_in(&first.stdout))
}

fn replay(seed: u64) -> Result<()> {
    // tokio would let a node go on without the task.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        process::exit(1)
    }));
    mad_turmoil::rand::set_rng(StdRng::seed_from_u64(seed));
    let _clocks = mad_turmoil::time::SimClocksGuard::init();
    // This thread has drawn its hash keys already.
    thread::spawn(scenario::run).join().expect("a panic ends the process")
}
