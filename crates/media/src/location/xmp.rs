//! Blanks the location properties of an XMP packet with spaces, which XML ignores.

use memchr::{memchr, memmem};

use super::names;

pub fn blank(packet: &mut [u8]) {
    if blank_properties(packet).is_none() {
        packet.fill(b' ');
    }
}

/// Gives `None` if the packet is not XML in UTF-8.
fn blank_properties(packet: &mut [u8]) -> Option<()> {
    let mut at = memchr(b'<', packet)?;
    // This is the start of the location element that the scan is in, and how many elements are open from there on.
    let mut inside: Option<(usize, usize)> = None;
    while let Some(distance) = memchr(b'<', &packet[at..]) {
        let start = at + distance;
        let past = |end: &[u8]| Some(start + memmem::find(&packet[start..], end)? + end.len());
        match packet[start + 1..] {
            [b'?', ..] => at = past(b"?>")?,
            [b'!', b'-', b'-', ..] => at = past(b"-->")?,
            [b'!', b'[', ..] => at = past(b"]]>")?,
            [b'/', ..] => {
                at = past(b">")?;
                inside = inside.map(|(start, open)| (start, open - 1));
            }
            _ => {
                let name_end = end_of_name(packet, start + 1)?;
                if inside.is_none() && is_location(&packet[start + 1..name_end]) {
                    inside = Some((start, 0));
                }
                at = blank_attributes(packet, name_end)?;
                if packet[at - 2] != b'/' {
                    inside = inside.map(|(start, open)| (start, open + 1));
                }
            }
        }
        if let Some((start, _)) = inside.take_if(|(_, open)| *open == 0) {
            packet[start..at].fill(b' ');
        }
    }
    inside.is_none().then_some(())
}

/// Returns the end of the tag.
fn blank_attributes(packet: &mut [u8], mut at: usize) -> Option<usize> {
    loop {
        let start = past_spaces(packet, at);
        match packet[start..] {
            [b'>', ..] => return Some(start + 1),
            [b'/', b'>', ..] => return Some(start + 2),
            _ => {}
        }
        let name_end = end_of_name(packet, start)?;
        let equals = past_spaces(packet, name_end);
        packet.get(equals).filter(|byte| **byte == b'=')?;
        let value = past_spaces(packet, equals + 1);
        let quote = packet.get(value).filter(|byte| matches!(byte, b'"' | b'\''))?;
        at = value + 2 + memchr(*quote, &packet[value + 1..])?;
        if is_location(&packet[start..name_end]) {
            packet[start..at].fill(b' ');
        }
    }
}

fn end_of_name(packet: &[u8], start: usize) -> Option<usize> {
    let is_part = |byte: &u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b':' | b'-' | b'_' | b'.' | 0x80..)
    };
    let length = packet[start..].iter().position(|byte| !is_part(byte))?;
    (length > 0).then_some(start + length)
}

fn past_spaces(packet: &[u8], at: usize) -> usize {
    packet.len() - packet[at..].trim_ascii_start().len()
}

fn is_location(name: &[u8]) -> bool {
    !name.starts_with(b"xmlns")
        && name.rsplit(|byte| *byte == b':').next().is_some_and(names::is_location)
}
