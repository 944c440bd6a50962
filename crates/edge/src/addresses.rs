//! Address ranges, and how to find a client's address behind proxies.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use axum::http::{HeaderMap, HeaderName};
use ipnet::{IpNet, Ipv4Net};

pub const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// One address, or a range such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        let range = range.map_err(
            |_| "expected an IP address or a range, such as 10.0.0.5, 10.0.0.0/8 or fd00::/8",
        )?;
        // Peers are compared as IPv4 even when they reach an IPv6 socket.
        let unmapped = match (range.addr().to_canonical(), range.prefix_len().checked_sub(96)) {
            (IpAddr::V4(address), Some(bits)) => Ipv4Net::new(address, bits).ok(),
            _ => None,
        };
        Ok(Self(unmapped.map_or(range, IpNet::V4)))
    }
}

impl From<IpAddr> for Network {
    fn from(address: IpAddr) -> Self {
        Self(address.into())
    }
}

pub fn is_in_any(networks: &[Network], address: IpAddr) -> bool {
    networks.iter().any(|network| network.0.contains(&address))
}

/// The key of the limits per address: an IPv4 address, or an IPv6 /64, because one subscriber
/// usually has a whole /64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressKey(IpAddr);

impl AddressKey {
    pub fn of(address: IpAddr) -> Self {
        Self(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

impl fmt::Display for AddressKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0, if self.0.is_ipv6() { "/64" } else { "" })
    }
}

/// The client's address: the first untrusted hop from the right of `X-Forwarded-For`.
///
/// Each proxy appends its peer's address, so an entry is reliable only if a trusted proxy wrote it.
/// The entries further left are the client's own text, and need not even be UTF-8.
pub fn client(peer: IpAddr, headers: &HeaderMap, trusted: &[Network]) -> IpAddr {
    let lines = headers.get_all(FORWARDED_FOR).into_iter().rev();
    let mut hops =
        lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(parse_hop);
    let mut client = peer;
    while is_in_any(trusted, client)
        && let Some(Some(earlier)) = hops.next()
    {
        client = earlier;
    }
    client
}

/// Some load balancers add a port or brackets to the address.
fn parse_hop(entry: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(entry).ok()?.trim();
    let with_port = text.parse().map(|address: SocketAddr| address.ip());
    Some(with_port.or_else(|_| text.trim_matches(['[', ']']).parse()).ok()?.to_canonical())
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn the_client_is_the_first_untrusted_hop_from_the_right() {
        let trusted =
            ["10.1.2.3/8", "fd00::1", "::ffff:172.16.0.0/108"].map(|net| net.parse().unwrap());
        let cases: [(&str, &[&[u8]], &str); 12] = [
            ("192.0.2.1", &[b"192.0.2.2"], "192.0.2.1"),
            ("10.0.0.1", &[], "10.0.0.1"),
            ("10.0.0.1", &[b"192.0.2.9, 192.0.2.2"], "192.0.2.2"),
            ("10.0.0.1", &[b"192.0.2.9,192.0.2.2 , 172.16.0.7,fd00::1"], "192.0.2.2"),
            ("10.0.0.1", &[b"192.0.2.9", b"192.0.2.2", b"10.0.0.2"], "192.0.2.2"),
            ("10.0.0.1", &[b"10.0.0.3, 10.0.0.2"], "10.0.0.3"),
            ("10.0.0.1", &[b"\xff\xfe, 192.0.2.2"], "192.0.2.2"),
            ("10.0.0.1", &[b"192.0.2.9, unknown, 10.0.0.2"], "10.0.0.2"),
            ("10.0.0.1", &[b"192.0.2.2:4711"], "192.0.2.2"),
            ("fd00::1", &[b"[2001:db8::2]:4711"], "2001:db8::2"),
            ("fd00::1", &[b"[2001:db8::2]"], "2001:db8::2"),
            ("fd00::1", &[b"192.0.2.2, ::ffff:10.0.0.2"], "192.0.2.2"),
        ];
        for (peer, lines, expected) in cases {
            let line = |line: &&[u8]| (FORWARDED_FOR, HeaderValue::from_bytes(line).unwrap());
            let headers = lines.iter().map(line).collect();
            assert_eq!(client(address(peer), &headers, &trusted), address(expected), "{headers:?}");
        }
    }

    #[test]
    fn ipv6_counts_by_64_and_mapped_ipv4_as_itself() {
        let key = |text| AddressKey::of(address(text)).to_string();
        assert_eq!(key("2001:db8:1:2:3:4:5:6"), "2001:db8:1:2::/64");
        assert_eq!(key("::ffff:192.0.2.1"), "192.0.2.1");
    }
}
