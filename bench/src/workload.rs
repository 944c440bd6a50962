//! The workloads that can be named on the command line, and how each is started.

use anyhow::{Result, bail};
use clap::Subcommand;

use crate::{
    autocomplete, churn, crowd, directory, driver, expiry,
    files::{self, downloads, large_file, photos},
    flood, group, history, idle, import, lists, load, long_list, occupancy, outage,
    peers::{self, Bench, Kind, Peer},
    post, presence, push, quiet, reconnect, removals,
    report::Report,
    search,
    server::Server,
    streams, suggestions, sync, threads,
};

#[derive(Subcommand)]
pub enum Workload {
    /// Messages in pairs, groups or a channel: rate, latency, CPU and storage
    Messages(load::Options),
    /// One message at a time, against a bare fdatasync
    Quiet(quiet::Options),
    /// All clients come back at once, each to a backlog: time until all are synced
    Reconnect(reconnect::Options),
    /// A user whom many watch changes state: latency
    Presence(presence::Options),
    /// The others' latency while one user floods, against the same without
    Flood(flood::Options),
    /// Connections that do nothing: memory per connection
    Idle(idle::Options),
    /// The feed of a user with many follows, and the list of one with many conversations: latency
    Lists(lists::Options),
    /// A post to a channel of very many followers, against one to a channel of ten
    Post(post::Options),
    /// A page of a very long history, against one of a short history
    History(history::Options),
    /// A page of a thread in a very long history, against one in a short history
    Threads(threads::Options),
    /// Many answers are streamed at once: latency, and what a reader downloads
    Streams(streams::Options),
    /// A message, an edit and a reaction in large groups, against a group of ten
    Group(group::Options),
    /// The others' latency beside a busy large group and an erasure in it, against calm
    Crowd(crowd::Options),
    /// The first page of very many conversations, against that of a thousand
    LongList(long_list::Options),
    /// The time from `hello` to `synced` for a member of many large groups, against one of none
    Sync(sync::Options),
    /// Lists of members, conversations and contacts after very many removals, against fresh ones
    Removals(removals::Options),
    /// Completing a name in a very large group and among very many profiles, against a small server
    Autocomplete(autocomplete::Options),
    /// Pages and searches of very many listed rooms, against a thousand
    Directory(directory::Options),
    /// Suggested rooms in a generated community: hit rate against popularity alone, and latency
    Suggestions(suggestions::Options),
    /// Searches of very many messages: latency without and with the cache, and the index's size
    Search(search::latency::Options),
    /// Sends with search on, against search off, and the time until a new message is found
    SearchLoad(search::load::Options),
    /// A crowd connects and joins one room: frames for each watcher, and time until the right count
    Occupancy(occupancy::Options),
    /// One large file goes up and down, by PUT and by tus: growth of the server's memory
    LargeFile(large_file::Options),
    /// Downloads of a large file and of a photo-sized one, against nginx
    Downloads(downloads::Options),
    /// The others' latency beside users who upload photos without pause, against calm
    Photos(photos::Options),
    /// One-to-one messages with the webhook endpoint down, against the same without webhooks
    Outage(outage::Options),
    /// Notifications to offline users: rate, and a direct message's delay beside a large group
    Push(push::rate::Options),
    /// Unread messages with every push service down, against the same without devices
    PushOutage(push::outage::Options),
    /// Very many users who each connect, send and leave: memory over time
    Churn(churn::Options),
    /// One-to-one messages with a short retention: disk space before and after they expire
    Expiry(expiry::Options),
    /// `tidings import` of a long history: time, and peak memory
    Import(import::Options),
    /// A cluster's one-to-one messages, against the bare driver writing their rows
    Driver(load::Options),
    /// Be the flooder
    #[command(hide = true)]
    Flooder { url: String, hello: String },
    /// Serve as the bare relay
    #[command(hide = true)]
    Relay { port: u16 },
}

impl Workload {
    pub async fn run(&self, kind: Kind, bench: &Bench<'_>) -> Result<Report> {
        let time_limit = bench.time_limit;
        match self {
            Self::Messages(options) => {
                on_peer(kind, bench, async |peer| {
                    load::run_and_crash(options, peer, time_limit).await
                })
                .await
            }
            Self::Quiet(options) => {
                on_peer(kind, bench, async |peer| quiet::run(options, peer, time_limit).await).await
            }
            Self::Idle(options) => {
                on_peer(kind, bench, async |peer| idle::run(options, peer, time_limit).await).await
            }
            _ if kind != Kind::Tidings => bail!("this workload is for Tidings alone"),
            Self::Reconnect(options) => {
                on_tidings(bench, async |server| reconnect::run(options, server).await).await
            }
            Self::Presence(options) => {
                on_tidings(bench, async |server| presence::run(options, server).await).await
            }
            Self::Lists(options) => {
                on_tidings(bench, async |server| lists::run(options, server).await).await
            }
            Self::Post(options) => {
                on_tidings(bench, async |server| post::run(options, server).await).await
            }
            Self::History(options) => {
                on_tidings(bench, async |server| history::run(options, server).await).await
            }
            Self::Threads(options) => {
                on_tidings(bench, async |server| threads::run(options, server).await).await
            }
            Self::Streams(options) => {
                on_tidings(bench, async |server| streams::run(options, server).await).await
            }
            Self::Group(options) => {
                on_tidings(bench, async |server| group::run(options, server).await).await
            }
            Self::Crowd(options) => {
                on_peer(kind, bench, async |peer| crowd::run(options, peer).await).await
            }
            Self::LongList(options) => {
                on_tidings(bench, async |server| long_list::run(options, server).await).await
            }
            Self::Sync(options) => {
                on_tidings(bench, async |server| sync::run(options, server).await).await
            }
            Self::Removals(options) => {
                on_tidings(bench, async |server| removals::run(options, server).await).await
            }
            Self::Churn(options) => {
                on_tidings(bench, async |server| churn::run(options, server).await).await
            }
            Self::Suggestions(options) => {
                on_tidings(bench, async |server| suggestions::run(options, server).await).await
            }
            Self::Occupancy(options) => {
                on_tidings(bench, async |server| occupancy::run(options, server).await).await
            }
            Self::Photos(options) => {
                on_peer(kind, bench, async |peer| photos::run(options, peer).await).await
            }
            Self::LargeFile(options) => {
                let work = async |server: &mut Server| large_file::run(options, server).await;
                on_tidings_with(bench, &files::server_flags(), work).await
            }
            Self::Downloads(options) => {
                let work = async |server: &mut Server| downloads::run(options, server, bench).await;
                on_tidings_with(bench, &files::server_flags(), work).await
            }
            Self::Autocomplete(options) => autocomplete::run(options, bench).await,
            Self::Directory(options) => directory::run(options, bench).await,
            Self::Search(options) => {
                let work = async |server: &mut Server| search::latency::run(options, server).await;
                on_tidings_with(bench, &options.server_flags(bench)?, work).await
            }
            Self::Import(options) => {
                let work = async |server: &mut Server| import::run(options, server).await;
                on_tidings_with(bench, &[], work).await
            }
            Self::SearchLoad(options) => search::load::run(options, bench).await,
            Self::Flood(options) => flood::run(options, bench).await,
            Self::Driver(options) => driver::run(options, bench).await,
            Self::Outage(options) => outage::run(options, bench).await,
            Self::Push(options) => push::rate::run(options, bench).await,
            Self::PushOutage(options) => push::outage::run(options, bench).await,
            Self::Expiry(options) => expiry::run(options, bench).await,
            Self::Flooder { url, hello } => match flood::flood(url, hello).await? {},
            Self::Relay { port } => match peers::relay::serve(*port).await? {},
        }
    }
}

async fn on_peer(
    kind: Kind,
    bench: &Bench<'_>,
    work: impl AsyncFnOnce(&mut Peer) -> Result<Report>,
) -> Result<Report> {
    let mut peer = Peer::start(kind, bench, &[]).await?;
    let outcome = work(&mut peer).await;
    peer.stop(outcome).await
}

async fn on_tidings(
    bench: &Bench<'_>,
    work: impl AsyncFnOnce(&mut Server) -> Result<Report>,
) -> Result<Report> {
    on_tidings_with(bench, &[], work).await
}

async fn on_tidings_with(
    bench: &Bench<'_>,
    flags: &[String],
    work: impl AsyncFnOnce(&mut Server) -> Result<Report>,
) -> Result<Report> {
    let mut server = Server::start(bench.server, flags, bench.time_limit).await?;
    let outcome = work(&mut server).await;
    // If the server has exited, report that: it explains a broken socket better.
    server.stop().await.and(outcome)
}
