//! Random requests by several users on several devices, with disconnects and crashes, held against
//! a plain model of the protocol. `TIDINGS_TEST_SEED=7` or `TIDINGS_TEST_SEED=1..40` picks other runs.

mod coverage;
mod device;
mod dice;
mod judge;
mod picture;
mod world;

use std::{collections::HashSet, env, ops::RangeInclusive, thread};

use serde_json::{Value, json};

use self::{
    device::{Device, Planned},
    dice::{Dice, USERS, WHOLE_LIST, crowd},
    judge::Judge,
    world::{Answer, World, number, text},
};
use crate::support::Deployment;

/// A run goes on past these until it has covered everything.
const STEPS: usize = 800;
const RESTARTS_AT: [usize; 2] = [STEPS / 3, STEPS * 2 / 3];

/// Watches everything as it happens.
const DESKTOP: &str = "desktop";
/// Comes and goes, and lags.
const PHONE: &str = "phone";
/// Is offline for long stretches.
const TABLET: &str = "tablet";

#[test]
fn random_actions_give_every_device_what_the_model_predicts() {
    for seed in seeds() {
        let mut run = Run::start(seed);
        for step in 0..STEPS * 10 {
            if step >= STEPS && coverage::missing(&run.judge.covered).is_empty() {
                break;
            }
            let first = run.judge.world.now + 1;
            if RESTARTS_AT.contains(&step) {
                run.crash()
            } else {
                run.step()
            }
            if run.deployment.node_count() > 1 {
                run.judge.concurrent.push(first..=run.judge.world.now);
            }
            run.watch();
        }
        run.finish();
        assert_eq!(
            coverage::missing(&run.judge.covered),
            [""; 0],
            "the run never came across these"
        );
        println!("seed {seed}: {} actions, {:?}", run.log.len(), run.judge.covered);
    }
}

fn seeds() -> RangeInclusive<u64> {
    let seeds = env::var("TIDINGS_TEST_SEED").unwrap_or("1".into());
    let (first, last) = seeds.split_once("..").unwrap_or((&seeds, &seeds));
    let parse = |seed: &str| seed.parse().expect("TIDINGS_TEST_SEED is a number, or FIRST..LAST");
    parse(first)..=parse(last)
}

struct Run {
    seed: u64,
    dice: Dice,
    judge: Judge,
    devices: Vec<Device>,
    /// For each user, a device that has only the cursor from before the first action.
    latecomers: Vec<Device>,
    used_keys: HashSet<String>,
    log: Vec<String>,
    deployment: Deployment,
}

impl Run {
    fn start(seed: u64) -> Self {
        let deployment = Deployment::unlimited("");
        let mut judge = Judge::new(World::new(USERS.map(String::from).into_iter().chain(crowd())));
        let (mut devices, mut latecomers) = (Vec::new(), Vec::new());
        for user in USERS {
            let cursor = Some(deployment.login(user).cursor());
            latecomers.push(Device::new(user, "latecomer", cursor.clone()));
            for name in [DESKTOP, PHONE, TABLET] {
                let mut device = Device::new(user, name, cursor.clone());
                device.connect(&mut judge, deployment.address());
                devices.push(device);
            }
        }
        let (dice, used_keys, log) = (Dice::new(seed), HashSet::new(), Vec::new());
        Self { seed, dice, judge, devices, latecomers, used_keys, log, deployment }
    }

    fn note(&mut self, index: usize, what: &str) {
        let Device { user, name, .. } = self.devices[index];
        self.log.push(format!("{user}'s {name} {what}"));
    }

    /// Any device, brought online if need be. Its catching up then races with what it does.
    fn pick_device(&mut self) -> usize {
        loop {
            let index = self.dice.below(self.devices.len());
            let device = &self.devices[index];
            if device.is_online() || device.name != TABLET || self.dice.percent(5) {
                self.bring_online(index);
                return index;
            }
        }
    }

    fn bring_online(&mut self, index: usize) {
        if !self.devices[index].is_online() {
            self.note(index, "connects");
            self.devices[index].connect(&mut self.judge, self.deployment.address());
        }
    }

    fn step(&mut self) {
        let index = self.pick_device();
        let Device { user, name, .. } = self.devices[index];
        match self.dice.below(100) {
            0..5 => self.check_picture(index),
            5..13 => self.open_a_conversation(index),
            13..15 if name == PHONE => {
                self.note(index, "starts afresh");
                self.devices[index].start_afresh(&mut self.judge);
            }
            15..25 if name == PHONE => {
                self.note(index, "handles a frame, if one is due");
                if self.devices[index].is_behind(&self.judge) {
                    self.devices[index].handle_frame(&mut self.judge);
                }
            }
            25 => {
                self.note(index, "loads its timeline");
                self.devices[index].load_feed(&mut self.judge);
            }
            _ => {
                let mut planned = Vec::new();
                for _ in 0..if self.dice.percent(35) { 2 + self.dice.below(8) } else { 1 } {
                    let request = self.dice.request(&self.judge, user);
                    let is_paged =
                        request.get("limit").is_some_and(|limit| number(limit) < WHOLE_LIST);
                    planned.push(self.plan(index, request));
                    if is_paged && matches!(planned.last(), Some((_, Ok(Answer::List(_))))) {
                        break;
                    }
                }
                self.note(index, &format!("pipelines these {}", planned.len()));
                self.devices[index].perform(&mut self.judge, planned);
            }
        }
        if name != DESKTOP && self.dice.percent(if name == TABLET { 60 } else { 20 }) {
            self.go_offline(index);
        }
    }

    fn plan(&mut self, index: usize, request: Value) -> Planned {
        let device = &mut self.devices[index];
        if let Some(key) = request["key"].as_str().filter(|_| request["type"] == "message.send")
            && self.used_keys.insert(key.to_owned())
        {
            device.picture.pending.insert(key.to_owned());
        }
        let expected = self.judge.world.apply(device.user, &request);
        let outcome = expected.as_ref().err().unwrap_or(&"ok");
        self.note(index, &format!("asks {request}, for {outcome} at {}", self.judge.world.now));
        (request, expected)
    }

    fn go_offline(&mut self, index: usize) {
        if self.dice.percent(50) {
            self.check_picture(index);
        }
        if self.dice.percent(50) {
            self.note(index, "acknowledges");
            self.devices[index].acknowledge();
        }
        self.note(index, "disconnects");
        self.devices[index].disconnect();
    }

    fn open_a_conversation(&mut self, index: usize) {
        let (choice, pages) = (self.dice.below(1000), 1 + self.dice.below(3));
        // By the model's names, since ids differ from run to run.
        let mut ids = Vec::from_iter(self.devices[index].picture.views.keys().cloned());
        ids.sort_by_key(|id| self.judge.name_of(id));
        if let Some(id) = ids.iter().cycle().nth(choice) {
            self.note(index, &format!("opens {}", self.judge.name_of(id)));
            self.devices[index].open(&mut self.judge, id, pages);
        }
    }

    fn check_picture(&mut self, index: usize) {
        self.note(index, "catches up");
        let device = &mut self.devices[index];
        device.catch_up(&mut self.judge);
        self.judge.picture(device.user, &device.picture);
    }

    fn watch(&mut self) {
        for desktop in self.devices.iter_mut().filter(|device| device.name == DESKTOP) {
            desktop.catch_up(&mut self.judge);
        }
        self.judge.settle_ties();
    }

    /// `kill -9` with sends under way, which their device then repeats.
    fn crash(&mut self) {
        let index = self.pick_device();
        let user = self.devices[index].user;
        let plan_a_send = |_| {
            let request = self.dice.keyed_send(&self.judge, user);
            self.plan(index, request)
        };
        let planned: Vec<_> = (0..10).map(plan_a_send).collect();
        self.devices[index].abandon(&self.judge, &planned);

        self.log.push("the servers are killed".into());
        self.deployment.kill_and_restart();
        self.judge.cover("restart");
        self.devices.iter_mut().for_each(Device::disconnect);
        self.bring_online(index);
        self.devices[index].perform(&mut self.judge, planned);
        for index in 0..self.devices.len() {
            if self.devices[index].name == DESKTOP {
                self.bring_online(index);
            }
        }
    }

    /// However a device got here, it shows what the model holds, and so what the others show.
    fn finish(&mut self) {
        self.devices.append(&mut self.latecomers);
        for index in 0..self.devices.len() {
            self.bring_online(index);
            self.check_picture(index);
            // A phone has started afresh, and holds only what it has loaded since.
            let Device { user, name, picture, .. } = &self.devices[index];
            for chat in self.judge.world.chats_of(user).filter(|_| *name != PHONE) {
                let held = &picture.views[text(self.judge.real(&json!(chat.name)))].messages;
                let mut since_joining = chat.members[*user].joined_seq + 1..=chat.messages.len();
                assert_eq!(
                    since_joining.find(|seq| !held.contains_key(seq)),
                    None,
                    "in {}",
                    chat.name
                );
            }
        }
        self.judge.settle_ties();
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
