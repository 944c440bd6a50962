//! What only makes sense on a data folder. The cluster run skips this module.

mod compacting;
mod data_folder;
mod erasure;
mod starting;

use std::{path::Path, process::Command};

use crate::support::tidings;

/// `tidings serve` on this folder and on ports that the system picks, unless a flag names others.
fn serve(data: &Path) -> Command {
    let mut command = tidings();
    command.envs([("TIDINGS_LISTEN", "127.0.0.1:0"), ("TIDINGS_ADMIN_LISTEN", "127.0.0.1:0")]);
    command.arg("serve").arg("--data").arg(data);
    command
}
