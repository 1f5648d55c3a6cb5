//! A plugin from before any method was appended, so the host's default bodies run. Due at noon UTC.

mod abi;

use abi_stable::export_root_module;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{ROk, ROption, RResult, RStr, RString};

use abi::{Guarded, Library, LibraryRef, Schedule, ScheduleBox, ZoneBox};

const DAY: i64 = 86_400_000;

#[export_root_module]
fn library() -> LibraryRef {
    Library { declare, parse }.leak_into_prefix()
}

extern "C" fn declare() -> Guarded<RString> {
    ROk(r#"[{"id": "older_start", "label": "Start at noon UTC", "version": "0.1.0"}]"#.into())
}

extern "C" fn parse(_: RStr<'_>, _: RStr<'_>, _: ZoneBox, _: i64) -> Guarded<RResult<ScheduleBox, RString>> {
    ROk(ROk(ScheduleBox::from_value(Noon, TD_Opaque)))
}

struct Noon;

impl Schedule for Noon {
    fn last_slot(&self, after: i64, until: i64) -> Guarded<ROption<i64>> {
        ROk(Some(until - (until - DAY / 2).rem_euclid(DAY)).filter(|slot| *slot > after).into())
    }
}
