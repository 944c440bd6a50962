//! The removal of location data, checked by searching the bytes.

use image::ImageFormat;
use memchr::memmem;

use super::{blanked, contains, files};
use crate::{Failure, Format, location, preview};

fn count(bytes: &[u8], word: &str) -> usize {
    memmem::find_iter(bytes, word).count()
}

fn overwritten(mut file: Vec<u8>, near: &[u8], distance: isize, bytes: &[u8]) -> Vec<u8> {
    let at = memmem::find(&file, near).unwrap().strict_add_signed(distance);
    file[at..at + bytes.len()].copy_from_slice(bytes);
    file
}

#[test]
fn formats_are_told_by_their_start() {
    for (name, file) in files::all() {
        let format = Format::of(&file[..crate::SNIFF_BYTES]).unwrap();
        let extension =
            name.split_once('.').unwrap().1.replace("jpg", "jpeg").replace("mov", "quicktime");
        assert!(format.content_type().ends_with(&extension), "{name}");
        assert_eq!(Format::named(format.content_type()), Some(format));
        (0..crate::SNIFF_BYTES).for_each(|length| _ = Format::of(&file[..length]));
    }
    assert_eq!(Format::of(b"The moov box comes last."), None);
    assert_eq!(Format::of(b"\0\0\0\0ftypisom"), None);
}

#[test]
fn only_the_location_goes() {
    for (name, file) in files::all() {
        let result = blanked(&file);
        assert!(!contains(&result, "SEC"), "{name}");
        assert_eq!(count(&result, "KEPT"), count(&file, "KEPT"), "{name}");
        assert_eq!(count(&result, "PIXELS"), count(&file, "PIXELS"), "{name}");
        let format = Format::of(&file).unwrap();
        if format.is_decodable() {
            let thumbnail = |file: &[u8]| preview::make(format, &mut &*file).unwrap().thumbnail;
            assert_eq!(thumbnail(&result), thumbnail(&file), "{name}");
        }
    }
}

#[test]
fn a_file_with_no_location_gets_no_patches() {
    let plain = [ImageFormat::Jpeg, ImageFormat::Png, ImageFormat::Gif, ImageFormat::WebP]
        .map(files::plain);
    for file in files::all().iter().map(|(_, file)| blanked(file)).chain(plain) {
        let format = Format::of(&file).unwrap();
        assert_eq!(location::patches(format, &mut file.as_slice()), Ok(Vec::new()), "{format:?}");
    }
}

#[test]
fn encoded_text_with_a_location_is_blanked_whole() {
    let result = blanked(&files::png_with_encoded_text());
    assert_eq!(
        (count(&result, "frEe"), count(&result, "Raw profile"), count(&result, "KEPT")),
        (3, 0, 1)
    );
}

#[test]
fn malformed_exif_keeps_only_its_orientation() {
    let result =
        blanked(&overwritten(files::jpeg(), b"MM\0*", files::GPS_LINK as isize, &[0xff; 4]));
    assert!(!contains(&result, "SECRET") && !contains(&result, "KEPT!"));
    assert_eq!(preview::make(Format::Jpeg, &mut result.as_slice()).unwrap().width, 24);
}

#[test]
fn damage_does_not_hide_a_location() {
    let movie = || files::movie(b"isom");
    let whole_exif =
        [files::heif(b"heic").split_at(files::heif(b"heic").len() - 20).0, &files::exif(1)]
            .concat();
    let cases = [
        overwritten(files::jpeg(), b"xmp:Label", 0, b"\0"),
        overwritten(files::jpeg(), b"8BIM", 8, &[0xff; 4]),
        overwritten(files::jpeg(), b"MM\0*", 0, b"??"),
        overwritten(files::png(), b"IHDR", -4, &files::be(1 << 20)),
        overwritten(files::png(), b"IHDR", -4, &files::be(40)),
        overwritten(files::webp(), b"VP8L", 4, &files::le(3)),
        overwritten(movie(), b"mdat", 8, &files::be(1 << 30)),
        overwritten(movie(), b"mvhd", -4, &files::be(3)),
        overwritten(movie(), b"\xa9xyz", -4, &files::be(9)),
        overwritten(movie(), b"keys", 0, b"????"),
        overwritten(movie(), b"ilst", 4, &files::be(2)),
        overwritten(whole_exif, b"iloc", 8, &[0xff]),
    ];
    for (index, file) in cases.iter().enumerate() {
        assert!(!contains(&blanked(file), "SECRET"), "case {index}");
    }
}

#[test]
fn a_cut_does_not_hide_a_location() {
    for (name, file) in [
        ("jpeg", files::jpeg()),
        ("png", files::png()),
        ("webp", files::webp()),
        ("gif", files::gif()),
    ] {
        for at in memmem::find_iter(&file, "SECRET") {
            assert!(!contains(&blanked(&file[..at + 6]), "SECRET"), "{name} at {at}");
        }
    }
}

#[test]
fn deep_nesting_is_bounded() {
    let place = files::atom(b"\xa9xyz", &[b"SECRET"]);
    let nested = (0..2000).fold(place, |inner, _| files::atom(b"moov", &[&inner]));
    assert!(!contains(&blanked(&nested), "SECRET"));
}

#[test]
fn a_table_that_claims_endless_samples_is_refused() {
    let file = overwritten(files::movie(b"isom"), b"stsc", 16, &[0xff; 4]);
    assert!(matches!(
        location::patches(Format::Mp4, &mut file.as_slice()),
        Err(Failure::TooLarge(_))
    ));
}
