//! Public-key tokens, key sets and claims.
