//! Notices that watched files have changed. The system's events only say when to look; a scan says what is there.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use downbeat_core::source::absolute;
use downbeat_core::{Engine, Listing, Synced, blocking};
use notify::event::{CreateKind, EventKind, ModifyKind, RemoveKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

use super::fingerprint::Fingerprint;
use super::links::Links;
use super::scan::{Marks, Scan};

/// How often the paths themselves are looked at. No event tells that a deploy has swapped a link above them.
const ROOT_POLL_INTERVAL: Duration = Duration::from_millis(400);
/// Events miss a change made from another machine.
const RESCAN_INTERVAL: Duration = Duration::from_secs(1);
/// A folder too large to scan each second is scanned for one part in this many of the time.
const RESCAN_SHARE: u32 = 2000;
/// The same, where the system gives no events.
const RESCAN_SHARE_WITHOUT_EVENTS: u32 = 20;
/// A file that is being written must stand still for this long.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// Files that never stand still are read all the same.
const MAX_DEBOUNCES: u32 = 20;

pub struct Watcher {
    engine: Engine,
    roots: Arc<[PathBuf]>,
    /// What the store is in step with.
    accepted: Marks,
    /// Of the last listing.
    listed: Marks,
    /// It is the next listing.
    latest: Option<Scan>,
    /// The other files that the workflows name, as they were before the last listing was applied.
    attached: HashMap<PathBuf, Option<Fingerprint>>,
    /// One of them has been named for the first time, and may have changed since it was read.
    has_new_attached: bool,
    root_fingerprints: Vec<Option<Fingerprint>>,
    links: Links,
    scan_took: Duration,
    events: Arc<Notify>,
    subscription: Option<RecommendedWatcher>,
}

impl Watcher {
    pub fn new(paths: &[PathBuf], engine: Engine) -> Self {
        let mut watcher = Self {
            engine,
            roots: paths.iter().map(|path| absolute(path)).collect(),
            accepted: Marks::default(),
            listed: Marks::default(),
            latest: None,
            attached: HashMap::new(),
            has_new_attached: false,
            root_fingerprints: Vec::new(),
            links: Links::new(BTreeMap::new()),
            scan_took: Duration::ZERO,
            events: Arc::default(),
            subscription: None,
        };
        watcher.poll_roots();
        watcher
    }

    pub fn roots(&self) -> Arc<[PathBuf]> {
        self.roots.clone()
    }

    /// Whether a path itself has changed. Events then come from what is there now.
    fn poll_roots(&mut self) -> bool {
        let fingerprints: Vec<_> = self.roots.iter().map(|root| Fingerprint::of(root)).collect();
        let has_changed = fingerprints != self.root_fingerprints;
        self.root_fingerprints = fingerprints;
        if has_changed && self.roots.iter().any(|root| root.is_dir()) {
            self.subscription = self.subscribe().ok();
        }
        has_changed
    }

    fn subscribe(&self) -> notify::Result<RecommendedWatcher> {
        let events = self.events.clone();
        // Not the engine: the subscription's thread can outlast the command, and would keep the store from closing.
        let registry = self.engine.registry().clone();
        // The store and the steps' own files often lie in the same folder.
        let matters = move |event: Event| match event.kind {
            EventKind::Access(_) => false,
            EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => true,
            EventKind::Modify(ModifyKind::Name(_)) => true,
            // A new link to a folder.
            EventKind::Create(_) if event.paths.iter().any(|path| path.is_dir()) => true,
            _ => event.need_rescan() || event.paths.iter().any(|path| registry.format_of(path).is_some()),
        };
        let mut subscription = notify::recommended_watcher(move |event: notify::Result<Event>| {
            if event.map_or(true, &matters) {
                events.notify_one();
            }
        })?;
        for folder in self.roots.iter().filter(|root| root.is_dir()) {
            subscription.watch(folder, RecursiveMode::Recursive)?;
        }
        Ok(subscription)
    }

    /// Keeps it as the latest.
    async fn scan(&mut self) -> Marks {
        // Two would take twice the memory.
        self.latest = None;
        let roots = self.roots.clone();
        let engine = self.engine.clone();
        // Timed on its own thread: a wait for the runtime would put the next rescan off many times as long.
        let scanning = blocking(move || {
            let began = Instant::now();
            let (scan, links) = Scan::of(&roots, engine.registry());
            (scan, links, began.elapsed())
        });
        let (scan, links, took) = scanning.await;
        self.scan_took = took;
        if !links.lead_to_the_same_folders(&self.links) {
            // Events come from the folders that the links led to when they were subscribed to.
            self.subscription = self.subscribe().ok();
            // Something may have changed there in the meantime.
            self.events.notify_one();
        }
        self.links = links;
        self.latest.insert(scan).marks()
    }

    /// Returns when the files differ from what was accepted, and have stopped changing.
    pub async fn changed(&mut self) {
        let mut scanned = Instant::now();
        let mut scan = loop {
            let had_event = tokio::time::timeout(ROOT_POLL_INTERVAL, self.events.notified()).await.is_ok();
            if self.has_new_attached || self.attached.iter().any(|(file, accepted)| Fingerprint::of(file) != *accepted)
            {
                break self.scan().await;
            }
            let share = if self.subscription.is_some() { RESCAN_SHARE } else { RESCAN_SHARE_WITHOUT_EVENTS };
            let is_rescan_due = scanned.elapsed() >= RESCAN_INTERVAL.max(self.scan_took * share);
            if self.poll_roots() || had_event || is_rescan_due || self.links.have_changed().await {
                let scan = self.scan().await;
                if scan != self.accepted {
                    break scan;
                }
                self.latest = None;
                scanned = Instant::now();
                tokio::time::sleep(DEBOUNCE).await;
            }
        };
        for _ in 0..MAX_DEBOUNCES {
            tokio::time::sleep(DEBOUNCE).await;
            let again = self.scan().await;
            if again == scan {
                break;
            }
            scan = again;
        }
    }

    pub async fn listing(&mut self) -> Listing {
        if self.latest.is_none() {
            self.scan().await;
        }
        let scan = self.latest.take().expect("it has just been made");
        self.attached.iter_mut().for_each(|(file, fingerprint)| *fingerprint = Fingerprint::of(file));
        self.listed = scan.marks();
        Listing { roots: self.roots.iter().cloned().collect(), files: scan.compared_with(&self.accepted) }
    }

    /// The store is in step with the last listing.
    pub fn accept(&mut self, synced: &Synced) {
        self.has_new_attached = synced.attached.iter().any(|file| !self.attached.contains_key(file));
        let before = |file: &PathBuf| (file.clone(), self.attached.get(file).copied().flatten());
        self.attached = synced.attached.iter().map(before).collect();
        self.accepted = std::mem::take(&mut self.listed);
    }
}
