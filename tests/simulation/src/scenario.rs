//! One run: people talk through a storm of faults, and then all must come right in bounded time.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rand::{random_bool, random_range, random_ratio, seq::IndexedRandom};
use serde_json::{Value, json};
use tidings_schema::{Dataset, Lanes, tables};

use crate::{
    device::{Device, USERS},
    judge::Judge,
    node::{self, DAY, Machine, START_MS},
    world::{Link, SECOND, TICK, Weather, World},
};

const STORM: u64 = 10 * SECOND;
/// The longest delay, then a half-open socket's timeout or a gateway's silence, and the grace period.
const RECOVERY: u64 = 20 * SECOND;
const IN_FLIGHT: usize = 8;
/// Of each user. The last connects only after the storm, so all that it gets comes from storage.
const DEVICES: [&str; 3] = ["phone", "laptop", "drawer"];
/// Owns the group and the channel.
const OWNER: &str = USERS[0];
/// Is in the group only now and then.
const GUEST: &str = USERS[3];

struct Run<'a> {
    hosts: turmoil::Sim<'a>,
    world: Arc<World>,
    machines: Vec<Machine>,
    devices: Vec<Device>,
    judge: Judge,
    /// Large bodies fill pages and overflow queues.
    body_bytes: usize,
}

fn pick<T: Clone>(choices: &[T]) -> T {
    choices.choose(&mut rand::rng()).expect("there are choices").clone()
}

pub fn run() -> Result<()> {
    let mut run = Run::new()?;
    run.devices[0].ask(json!({"type": "group.create", "key": "group", "members": USERS[1..]}));
    run.devices[0].ask(json!({"type": "channel.create", "key": "channel", "title": "news"}));
    run.until(Run::check_answered)?;
    for _ in 0..STORM {
        if random_ratio(1, 3) {
            run.talk();
        }
        if random_ratio(1, 40) {
            run.harm_device();
        }
        if random_ratio(1, 80) {
            run.harm_machine();
        }
        run.step()?;
    }

    for machine in &run.machines {
        *machine.link.weather.lock() = Weather::default();
        if !run.hosts.is_host_running(machine.name()) {
            run.hosts.bounce(machine.name());
        }
    }
    run.until(Run::check_presence)?;
    if run.machines.len() > 1 && random_ratio(1, 2) {
        run.lose_a_user_with_a_machine()?;
    }
    run.devices.iter_mut().for_each(|device| device.is_wanted = true);
    run.until(|run| {
        run.check_answered()?;
        run.check_presence()?;
        run.judge.check_whole()
    })?;
    println!("{} messages", run.judge.messages());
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
            let link = Link { world: world.clone(), weather: Arc::default() };
            Machine { number, link, door: Arc::default() }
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
        let (mut devices, mut judge) = (Vec::new(), Judge::default());
        for user in USERS {
            let token = node::tokens()?
                .sign(user.parse().map_err(anyhow::Error::msg)?, DAY, START_MS - 60_000)?
                .token;
            for name in DEVICES {
                let mut device = Device::new(user, name, token.clone());
                device.is_wanted = name != DEVICES[2];
                judge.expect(user, &device.name);
                devices.push(device);
            }
        }
        let body_bytes = if random_ratio(1, 10) { 30_000 } else { 10 };
        Ok(Self { hosts, world, machines, devices, judge, body_bytes })
    }

    fn step(&mut self) -> Result<()> {
        self.world.tick();
        self.hosts.step().map_err(|cause| anyhow!("{cause}"))?;
        let (now, connect) = (self.world.now(), || pick(&self.machines).connect());
        self.devices.iter_mut().try_for_each(|device| device.step(now, connect, &mut self.judge))
    }

    fn until(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let deadline = self.world.now() + RECOVERY;
        while self.world.now() < deadline && check(self).is_err() {
            (0..SECOND / 4).try_for_each(|_| self.step())?;
        }
        check(self)
    }

    fn check_answered(&self) -> Result<()> {
        self.devices.iter().filter(|device| device.is_wanted).try_for_each(|device| {
            ensure!(device.is_synced && device.pending.is_empty(), "{} is waiting", device.name);
            Ok(())
        })
    }

    fn check_presence(&self) -> Result<()> {
        let wanted = || self.devices.iter().filter(|device| device.is_wanted);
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

    fn talk(&mut self) {
        let (group, channel) = (&self.judge.created["group"], &self.judge.created["channel"]);
        let at = random_range(0..self.devices.len());
        let device = &mut self.devices[at];
        if !device.is_wanted || device.pending.len() >= IN_FLIGHT {
            return;
        }
        let mut request = match random_range(0..3) {
            0 if device.user != GUEST => json!({"conversation": group}),
            1 if device.user == OWNER => json!({"conversation": channel}),
            _ => json!({"to": pick(&USERS)}),
        };
        if random_ratio(1, 5) {
            return (0..random_range(1..=3)).for_each(|_| device.send_without_key(request.clone()));
        }
        if random_ratio(2, 3) {
            let body = "x".repeat(self.body_bytes);
            return (0..random_range(1..=3))
                .for_each(|_| device.send(request.clone(), body.clone()));
        }
        let seq = random_range(1..10);
        let mut action = match random_range(0..8) {
            0 => json!({"type": "message.edit", "seq": seq, "body": rand::random::<u16>()}),
            1 => json!({"type": "message.delete", "seq": seq}),
            2 => {
                json!({"type": "message.react", "seq": seq, "reaction": "+", "on": random_bool(0.7)})
            }
            3 => json!({"type": "receipt.mark", "read_seq": seq}),
            _ if device.user == OWNER => {
                request = json!({"conversation": group});
                json!({"type": pick(&["member.add", "member.remove"]), "users": [GUEST]})
            }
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

    fn harm_device(&mut self) {
        let (now, user) = (self.world.now(), pick(&USERS));
        let harm = pick(&["cut", "cut", "away", "stalled", "half-open", "gone"]);
        let mut own = self.devices.iter_mut().filter(|device| device.user == user);
        let Some(device) = own.nth(random_range(0..2)) else { return };
        println!("{now} {} is {harm}", device.name);
        match harm {
            "stalled" => {}
            "half-open" => device.abandon(),
            _ => device.cut(),
        }
        if harm == "away" || harm == "stalled" {
            device.asleep_until = now + random_range(1..4 * SECOND);
        }
        device.is_wanted = harm != "gone" && (device.is_wanted || harm != "stalled");
    }

    /// Only its silence tells of it. In the storm, shards move too often for a ghost to last.
    fn lose_a_user_with_a_machine(&mut self) -> Result<()> {
        let (name, user) = (pick(&self.machines).name(), pick(&USERS));
        println!("{} {name} crashes, and {user} is gone", self.world.now());
        self.hosts.crash(&*name);
        for device in self.devices.iter_mut().filter(|device| device.user == user) {
            device.cut();
            device.is_wanted = false;
        }
        self.until(Self::check_presence)?;
        self.hosts.bounce(name);
        Ok(())
    }

    fn harm_machine(&mut self) {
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
        let weather = Weather {
            loss: pick(&[0.0, 0.0, 0.0, 0.01, 0.05, 1.0]),
            delay: pick(&[0.0, 0.0, 0.01, 0.05]),
            repeat: pick(&[0.0, 0.3]),
            is_misled: random_ratio(1, 4),
        };
        println!("{now} {name} has {weather:?}");
        *machine.link.weather.lock() = weather;
    }
}
