//! Refuses a pooler that hands each transaction to any of its connections, before anything is left behind in one.
//!
//! Prepared statements and `LISTEN` belong to a session, so they would be lost to Downbeat and met by other clients.

use super::client::{Client, Failure};
use super::dialer::Dialer;

pub const SHARED_SESSIONS: &str = "it is behind a pooler in transaction or statement mode; connect directly, or give \
                                   Downbeat's database or user `pool_mode = session`";
const ROUNDS: usize = 4;

pub fn refuse_shared_sessions(client: &mut Client, dialer: &Dialer) -> Result<(), Failure> {
    // A server gets the name as the connection opens, and a pooler can only set it afterwards.
    let name = client.batch("SELECT setting FROM pg_settings WHERE name = 'application_name' AND source = 'client'")?;
    if name.first().and_then(Option::as_deref) == dialer.address.config.get_application_name() {
        return Ok(());
    }
    // A pooler that reuses its latest connection gives two clients the same one. One that takes them in turn, or is
    // busy, gives a client another than before.
    let mut other = dialer.connect()?;
    let own = session(client)?;
    let others = session(&mut other)?;
    let mut is_shared = own == others;
    for _ in 0..ROUNDS {
        is_shared |= session(&mut other)? != others;
        is_shared |= session(client)? != own;
        is_shared |= session(client)? != own;
    }
    if is_shared { Err(Failure { code: None, message: SHARED_SESSIONS.into() }) } else { Ok(()) }
}

/// With the server's start, since two servers of one address may give out the same number.
fn session(client: &mut Client) -> Result<Vec<Option<String>>, Failure> {
    client.batch("SELECT pg_backend_pid(), pg_postmaster_start_time()")
}
