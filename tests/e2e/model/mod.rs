//! Random requests by several users on several devices, with disconnects and crashes, checked
//! against a simple model of the protocol. `TIDINGS_TEST_SEED=7` or `TIDINGS_TEST_SEED=1..40` picks
//! other runs.

mod chat_state;
mod checker;
mod coverage;
mod device;
mod generator;
mod live;
mod progress;
mod world;

use std::{collections::HashSet, env, ops::RangeInclusive, thread};

use serde_json::{Value, json};

use self::{
    checker::Checker,
    device::{Device, Planned},
    generator::{Generator, USERS, WHOLE_LIST, all_fillers},
    world::{Answer, World, number, text},
};
use crate::support::Deployment;

/// The least number of steps. A run continues until it has covered every case.
const STEPS: usize = 800;
/// By this step the common cases have come by chance.
const STEERED_FROM: usize = STEPS / 4;
const USERS_PER_PART: usize = 100;
const RESTARTS_AT: [usize; 2] = [STEPS / 3, STEPS * 2 / 3];

/// No stream may end just because of the run's pace.
const FLAGS: &str = "--stream-timeout=1h ";

/// This device is always online and up to date.
const DESKTOP: &str = "desktop";
/// This device reconnects often, and lags.
const PHONE: &str = "phone";
/// This device is offline for long stretches.
const TABLET: &str = "tablet";

#[test]
fn random_actions_give_every_device_what_the_model_predicts() {
    for seed in seeds() {
        let mut run = Run::start(seed);
        for step in 0..STEPS * 10 {
            if step >= STEPS {
                let missing = coverage::missing(&run.checker.covered);
                if missing.is_empty() {
                    break;
                } else if step.is_multiple_of(STEPS / 4) {
                    println!("seed {seed} goes on after {step} steps, for {missing:?}");
                }
            }
            if step >= STEERED_FROM && step.is_multiple_of(20) {
                run.generator.steer_towards(&coverage::missing(&run.checker.covered));
            }
            let first = run.checker.world.now + 1;
            if RESTARTS_AT.contains(&step) {
                run.crash()
            } else {
                run.step()
            }
            if run.deployment.node_count() > 1 {
                run.checker.concurrent.push(first..=run.checker.world.now);
            }
            run.watch();
        }
        run.finish();
        assert_eq!(
            coverage::missing(&run.checker.covered),
            [""; 0],
            "the run never came across these"
        );
        println!("seed {seed}: {} actions, {:?}", run.log.len(), run.checker.covered);
    }
}

pub fn seeds() -> RangeInclusive<u64> {
    let seeds = env::var("TIDINGS_TEST_SEED").unwrap_or("1".into());
    let (first, last) = seeds.split_once("..").unwrap_or((&seeds, &seeds));
    let parse = |seed: &str| seed.parse().expect("TIDINGS_TEST_SEED is a number, or FIRST..LAST");
    parse(first)..=parse(last)
}

/// Splits a request that names many users, since a busy test cluster would not answer it in time.
fn in_parts(request: Value) -> Vec<Value> {
    let Some(users) = request["users"].as_array() else { return vec![request] };
    let part = |users: &[Value]| {
        let mut part = request.clone();
        part["users"] = json!(users);
        part
    };
    users.chunks(USERS_PER_PART).map(part).collect()
}

struct Run {
    seed: u64,
    generator: Generator,
    checker: Checker,
    devices: Vec<Device>,
    /// For each user, a device that has only the cursor from before the first action.
    late_devices: Vec<Device>,
    used_keys: HashSet<String>,
    log: Vec<String>,
    deployment: Deployment,
}

impl Run {
    fn start(seed: u64) -> Self {
        let deployment = Deployment::unlimited(FLAGS);
        let mut checker =
            Checker::new(World::new(USERS.map(String::from).into_iter().chain(all_fillers())));
        let (mut devices, mut late_devices) = (Vec::new(), Vec::new());
        for user in USERS {
            let cursor = Some(deployment.login(user).cursor());
            late_devices.push(Device::new(user, "latecomer", cursor.clone()));
            for name in [DESKTOP, PHONE, TABLET] {
                let mut device = Device::new(user, name, cursor.clone());
                device.connect(&mut checker, deployment.address());
                devices.push(device);
            }
        }
        let (generator, used_keys, log) = (Generator::new(seed), HashSet::new(), Vec::new());
        Self { seed, generator, checker, devices, late_devices, used_keys, log, deployment }
    }

    fn log_action(&mut self, index: usize, what: &str) {
        let Device { user, name, .. } = self.devices[index];
        self.log.push(format!("{user}'s {name} {what}"));
    }

    /// Any device, brought online if need be. Its catching up then races with what it does.
    fn pick_device(&mut self) -> usize {
        loop {
            let index = self.generator.below(self.devices.len());
            let device = &self.devices[index];
            if device.is_online() || device.name != TABLET || self.generator.percent(5) {
                self.bring_online(index);
                return index;
            }
        }
    }

    fn bring_online(&mut self, index: usize) {
        if !self.devices[index].is_online() {
            self.log_action(index, "connects");
            self.devices[index].connect(&mut self.checker, self.deployment.address());
        }
    }

    fn step(&mut self) {
        let index = self.pick_device();
        let Device { user, name, .. } = self.devices[index];
        match self.generator.below(100) {
            0..5 => self.check_chat_state(index),
            5..13 => self.open_a_conversation(index),
            13..15 if name == PHONE => {
                self.log_action(index, "starts afresh");
                self.devices[index].reset_and_reload(&mut self.checker);
            }
            15..25 if name == PHONE => {
                self.log_action(index, "handles a frame, if one is due");
                if self.devices[index].is_behind(&self.checker) {
                    self.devices[index].handle_frame(&mut self.checker);
                }
            }
            25 => {
                self.log_action(index, "loads its timeline");
                self.devices[index].load_feed(&mut self.checker);
            }
            26..29 => self.send_signals(index),
            _ => {
                let mut planned = Vec::new();
                for _ in 0..if self.generator.percent(35) { 2 + self.generator.below(8) } else { 1 }
                {
                    let request = self.generator.request(&self.checker, user);
                    let limit = number(&request["limit"]);
                    planned
                        .extend(in_parts(request).into_iter().map(|part| self.plan(index, part)));
                    if let Some((_, Ok(Answer::List(listing)))) = planned.last()
                        && (limit < WHOLE_LIST || listing.items.len() >= limit)
                    {
                        break;
                    }
                }
                self.log_action(index, &format!("pipelines these {}", planned.len()));
                // Pipelined parts would travel as one submission again.
                let named =
                    |(request, _): &Planned| request["users"].as_array().map_or(0, Vec::len);
                if planned.iter().map(named).sum::<usize>() > USERS_PER_PART {
                    for one in planned {
                        self.devices[index].perform(&mut self.checker, vec![one]);
                    }
                } else {
                    self.devices[index].perform(&mut self.checker, planned);
                }
            }
        }
        if name != DESKTOP && self.generator.percent(if name == TABLET { 60 } else { 20 }) {
            self.go_offline(index);
        }
    }

    fn plan(&mut self, index: usize, request: Value) -> Planned {
        let device = &mut self.devices[index];
        if let Some(key) = request["key"].as_str().filter(|_| request["type"] == "message.send")
            && self.used_keys.insert(key.to_owned())
        {
            device.chat_state.pending.insert(key.to_owned());
        }
        let expected = self.checker.world.apply(device.user, &request);
        let outcome = expected.as_ref().err().unwrap_or(&"ok");
        self.log_action(
            index,
            &format!(
                "asks {:.400}, for {outcome} at {}",
                request.to_string(),
                self.checker.world.now
            ),
        );
        (request, expected)
    }

    /// Signals have a step to themselves, since they keep no order with changes of the members.
    fn send_signals(&mut self, index: usize) {
        let requests = self.generator.signals(&self.checker, self.devices[index].user);
        let count = |run: &Self, user: &str| run.checker.world.people[user].signals.len();
        let before = Vec::from_iter(self.devices.iter().map(|device| count(self, device.user)));
        let planned = requests.into_iter().map(|request| self.plan(index, request)).collect();
        self.devices[index].perform(&mut self.checker, planned);
        for (index, before) in before.into_iter().enumerate() {
            let Device { user, name, .. } = self.devices[index];
            if name == DESKTOP && count(self, user) > before {
                self.devices[index].await_signals(&mut self.checker);
            }
        }
    }

    fn go_offline(&mut self, index: usize) {
        if self.generator.percent(50) {
            self.check_chat_state(index);
        }
        if self.generator.percent(50) {
            self.log_action(index, "acknowledges");
            self.devices[index].acknowledge();
        }
        self.log_action(index, "disconnects");
        self.devices[index].disconnect();
    }

    fn open_a_conversation(&mut self, index: usize) {
        let (choice, pages) = (self.generator.below(1000), 1 + self.generator.below(3));
        // By the model's names, since ids differ from run to run.
        let mut ids = Vec::from_iter(self.devices[index].chat_state.views.keys().cloned());
        ids.sort_by_key(|id| self.checker.name_of(id));
        if let Some(id) = ids.iter().cycle().nth(choice) {
            self.log_action(index, &format!("opens {}", self.checker.name_of(id)));
            self.devices[index].open(&mut self.checker, id, pages);
        }
    }

    fn check_chat_state(&mut self, index: usize) {
        self.log_action(index, "catches up");
        let device = &mut self.devices[index];
        device.catch_up(&mut self.checker);
        self.checker.chat_state(device.user, &device.chat_state);
    }

    fn watch(&mut self) {
        for desktop in self.devices.iter_mut().filter(|device| device.name == DESKTOP) {
            desktop.catch_up(&mut self.checker);
        }
        self.checker.check_ties();
    }

    /// `kill -9` with sends under way, which their device then repeats.
    fn crash(&mut self) {
        let index = self.pick_device();
        let user = self.devices[index].user;
        let plan_a_send = |_| {
            let request = self.generator.keyed_send(&self.checker, user);
            self.plan(index, request)
        };
        let planned: Vec<_> = (0..10).map(plan_a_send).collect();
        self.devices[index].abandon(&self.checker, &planned);

        self.log.push("the servers are killed".into());
        self.deployment.kill_and_restart();
        self.checker.cover("restart");
        self.checker.world.restarted = self.checker.world.now;
        self.devices.iter_mut().for_each(Device::disconnect);
        self.bring_online(index);
        self.devices[index].perform(&mut self.checker, planned);
        for index in 0..self.devices.len() {
            if self.devices[index].name == DESKTOP {
                self.bring_online(index);
            }
        }
    }

    /// Checks that every device, whatever its history, shows what the model holds.
    fn finish(&mut self) {
        self.devices.append(&mut self.late_devices);
        for index in 0..self.devices.len() {
            self.bring_online(index);
            self.check_chat_state(index);
            // A phone has started afresh, and holds only what it has loaded since.
            let Device { user, name, chat_state, .. } = &self.devices[index];
            for chat in self
                .checker
                .world
                .chats_of(user)
                .filter(|chat| *name != PHONE && !chat.is_cleared(user))
            {
                let held =
                    &chat_state.views[text(self.checker.server_value(&json!(chat.name)))].messages;
                let first = chat.hidden_seq(user).max(chat.members[*user].joined_seq) + 1;
                let mut since_joining = first..=chat.messages.len();
                assert_eq!(
                    since_joining.find(|seq| !held.contains_key(seq)),
                    None,
                    "in {}",
                    chat.name
                );
            }
        }
        self.checker.check_ties();
        self.deployment.stop_and_check();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            let last = self.log[self.log.len().saturating_sub(40)..].join("\n");
            eprintln!(
                "--- TIDINGS_TEST_SEED={}, the last of {} actions ---\n{last}",
                self.seed,
                self.log.len()
            );
        }
    }
}
