//! The spellings of a time.

pub use jiff::tz::TimeZone;
use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::{rfc2822, temporal::DateTimeParser},
};

use crate::problems::quoted;

/// The start of 1980. A lower number is more likely a year, a spreadsheet's day or 20240131.
const EARLIEST_MICROS: u64 = 315_532_800_000_000;

/// A name such as `Europe/Berlin`, or an offset such as `+02:00`.
pub fn time_zone(text: &str) -> Result<TimeZone, String> {
    if text.trim().eq_ignore_ascii_case("utc") {
        return Ok(TimeZone::UTC);
    }
    let zone = DateTimeParser::new().parse_time_zone(text.trim());
    zone.map_err(|_| "expected a time zone such as UTC, Europe/Berlin or +02:00".into())
}

/// Returns Unix microseconds, which is as fine as Slack orders messages.
pub fn parse(text: &str, zone: Option<&TimeZone>, now_ms: u64) -> Result<u64, String> {
    let text = text.trim();
    let micros = from_number(text).map_or_else(|| from_date(text, zone), Ok);
    let why = match micros {
        Ok(micros) if micros < EARLIEST_MICROS => "is before 1980",
        Ok(micros) if micros / 1000 > now_ms => "is in the future",
        Ok(micros) => return Ok(micros),
        Err(why) => why,
    };
    Err(format!("{} {why}", quoted(text)))
}

/// Between 1980 and today, the units of a Unix time are a thousandfold apart, so its size tells which.
fn from_number(text: &str) -> Option<u64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_plain = fraction.bytes().all(|byte| byte.is_ascii_digit());
    let fraction = format!("{fraction:0<6.6}").parse::<u32>().ok().filter(|_| is_plain);
    let Some((whole, fraction)) = whole.parse::<u64>().ok().zip(fraction) else {
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
        return from_number(&format!("{:.6}", number.clamp(0.0, 1e19).abs()));
    };
    let per_second = [1, 1000, 1_000_000].into_iter().find(|unit| whole / unit < 100_000_000_000);
    let scaled = u128::from(whole) * 1_000_000 + u128::from(fraction);
    (scaled / u128::from(per_second.unwrap_or(1_000_000_000))).try_into().ok()
}

fn from_date(text: &str, zone: Option<&TimeZone>) -> Result<u64, &'static str> {
    let read = |time: Timestamp| Ok(time.as_microsecond().try_into().unwrap_or(0));
    if let Ok(time) = text.parse() {
        return read(time);
    }
    if let Ok(time) = rfc2822::DateTimeParser::new().parse_timestamp(text) {
        return read(time);
    }
    // Databases and spreadsheets write 2024/01/31, `UTC`, and a space before the offset.
    let iso = text.to_ascii_uppercase().replace('/', "-").replace(" UTC", "Z").replace(" GMT", "Z");
    let iso = iso.replace(" +", "+").replace(" -", "-").replace(" Z", "Z");
    if let Ok(time) = iso.parse() {
        return read(time);
    }
    let leading_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match (iso.parse::<DateTime>(), zone) {
        (Ok(time), Some(zone)) => zone.to_timestamp(time).map_or(Err("is out of range"), read),
        (Ok(_), None) => Err("has no time zone; add one, such as Z or +02:00, or give --time-zone"),
        _ if matches!(leading_digits, 1 | 2)
            && text[leading_digits..].starts_with(['/', '.', '-']) =>
        {
            Err("may begin with the day or the month; write it as 2024-01-31T09:30:00Z")
        }
        _ => Err("is no time; write it as 2024-01-31T09:30:00Z, or as a Unix time"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW_MS: u64 = 1_800_000_000_000;

    #[test]
    fn the_spellings_of_one_time_agree() {
        let zone = time_zone("+02:00").ok();
        for text in [
            "2024-01-31T09:30:00Z",
            " 2024-01-31t09:30:00.000z ",
            "2024-01-31 09:30:00+00",
            "2024-01-31 09:30:00 UTC",
            "2024-01-31 04:30:00 -0500",
            "2024/01/31 11:30",
            "Wed, 31 Jan 2024 09:30:00 GMT",
            "1706693400",
            "1706693400.000000",
            "1.7066934e9",
            "1706693400000",
            "1706693400000000",
            "1706693400000000000",
        ] {
            assert_eq!(parse(text, zone.as_ref(), NOW_MS), Ok(1_706_693_400_000_000), "{text}");
        }
        assert_eq!(parse("1706693400.000203", None, NOW_MS), Ok(1_706_693_400_000_203));
    }

    #[test]
    fn a_doubtful_time_is_refused_with_its_cause() {
        for (text, cause) in [
            ("2024-01-31 09:30", "--time-zone"),
            ("01/02/2024 09:30", "the day or the month"),
            ("20240131", "before 1980"),
            ("-1", "before 1980"),
            ("1e300", "in the future"),
            ("2124-01-31T09:30:00Z", "in the future"),
            ("2024-02-30T09:30:00Z", "no time"),
            ("NaN", "no time"),
            ("1706693400.000000 PST", "no time"),
            ("", "no time"),
        ] {
            assert!(parse(text, None, NOW_MS).is_err_and(|why| why.contains(cause)), "{text}");
        }
    }
}
