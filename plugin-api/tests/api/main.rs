//! One binary for all of these, since linking costs more than running them.

mod accept;
mod kit;
mod loader;
mod zone;
