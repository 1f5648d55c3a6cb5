//! How instances move: flows, retries, events, alerts and recovery.

mod alerts;
mod events;
mod flows;
mod neighbours;
mod recovery;
mod retries;
mod servers;
mod turns;
