//! The removal of location data, checked by a program that shares no code with it.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use image::ImageFormat;

use super::{blanked, contains, files};

fn exiftool(arguments: &[&str], path: &Path) -> String {
    let output = Command::new("exiftool").args(arguments).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn tags(path: &Path) -> BTreeSet<String> {
    let arguments = ["-a", "-G1", "-s", "-ee", "-validate", "-all", "--System:all", "--Validate"];
    exiftool(&arguments, path).lines().map(String::from).collect()
}

fn is_location(tag: &str) -> bool {
    let tag = tag.to_lowercase();
    ["gps", "secret", "location", "city", "country", "mcc"].iter().any(|word| tag.contains(word))
}

/// Every tag but the locations must stay as it was, and there must be no new warning.
fn check(path: &Path) {
    let before = tags(path);
    assert!(
        before.iter().any(|tag| is_location(tag)),
        "{path:?} has no location to begin with: {before:?}"
    );
    let result = blanked(&fs::read(path).unwrap());
    assert!(!contains(&result, "SECRET"), "{path:?}");
    fs::write(path, result).unwrap();
    let after = tags(path);
    // The digest is computed from the record, and does not describe the picture.
    let changed =
        before.symmetric_difference(&after).filter(|tag| !tag.contains("CurrentIPTCDigest"));
    let changed = changed
        .filter(|tag| !(before.contains(*tag) && (is_location(tag) || tag.contains("Warning"))));
    assert_eq!(changed.collect::<Vec<_>>(), [""; 0], "{path:?}");
    assert_eq!(after.iter().find(|tag| is_location(tag)), None, "{path:?}");
}

#[test]
#[ignore = "needs exiftool"]
fn what_exiftool_writes_is_blanked() {
    let folder = tempfile::tempdir().unwrap();
    let movie = |brand: &[u8]| {
        let start = files::atom(b"ftyp", &[brand, &[0; 4], brand]);
        [start, files::atom(b"moov", &[&files::movie_header()]), files::atom(b"mdat", &[b"PIXELS"])]
            .concat()
    };
    let xmp = [
        "-XMP:GPSLatitude=48.8",
        "-XMP:LocationShownCity=SECRET",
        "-XMP:Country=SECRET",
        "-XMP:Title=KEPT",
    ];
    let exif =
        ["-GPS:GPSLatitude=48.8", "-GPS:GPSMapDatum=SECRET", "-Orientation#=6", "-ExifIFD:ISO=100"];
    let iptc = ["-IPTC:City=SECRET", "-IPTC:Sub-location=SECRET", "-IPTC:Headline=KEPT"];
    let keys = ["-Keys:GPSCoordinates=48.8 2.2", "-Keys:LocationName=SECRET", "-Keys:Make=KEPT"];
    let user_data = [
        "-UserData:GPSCoordinates=48.8 2.2",
        "-ItemList:GPSCoordinates=48.8 2.2",
        "-ItemList:Title=KEPT",
    ];
    let long = format!("-XMP:LocationCreatedSublocation={}", "SECRET".repeat(12_000));
    let (little_endian, attributes) = (["-ExifByteOrder=II"], ["-api", "Compact=Shorthand"]);
    let cases: [(_, _, &[&[&str]]); _] = [
        ("big.jpg", files::plain(ImageFormat::Jpeg), &[&exif, &iptc, &[&long]]),
        ("little.jpg", files::plain(ImageFormat::Jpeg), &[&exif, &little_endian, &attributes]),
        ("photo.png", files::plain(ImageFormat::Png), &[&exif]),
        ("photo.webp", files::plain(ImageFormat::WebP), &[&exif]),
        ("photo.gif", files::plain(ImageFormat::Gif), &[]),
        ("photo.heic", files::heif_without_metadata(), &[&exif]),
        ("video.mp4", movie(b"isom"), &[&keys, &user_data]),
        ("video.mov", movie(b"qt  "), &[&keys, &user_data]),
    ];
    for (name, file, tags) in cases {
        let path = folder.path().join(name);
        fs::write(&path, file).unwrap();
        exiftool(&[&["-overwrite_original"], &xmp[..], &tags.concat()].concat(), &path);
        check(&path);
    }
}

#[test]
#[ignore = "needs exiftool"]
fn exiftool_finds_no_location_in_the_other_tests_files() {
    let folder = tempfile::tempdir().unwrap();
    for (name, file) in
        files::all().into_iter().chain([("text.png", files::png_with_encoded_text())])
    {
        let path = folder.path().join(name);
        fs::write(&path, &file).unwrap();
        let before = tags(&path);
        assert!(before.iter().any(|tag| tag.contains("SECRET")), "{name}: {before:?}");
        fs::write(&path, blanked(&file)).unwrap();
        for tag in tags(&path) {
            // A route keeps its samples, with every position zero.
            let is_zero = tag.contains(": 0") || tag.contains("GPSSpeed");
            assert!(!is_location(&tag) || is_zero || tag.contains("MCC"), "{name}: {tag}");
            assert!(!tag.contains("Warning") || before.contains(&tag), "{name}: {tag}");
        }
    }
}
