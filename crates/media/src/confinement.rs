//! The limits that a child puts on itself.

use std::io;

use rlimit::Resource;

pub const MEMORY_BYTES: u64 = 1 << 30;
pub const CPU_SECONDS: u64 = 20;

/// The child's whole environment. The limit is on address space, of which mimalloc would reserve 1 GiB for an arena
/// before the limit is set. With no arenas, it maps only what is allocated.
pub const ENVIRONMENT: [(&str, &str); 1] = [("MIMALLOC_ARENA_RESERVE", "0")];

pub fn enter() -> io::Result<()> {
    lower(Resource::CORE, 0, 0)?;
    // The soft limit comes first, because its signal tells the server the cause.
    lower(Resource::CPU, CPU_SECONDS, CPU_SECONDS + 1)?;
    // Other systems refuse or ignore these two.
    if cfg!(target_os = "linux") {
        lower(Resource::AS, MEMORY_BYTES, MEMORY_BYTES)?;
        // A sandbox may have no writable `/proc`, and the limits hold without it.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    Ok(())
}

/// Keeps a hard limit that is already lower, since raising it would be refused.
fn lower(resource: Resource, soft: u64, hard: u64) -> io::Result<()> {
    let (_, ceiling) = resource.get()?;
    resource.set(soft.min(ceiling), hard.min(ceiling))
}
