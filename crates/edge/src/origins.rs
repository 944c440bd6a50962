//! The allowed origins: the sites whose pages may open a WebSocket.

use std::str::FromStr;

use tidings_http_client::Url;

/// An origin as a browser writes it, one whose host begins with `*.`, or `*` for any.
#[derive(Clone, Debug)]
pub struct OriginPattern(String);

impl FromStr for OriginPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "*" {
            return Ok(Self(text.into()));
        }
        let origin = normalize(text)?;
        if origin.replacen("://*.", "", 1).contains('*') {
            return Err("`*` stands alone or for subdomains, as in https://*.example.com");
        }
        Ok(Self(origin))
    }
}

pub fn is_allowed(patterns: &[OriginPattern], origin: &str) -> bool {
    // Text that is not an origin matches only `*`.
    let origin = normalize(origin).unwrap_or_default();
    patterns.iter().any(|OriginPattern(pattern)| match pattern.split_once('*') {
        Some((scheme, domain)) => origin.starts_with(scheme) && origin.ends_with(domain),
        None => *pattern == origin,
    })
}

fn normalize(text: &str) -> Result<String, &'static str> {
    const EXPECTED: &str = "expected a scheme and a host, such as https://app.example.com";
    let text = text.to_lowercase();
    // Sandboxed frames and local files send these.
    if matches!(text.as_str(), "null" | "file://") {
        return Ok(text);
    }
    let url = Url::parse(&text).map_err(|_| EXPECTED)?;
    let host = url.host_str().ok_or(EXPECTED)?;
    if matches!(url.scheme(), "ws" | "wss") {
        return Err("an origin is where the page comes from, such as https://app.example.com");
    }
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let origin = format!("{}://{host}{port}", url.scheme());
    if url.as_str().trim_end_matches('/') != origin {
        return Err("an origin has only a scheme, a host and a port, and no path");
    }
    Ok(origin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_people_type_matches_what_browsers_send_and_no_more() {
        for (typed, sent, expected) in [
            ("HTTPS://App.Example.com:443/", "https://app.example.com", true),
            ("http://localhost:80", "http://localhost", true),
            ("https://bücher.example", "https://xn--bcher-kva.example", true),
            ("http://[0:0::1]:3000", "http://[::1]:3000", true),
            ("Capacitor://Localhost/", "capacitor://localhost", true),
            ("null", "null", true),
            ("*", "nonsense", true),
            ("https://*.example.com", "https://a.b.example.com", true),
            ("https://*.example.com", "https://example.com", false),
            ("https://*.example.com", "https://badexample.com", false),
            ("https://*.example.com", "https://a.example.com:8443", false),
            ("https://*.example.com", "http://a.example.com", false),
            ("https://*.example.com", "https://a.test/.example.com", false),
            ("https://example.com", "https://example.com.a.test", false),
            ("https://example.com", "https://a.test@example.com", false),
            ("https://example.com", "null", false),
            ("https://example.com", "", false),
        ] {
            assert_eq!(is_allowed(&[typed.parse().unwrap()], sent), expected, "{typed} and {sent}");
        }
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for typed in [
            "example.com",
            "localhost:3000",
            "https://example.com/chat",
            "wss://example.com",
            "https://*example.com",
            "https://a.*.example.com",
        ] {
            assert!(typed.parse::<OriginPattern>().is_err(), "{typed}");
        }
    }
}
