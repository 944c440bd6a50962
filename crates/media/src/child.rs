//! The child process, which inspects one file.

use std::io::{self, Read};

use crate::{
    confinement,
    inspection::{Failure, Inspection, Task},
    location, preview, priority,
    remote::{self, Remote},
    source::Source,
    wire::{PANICKED, Report},
};

/// Serves one [`Inspector::inspect`](crate::Inspector::inspect) over stdin and stdout. It limits the whole process, so
/// call it before any thread is started, and exit afterwards.
pub fn run_child() -> io::Result<()> {
    std::panic::set_hook(Box::new(|_| std::process::exit(PANICKED)));
    confinement::enter()?;
    priority::lower_own();
    let task = receive_task()?;
    remote::send(&Report::Done(inspect(task, &mut Remote::new(task.size))))
}

fn receive_task() -> io::Result<Task> {
    let mut length = [0; 4];
    io::stdin().read_exact(&mut length)?;
    let mut frame = Vec::new();
    io::stdin().take(u32::from_be_bytes(length).into()).read_to_end(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}

fn inspect(task: Task, source: &mut dyn Source) -> Result<Inspection, Failure> {
    let preview = task.decodes().then(|| preview::make(task.format, source)).transpose()?;
    let patches =
        if task.blanks_location { location::patches(task.format, source)? } else { Vec::new() };
    Ok(Inspection { patches, preview })
}
