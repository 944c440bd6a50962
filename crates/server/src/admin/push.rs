//! `tidings push`: tests a user's devices.

use anyhow::ensure;
use clap::{Args, Subcommand};
use serde_json::json;
use tidings_protocol::{
    UserId,
    admin::PushTest,
    push::{PushDevice, PushOutcome, PushResult},
};

use super::AdminClient;
use crate::{
    exit::Exit,
    output::{or_dash, table, time, word},
};

const EXAMPLES: &str = "\
Exits with 1 unless every service accepts its notification, and with 5 if the user has no device.

Examples:
  tidings push test alice
  tidings push test alice --json";

/// Test push notifications
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PushArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Send a test notification to each of the user's devices, and show what each service answers
    #[command(after_help = EXAMPLES)]
    Test {
        user: UserId,
        #[command(flatten)]
        server: AdminClient,
    },
}

pub fn run(PushArgs { command: Command::Test { user, server } }: PushArgs) -> anyhow::Result<()> {
    let test: PushTest = server.post("admin/push.test", &json!({"user": user}))?;
    if test.devices.is_empty() {
        let why = format!(
            "{user:?} has no device for push; an app adds one with `push.register`. With tenants, a user is TENANT/NAME"
        );
        return Err(Exit::NotFound.because(why));
    }
    server
        .format
        .print(&test, |test| devices(test.devices.iter().map(|device| (&user, device))))?;
    let is_sent =
        |one: &PushDevice| one.last.as_ref().is_some_and(|last| last.result == PushResult::Sent);
    ensure!(test.devices.iter().all(is_sent), "not every notification was accepted");
    Ok(())
}

/// A table of devices with their last outcomes.
pub fn devices<'a>(devices: impl Iterator<Item = (&'a UserId, &'a PushDevice)>) -> String {
    let rows = devices.map(|(user, PushDevice { device, provider, app, sandbox, last, .. })| {
        let service = [Some(word(provider)), app.clone(), sandbox.then(|| "(sandbox)".into())];
        let outcome = |PushOutcome { result, reason, .. }: &PushOutcome| match reason {
            Some(reason) => format!("{}: {reason}", word(result)),
            None => word(result),
        };
        [
            user.to_string(),
            device.to_string(),
            Vec::from_iter(service.into_iter().flatten()).join(" "),
            or_dash(last.as_ref().map(|last| time(last.at))),
            or_dash(last.as_ref().and_then(|last| last.message)),
            or_dash(last.as_ref().map(outcome)),
        ]
    });
    table(["USER", "PUSH DEVICE", "SERVICE", "LAST PUSH", "MESSAGE", "OUTCOME"], rows)
}
