//! All that one lane's notifier has left to do. Its loops share this, and it does no I/O.

use std::{collections::BTreeMap, sync::Arc};

use tidings_schema::{
    IdParts,
    changes::Position,
    notification_queue::{Job, NotifierState, ServiceState},
    row::Row,
    tables,
};

use crate::{
    rotation::Rotation,
    service::Service,
    spool::Spool,
    transport::{Planned, Settings},
};

/// No more is read or expanded while the store has not taken this many jobs.
const MOST_UNSTORED_JOBS: usize = 200_000;
/// Beyond this, fan-outs are expanded even if no service wants their jobs.
const WAITING_FAN_OUTS: usize = 4096;

pub struct Backlog {
    pub services: BTreeMap<Arc<str>, Service>,
    pub rotation: Rotation,
    /// Every change up to here is in this backlog, or done.
    pub position: Position,
    dropped: u64,
}

impl Backlog {
    pub fn new(state: NotifierState, position: Position, settings: &Settings) -> Self {
        let mut rotation = Rotation::default();
        state.fan_outs.into_iter().for_each(|one| rotation.add(one, false));
        let named = |state: ServiceState| (state.name.as_str().into(), service(state, settings));
        let services = state.services.into_iter().map(named).collect();
        Self { services, rotation, position, dropped: state.dropped }
    }

    pub fn spools(&mut self) -> impl Iterator<Item = &mut Spool> {
        self.services.values_mut().flat_map(|service| &mut service.spools)
    }

    pub fn has_room_for_jobs(&mut self) -> bool {
        self.spools().map(|spool| spool.unstored()).sum::<usize>() < MOST_UNSTORED_JOBS
    }

    /// Whether every service that has ever had a job is down.
    pub fn is_all_down(&self) -> bool {
        !self.services.is_empty() && self.services.values().all(Service::is_down)
    }

    pub fn has_too_many_fan_outs(&self) -> bool {
        self.rotation.len() > WAITING_FAN_OUTS
    }

    pub fn add(&mut self, jobs: Vec<Planned>, settings: &Settings, now_ms: u64) {
        for Planned { service: name, priority, delay, burst, user, device } in jobs {
            let new = || service(ServiceState::default(), settings);
            let job = Job { burst, user, device, due_ms: 0, failures: 0 };
            self.services.entry(name).or_insert_with(new).add(job, priority, delay, now_ms);
        }
    }

    pub fn count_dropped(&mut self, count: u64, settings: &Settings) {
        self.dropped += count;
        settings.dropped.inc_by(count);
    }

    /// What to store: first the rows, and then the state, which points at them.
    pub fn snapshot(&mut self, settings: &Settings, now_ms: u64) -> (Vec<Row>, NotifierState) {
        let row = |((queue, number), jobs): (_, &Vec<Job>)| {
            let newest = jobs.iter().map(|job| job.burst.last_id.unix_ms()).max().unwrap_or(now_ms);
            let expiry = newest + settings.lifetime.as_millis() as u64;
            tables::notification_page(queue, number).put(jobs).expiring(Some(expiry))
        };
        let rows = self.spools().flat_map(Spool::cut_pages).map(row).collect();
        let services = self.services.iter_mut().map(|(name, service)| service.state(name, now_ms));
        let services = services.filter(|one| one.backlog() > 0 || one.failure.is_some()).collect();
        (
            rows,
            NotifierState { services, fan_outs: self.rotation.fan_outs(), dropped: self.dropped },
        )
    }
}

fn service(state: ServiceState, settings: &Settings) -> Service {
    Service::new(state, settings.calls, settings.longest_probe_pause, settings.collapses)
}
