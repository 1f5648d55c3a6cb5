//! Three servers on schedules of a second, under seeded faults. `FAULTS` sets how many, and `FAULT_SEED` which.

mod audit;
mod backfills;
mod control;
mod events;
mod exclusion;
mod holds;
mod occurrences;
mod retention;
mod scripts;

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::Signal;

use crate::harness::libraries;
use crate::harness::postgres::pair::{self, Pair};
use crate::harness::postgres::proxy::{Order, Proxy};
use crate::harness::served::Served;
use crate::harness::site::{Process, Site, poll, starting, text};
use audit::Record;

const USUAL_FAULTS: u64 = 60;
/// In seconds, on SQLite. There the machine's clock rules, so a large step would only make a large backlog.
const MOST_SKEW: i64 = 5;
/// Longer than a lease.
const LONG_STOP: Duration = Duration::from_secs(36);
/// Each workflow's id, its missed-slot policy, and the attempts that its steps get.
const WORKFLOWS: [(&str, &str, u32); 3] = [("all", "all", 1), ("retried", "all", 20), ("latest", "run-once", 1)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Skew,
    ShortStop,
    LongStop,
    Restart,
    Failover,
    Cut,
    CutAfterCommit,
    FullDisk,
    HeldLock,
}

/// The servers reach each of the pair through its own proxy.
struct Postgres {
    pair: Pair,
    proxies: [Proxy; 2],
}

impl Postgres {
    fn proxy_of_primary(&self) -> &Proxy {
        &self.proxies[self.pair.primary]
    }
}

struct Harness {
    site: Site,
    history: retention::History,
    postgres: Option<Postgres>,
    servers: Vec<Process>,
    /// The server that is stopped past its lease. The next one is not killed meanwhile, so that it sees that.
    stopped: Option<(usize, Instant)>,
    random: TestRng,
}

fn number(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// The store refuses such a write, so it would show only as a delay.
fn assert_kept_to_its_locks(server: &Process) {
    assert!(!server.stderr().contains("lacks the lock"), "{}", server.stderr());
}

fn set_up(site: &Site) {
    for (id, on_missed, attempts) in WORKFLOWS {
        let step = |name: &str| {
            let note = format!(
                "echo $DOWNBEAT_SLOT {name} $DOWNBEAT_INSTANCE $(MISHAP_SKEW=0 date +%s) >> {id}.txt; sleep 0.3"
            );
            format!(
                "  {name}: {{type: command, config: {{run: '{note}'}}, retry: {{attempts: {attempts}, delay: 100ms}}}}\n"
            )
        };
        let config = format!("first: '2020-01-01T00:00Z', repeat: PT1S, on_missed: {on_missed}");
        site.apply(&format!("{id}.yaml"), &(starting("scheduled_start", &config) + &step("one") + &step("two")));
    }
}

impl Harness {
    fn new(postgres: Option<Postgres>) -> Self {
        let mut site = Site::on_sqlite();
        if let Some(Postgres { pair, .. }) = &postgres {
            site = site.with_env("DOWNBEAT_STORE", pair::address(pair.clusters.each_ref().map(|it| it.port)));
        }
        libraries::built("mishaps");
        if std::env::var_os("FAULT_KEEP").is_some() {
            println!("the site is kept in {}", site.keep_folder().display());
        }
        // A fault takes about a second.
        let history = retention::History::make(&site, number("FAULTS", USUAL_FAULTS) as i64);
        let site = site.on_the_real_clock();
        set_up(&site);
        backfills::set_up(&site);
        events::set_up(&site);
        control::set_up(&site);
        exclusion::set_up(&site);
        occurrences::set_up(&site);
        holds::set_up(&site);
        scripts::set_up(&site);
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &number("FAULT_SEED", 1).to_le_bytes().repeat(4));
        let mut harness = Self { site, history, postgres, servers: Vec::new(), stopped: None, random };
        harness.servers = (0..3).map(|_| harness.server(0)).collect();
        harness
    }

    /// One that is started while the store is failing ends at once, and is started again, as a service manager would.
    fn server(&self, skew: i64) -> Process {
        let mut command = self.site.command(&["run", "--listen", "127.0.0.1:0", "--secrets", "secrets"]);
        command.env("LD_PRELOAD", libraries::built("mishaps")).env("MISHAP_SKEW", skew.to_string());
        command.env("MISHAP_FULL", self.site.path("full"));
        if let Some(Postgres { proxies, .. }) = &self.postgres {
            command.env("DOWNBEAT_STORE", pair::address(proxies.each_ref().map(|it| it.port)));
        }
        self.site.launch(command)
    }

    fn replace(&mut self, server: usize, skew: i64) {
        assert_kept_to_its_locks(&self.servers[server]);
        self.servers[server] = self.server(skew);
    }

    fn tend(&mut self) {
        if let Some((server, _)) = self.stopped.take_if(|(_, since)| since.elapsed() > LONG_STOP) {
            self.servers[server].signal(Signal::CONT);
        }
        for server in 0..self.servers.len() {
            if self.servers[server].has_ended() {
                let log = self.servers[server].stderr();
                assert!(!log.contains("Ctrl-C stops") && !log.contains("panicked"), "a server gave up:\n{log}");
                self.servers[server] = self.server(0);
            }
        }
    }

    /// Gives whether it could.
    fn inject(&mut self, fault: Fault) -> bool {
        let length = Duration::from_millis(self.random.random_range(50..600));
        let server = self.stopped.map_or(self.random.random_range(0..3), |(stopped, _)| (stopped + 2) % 3);
        match (fault, &mut self.postgres) {
            (Fault::Kill, _) => self.replace(server, 0),
            (Fault::Skew, None) => self.replace(server, self.random.clone().random_range(-MOST_SKEW..MOST_SKEW)),
            (Fault::Skew, Some(_)) => self.replace(server, self.random.clone().random_range(-90_000..90_000)),
            (Fault::ShortStop, _) => {
                self.servers[server].signal(Signal::STOP);
                sleep(length);
                self.servers[server].signal(Signal::CONT);
            }
            (Fault::LongStop, _) if self.stopped.is_none() => {
                self.servers[server].signal(Signal::STOP);
                self.stopped = Some((server, Instant::now()));
            }
            (Fault::Restart, Some(postgres)) => postgres.pair.primary().control(&["restart", "--mode", "immediate"]),
            (Fault::Failover, Some(postgres)) => postgres.pair.fail_over(),
            (Fault::Cut, Some(postgres)) => postgres.proxy_of_primary().cut_all(),
            (Fault::CutAfterCommit, Some(postgres)) if postgres.proxy_of_primary().is_done() => {
                postgres.proxy_of_primary().order(Order::CutAfterCommit);
            }
            (Fault::FullDisk, None) => {
                self.site.write("full", "");
                sleep(length);
                std::fs::remove_file(self.site.path("full")).unwrap();
            }
            (Fault::HeldLock, None) => {
                let holder = rusqlite::Connection::open(self.site.path("site.db")).unwrap();
                holder.busy_timeout(length).unwrap();
                return holder.execute_batch("BEGIN IMMEDIATE").map(|()| sleep(length * 3)).is_ok();
            }
            _ => return false,
        }
        true
    }

    /// Until all has ended that was due before that time.
    fn wait_until_settled(&mut self, healed: &str) {
        let mut unfinished = Vec::new();
        let settled = poll(|| {
            self.tend();
            let newest = |id: &str| self.site.rows(&["instances", id, "--limit", "1"]).remove(0);
            let mut scheduled = WORKFLOWS.iter().map(|(id, ..)| *id).chain(["tell", "scripted"]);
            let has_caught_up = scheduled.all(|id| text(&newest(id)["slot"]) > healed);
            // In the order in which an instance passes through them, but it can go back from waiting to running.
            let statuses = ["queued", "running", "waiting", "running"].into_iter();
            unfinished =
                statuses.flat_map(|it| self.site.rows(&["instances", "--status", it, "--limit", "0"])).collect();
            unfinished.retain(|it| it["slot"].as_str().unwrap_or(text(&it["created_at"])) < healed);
            (has_caught_up && unfinished.is_empty()).then_some(())
        });
        assert!(settled.is_some(), "they have not caught up with {healed}; unfinished: {unfinished:#?}");
    }

    fn run(mut self) {
        use Fault::*;
        let usual =
            [Kill, Kill, Skew, ShortStop, Cut, CutAfterCommit, CutAfterCommit, Restart, Failover, FullDisk, HeldLock];
        let (mut injected, wanted, began) = (BTreeMap::new(), number("FAULTS", USUAL_FAULTS), Instant::now());
        let mut decisions = control::Decisions::default();
        let mut holds = holds::Holds::default();
        let mut backfills = backfills::Backfills::default();
        let mut sender = occurrences::Sender::new();
        while injected.values().sum::<u64>() < wanted || self.stopped.is_some() {
            let count = injected.values().sum::<u64>();
            let fault = if count % 250 == 10 { LongStop } else { usual[self.random.next_u32() as usize % usual.len()] };
            if self.inject(fault) {
                *injected.entry(fault).or_default() += 1;
                sleep(Duration::from_millis(self.random.random_range(0..300)));
            }
            self.tend();
            decisions.make(&self.site);
            holds.make(&self.site);
            backfills.make(&self.site);
            scripts::rotate_secret(&self.site, count);
            sender.send_more(&self.site, &self.servers[self.random.random_range(0..3)]);
        }
        // They must recover by themselves: with no restart, and no help from a drain.
        let healed = chrono::Utc::now().format("%FT%T").to_string();
        self.wait_until_settled(&healed);
        println!("{} events were each heard once", events::audit(&self.site, &healed));
        println!("{}", sender.audit(&self.site, &self.servers, &healed));
        println!("{}", holds.audit(&self.site, self.postgres.is_some()));
        println!("{}", backfills.audit(&self.site));
        self.servers.iter_mut().filter(|server| server.stderr().contains("Ctrl-C stops")).for_each(Process::stop);
        self.servers.drain(..).for_each(|server| assert_kept_to_its_locks(&server));
        // One server shows thousands of instances much sooner than a command for each. The pause keeps it from running any.
        self.site.ok(&["pause"]);
        self.site = self.site.through_a_server();
        println!("{}", control::audit(&self.site, &decisions));
        println!("{}", scripts::audit(&self.site, &healed));
        println!("{}", exclusion::audit(&self.site));
        println!("{}", self.history.audit(&self.site));
        println!("{} faults in {:.0?}: {injected:?}", injected.values().sum::<u64>(), began.elapsed());
        for (id, on_missed, _) in WORKFLOWS {
            let record = Record::of(&self.site, id);
            println!("{id}: {}", record.summary());
            assert_eq!(record.breaches(on_missed == "all", self.postgres.is_some()), [""; 0], "{id}");
        }
    }
}

#[test]
#[ignore = "takes a minute, and needs Linux"]
fn on_sqlite_no_slot_is_lost_or_doubled() {
    Harness::new(None).run();
}

#[test]
#[ignore = "takes a minute, and needs Linux and PostgreSQL's server programs"]
fn on_postgresql_no_slot_is_lost_or_doubled() {
    let pair = Pair::start();
    let proxies = pair.clusters.each_ref().map(|cluster| Proxy::to(cluster.port));
    Harness::new(Some(Postgres { pair, proxies })).run();
}

#[test]
fn the_audit_notices_when_the_guards_in_the_store_are_taken_out() {
    let site = Site::on_sqlite();
    set_up(site.at("2026-11-09T00:00:00Z"));
    site.drain_at("2026-11-09T00:00:03Z");
    assert_eq!(Record::of(&site, "all").breaches(true, false), [""; 0]);
    // With its ledger rows gone, nothing stops a cursor that goes back from starting those slots again.
    let store = rusqlite::Connection::open(site.path("site.db")).unwrap();
    store.execute_batch("DELETE FROM ledger; UPDATE triggers SET cursor = cursor - 1000, due_at = 0").unwrap();
    site.drain_at("2026-11-09T00:00:04Z");
    let breaches = Record::of(&site, "all").breaches(true, false).join("\n");
    crate::harness::site::assert_says(
        &breaches,
        &["00:00:01+00:00 is not accounted for", "00:00:03+00:00 has 2 instances"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_told_once_and_ridden_out() {
    let site = Site::on_sqlite();
    let site =
        site.with_env("LD_PRELOAD", libraries::built("mishaps").to_str().unwrap()).with_env("MISHAP_FULL", "full");
    site.apply("tick.yaml", &starting("interval_start", "every: 1s, on_missed: all"));
    let mut served = Served::of(site, &[]);
    served.site.write("full", "");
    served.process.wait_for_log("draining is held up");
    assert_eq!(served.call("GET /healthz", "", None).0, 503);
    std::fs::remove_file(served.site.path("full")).unwrap();
    served.process.wait_for_log("draining goes on");
    served.process.stop();
    assert_eq!(served.process.stderr().matches("draining is held up").count(), 1);
    assert!(served.site.ledger("tick").iter().all(|row| row == "started due"));
}
