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
        let claim = |_| {
            let address = (Ipv4Addr::LOCALHOST, rand::random_range(20_000..32_000)).into();
            let claim = UdpSocket::bind(address).ok()?;
            let probe = TcpSocket::new_v4().ok()?;
            probe.set_reuseaddr(true).and_then(|()| probe.bind(address)).ok()?;
            Some(Self { address, _claim: claim })
        };
        (0..1000).find_map(claim).expect("no free port")
    }
}
