//! Tests that span the services.

mod calls;
mod payloads;
mod registrations;
