//! Standard input, a line at a time.

use std::io::{self, BufRead, Read};

use tidings_protocol::limits::BODY_BYTES;
use tokio::sync::mpsc;

/// A longer line cannot fit in a message, so the rest of it is skipped.
const LINE_BYTES: usize = BODY_BYTES;

#[derive(Debug, PartialEq)]
pub struct Line {
    pub number: u64,
    /// `None` if the line is too long.
    pub text: Option<String>,
}

/// Reads on a thread of its own, since a read from a terminal cannot be cancelled.
pub fn lines() -> mpsc::Receiver<io::Result<Line>> {
    let (sender, receiver) = mpsc::channel(1);
    std::thread::spawn(move || {
        split(io::stdin().lock()).try_for_each(|line| sender.blocking_send(line).ok())
    });
    receiver
}

/// The lines that are not empty.
fn split(mut input: impl BufRead) -> impl Iterator<Item = io::Result<Line>> {
    (1..)
        .map_while(move |number| read_line(&mut input, number).transpose())
        .filter(|line| !line.as_ref().is_ok_and(|line| line.text.as_deref() == Some("")))
}

fn read_line(input: &mut impl BufRead, number: u64) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    if input.take(LINE_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    if bytes.pop_if(|byte| *byte == b'\n').is_none() && bytes.len() == LINE_BYTES {
        input.skip_until(b'\n')?;
        return Ok(Some(Line { number, text: None }));
    }
    bytes.pop_if(|byte| *byte == b'\r');
    Ok(Some(Line { number, text: Some(String::from_utf8_lossy(&bytes).into_owned()) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_give_numbered_lines() {
        let input = [b"one\r\n\n\r\nb\xffd\n", &[b'x'; 3 * LINE_BYTES][..], b"\n last"].concat();
        let lines: Vec<_> = split(&input[..]).map(Result::unwrap).collect();
        let line = |number, text: Option<&str>| Line { number, text: text.map(str::to_owned) };
        let expected = [(1, Some("one")), (4, Some("b\u{fffd}d")), (5, None), (6, Some(" last"))];
        assert_eq!(lines, expected.map(|(number, text)| line(number, text)));
    }
}
