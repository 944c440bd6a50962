//! Finds the app that a registration is for.

use tidings_protocol::Error;

/// `known` is sorted. `lacking` names what the server has none of if `known` is empty.
pub fn choose<'a>(known: &[&'a str], given: Option<&str>, lacking: &str) -> Result<&'a str, Error> {
    let list = || known.join(", ");
    match (known, given) {
        ([], _) => Err(Error::bad_field("provider", format!("this server has no {lacking}"))),
        ([only], None) => Ok(only),
        (_, None) => {
            let message = format!("this server has several apps, so give one of {}", list());
            Err(Error::bad_field("app", message))
        }
        (_, Some(given)) => known.iter().copied().find(|app| *app == given).ok_or_else(|| {
            let message = format!("this server has no {lacking} for that app, only for {}", list());
            Error::bad_field("app", message)
        }),
    }
}
