//! A file and a webhook with each fault, and a follower of a schedule of a second.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::harness::client;
use crate::harness::site::{Process, Site, eventually, starting, text};

pub fn set_up(site: &Site) {
    site.write("in/.keep", "");
    site.apply("filed.yaml", &starting("file_start", "path: 'in/*', settled: 0s"));
    site.apply("hooked.yaml", &starting("webhook_start", "verify: none"));
    site.apply("follower.yaml", &starting("after_start", "workflow: tell, when: instance > 0"));
}

pub struct Sender {
    client: Client,
    sent: usize,
    /// For each delivery that got an answer, its instance.
    answered: BTreeMap<usize, i64>,
}

impl Sender {
    pub fn new() -> Self {
        let client = client::builder().timeout(Duration::from_millis(150));
        Self { client: client.build().unwrap(), sent: 0, answered: BTreeMap::new() }
    }

    /// It also repeats the delivery before, as a sender that has lost the answer would.
    pub fn send_more(&mut self, site: &Site, server: &Process) {
        site.write(&format!("in/{}", self.sent), "");
        self.sent += 1;
        (self.sent.saturating_sub(2)..self.sent).for_each(|number| self.deliver(server, number));
    }

    fn deliver(&mut self, server: &Process, number: usize) {
        let log = server.stderr();
        let Some(url) = log.lines().find_map(|line| Some(line.split_once("listening on ")?.1)) else { return };
        let request = self.client.post(format!("{url}/hooks/hooked")).header("Idempotency-Key", number);
        let answer = request.json(&json!({"name": number.to_string()})).send().and_then(|it| it.json::<Value>());
        if let Some(instance) = answer.ok().and_then(|answer| answer["instance"].as_i64()) {
            assert_eq!(*self.answered.entry(number).or_insert(instance), instance, "delivery {number}");
        }
    }

    /// Each file, each delivery, and each end of a slot before that time must have one instance.
    pub fn audit(mut self, site: &Site, servers: &[Process], before: &str) -> String {
        let unanswered: Vec<_> = (0..self.sent).filter(|number| !self.answered.contains_key(number)).collect();
        for number in &unanswered {
            eventually("a delivery is answered", || {
                servers.iter().for_each(|server| self.deliver(server, *number));
                self.answered.get(number).copied()
            });
        }
        let number = |name: &Value| text(name).parse::<usize>().unwrap();
        let hooked = site.instances("hooked");
        let mut hooked: Vec<_> =
            hooked.iter().map(|it| (number(&it["data"]["body"]["name"]), it["id"].as_i64().unwrap())).collect();
        hooked.sort_unstable();
        assert_eq!(hooked, Vec::from_iter(self.answered));

        let filed = eventually("all files start", || Some(site.instances("filed")).filter(|it| it.len() >= self.sent));
        let mut filed: Vec<_> = filed.iter().map(|it| number(&it["data"]["name"])).collect();
        filed.sort_unstable();
        assert_eq!(filed, Vec::from_iter(0..self.sent));

        let mut told = site.instances("tell");
        told.retain(|instance| text(&instance["slot"]) < before);
        let counts = eventually("all ends are followed", || {
            let followers = site.instances("follower");
            let count = |it: &Value| followers.iter().filter(|follower| follower["parent"] == it["id"]).count();
            Some(told.iter().map(count).collect::<Vec<_>>()).filter(|counts| !counts.contains(&0))
        });
        assert_eq!(counts, vec![1; told.len()]);
        let (sent, ends, late) = (self.sent, told.len(), unanswered.len());
        format!("{sent} files, {sent} deliveries ({late} answered only later) and {ends} ends each started once")
    }
}
