//! What only makes sense on a data folder. The cluster run skips this module.

mod compacting;
mod damage;
mod data_folder;
mod erasure;
mod full_disk;
mod lifecycle;
mod random_damage;
mod rescue;
mod starting;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{Deployment, eventually, run, tidings};

/// `tidings serve` on this folder and on ports that the system picks, unless a flag names others.
fn serve(data: &Path) -> Command {
    let mut command = tidings();
    command.envs([("TIDINGS_LISTEN", "127.0.0.1:0"), ("TIDINGS_ADMIN_LISTEN", "127.0.0.1:0")]);
    command.arg("serve").arg("--data").arg(data);
    command
}

fn copy(from: &Path, to: &Path) {
    assert_eq!(run(Command::new("cp").arg("-R").arg(from).arg(to)).code, Some(0));
}

/// Every file below this folder, with its bytes.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: PathBuf| {
        if path.is_dir() {
            contents(&path)
        } else {
            [(path.clone(), fs::read(path).unwrap())].into()
        }
    };
    paths.flat_map(of).collect()
}

pub fn flip(file: &Path, bit: usize) {
    let mut bytes = fs::read(file).unwrap();
    bytes[bit / 8] ^= 1 << (bit % 8);
    fs::write(file, bytes).unwrap();
}

/// Restarts the server, and waits until all that it has accepted is in the tables.
pub fn restart_and_flush(server: &mut Deployment) {
    let note = server.data().join("compacted");
    server.stop();
    fs::remove_file(&note).unwrap();
    server.start_again();
    eventually("the log has gone into the tables", || note.exists());
}

/// Text that does not compress, so that a few messages fill a block.
fn noise(seed: u64) -> String {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::StdRng::seed_from_u64(seed);
    (0..40).map(|_| format!("{:016x}", random.random::<u64>())).collect()
}
