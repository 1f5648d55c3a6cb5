//! Test a start type without an engine. Every call crosses the same boundary as in a real host.
//!
//! ```
//! # use downbeat_plugin_api::chrono::{DateTime, Utc};
//! # use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};
//! # struct Multiples(i64);
//! # impl ScheduledStartType for Multiples {
//! #     const ID: &'static str = "multiple_start";
//! #     const LABEL: &'static str = "Start on a round Unix time";
//! #     fn fields() -> Vec<Field> { vec![Field::integer("seconds", "Seconds").required().range(1.0, 1e9)] }
//! #     fn parse(settings: &Settings) -> Result<Self, Problem> { Ok(Self(settings.integer("seconds")?)) }
//! #     fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
//! #         DateTime::from_timestamp(until.timestamp() / self.0 * self.0, 0).filter(|slot| *slot > after)
//! #     }
//! # }
//! # register!(Multiples);
//! use downbeat_plugin_api::testing::{Setup, Tz};
//!
//! let schedule = Setup::linked("multiple_start")?.set("seconds", 3600).zone(Tz::Europe__Paris).parse()?;
//! schedule.check_laws()?;
//!
//! let slots = schedule.slots("2026-11-09T08:30:00Z".parse()?, 2)?;
//! assert_eq!(slots[0].to_rfc3339(), "2026-11-09T10:00:00+01:00");
//! assert_eq!(slots[1].to_rfc3339(), "2026-11-09T11:00:00+01:00");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod laws;
mod schedule;

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fmt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Offset, TimeZone, Utc};
pub use chrono_tz::Tz;
use serde_json::{Map, Value};

use crate::host::{Fault, ParseError, StartType};
use crate::search::instant;
use crate::{Problem, Zone};
pub use schedule::Schedule;

/// 2026-01-01T00:00:00Z
const DEFAULT_ANCHOR: i64 = 1_767_225_600_000;

/// A zone with the rules that `chrono-tz` has for it, which can be older than a host's.
pub fn zone(tz: Tz) -> Zone {
    Zone::new(tz.name(), move |at| tz.offset_from_utc_datetime(&instant(at).naive_utc()).fix().local_minus_utc())
}

/// Where Cargo puts the `cdylib` of the package `name` for that package's integration tests.
pub fn built_library(name: &str) -> PathBuf {
    let file = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", name.replace('-', "_"));
    std::env::current_exe().unwrap_or_default().with_file_name(file)
}

/// Why a test did not get its answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The settings were refused, as a user would see it.
    Refused(Problem),
    /// The start type is missing, did not load, panicked or broke a law.
    Broken(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(problem) => problem.fmt(f),
            Self::Broken(what) => f.write_str(what),
        }
    }
}

impl std::error::Error for Error {}

fn broken(Fault(what): Fault) -> Error {
    Error::Broken(format!("the start type {what}"))
}

/// A start type, and what to parse a schedule from. The zone begins as UTC, and the anchor as the start of 2026.
#[derive(Clone)]
#[must_use]
pub struct Setup {
    start_type: StartType,
    written: Map<String, Value>,
    zone: Zone,
    anchor: i64,
}

impl Setup {
    /// The start type `id` among those linked into the test. An integration test links its crate with
    /// `use my_plugin as _;`.
    pub fn linked(id: &str) -> Result<Self, Error> {
        let missing = || format!("no start type `{id}` is linked; does the test have `use <its crate> as _;`?");
        Self::find(StartType::linked().map_err(broken)?, id).ok_or_else(|| Error::Broken(missing()))
    }

    /// The start type `id` in a dynamic library, such as a [`built_library`].
    pub fn loaded(path: impl AsRef<Path>, id: &str) -> Result<Self, Error> {
        let path = path.as_ref();
        let error = |what: String| Error::Broken(format!("{} {what}", path.display()));
        let types = StartType::load(path).map_err(|Fault(what)| error(what))?;
        Self::find(types, id).ok_or_else(|| error(format!("holds no start type `{id}`")))
    }

    fn find(types: Vec<StartType>, id: &str) -> Option<Self> {
        let start_type = types.into_iter().find(|start_type| start_type.declaration.id == id)?;
        Some(Self { start_type, written: Map::new(), zone: zone(Tz::UTC), anchor: DEFAULT_ANCHOR })
    }

    /// Gives one of the type's own settings, as a user would write it.
    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.written.insert(name.into(), value.into());
        self
    }

    /// Sets the schedule's zone.
    pub fn zone(mut self, tz: Tz) -> Self {
        self.zone = zone(tz);
        self
    }

    /// Sets the time at which the schedule's timing was last changed.
    pub fn anchor(mut self, anchor: DateTime<Utc>) -> Self {
        self.anchor = anchor.timestamp_millis();
        self
    }

    /// Checks the settings against the declared fields, as a host does, and has the start type parse them.
    pub fn parse(&self) -> Result<Schedule, Error> {
        let fields = &self.start_type.declaration.fields;
        if let Some(name) = self.written.keys().find(|name| fields.iter().all(|field| field.name != **name)) {
            return Err(Error::Refused(Problem::new(name, "is not one of the start type's own settings")));
        }
        let mut values = Map::new();
        for field in fields {
            let value = field.accept(self.written.get(&field.name)).map_err(Error::Refused)?;
            values.extend(value.map(|value| (field.name.clone(), value)));
        }
        match self.start_type.parse(&values, &self.zone, self.anchor) {
            Ok(inner) => Ok(Schedule { inner, zone: self.zone.clone(), anchor: self.anchor }),
            Err(ParseError::Problem(problem)) => Err(Error::Refused(problem)),
            Err(ParseError::Fault(fault)) => Err(broken(fault)),
        }
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut setup = f.debug_struct("Setup");
        setup.field("id", &self.start_type.declaration.id).field("settings", &self.written);
        setup.field("zone", &self.zone).field("anchor", &instant(self.anchor)).finish()
    }
}
