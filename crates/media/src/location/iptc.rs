//! Removes the place names from an IPTC record.

use super::fields::Fields;

/// These are the content's location code and name, the city, the sublocation, the province, and the country's code
/// and name.
const PLACES: [u8; 7] = [26, 27, 90, 92, 95, 100, 101];

/// The other datasets move up, since readers accept zeros only at the end.
pub fn blank(record: &mut [u8]) {
    let kept = without_places(record).unwrap_or_default();
    record.fill(0);
    record[..kept.len()].copy_from_slice(&kept);
}

fn without_places(record: &[u8]) -> Option<Vec<u8>> {
    let mut fields = Fields(record);
    let mut kept = Vec::new();
    while let dataset @ [0x1c, number, tag, ..] = fields.0 {
        fields.bytes(3)?;
        let length = fields.number(2)?;
        let length = if length < 0x8000 { length } else { fields.number(length - 0x8000)? };
        fields.bytes(length)?;
        if *number != 2 || !PLACES.contains(tag) {
            kept.extend_from_slice(&dataset[..dataset.len() - fields.0.len()]);
        }
    }
    Some(kept)
}
