//! Time zones, by the same rules as schedules.

use std::sync::LazyLock;

use downbeat_core::base::zones::Zones;
use rquickjs::function::Func;
use rquickjs::{Object, Result};

use super::value::Text;

static ZONES: LazyLock<Zones> = LazyLock::new(Zones::newest);

pub fn bind(group: &Object<'_>) -> Result<()> {
    group.set("offsetSeconds", Func::from(offset_seconds))?;
    group.set("hint", Func::from(|name: Text| Zones::hint(&name.0)))
}

fn offset_seconds(name: Text, unix_millis: i64) -> Option<i32> {
    ZONES.get(&name.0).map(|zone| zone.offset_seconds(unix_millis))
}
