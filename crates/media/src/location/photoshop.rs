//! Blanks the location in Photoshop's image resources, which is where a JPEG has its IPTC record.

use super::{exif, fields::Fields, iptc, xmp};

pub fn blank(resources: &mut [u8]) {
    let mut at = 0;
    while at < resources.len() {
        let Some((id, start, length)) = header(&resources[at..]) else {
            return resources[at..].fill(0);
        };
        let data = &mut resources[at + start..][..length];
        match id {
            0x404 => iptc::blank(data),
            0x422 | 0x423 => exif::blank(data),
            0x424 => xmp::blank(data),
            _ => {}
        }
        at += start + length.next_multiple_of(2);
    }
}

/// Gives a resource's id, and the start and length of its data.
fn header(resource: &[u8]) -> Option<(u64, usize, usize)> {
    let mut fields = Fields(resource);
    fields.bytes(4).filter(|signature| signature.iter().all(u8::is_ascii_alphanumeric))?;
    let id = fields.number(2)?;
    let name_length = fields.number(1)?;
    fields.bytes(name_length | 1)?;
    let length = fields.number(4)?;
    let start = resource.len() - fields.0.len();
    Some((id, start, fields.bytes(length)?.len()))
}
