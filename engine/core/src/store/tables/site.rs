//! The site's settings, and the engine's own notes, whose keys have a dot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::numbers::LATEST_CURSOR;
use crate::base::time::Time;
use crate::model::DEFAULT_TENANT;
use crate::model::settings::SiteSettings;
use crate::store::record::record;
use crate::store::{Cell, Tx};
use crate::{Error, Result};

const UID: &str = "site.uid";
const REHEARSAL: &str = "site.rehearsal";
const HAS_TENANTS: &str = "site.has_tenants";
const PAUSE: &str = "site.pause";
const REZONED: &str = "site.rezoned";
const REZONED_AT: &str = "site.rezoned_at";
const LATEST_PRUNED: &str = "pruned.latest";

record! {
    SettingRow in "settings", key 1 {
        key: String,
        value: String,
    }
}

/// The site's last pause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pause {
    pub from: i64,
    /// `None` while it lasts.
    pub to: Option<i64>,
    /// When it ends by itself.
    pub until: Option<i64>,
    pub note: Option<String>,
    /// It raises one alert at most.
    #[serde(default)]
    pub has_alerted: bool,
}

impl Pause {
    pub fn covers(&self, at: Time) -> bool {
        self.from <= at.0 && self.to.or(self.until).is_none_or(|end| at.0 <= end)
    }
}

#[derive(Clone, Debug)]
pub struct Site {
    pub settings: SiteSettings,
    stored: BTreeMap<String, String>,
    /// The transaction's.
    now: Time,
}

impl Site {
    /// Tells this site from every other.
    pub fn uid(&self) -> &str {
        self.stored.get(UID).map_or("", String::as_str)
    }

    /// Whether it was created under a held clock.
    pub fn is_rehearsal(&self) -> bool {
        self.stored.contains_key(REHEARSAL)
    }

    /// Whether it has ever had a tenant other than the default one.
    pub fn has_tenants(&self) -> bool {
        self.stored.contains_key(HAS_TENANTS)
    }

    /// No cursor is later. It tells a drain whether the clock has gone back, without a look at each trigger.
    pub fn latest_cursor(&self) -> Time {
        Time(self.number(LATEST_CURSOR))
    }

    /// No slot whose ledger row was pruned is later.
    pub fn latest_pruned(&self) -> Option<Time> {
        self.stored.contains_key(LATEST_PRUNED).then(|| Time(self.number(LATEST_PRUNED)))
    }

    /// A pause ends at its time, whether or not a drain has noticed that.
    pub fn last_pause(&self) -> Option<Pause> {
        let mut pause = self.stored_pause()?;
        pause.to = pause.to.or(pause.until.filter(|until| *until <= self.now.0));
        Some(pause)
    }

    /// The time at which the pause ends by itself, until its end has been written.
    pub fn paused_until(&self) -> Option<Time> {
        self.stored_pause().filter(|pause| pause.to.is_none())?.until.map(Time)
    }

    fn stored_pause(&self) -> Option<Pause> {
        serde_json::from_str(self.stored.get(PAUSE)?).ok()
    }

    pub fn is_paused(&self) -> bool {
        self.last_pause().is_some_and(|pause| pause.to.is_none())
    }

    /// The stamp of the plugin that worked out the stored next slots of a start type.
    pub fn stamp(&self, kind: &str) -> Option<&str> {
        self.stored.get(&format!("stamp.{kind}")).map(String::as_str)
    }

    /// Each start type that a trigger has, or once had.
    pub fn stamped_kinds(&self) -> impl Iterator<Item = &str> {
        self.stored.keys().filter_map(|key| key.strip_prefix("stamp."))
    }

    /// While the site's workflows are being moved to its new zone, the last that has been.
    pub fn rezoned_up_to(&self) -> Option<&str> {
        self.stored.get(REZONED).map(String::as_str)
    }

    /// While they are, when the zone was changed.
    pub fn rezoned_at(&self) -> Option<Time> {
        self.stored.contains_key(REZONED_AT).then(|| Time(self.number(REZONED_AT)))
    }

    pub(in crate::store) fn number(&self, key: &str) -> i64 {
        self.stored.get(key).and_then(|number| number.parse().ok()).unwrap_or(0)
    }
}

pub fn random() -> Result<u64> {
    getrandom::u64().map_err(|error| Error::Store(format!("the system gives no random numbers: {error}")))
}

impl Tx<'_> {
    pub fn site(&mut self) -> Result<&Site> {
        let site = match self.site.take() {
            Some(site) => site,
            None => {
                let stored = self.select::<SettingRow>("", &[])?.into_iter().map(|row| (row.key, row.value)).collect();
                Site { settings: SiteSettings::from_stored(&stored), stored, now: self.now }
            }
        };
        Ok(self.site.insert(site))
    }

    pub fn settings(&mut self) -> Result<SiteSettings> {
        Ok(self.site()?.settings.clone())
    }

    pub fn set(&mut self, key: &str, value: impl ToString) -> Result<()> {
        let row = SettingRow { key: key.into(), value: value.to_string() };
        self.site = None;
        self.put(&[row])
    }

    /// Sets it unless another writer has done so since this transaction read it. Gives whether it did.
    fn set_if_unchanged(&mut self, key: &str, value: impl ToString) -> Result<bool> {
        let old = self.site()?.stored.get(key).cloned().unwrap_or_default();
        self.site = None;
        let parameters = [Cell::text(key), Cell::Text(old), Cell::Text(value.to_string())];
        Ok(self.execute("UPDATE settings SET value = ?3 WHERE key = ?1 AND value = ?2", &parameters)? > 0)
    }

    /// Notes that a workflow, an instance or a key is of this tenant.
    pub fn note_tenant(&mut self, tenant: &str) -> Result<()> {
        if tenant == DEFAULT_TENANT || self.site()?.has_tenants() { Ok(()) } else { self.set(HAS_TENANTS, true) }
    }

    pub(in crate::store) fn found_site(&mut self, zone: &str, is_rehearsal: bool) -> Result<()> {
        self.set(UID, format!("{:016x}{:016x}", random()?, random()?))?;
        self.set("timezone", zone)?;
        if is_rehearsal {
            self.set(REHEARSAL, true)?;
            // A rehearsal leaps through years, and is looked at afterwards.
            SiteSettings::RETENTION.into_iter().try_for_each(|key| self.set(key, "forever"))?;
        }
        Ok(())
    }

    pub fn set_pause(&mut self, pause: &Pause) -> Result<()> {
        self.set(PAUSE, serde_json::json!(pause))
    }

    /// Gives whether this is the pause's first.
    pub fn note_alert_of_pause(&mut self) -> Result<bool> {
        match self.site()?.last_pause() {
            Some(pause) if !pause.has_alerted => {
                self.set_if_unchanged(PAUSE, serde_json::json!(Pause { has_alerted: true, ..pause }))
            }
            _ => Ok(false),
        }
    }

    pub fn note_pruned(&mut self, slot: Time) -> Result<()> {
        if self.site()?.latest_pruned() < Some(slot) { self.set(LATEST_PRUNED, slot.0) } else { Ok(()) }
    }

    pub fn set_latest_cursor(&mut self, cursor: Time) -> Result<()> {
        if self.site()?.latest_cursor() == cursor { Ok(()) } else { self.set(LATEST_CURSOR, cursor.0) }
    }

    pub fn set_rezoned_up_to(&mut self, workflow: &str, changed_at: Time) -> Result<()> {
        self.set(REZONED, workflow)?;
        self.set(REZONED_AT, changed_at.0)
    }

    pub fn end_rezoning(&mut self) -> Result<()> {
        self.site = None;
        self.execute("DELETE FROM settings WHERE key IN [?1]", &[Cell::texts([REZONED, REZONED_AT])]).map(drop)
    }

    pub fn set_stamp(&mut self, kind: &str, stamp: &str) -> Result<()> {
        self.set(&format!("stamp.{kind}"), stamp)
    }
}
