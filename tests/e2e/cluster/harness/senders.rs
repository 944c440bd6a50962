//! Apps that keep sending through a load balancer while the nodes behind it restart.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use tidings_client::{Config, Update};

use super::Cluster;
use crate::support::{
    Proxy,
    app::{App, accepted},
    eventually, numbered, token,
};

const USERS: usize = 12;
const IN_FLIGHT: usize = 4;
const PAUSE: Duration = Duration::from_millis(100);

/// User `uN` writes to `toN`. Dropping it stops them, so that a failing test ends.
pub struct Senders {
    senders: Vec<Sender>,
    is_over: Arc<AtomicBool>,
    _balancer: Proxy,
}

struct Sender {
    sent: Arc<AtomicUsize>,
    /// Gives the app back, with its longest wait for an `ok`.
    thread: JoinHandle<(App, Duration)>,
}

impl Senders {
    pub fn start(cluster: &Cluster) -> Self {
        let balancer = Proxy::to_each(cluster.nodes.iter().map(|node| node.address()).collect());
        let is_over = Arc::new(AtomicBool::new(false));
        let start = |user| {
            let app = App::synced(Config::new(balancer.url(), token(&format!("u{user}"))));
            let sent = Arc::new(AtomicUsize::new(0));
            let (count, is_over) = (sent.clone(), is_over.clone());
            Sender { sent, thread: thread::spawn(move || send(app, user, &count, &is_over)) }
        };
        Self { senders: (0..USERS).map(start).collect(), is_over, _balancer: balancer }
    }

    /// Waits until every app has had sends accepted since this call.
    #[track_caller]
    pub fn wait_for_accepts(&self) {
        for Sender { sent, thread } in &self.senders {
            let before = sent.load(Relaxed);
            eventually("every app goes on sending", || {
                assert!(!thread.is_finished(), "a send has failed");
                sent.load(Relaxed) > before
            });
        }
    }

    /// Checks that each app has reconnected, and has received all its messages once and in order.
    pub fn finish(mut self) {
        self.is_over.store(true, Relaxed);
        let (mut total, mut longest) = (0, Duration::ZERO);
        for Sender { sent, thread } in self.senders.drain(..) {
            let (mut app, wait) = thread.join().unwrap();
            let count = sent.load(Relaxed);
            assert_eq!(app.texts(count), numbered(0..count));
            assert!(app.count(|update| matches!(update, Update::Connected(_))) > 1);
            (total, longest) = (total + count, longest.max(wait));
        }
        println!("{total} sends; the longest took {longest:?}");
    }
}

impl Drop for Senders {
    fn drop(&mut self) {
        self.is_over.store(true, Relaxed);
    }
}

fn send(app: App, user: usize, sent: &AtomicUsize, is_over: &AtomicBool) -> (App, Duration) {
    let mut longest = Duration::ZERO;
    while !is_over.load(Relaxed) {
        let (began, first) = (Instant::now(), sent.load(Relaxed));
        let seqs = accepted(app.queue(&format!("to{user}"), &numbered(first..first + IN_FLIGHT)));
        assert!(seqs.into_iter().eq((first as u64 + 1..).take(IN_FLIGHT)));
        sent.fetch_add(IN_FLIGHT, Relaxed);
        longest = longest.max(began.elapsed());
        thread::sleep(PAUSE);
    }
    (app, longest)
}
