//! A decoded picture, and the limits on one.

use image::{DynamicImage, metadata::Orientation};

use crate::inspection::Failure;

const MAX_MEGAPIXELS: u64 = 200;

pub struct Picture {
    pub width: u32,
    pub height: u32,
    /// One is grey, two is grey and alpha, three is RGB and four is RGBA.
    pub channels: usize,
    pub samples: Vec<u8>,
    pub exif: Option<Vec<u8>>,
    pub profile: Option<Vec<u8>>,
}

impl Picture {
    pub fn orientation(&self) -> Orientation {
        let exif = self.exif.as_deref().unwrap_or_default();
        // Some writers of WebP keep the prefix that belongs in a JPEG.
        let tiff = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
        Orientation::from_exif_chunk(tiff).unwrap_or(Orientation::NoTransforms)
    }
}

/// The image must have 8-bit samples.
impl From<DynamicImage> for Picture {
    fn from(image: DynamicImage) -> Self {
        let (width, height, channels) =
            (image.width(), image.height(), image.color().channel_count().into());
        Self { width, height, channels, samples: image.into_bytes(), exif: None, profile: None }
    }
}

pub fn check_size(width: u32, height: u32) -> Result<(), Failure> {
    match u64::from(width) * u64::from(height) {
        0 => Err(Failure::Broken("the picture has no pixels".into())),
        pixels if pixels > MAX_MEGAPIXELS * 1_000_000 => Err(Failure::TooLarge(format!(
            "the picture has {width} by {height} pixels, and the limit is {MAX_MEGAPIXELS} million"
        ))),
        _ => Ok(()),
    }
}

/// The decoders' own texts may quote the file, so they are not passed on.
pub fn damaged() -> Failure {
    Failure::Broken("the picture is damaged or cut short".into())
}

pub fn unsupported() -> Failure {
    Failure::Broken("the picture uses a variant of its format that cannot be decoded".into())
}
