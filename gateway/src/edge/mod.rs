//! What stands between the internet and a WebSocket.

pub struct Edge {}
