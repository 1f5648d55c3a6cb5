//! HTTP clients for a test's own servers.

use reqwest::blocking::{Client, ClientBuilder};

pub fn builder() -> ClientBuilder {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([])
}

/// It follows no redirect.
pub fn new() -> Client {
    let builder = builder().redirect(reqwest::redirect::Policy::none());
    std::thread::spawn(|| builder.build().unwrap()).join().unwrap()
}
