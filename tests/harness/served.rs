//! A site whose `run` listens on loopback, and a client for it.

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::client;
use super::site::{Process, Site};

pub struct Served {
    pub process: Process,
    pub site: Site,
    pub url: String,
    client: Client,
}

impl Served {
    pub fn of(site: Site, args: &[&str]) -> Self {
        let process = site.spawn(&[&["run", "--listen", "127.0.0.1:0"], args].concat());
        let url = process.url();
        Self { process, site, url, client: client::new() }
    }

    /// `role` may go on with `--tenant`.
    pub fn key(&self, role: &str) -> String {
        self.site.ok(&[&["key", "create", "--role"][..], &role.split(' ').collect::<Vec<_>>()].concat()).trim().into()
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// `route` is a method and a path.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn call(&self, route: &str, key: &str, body: Option<Value>) -> (u16, Value) {
        let request = if key.is_empty() { self.request(route) } else { self.request(route).bearer_auth(key) };
        answer(request.body(body.map(|body| body.to_string()).unwrap_or_default()))
    }
}

/// Every error must be a problem document.
pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let answer = request.send().unwrap();
    let (status, kind) = (answer.status().as_u16(), answer.headers()["content-type"].clone());
    let body = answer.text().unwrap();
    let body = serde_json::from_str(&body).unwrap_or(Value::String(body));
    assert!(
        status < 400 || (kind == "application/problem+json" && body["status"] == status),
        "{status} {kind:?} {body}"
    );
    (status, body)
}
