//! How instances move: flows, retries, events, alerts and recovery.

mod alerts;
mod events;
mod flows;
mod recovery;
mod retries;
