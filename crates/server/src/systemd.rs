//! Tells systemd what the server is doing, with `sd_notify`. Without `NOTIFY_SOCKET` it sends nothing.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use sd_notify::NotifyState;

const EXTEND_INTERVAL: Duration = Duration::from_secs(5);
/// How long a server that is starting may be silent, before systemd's start timeout applies.
const EXTENSION_MICROSECONDS: u32 = 60_000_000;
const READINESS_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    Stopping,
}

#[derive(Clone)]
pub struct Systemd(Arc<Mutex<Phase>>);

impl Systemd {
    /// Extends the start timeout until the server is ready. A recovery or a migration takes as long
    /// as it takes, and killing a node that waits for other nodes or for disk space mends nothing.
    pub fn start() -> Self {
        let systemd = Self(Arc::new(Mutex::new(Phase::Starting)));
        let extend = [NotifyState::ExtendTimeoutUsec(EXTENSION_MICROSECONDS)];
        let starting = systemd.clone();
        tokio::spawn(async move {
            while starting.send_in(Phase::Starting, &extend) {
                tokio::time::sleep(EXTEND_INTERVAL).await;
            }
        });
        systemd
    }

    /// Reports readiness once there is no reason against it. Until then `systemctl status` shows the reasons.
    pub async fn report_readiness(self, reasons_not_ready: impl Fn() -> Vec<String>) {
        let mut shown = Vec::new();
        loop {
            let reasons = reasons_not_ready();
            if reasons.is_empty() {
                break;
            }
            if reasons != shown {
                // A line end would start another field of the message.
                let status = format!("Not ready: {}", reasons.join("; ").replace('\n', " "));
                self.send_in(Phase::Starting, &[NotifyState::Status(&status)]);
                shown = reasons;
            }
            tokio::time::sleep(READINESS_INTERVAL).await;
        }
        let mut phase = self.0.lock();
        if *phase == Phase::Starting {
            *phase = Phase::Running;
            send(&[NotifyState::Ready, NotifyState::Status("")]);
        }
    }

    pub fn reloading(&self) {
        // `Type=notify-reload` needs the time.
        let now = NotifyState::monotonic_usec_now();
        self.send_in(
            Phase::Running,
            &Vec::from_iter([NotifyState::Reloading].into_iter().chain(now)),
        );
    }

    /// The end of a reload is `READY=1` too, so a server that is starting or stopping must not send it.
    pub fn reloaded(&self) {
        self.send_in(Phase::Running, &[NotifyState::Ready]);
    }

    pub fn stopping(&self) {
        *self.0.lock() = Phase::Stopping;
        send(&[NotifyState::Stopping]);
    }

    /// Returns whether the server is in that phase. If it is not, nothing is sent.
    fn send_in(&self, phase: Phase, states: &[NotifyState]) -> bool {
        let current = self.0.lock();
        (*current == phase).then(|| send(states)).is_some()
    }
}

fn send(states: &[NotifyState]) {
    if let Err(cause) = sd_notify::notify(states) {
        tracing::warn!("cannot notify systemd at NOTIFY_SOCKET: {cause}");
    }
}
