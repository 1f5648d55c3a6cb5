//! The plugin's side of the boundary: serves the start types registered in this library.

use abi_stable::export_root_module;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{ROption, RResult, RStr, RString};
use serde::Serialize;

use super::guard::guard;
use super::{Declaration, Description, Guarded, Library, LibraryRef, Schedule, ScheduleBox, ZoneBox};
use crate::search::{instant, millis};
use crate::{Problem, ScheduledStartType, Settings, Zone};

/// What `register!` submits.
pub struct Registration {
    id: &'static str,
    label: &'static str,
    version: &'static str,
    fields: fn() -> Vec<crate::Field>,
    parse: fn(&Settings) -> Result<ScheduleBox, Problem>,
}

inventory::collect!(Registration);

impl Registration {
    pub const fn of<T: ScheduledStartType>(version: &'static str) -> Self {
        Self {
            id: T::ID,
            label: T::LABEL,
            version,
            fields: T::fields,
            parse: |settings| Ok(ScheduleBox::from_value(Adapter(Some(T::parse(settings)?)), TD_Opaque)),
        }
    }
}

/// Exported here and not by each plugin, because several plugins can be linked into one binary.
#[export_root_module]
pub fn library() -> LibraryRef {
    Library { declare, parse }.leak_into_prefix()
}

extern "C" fn declare() -> Guarded<RString> {
    let declaration = |registered: &Registration| Declaration {
        id: registered.id.into(),
        label: registered.label.into(),
        version: registered.version.into(),
        fields: (registered.fields)().into_iter().map(|field| field.0).collect(),
    };
    guard(|| json(&inventory::iter::<Registration>().map(declaration).collect::<Vec<_>>()))
}

extern "C" fn parse(
    id: RStr<'_>,
    values: RStr<'_>,
    zone: ZoneBox,
    anchor: i64,
) -> Guarded<RResult<ScheduleBox, RString>> {
    guard(|| {
        let registered = inventory::iter::<Registration>().find(|registered| registered.id == id.as_str());
        let settings = Settings {
            values: serde_json::from_str(&values).expect("the host sends a JSON object"),
            zone: Zone::new(&zone.name(), move |at| zone.offset_at(at)),
            anchor: instant(anchor),
        };
        let parse = registered.expect("the host names a declared start type").parse;
        parse(&settings).map_err(|problem| json(&problem)).into()
    })
}

fn json(value: &impl Serialize) -> RString {
    serde_json::to_string(value).expect("these types have only text for keys").into()
}

/// Holds `None` only while it is dropped.
struct Adapter<T>(Option<T>);

impl<T> Adapter<T> {
    fn ask<A>(&self, question: impl FnOnce(&T) -> A) -> Guarded<A> {
        guard(|| question(self.0.as_ref().expect("the schedule is alive")))
    }
}

impl<T: ScheduledStartType> Schedule for Adapter<T> {
    fn last_slot(&self, after: i64, until: i64) -> Guarded<ROption<i64>> {
        self.ask(|schedule| schedule.last_slot(instant(after), instant(until)).map(millis).into())
    }

    fn next_slot(&self, after: i64) -> Guarded<ROption<i64>> {
        self.ask(|schedule| schedule.next_slot(instant(after)).map(millis).into())
    }

    fn fixed_offset(&self) -> Guarded<ROption<i32>> {
        self.ask(|schedule| schedule.fixed_offset().map(|offset| offset.local_minus_utc()).into())
    }

    fn describe(&self) -> Guarded<RString> {
        self.ask(|schedule| {
            let (summary, identity, warnings) = (schedule.summary(), schedule.identity(), schedule.warnings());
            json(&Description { summary, words: schedule.in_words(), identity, warnings })
        })
    }
}

impl<T> Drop for Adapter<T> {
    fn drop(&mut self) {
        // A destructor is plugin code too, and there is no one left to tell of its panic.
        let _ = guard(|| drop(self.0.take()));
    }
}
