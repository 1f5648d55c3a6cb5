//! The days of holiday files, each list stored once under its digest. Versions are never deleted, so neither are these.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::model::{Day, HolidayList, Start};
use crate::store::record::record;
use crate::store::{Cell, Json, Tx};

record! {
    HolidayRow in "holidays", key 1 {
        digest: String,
        days: Json<Vec<(Day, Day)>>,
    }
}

impl Tx<'_> {
    /// Stores the lists that these starts name, unless they are there.
    pub fn keep_holidays<'a>(&mut self, starts: impl Iterator<Item = &'a Start>) -> Result<()> {
        let lists = starts.filter_map(|start| start.working_days.as_ref()?.holiday_list.as_ref());
        let mut new: HashMap<&String, &Arc<[_]>> =
            lists.filter_map(|list| Some((&list.digest, list.days.as_ref()?))).collect();
        if new.is_empty() {
            return Ok(());
        }
        let sql = "SELECT digest FROM holidays WHERE digest IN [?1]";
        for (digest,) in self.query::<(String,)>(sql, &[Cell::texts(new.keys())])? {
            new.remove(&digest);
        }
        let row =
            |(digest, days): (&String, &Arc<[_]>)| HolidayRow { digest: digest.clone(), days: Json(days.to_vec()) };
        self.insert(&new.into_iter().map(row).collect::<Vec<_>>())
    }

    /// Gives starts that were just read the days of their lists.
    pub(super) fn fill_holidays<'a>(&mut self, starts: impl Iterator<Item = &'a mut Start>) -> Result<()> {
        let lists: Vec<&mut HolidayList> =
            starts.filter_map(|start| start.working_days.as_mut()?.holiday_list.as_mut()).collect();
        if lists.is_empty() {
            return Ok(());
        }
        let digests = Cell::texts(lists.iter().map(|list| &list.digest));
        let rows = self.select::<HolidayRow>("WHERE digest IN [?1]", &[digests])?;
        let stored: HashMap<_, Arc<[_]>> = rows.into_iter().map(|row| (row.digest, row.days.0.into())).collect();
        for list in lists {
            list.days = stored.get(&list.digest).cloned();
        }
        Ok(())
    }
}
