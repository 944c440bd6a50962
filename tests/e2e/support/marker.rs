//! Text that can be looked for in a server's files.

use std::{path::Path, process::Command};

use rand::distr::{Alphanumeric, SampleString};

pub struct Marker(pub String);

impl Marker {
    /// Random, so that compression leaves it as it is.
    pub fn random() -> Self {
        Self(Alphanumeric.sample_string(&mut rand::rng(), 48))
    }

    /// Whether a file under `folder` holds the text. Any third of it counts, since compression can
    /// change a few bytes by chance.
    pub fn is_in(&self, folder: &Path) -> bool {
        let mut grep = Command::new("grep");
        grep.env("LC_ALL", "C").arg("-rqsF");
        grep.args([0, 16, 32].map(|at| format!("-e{}", &self.0[at..at + 16]))).arg(folder);
        // Search several times: one search can miss text that moves, and fails if a file is deleted
        // meanwhile.
        let mut misses = 0;
        for _ in 0..1000 {
            match grep.status().unwrap().code() {
                Some(0) => return true,
                Some(1) if misses == 2 => return false,
                Some(1) => misses += 1,
                _ => {}
            }
        }
        panic!("cannot search {}", folder.display());
    }
}
