//! The site's settings, kept in the store as text.

use std::collections::BTreeMap;

use crate::base::time::Millis;
use crate::base::zones::Zones;
use crate::model::{Alert, Data, public_url};
use crate::source::suggest;
use crate::{Error, Result};

const DAY: i64 = 86_400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Versioning {
    /// Every save is published.
    Automatic,
    Manual,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteSettings {
    pub timezone: String,
    pub versioning: Versioning,
    /// Steps at once, over all of the site's processes.
    pub max_running_steps: u32,
    /// Per workflow. Past it a start is refused, so that a stuck workflow cannot fill the store.
    pub max_unfinished: u32,
    pub script_timeout: Millis,
    pub script_memory_mib: u32,
    /// How long after its end an instance is kept. `None` is for ever.
    pub keep_instances: Option<Millis>,
    pub keep_output: Option<Millis>,
    pub keep_ledger: Option<Millis>,
    pub keep_audit: Option<Millis>,
    /// Of the workflows that set none.
    pub alert: Alert,
    /// Where people reach the pages, with no `/` at its end. Links in messages begin with it.
    pub public_url: Option<String>,
    /// Whether `/metrics` has series for each workflow.
    pub workflow_metrics: bool,
}

impl Default for SiteSettings {
    fn default() -> Self {
        Self {
            timezone: "UTC".into(),
            versioning: Versioning::Automatic,
            max_running_steps: 200,
            max_unfinished: 100_000,
            script_timeout: Millis::seconds(600),
            script_memory_mib: 128,
            keep_instances: Some(Millis::seconds(90 * DAY)),
            keep_output: Some(Millis::seconds(30 * DAY)),
            keep_ledger: Some(Millis::seconds(400 * DAY)),
            keep_audit: Some(Millis::seconds(400 * DAY)),
            alert: Alert::default(),
            public_url: None,
            workflow_metrics: false,
        }
    }
}

impl SiteSettings {
    pub const RETENTION: [&str; 4] = ["keep_instances", "keep_output", "keep_ledger", "keep_audit"];

    /// Keys that this release does not know are left to the release that wrote them.
    pub fn from_stored(stored: &BTreeMap<String, String>) -> Self {
        let mut settings = Self::default();
        // Each transaction comes here, and refusing one of the engine's own notes would cost a search for a suggestion.
        for (key, value) in stored.iter().filter(|(key, _)| !key.contains('.')) {
            let _ = settings.set(key, value);
        }
        settings
    }

    pub fn entries(&self) -> [(&'static str, String); 13] {
        let kept = |length: Option<Millis>| length.map_or("forever".into(), |length| length.to_string());
        let versioning = if self.versioning == Versioning::Manual { "manual" } else { "automatic" };
        [
            ("timezone", self.timezone.clone()),
            ("versioning", versioning.into()),
            ("max_running_steps", self.max_running_steps.to_string()),
            ("max_unfinished", self.max_unfinished.to_string()),
            ("script_timeout", self.script_timeout.to_string()),
            ("script_memory_mib", self.script_memory_mib.to_string()),
            ("keep_instances", kept(self.keep_instances)),
            ("keep_output", kept(self.keep_output)),
            ("keep_ledger", kept(self.keep_ledger)),
            ("keep_audit", kept(self.keep_audit)),
            ("alert", self.alert.to_string()),
            ("public_url", self.public_url.clone().unwrap_or("none".into())),
            ("workflow_metrics", if self.workflow_metrics { "on" } else { "off" }.into()),
        ]
    }

    /// The path that the pages and the API lie under. It is empty at the root of a host.
    pub fn path_prefix(&self) -> &str {
        self.public_url.as_deref().map_or("", public_url::path_of)
    }

    pub fn to_object(&self) -> Data {
        self.entries().into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    }

    pub fn get(&self, key: &str) -> Result<String> {
        let entry = self.entries().into_iter().find(|(known, _)| *known == key);
        entry.map(|(_, value)| value).ok_or_else(|| self.unknown(key))
    }

    /// A value as a user typed it, in the form that is stored.
    pub fn tidy(key: &str, value: &str, zones: &Zones) -> Result<String> {
        if key == "timezone" {
            return Ok(zones.require(value)?.name().into());
        }
        let mut settings = Self::default();
        settings.set(key, value.trim())?;
        settings.get(key)
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let refuse = |accepted: &str| Error::Invalid(format!("`{key}` must be {accepted}, not `{value}`"));
        let count = |least: u32, most: u32| {
            let number = value.parse().ok().filter(|number| (least..=most).contains(number));
            number.ok_or_else(|| refuse(&format!("a whole number from {least} to {most}")))
        };
        // `6m` is more likely meant as months than as minutes, and the mistake could not be undone.
        let kept = || match Millis::parse(value).filter(|length| *length >= Millis::seconds(3600)) {
            None if !value.eq_ignore_ascii_case("forever") => {
                Err(refuse("`forever`, or at least an hour, such as `90d`"))
            }
            length => Ok(length),
        };
        match key {
            "timezone" => self.timezone = value.into(),
            "versioning" if value.eq_ignore_ascii_case("automatic") => self.versioning = Versioning::Automatic,
            "versioning" if value.eq_ignore_ascii_case("manual") => self.versioning = Versioning::Manual,
            "versioning" => return Err(refuse("`automatic` or `manual`")),
            "max_running_steps" => self.max_running_steps = count(1, 10_000)?,
            "max_unfinished" => self.max_unfinished = count(1, 100_000_000)?,
            "script_timeout" => {
                self.script_timeout = Millis::parse(value).ok_or_else(|| refuse("a duration, such as `10m`"))?
            }
            "script_memory_mib" => self.script_memory_mib = count(8, 4096)?,
            "keep_instances" => self.keep_instances = kept()?,
            "keep_output" => self.keep_output = kept()?,
            "keep_ledger" => self.keep_ledger = kept()?,
            "keep_audit" => self.keep_audit = kept()?,
            "alert" => self.alert = Alert::parse(value).map_err(|why| Error::Invalid(format!("`alert`: {why}")))?,
            "public_url" if value.is_empty() || value.eq_ignore_ascii_case("none") => self.public_url = None,
            "public_url" => self.public_url = Some(public_url::tidy(value).map_err(refuse)?),
            "workflow_metrics" => {
                self.workflow_metrics = match value.to_ascii_lowercase().as_str() {
                    "on" | "true" | "yes" | "1" => true,
                    "off" | "false" | "no" | "0" => false,
                    _ => return Err(refuse("`on` or `off`")),
                }
            }
            _ => return Err(self.unknown(key)),
        }
        Ok(())
    }

    pub fn unknown(&self, key: &str) -> Error {
        Error::Invalid(format!("there is no setting `{key}`; {}", suggest(key, &self.entries().map(|(key, _)| key))))
    }
}
