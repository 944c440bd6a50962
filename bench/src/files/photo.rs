//! A JPEG that is like a phone's photo: smooth shapes, a sensor's noise, and a location.

use anyhow::Result;
use image::{ExtendedColorType, ImageEncoder, Rgb, RgbImage, codecs::jpeg::JpegEncoder};
use rand::{RngExt, SeedableRng, rngs::SmallRng};

const QUALITY: u8 = 90;
/// This much noise makes twelve megapixels a few megabytes.
const NOISE: u32 = 20;

pub fn generate(width: u32) -> Result<Vec<u8>> {
    let (height, mut random) = (width * 3 / 4, SmallRng::seed_from_u64(0));
    let pixels = RgbImage::from_fn(width, height, |x, y| {
        let noise = random.random_range(0..NOISE);
        Rgb([x / 5, y / 3, (x + y) / 7].map(|ramp| ((ramp % 400).abs_diff(200) + noise) as u8))
    });
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, QUALITY);
    encoder.set_exif_metadata(exif())?;
    encoder.write_image(&pixels, width, height, ExtendedColorType::Rgb8)?;
    Ok(jpeg)
}

/// Little-endian TIFF, whose one entry points to a directory with a latitude and a longitude.
fn exif() -> Vec<u8> {
    const ASCII: u16 = 2;
    const LONG: u16 = 4;
    const RATIONAL: u16 = 5;
    const GPS_TAG: u16 = 0x8825;
    const GPS_AT: u32 = 26;
    const NUMBERS_AT: u32 = 80;
    let main = [(GPS_TAG, LONG, 1, GPS_AT)];
    let gps = [
        (1, ASCII, 2, u32::from(b'N')),
        (2, RATIONAL, 3, NUMBERS_AT),
        (3, ASCII, 2, u32::from(b'E')),
        (4, RATIONAL, 3, NUMBERS_AT + 24),
    ];
    let mut tiff = b"II*\0\x08\0\0\0".to_vec();
    for directory in [&main[..], &gps] {
        tiff.extend((directory.len() as u16).to_le_bytes());
        for &(tag, kind, count, value) in directory {
            tiff.extend([tag, kind].into_iter().flat_map(u16::to_le_bytes));
            tiff.extend([count, value].into_iter().flat_map(u32::to_le_bytes));
        }
        tiff.extend([0; 4]);
    }
    let fractions = [48, 51, 30, 2, 17, 40].into_iter().flat_map(|number| [number, 1]);
    tiff.extend(fractions.flat_map(u32::to_le_bytes));
    tiff
}
