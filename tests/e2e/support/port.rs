//! Loopback ports that stay free while a server restarts.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use tokio::net::TcpSocket;

/// A TCP port below the range from which the system serves outgoing connections.
pub struct Port {
    pub address: SocketAddr,
    /// Holding the UDP port of the same number keeps other tests away, also in other processes.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let [port] = Self::reserve_in_a_row();
        port
    }

    pub fn reserve_in_a_row<const N: usize>() -> [Self; N] {
        let attempt = |_| {
            let first = rand::random_range(20_000..32_000);
            (first..).take(N).map(Self::claim).collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        (0..1000).find_map(attempt).expect("no free port")
    }

    fn claim(port: u16) -> Option<Self> {
        let address = (Ipv4Addr::LOCALHOST, port).into();
        let claim = UdpSocket::bind(address).ok()?;
        let probe = TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).and_then(|()| probe.bind(address)).ok()?;
        Some(Self { address, _claim: claim })
    }
}
