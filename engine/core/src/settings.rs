//! The site's settings, kept in the store as text.

use std::collections::BTreeMap;

use crate::source::suggest;
use crate::time::Millis;
use crate::zones::Zones;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        }
    }
}

impl SiteSettings {
    /// Keys that this release does not know are left to the release that wrote them.
    pub fn from_stored(stored: &BTreeMap<String, String>) -> Self {
        let mut settings = Self::default();
        for (key, value) in stored {
            let _ = settings.set(key, value);
        }
        settings
    }

    pub fn entries(&self) -> [(&'static str, String); 6] {
        let versioning = if self.versioning == Versioning::Manual { "manual" } else { "automatic" };
        [
            ("timezone", self.timezone.clone()),
            ("versioning", versioning.into()),
            ("max_running_steps", self.max_running_steps.to_string()),
            ("max_unfinished", self.max_unfinished.to_string()),
            ("script_timeout", self.script_timeout.to_string()),
            ("script_memory_mib", self.script_memory_mib.to_string()),
        ]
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
            _ => return Err(self.unknown(key)),
        }
        Ok(())
    }

    fn unknown(&self, key: &str) -> Error {
        Error::Invalid(format!("there is no setting `{key}`; {}", suggest(key, &self.entries().map(|(key, _)| key))))
    }
}
