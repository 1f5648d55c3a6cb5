//! Chooses between libpq's reading of an address and the released one, where they lead to different places.

use std::time::Duration;

use tokio_postgres::error::SqlState;

use super::address::{Address, Environment, released};
use super::client::Failure;
use super::dialer::Dialer;

/// Often nothing is at the other place, and a firewall may not say so.
const LOOK_TIMEOUT: Duration = Duration::from_secs(3);

/// What is at an address.
#[derive(PartialEq, Eq)]
enum Found {
    /// Equal for two ways to one database.
    Site(Vec<Option<String>>),
    NoSite,
    NoAnswer(String),
}

pub fn choose(text: &str, environment: &Environment) -> Result<Address, String> {
    let current = Address::parse(text, environment);
    let Some(released) = released::read(text, environment) else { return current };
    if current.as_ref().is_ok_and(|current| current.is_same_place(&released)) {
        return current;
    }
    let (released, at_released) = look(released);
    if at_released == Found::NoSite {
        return current;
    }
    let current = match current {
        Ok(current) => current,
        Err(error) if matches!(at_released, Found::Site(_)) => {
            tracing::warn!("{} holds a site and is used, but with the PG variables {error}", released.name);
            return Ok(released);
        }
        Err(error) => return Err(error),
    };
    let (current, at_current) = look(current);
    match at_released {
        Found::Site(_) if at_released != at_current => {
            tracing::warn!(
                "{} holds a site, so it is used, although psql would read the address as {}; write the host, port, \
                 user and database that you mean in the address",
                released.name,
                current.name
            );
            return Ok(released);
        }
        // A second site would start every slot again.
        Found::NoAnswer(why) if at_current == Found::NoSite && current.servers == released.servers => {
            return Err(format!(
                "Downbeat 0.1.0 would have made this site at {}, which cannot be used: {why}\n\
                 Write the user and the database that you mean in the address.",
                released.name
            ));
        }
        Found::NoAnswer(_) if at_current == Found::NoSite => tracing::warn!(
            "{} holds no site yet; if Downbeat 0.1.0 made one with this address, it is at {}, which does not answer",
            current.name,
            released.name
        ),
        _ => {}
    }
    Ok(current)
}

/// Hands the address back.
fn look(address: Address) -> (Address, Found) {
    let mut dialer = Dialer::new(address);
    let config = dialer.address.config.clone();
    dialer.address.config.connect_timeout(LOOK_TIMEOUT);
    let sql = "SELECT pg_postmaster_start_time(), current_database() FROM downbeat.format";
    let found = match dialer.connect().and_then(|mut client| client.batch(sql)) {
        Ok(identity) => Found::Site(identity),
        Err(Failure { code: Some(code), .. }) if is_final(&code) => Found::NoSite,
        Err(failure) if failure.message.contains("password missing") => Found::NoSite,
        Err(failure) => Found::NoAnswer(failure.message),
    };
    dialer.address.config = config;
    (dialer.address, found)
}

/// All but a server that is full (class 53), or is starting or stopping (class 57).
fn is_final(code: &SqlState) -> bool {
    !code.code().starts_with("53") && !code.code().starts_with("57")
}
