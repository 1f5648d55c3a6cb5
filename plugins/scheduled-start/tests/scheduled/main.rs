mod settings;
mod slots;

use downbeat_plugin_api::testing::{Setup, Tz};
use downbeat_scheduled_start as _;

fn in_paris(first: &str, repeat: &str) -> Setup {
    Setup::linked("scheduled_start").unwrap().set("first", first).set("repeat", repeat).zone(Tz::Europe__Paris)
}
