//! The laws of a schedule, and where to probe for breaches. The host's own check covers "answers lie in the span".

use crate::Zone;
use crate::host::{END_OF_TIME, Fault, Schedule};
use crate::search::instant;

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 366 * DAY;

/// The slots walked over from each probe.
const WALK: usize = 4;

pub fn check(schedule: &Schedule, zone: &Zone, anchor: i64) -> Result<(), Fault> {
    let mut dice = Dice(1);
    let mut probes = vec![anchor, anchor - YEAR, -1, END_OF_TIME - YEAR, END_OF_TIME - 1];
    for change in zone.clock_changes(instant(anchor), instant(anchor + 2 * YEAR)) {
        let change = change.timestamp_millis();
        probes.extend([-DAY, -2 * HOUR, -HOUR / 2, -1, 0, HOUR / 2, HOUR].map(|distance| change + distance));
    }
    probes.extend((0..16).map(|_| anchor + dice.below(40 * YEAR)));
    probes.extend((0..4).map(|_| dice.below(END_OF_TIME)));

    for probe in probes.into_iter().map(|probe| probe.clamp(-1, END_OF_TIME)) {
        let slots = walk_forward(schedule, probe, WALK)?;
        for middle in slots.iter().flat_map(|slot| [slot - 1, *slot]).chain([probe; 3]) {
            split(schedule, middle - dice.length(), middle, middle + dice.length())?;
        }
        walk_back(schedule, probe, &slots)?;
    }
    Ok(())
}

pub fn walk_forward(schedule: &Schedule, after: i64, count: usize) -> Result<Vec<i64>, Fault> {
    let mut slots = Vec::new();
    while slots.len() < count {
        let Some(slot) = schedule.next_slot(slots.last().copied().unwrap_or(after))? else { break };
        slots.push(slot);
    }
    Ok(slots)
}

fn walk_back(schedule: &Schedule, after: i64, slots: &[i64]) -> Result<(), Fault> {
    // A short walk claims that there is nothing more, ever.
    let mut until = if slots.len() == WALK { slots[WALK - 1] } else { END_OF_TIME };
    for forward in slots.iter().copied().rev().map(Some).chain([None]) {
        let back = schedule.last_slot(after, until)?;
        if back != forward {
            return Err(Fault(format!(
                "walks back another way than forward: in {}, the latest slot is {} by `last_slot` and {} by `next_slot`",
                span(after, until),
                slot(back),
                slot(forward)
            )));
        }
        until = back.unwrap_or(after) - 1;
    }
    Ok(())
}

fn split(schedule: &Schedule, after: i64, middle: i64, until: i64) -> Result<(), Fault> {
    let whole = schedule.last_slot(after, until)?;
    let parts = schedule.last_slot(middle, until)?.or(schedule.last_slot(after, middle)?);
    if whole == parts {
        return Ok(());
    }
    Err(Fault(format!(
        "changes its answer when a span is split: the latest slot in {} is {}, but {} once it is split at {:?}",
        span(after, until),
        slot(whole),
        slot(parts),
        instant(middle)
    )))
}

fn span(after: i64, until: i64) -> String {
    format!("({:?}, {:?}]", instant(after), instant(until))
}

fn slot(slot: Option<i64>) -> String {
    slot.map_or("none".into(), |slot| format!("{:?}", instant(slot)))
}

/// A linear congruential generator of our own, so that no dependency's update changes what a plugin is asked.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: i64) -> i64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 12).cast_signed() % bound
    }

    /// From a millisecond to about 17 years, with every order of magnitude as likely.
    fn length(&mut self) -> i64 {
        let magnitude = self.below(40);
        1 + self.below(1 << magnitude)
    }
}
