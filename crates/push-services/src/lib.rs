//! Talks to APNs, FCM and Web Push services.
//!
//! It makes one attempt and says how it went. Whom to notify, and when to try again, is up to the caller.

mod apns;
mod apps;
mod credentials;
#[cfg(test)]
mod examples;
mod fcm;
mod jwt;
mod outcome;
mod payload;
mod push;
mod services;
#[cfg(test)]
mod tests;
mod transport;
mod webpush;

pub use apns::{ApnsApp, ApnsKey};
pub use fcm::{FcmProject, ServiceAccount};
pub use outcome::Outcome;
pub use push::Push;
pub use reqwest::Url;
pub use services::{Providers, Services, Settings};
pub use transport::Authorities;
pub use webpush::Vapid;
