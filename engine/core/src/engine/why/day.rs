//! What became of all the slots of a day, since its first one says nothing of an outage at noon.

use std::collections::BTreeMap;

use super::{Case, missed_verdict};
use crate::base::limits;
use crate::base::time::{Millis, Time};
use crate::engine::view::{Stretch, Tally, Verdict};
use crate::model::{Cause, Slots};
use crate::store::{LedgerRow, Outcome, TriggerRow, Tx};
use crate::{Error, Result};

pub struct Summary {
    /// In the order of their first slots.
    pub tallies: Vec<Tally>,
    /// Earliest first.
    pub uncounted: Vec<Stretch>,
    /// Each begins with a space. Empty for a day with one slot.
    pub sentences: String,
}

/// `told` is the slot that the answer has already told of.
pub fn summarize(tx: &mut Tx<'_>, case: &Case<'_>, date: &str, told: Time) -> Result<Summary> {
    let from = Time::parse(date, Some(&case.clock)).map_err(Error::Invalid)?;
    let to = Time::parse_end(date, &case.clock).map_err(Error::Invalid)?;
    let rows = tx.ledger_within(&case.row.id, from, to, limits::COMING_SLOTS)?;
    let mut uncounted = Vec::new();
    let mut sentences = String::new();
    for row in rows.iter().rev().filter(|row| is_uncountable(case, row)) {
        let first = row.first_slot().unwrap_or(row.last_slot());
        let last = row.last_slot();
        sentences += &format!(" An earlier timing missed its slots from {first} to {last}: {}.", row.reason());
        uncounted.push(Stretch { verdict: missed_verdict(row, false), first, last });
    }

    let mut tallies: Vec<Tally> = Vec::new();
    for ((at, _), verdict) in verdicts(tx, case, &rows, from, to)? {
        let slot = at.on(&case.clock);
        match tallies.iter_mut().find(|tally| tally.verdict == verdict) {
            Some(tally) => {
                tally.count += 1;
                tally.last = slot;
            }
            None => tallies.push(Tally { verdict, count: 1, first: slot, last: slot }),
        }
    }
    let total: u64 = tallies.iter().map(|tally| tally.count).sum();
    if total == 0 || (total == 1 && uncounted.is_empty()) {
        return Ok(Summary { tallies, uncounted, sentences });
    }

    let failed = tx.failed_within(&case.row.id, from, to)?;
    let counted = |tally: &Tally| match (tally.verdict, failed.len()) {
        (Verdict::Started, failed @ 1..) => format!("{} started ({failed} of them failed)", tally.count),
        (Verdict::Failed, _) => format!("{} could not start", tally.count),
        (verdict, _) => format!("{} {}", tally.count, verdict.word().replace('_', " ")),
    };
    let counts: Vec<_> = tallies.iter().map(counted).collect();
    let which = if uncounted.is_empty() { total.to_string() } else { "other".into() };
    sentences += &format!(" Of that day's {which} slots: {}.", counts.join(", "));
    for tally in &tallies {
        if tally.first.at != told && !matches!(tally.verdict, Verdict::Started | Verdict::Ahead) {
            let (_, rest, _) = case.answer(tx, tally.first.at)?;
            sentences += &format!(" {} {rest}.", tally.first);
        }
    }
    Ok(Summary { tallies, uncounted, sentences })
}

fn is_of_timing(row: &LedgerRow, trigger: &TriggerRow) -> bool {
    row.trigger == trigger.id && row.anchor == trigger.anchor
}

/// The ledger has only the two ends of a missed stretch, and an earlier timing cannot be asked what lay between.
fn is_uncountable(case: &Case<'_>, row: &LedgerRow) -> bool {
    let has_several_slots = row.first.is_some_and(|first| first < row.slot);
    has_several_slots && !case.schedules.iter().any(|(trigger, _)| is_of_timing(row, trigger))
}

/// By slot and trigger.
fn verdicts(
    tx: &mut Tx<'_>,
    case: &Case<'_>,
    rows: &[LedgerRow],
    from: Time,
    to: Time,
) -> Result<BTreeMap<(Time, String), Verdict>> {
    let pause = tx.site()?.last_pause();
    let was_paused = |at| pause.as_ref().is_some_and(|pause| pause.covers(at));
    let (stretches, spent): (Vec<&LedgerRow>, Vec<_>) = rows.iter().partition(|row| row.outcome == Outcome::Missed);
    let mut verdicts = BTreeMap::new();
    for row in spent.into_iter().filter(|row| row.cause != Cause::Moved) {
        let verdict = match row.outcome {
            Outcome::Started => Verdict::Started,
            Outcome::Failed => Verdict::Failed,
            _ => Verdict::Skipped,
        };
        verdicts.insert((row.slot, row.trigger.clone()), verdict);
    }
    for stretch in stretches.iter().filter(|row| !is_uncountable(case, row)) {
        for end in [stretch.first.unwrap_or(stretch.slot), stretch.slot] {
            if (from..=to).contains(&end) {
                verdicts.entry((end, stretch.trigger.clone())).or_insert(missed_verdict(stretch, was_paused(end)));
            }
        }
    }
    let is_of_gone_trigger = |row: &LedgerRow| case.schedules.iter().all(|(trigger, _)| trigger.id != row.trigger);
    let had_other_trigger = rows.iter().any(is_of_gone_trigger);
    for (trigger, schedule) in &case.schedules {
        // What this timing would have had before it was saved is no slot of a day that another one served.
        let had_other_timing = rows.iter().any(|row| row.trigger == trigger.id && row.anchor != trigger.anchor);
        let mut after = if had_other_timing { trigger.anchor.max(from - Millis(1)) } else { from - Millis(1) };
        // Latest first, as the rows are.
        let mut own: Vec<_> = stretches.iter().filter(|row| is_of_timing(row, trigger)).collect();
        let hindrances = case.hindrances(tx)?;
        while let Some(slot) = schedule.next(after).map_err(Error::Conflict)?.filter(|slot| slot.at <= to) {
            if verdicts.len() >= limits::COMING_SLOTS {
                break;
            }
            after = slot.at;
            while own.pop_if(|stretch| stretch.slot < slot.at).is_some() {}
            let verdict = match own.last().filter(|stretch| stretch.first <= Some(slot.at)) {
                Some(stretch) => missed_verdict(stretch, was_paused(slot.at)),
                None => case.unspent(&hindrances, trigger, slot.at).0,
            };
            // A start node that was renamed has its earlier slots under its earlier name.
            if !(had_other_trigger && verdict == Verdict::BeforeSave) {
                verdicts.entry((slot.at, trigger.id.clone())).or_insert(verdict);
            }
        }
    }
    Ok(verdicts)
}
