//! Starts a client from its [`Config`].

use crate::{Client, Config, Error, Updates, driver, tls};

impl Config {
    /// Connects, and fails if that first attempt does. From then on the client reconnects.
    pub async fn connect(self) -> Result<(Client, Updates), Error> {
        let (client, mut updates) = self.start()?;
        updates.first_attempt().await?;
        Ok((client, updates))
    }

    /// Returns at once and connects in the background, for an app that may start offline.
    /// Must be called inside a tokio runtime.
    pub fn start(mut self) -> Result<(Client, Updates), Error> {
        self.error.take().map_or(Ok(()), Err)?;
        match (self.url.starts_with("wss://"), &self.tls) {
            (true, None) => self.tls = Some(tls::trusting_the_system()?),
            (false, Some(_)) => {
                return Err(Error::Invalid("authorities need a wss:// URL".into()));
            }
            _ => {}
        }
        Ok(driver::spawn(self))
    }
}
