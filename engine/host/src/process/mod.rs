//! What the binary owes the system that runs it: its stderr and log, its signals, and a container's first process.

pub mod init;
pub mod log;
mod log_queue;
pub mod signals;
pub mod stderr;
