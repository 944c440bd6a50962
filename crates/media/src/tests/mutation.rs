//! Damaged files cause no panic, and no patch outside the file.

use super::files;
use crate::{Format, location, patch, preview};

#[test]
fn mutated_files_are_safe() {
    let mut state = 0x9e37_79b9_7f4a_7c15_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for original in
        files::all().into_iter().map(|(_, file)| file).chain([files::png_with_encoded_text()])
    {
        let format = Format::of(&original).unwrap();
        for round in 0..400 {
            let mut file = original.clone();
            for _ in 0..=below(12) {
                let at = below(file.len());
                match below(16) {
                    0 => file.truncate(at + 1),
                    1..4 => file[at..].iter_mut().take(8).for_each(|byte| *byte = 0xff),
                    4..7 => file[at..].iter_mut().take(4).for_each(|byte| *byte = 0),
                    7..11 => file[at] = below(20) as u8,
                    _ => file[at] = below(256) as u8,
                }
            }
            if let Ok(patches) = location::patches(format, &mut file.as_slice()) {
                assert!(patch::fit(&patches, file.len() as u64), "{format:?} in round {round}");
            }
            if round % 10 == 0 {
                let _ = preview::make(format, &mut file.as_slice());
            }
        }
    }
}
