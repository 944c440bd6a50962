//! One run: users chat under injected faults, and then the cluster must converge in bounded time.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rand::{random_bool, random_range, random_ratio, seq::IndexedRandom};
use serde_json::{Value, json};
use tidings_schema::{Dataset, Lanes, tables};

use crate::{
    checker::Checker,
    device::{Device, USERS},
    group::{GUEST, Group},
    node::{self, DAY, Machine, START_MS},
    world::{Link, LinkFaults, SECOND, TICK, World},
};

const FAULT_PERIOD: u64 = 10 * SECOND;
/// Covers the longest delay, the timeout of a half-open socket or a silent gateway, and the
/// presence grace period.
const RECOVERY_TIMEOUT: u64 = 20 * SECOND;
const IN_FLIGHT: usize = 8;
/// Each user's devices. The last connects only after the faults, so it gets everything from storage.
const DEVICES: [&str; 3] = ["phone", "laptop", "drawer"];
/// Owns the groups and the channel.
const OWNER: &str = USERS[0];

struct Run<'a> {
    hosts: turmoil::Sim<'a>,
    world: Arc<World>,
    machines: Vec<Machine>,
    devices: Vec<Device>,
    groups: [Group; 2],
    checker: Checker,
    /// Large bodies fill pages and overflow queues.
    body_bytes: usize,
}

fn pick<T: Clone>(choices: &[T]) -> T {
    choices.choose(&mut rand::rng()).expect("there are choices").clone()
}

pub fn run() -> Result<()> {
    let mut run = Run::new()?;
    run.groups.iter().for_each(|group| run.devices[0].ask(group.creation.clone()));
    run.devices[0].ask(json!({"type": "channel.create", "key": "channel", "title": "news"}));
    run.until(Run::check_answered)?;
    for tick in 0..FAULT_PERIOD {
        run.resize_groups(tick)?;
        if random_ratio(1, 40) {
            run.move_guest();
        }
        if random_ratio(1, 3) {
            run.make_request();
        }
        if random_ratio(1, 40) {
            run.disrupt_device();
        }
        if random_ratio(1, 80) {
            run.disrupt_machine();
        }
        run.step()?;
    }

    for machine in &run.machines {
        *machine.link.faults.lock() = LinkFaults::default();
        if !run.hosts.is_host_running(machine.name()) {
            run.hosts.bounce(machine.name());
        }
    }
    run.until(Run::check_presence)?;
    if run.machines.len() > 1 && random_ratio(1, 2) {
        run.lose_a_user_with_a_machine()?;
    }
    run.devices.iter_mut().for_each(|device| device.is_active = true);
    run.disperse_crowds()?;
    run.until(|run| {
        run.check_answered()?;
        run.check_presence()?;
        run.checker.check_converged()
    })?;
    println!("{} messages", run.checker.messages());
    run.checker.situations().into_iter().for_each(|situation| println!("{}", situation.line()));
    Ok(())
}

impl Run<'_> {
    fn new() -> Result<Self> {
        let lanes = Lanes::new(random_range(1..=4)).context("that many lanes")?;
        let (world, dataset) =
            (Arc::<World>::default(), Arc::new(Dataset::new(lanes, 1, START_MS)));
        world.tables.lock().write(tables::dataset().put(&dataset), 0);
        let mut hosts = turmoil::Builder::new()
            .tick_duration(TICK)
            .simulation_duration(Duration::MAX)
            .rng_seed(rand::random())
            .build();
        let machine = |number| {
            let link = Link { world: world.clone(), faults: Arc::default() };
            Machine { number, link, accept_queue: Arc::default() }
        };
        let machines: Vec<_> = (0..pick(&[1, 2, 2, 3, 3])).map(machine).collect();
        for machine in machines.clone() {
            let dataset = dataset.clone();
            hosts.host(machine.name(), move || {
                let serving = machine.clone().serve(dataset.clone());
                async {
                    serving.await;
                    Ok(())
                }
            });
        }
        let (mut devices, mut checker) = (Vec::new(), Checker::default());
        for user in USERS {
            let token = node::tokens()?
                .sign(user.parse().map_err(anyhow::Error::msg)?, DAY, START_MS - 60_000)?
                .token;
            for name in DEVICES {
                let mut device = Device::new(user, name, token.clone());
                device.is_active = name != DEVICES[2];
                checker.expect(user, &device.name);
                devices.push(device);
            }
        }
        let body_bytes = if random_ratio(1, 10) { 30_000 } else { 10 };
        let groups = [("first", "joined"), ("second", pick(&["joined", "all"]))]
            .map(|(key, history)| Group::new(key, history, FAULT_PERIOD));
        Ok(Self { hosts, world, machines, devices, groups, checker, body_bytes })
    }

    fn step(&mut self) -> Result<()> {
        self.world.tick();
        self.hosts.step().map_err(|cause| anyhow!("{cause}"))?;
        let (now, connect) = (self.world.now(), || pick(&self.machines).connect());
        self.devices.iter_mut().try_for_each(|device| device.step(now, connect, &mut self.checker))
    }

    fn until(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let deadline = self.world.now() + RECOVERY_TIMEOUT;
        while self.world.now() < deadline && check(self).is_err() {
            (0..SECOND / 4).try_for_each(|_| self.step())?;
        }
        check(self)
    }

    fn check_answered(&self) -> Result<()> {
        self.devices.iter().filter(|device| device.is_active).try_for_each(|device| {
            ensure!(device.is_synced && device.pending.is_empty(), "{} is waiting", device.name);
            Ok(())
        })
    }

    fn check_presence(&self) -> Result<()> {
        let wanted = || self.devices.iter().filter(|device| device.is_active);
        for user in USERS {
            let state =
                if wanted().any(|device| device.user == user) { "online" } else { "offline" };
            for Device { name, presence, .. } in wanted() {
                let shown = presence.get(user).unwrap_or(&Value::Null);
                ensure!(shown == state, "{user} is {state}, and {name} is shown {shown}");
            }
        }
        Ok(())
    }

    fn any_group(&self) -> Value {
        self.checker.created[self.groups[random_range(0..self.groups.len())].key].clone()
    }

    /// One of the user's devices that are in use during the faults. It is a connected one, if any is.
    fn device_of(&mut self, user: &str) -> &mut Device {
        let own = self.devices.iter_mut().filter(|device| device.user == user).take(2);
        own.max_by_key(|device| (device.is_active, device.is_synced)).expect("there are two")
    }

    fn resize_groups(&mut self, tick: u64) -> Result<()> {
        for index in 0..self.groups.len() {
            let Some(mut request) = self.groups[index].resizings.remove(&tick) else { continue };
            request["conversation"] = self.checker.created[self.groups[index].key].clone();
            self.checker.note_resizing(&request)?;
            self.device_of(OWNER).ask(request);
        }
        Ok(())
    }

    /// Few seeds have a crowd, so what must happen in one and after it is not left to chance.
    fn disperse_crowds(&mut self) -> Result<()> {
        for index in 0..self.groups.len() {
            let Some(crowd) = self.groups[index].crowd.take() else { continue };
            let group = self.checker.created[self.groups[index].key].clone();
            self.until(Self::check_answered)?;
            self.devices[0].send(json!({"conversation": group}), "x".into());
            self.until(Self::check_answered)?;
            let seq = self.checker.last_seq(&group);
            let change = |r#type, users| json!({"type": r#type, "users": users});
            let rejoin =
                ["member.remove", "member.add"].map(|r#type| change(r#type, json!([GUEST])));
            let between = [
                json!({"type": "message.react", "seq": seq, "reaction": "+"}),
                change("member.remove", json!(crowd)),
            ];
            for mut request in [rejoin.clone(), between, rejoin].concat() {
                request["conversation"] = group.clone();
                self.devices[0].ask(request);
                self.until(Self::check_answered)?;
            }
        }
        Ok(())
    }

    fn move_guest(&mut self) {
        let (add, remove) = ("member.add", "member.remove");
        let (user, r#type) = pick(&[(OWNER, add), (OWNER, add), (OWNER, remove), (GUEST, remove)]);
        let request = json!({"type": r#type, "conversation": self.any_group(), "users": [GUEST]});
        let device = self.device_of(user);
        if device.is_active && device.pending.len() < IN_FLIGHT {
            device.ask(request);
        }
    }

    fn make_request(&mut self) {
        let (group, channel) = (self.any_group(), &self.checker.created["channel"]);
        let at = random_range(0..self.devices.len());
        let device = &mut self.devices[at];
        if !device.is_active || device.pending.len() >= IN_FLIGHT {
            return;
        }
        let mut request = match random_range(0..4) {
            0 | 1 => json!({"conversation": group}),
            2 if device.user == OWNER => json!({"conversation": channel}),
            _ => json!({"to": pick(&USERS)}),
        };
        if random_ratio(1, 5) {
            return (0..random_range(1..=3)).for_each(|_| device.send_without_key(request.clone()));
        }
        // A refused send would hold up the sends that are chained to it.
        if random_ratio(1, 2) && (device.user != GUEST || request["to"].is_string()) {
            let body = "x".repeat(self.body_bytes);
            return (0..random_range(1..=3))
                .for_each(|_| device.send(request.clone(), body.clone()));
        }
        let recent = self.checker.last_seq(&request["conversation"]).saturating_sub(pick(&[0, 2]));
        let seq = if recent > 0 && random_ratio(1, 2) { recent } else { random_range(1..10) };
        let mut action = match random_range(0..7) {
            0 => json!({"type": "message.edit", "seq": seq, "body": rand::random::<u16>()}),
            1 => json!({"type": "message.delete", "seq": seq}),
            2 | 4 => {
                json!({"type": "message.react", "seq": seq, "reaction": "+", "on": random_bool(0.7)})
            }
            3 => json!({"type": "receipt.mark", "read_seq": seq}),
            _ if device.user == OWNER => return,
            _ => {
                request = json!({"conversation": channel});
                json!({"type": pick(&["channel.follow", "channel.follow", "channel.unfollow"])})
            }
        };
        for field in ["to", "conversation"] {
            action[field] = request[field].take();
        }
        device.ask(action);
    }

    fn disrupt_device(&mut self) {
        let (now, user) = (self.world.now(), pick(&USERS));
        let fault = pick(&["cut", "cut", "away", "stalled", "half-open", "gone"]);
        let mut own = self.devices.iter_mut().filter(|device| device.user == user);
        let Some(device) = own.nth(random_range(0..2)) else { return };
        println!("{now} {} is {fault}", device.name);
        match fault {
            "stalled" => {}
            "half-open" => device.abandon(),
            _ => device.cut(),
        }
        if fault == "away" || fault == "stalled" {
            device.asleep_until = now + random_range(1..4 * SECOND);
        }
        device.is_active = fault != "gone" && (device.is_active || fault != "stalled");
    }

    /// Checks that a crashed gateway's users go offline, which only its silence can reveal. This runs
    /// after the faults, because during them shards move too often for a stale entry to last.
    fn lose_a_user_with_a_machine(&mut self) -> Result<()> {
        let (name, user) = (pick(&self.machines).name(), pick(&USERS));
        println!("{} {name} crashes, and {user} is gone", self.world.now());
        self.hosts.crash(&*name);
        for device in self.devices.iter_mut().filter(|device| device.user == user) {
            device.cut();
            device.is_active = false;
        }
        self.until(Self::check_presence)?;
        self.hosts.bounce(name);
        Ok(())
    }

    fn disrupt_machine(&mut self) {
        let machine = pick(&self.machines);
        let (now, name) = (self.world.now(), machine.name());
        if !self.hosts.is_host_running(&*name) || random_ratio(1, 8) {
            println!("{now} {name} starts anew");
            return self.hosts.bounce(name);
        }
        if random_ratio(1, 6) {
            println!("{now} {name} crashes");
            return self.hosts.crash(name);
        }
        let faults = LinkFaults {
            loss: pick(&[0.0, 0.0, 0.0, 0.01, 0.05, 1.0]),
            delay: pick(&[0.0, 0.0, 0.01, 0.05]),
            repeat: pick(&[0.0, 0.3]),
            sees_only_itself: random_ratio(1, 4),
        };
        println!("{now} {name} has {faults:?}");
        *machine.link.faults.lock() = faults;
    }
}
