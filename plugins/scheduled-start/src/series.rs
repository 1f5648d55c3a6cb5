//! Finds slots by estimating k and looking at its few neighbours. Instants are Unix milliseconds.

use downbeat_plugin_api::chrono::{Days, Months, NaiveDateTime};
use downbeat_plugin_api::{ClockRules, Zone};

use crate::repeat::Repeat;

/// No offset from UTC is this large.
const REACH: i64 = 24 * 3_600_000;

/// The start of the year 10000.
const END_OF_TIME: i64 = 253_402_300_800_000;

pub struct Series {
    pub first: NaiveDateTime,
    pub repeat: Option<Repeat>,
    pub zone: Zone,
    pub rules: ClockRules,
}

/// The k-th repeat before the zone is asked: a wall-clock time, and the elapsed time to add to its instants.
#[derive(Clone, Copy)]
struct Term {
    wall: NaiveDateTime,
    elapsed: i64,
}

impl Term {
    /// Within `REACH` of the term's slots.
    fn roughly(self) -> i64 {
        self.wall.and_utc().timestamp_millis() + self.elapsed
    }
}

impl Series {
    /// The latest slot in `(after, until]`.
    pub fn last(&self, after: i64, until: i64) -> Option<i64> {
        let latest = match self.repeat {
            None => self.origins().filter(|slot| *slot <= until).max(),
            Some(repeat) if !repeat.moves_the_date() => {
                self.origins().filter(|at| *at <= until).map(|at| until - (until - at) % repeat.millis).max()
            }
            // Terms are a day or more apart and no clock change is longer, so their slots come in order.
            Some(repeat) => (0..=self.estimate(repeat, until + REACH) + 1)
                .rev()
                .filter_map(|k| self.term(repeat, k))
                .skip_while(|term| term.roughly() - REACH > until)
                .take_while(|term| term.roughly() + REACH > after)
                .find_map(|term| self.slots(term).filter(|slot| *slot <= until).max()),
        };
        latest.filter(|slot| *slot > after)
    }

    /// The first slot later than `after`.
    pub fn next(&self, after: i64) -> Option<i64> {
        match self.repeat {
            None => self.origins().find(|slot| *slot > after),
            Some(repeat) if !repeat.moves_the_date() => {
                let next = |at| if at > after { at } else { after - (after - at) % repeat.millis + repeat.millis };
                self.origins().map(next).min()
            }
            Some(repeat) => ((self.estimate(repeat, after - REACH) - 1).max(0)..)
                .map_while(|k| self.term(repeat, k))
                .skip_while(|term| term.roughly() + REACH < after)
                .take_while(|term| term.roughly() - REACH < END_OF_TIME)
                .find_map(|term| self.slots(term).find(|slot| *slot > after)),
        }
    }

    /// Off by one at most, since real months never stray from mean ones by as much as a month.
    fn estimate(&self, repeat: Repeat, at: i64) -> i64 {
        (at - self.first.and_utc().timestamp_millis()).div_euclid(repeat.mean_length())
    }

    fn term(&self, repeat: Repeat, k: i64) -> Option<Term> {
        let months = Months::new((k * repeat.months).try_into().ok()?);
        let days = Days::new((k * repeat.days).try_into().ok()?);
        Some(Term { wall: self.first.checked_add_months(months)?.checked_add_days(days)?, elapsed: k * repeat.millis })
    }

    /// The instants of `first` itself.
    fn origins(&self) -> impl Iterator<Item = i64> {
        self.slots(Term { wall: self.first, elapsed: 0 })
    }

    fn slots(&self, term: Term) -> impl Iterator<Item = i64> {
        self.zone.instants(term.wall, self.rules).map(move |at| at.timestamp_millis() + term.elapsed)
    }
}
