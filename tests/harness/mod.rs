//! What the tests share: sites, servers, databases and libraries. It holds no tests, and uses none.

pub mod browser;
pub mod client;
pub mod libraries;
pub mod postgres;
pub mod progress;
pub mod scripts;
pub mod served;
pub mod server;
pub mod session;
pub mod site;
pub mod smtp;
