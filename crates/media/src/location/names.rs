//! Tells by its name whether a field holds a location.

const NAMES: [&str; 11] = [
    "city",
    "country",
    "countrycode",
    "countryname",
    "geotag",
    "iso6709",
    "provincestate",
    "shotlocation",
    "state",
    "sublocation",
    "worldregion",
];
const PREFIXES: [&str; 3] = ["gps", "geolocation", "location"];
/// DJI's drones write `Longtitude`.
const PARTS: [&str; 4] = ["altitude", "latitude", "longitude", "longtitude"];

/// The name has no namespace, because makers put the same fields into namespaces of their own.
pub fn is_location(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    NAMES.contains(&name.as_str())
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || PARTS.iter().any(|part| name.contains(part))
}

/// For a key of several words, such as `com.apple.quicktime.location.name` or `exif:GPSLatitude`.
pub fn is_location_key(key: &[u8]) -> bool {
    key.split(|byte| !byte.is_ascii_alphanumeric()).any(is_location)
}
