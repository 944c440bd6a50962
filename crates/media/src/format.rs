//! The formats that can be inspected, and their signatures.

use serde::{Deserialize, Serialize};

/// How much of a file's start [`Format::of`] needs.
pub const SNIFF_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Jpeg,
    Png,
    Gif,
    WebP,
    Heif,
    Avif,
    /// Any other ISO base media file, such as 3GP or M4A.
    Mp4,
    QuickTime,
}

impl Format {
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some(Self::Png),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some(Self::Gif),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::WebP),
            [0, 0, high, low, b'f', b't', b'y', b'p', ..] => {
                let end = usize::from(u16::from_be_bytes([*high, *low]))
                    .min(start.len())
                    .min(SNIFF_BYTES);
                Self::of_brands(start.get(8..end)?.as_chunks().0)
            }
            // QuickTime is older than the `ftyp` box. The bound on the first box's size keeps text from matching.
            [0, _, _, _, b'm', b'o', b'o', b'v', ..]
            | [0, 0, 0, 8, b'w', b'i', b'd', b'e', ..]
            | [0..=8, _, _, _, b'm', b'd', b'a', b't', ..] => Some(Self::QuickTime),
            _ => None,
        }
    }

    fn of_brands(brands: &[[u8; 4]]) -> Option<Self> {
        let has = |wanted: &[&[u8; 4]]| brands.iter().any(|brand| wanted.contains(&brand));
        match brands.first()? {
            b"qt  " => Some(Self::QuickTime),
            // Canon's raw pictures use the same boxes, but are not video.
            b"crx " => None,
            _ if has(&[b"avif", b"avis"]) => Some(Self::Avif),
            _ if has(&[b"heic", b"heix", b"hevc", b"hevx", b"mif1", b"msf1"]) => Some(Self::Heif),
            _ => Some(Self::Mp4),
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Jpeg => "image/jpeg",
            Self::Png => "image/png",
            Self::Gif => "image/gif",
            Self::WebP => "image/webp",
            Self::Heif => "image/heic",
            Self::Avif => "image/avif",
            Self::Mp4 => "video/mp4",
            Self::QuickTime => "video/quicktime",
        }
    }

    /// The format that a content type names. The type must be in lower case, and have no parameters.
    pub fn named(content_type: &str) -> Option<Self> {
        match content_type {
            "image/jpeg" | "image/jpg" | "image/pjpeg" => Some(Self::Jpeg),
            "image/png" | "image/apng" => Some(Self::Png),
            "image/gif" => Some(Self::Gif),
            "image/webp" => Some(Self::WebP),
            "image/heic" | "image/heif" | "image/heic-sequence" | "image/heif-sequence" => {
                Some(Self::Heif)
            }
            "image/avif" => Some(Self::Avif),
            "video/mp4" | "video/3gpp" | "video/3gpp2" | "video/x-m4v" | "audio/mp4"
            | "audio/x-m4a" => Some(Self::Mp4),
            "video/quicktime" => Some(Self::QuickTime),
            _ => None,
        }
    }

    /// Whether a preview can be made of it.
    pub fn is_decodable(self) -> bool {
        matches!(self, Self::Jpeg | Self::Png | Self::Gif | Self::WebP)
    }
}
