//! The lowest layer of a schedule: a plugin's own slots.

use std::sync::Arc;

use downbeat_plugin_api::host::{self, ParseError};

use crate::base::time::{Slot, Time};
use crate::base::writer::assert_outside_write;
use crate::extend::Plugin;
use crate::model::{Data, Slots, Start};

pub struct Plugged {
    pub inner: host::Schedule,
    pub plugin: Arc<Plugin>,
}

impl Plugged {
    fn answer(&self, slot: Result<Option<i64>, host::Fault>) -> Result<Option<Slot>, String> {
        let slot = slot.map_err(|fault| self.plugin.blame(&fault))?;
        Ok(slot.map(|at| Slot { at: Time(at), offset: self.inner.offset_at(at) }))
    }
}

impl Slots for Plugged {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        assert_outside_write();
        self.answer(self.inner.last_slot(after.0, until.0))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        assert_outside_write();
        self.answer(self.inner.next_slot(after.0))
    }
}

/// The settings with their defaults, which a later version of the plugin may have added to.
pub fn values(plugin: &Plugin, start: &Start) -> Result<Data, ParseError> {
    let mut values = Data::new();
    for field in &plugin.start_type.declaration.fields {
        let value = field.accept(start.settings.get(&field.name)).map_err(ParseError::Problem)?;
        values.extend(value.map(|value| (field.name.clone(), value)));
    }
    Ok(values)
}
