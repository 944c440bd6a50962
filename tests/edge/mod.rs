//! TLS, origins, limits per address and proxies.
