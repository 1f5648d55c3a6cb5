//! What became of all the slots of a day, since its first one says nothing of an outage at noon.

use std::collections::BTreeMap;

use super::{Case, missed_verdict};
use crate::base::limits;
use crate::base::time::{Millis, Time};
use crate::engine::view::{Tally, Verdict};
use crate::model::{Cause, Slots};
use crate::store::{LedgerRow, Outcome, Tx};
use crate::{Error, Result};

pub struct Summary {
    /// In the order of their first slots.
    pub tallies: Vec<Tally>,
    /// Each begins with a space. Empty for a day with one slot.
    pub sentences: String,
}

/// `told` is the slot that the answer has already told of.
pub fn summarize(tx: &mut Tx<'_>, case: &Case<'_>, date: &str, told: Time) -> Result<Summary> {
    let from = Time::parse(date, Some(&case.clock)).map_err(Error::Invalid)?;
    let to = Time::parse_end(date, &case.clock).map_err(Error::Invalid)?;
    let mut tallies: Vec<Tally> = Vec::new();
    for ((at, _), verdict) in verdicts(tx, case, from, to)? {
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
    if total < 2 {
        return Ok(Summary { tallies, sentences: String::new() });
    }

    let failed = tx.failed_within(&case.row.id, from, to)?;
    let counted = |tally: &Tally| match (tally.verdict, failed.len()) {
        (Verdict::Started, failed @ 1..) => format!("{} started ({failed} of them failed)", tally.count),
        (Verdict::Failed, _) => format!("{} could not start", tally.count),
        (verdict, _) => format!("{} {}", tally.count, verdict.word().replace('_', " ")),
    };
    let counts: Vec<_> = tallies.iter().map(counted).collect();
    let mut sentences = format!(" Of that day's {total} slots: {}.", counts.join(", "));
    for tally in &tallies {
        if tally.first.at != told && !matches!(tally.verdict, Verdict::Started | Verdict::Ahead) {
            let (_, rest, _) = case.answer(tx, tally.first.at)?;
            sentences += &format!(" {} {rest}.", tally.first);
        }
    }
    Ok(Summary { tallies, sentences })
}

/// By slot and trigger.
fn verdicts(tx: &mut Tx<'_>, case: &Case<'_>, from: Time, to: Time) -> Result<BTreeMap<(Time, String), Verdict>> {
    let rows = tx.ledger_within(&case.row.id, from, to, limits::COMING_SLOTS)?;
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
    // Of an earlier timing's stretch, only the two ends are known.
    for stretch in &stretches {
        for end in [stretch.first.unwrap_or(stretch.slot), stretch.slot] {
            if (from..=to).contains(&end) {
                verdicts.entry((end, stretch.trigger.clone())).or_insert(missed_verdict(stretch, was_paused(end)));
            }
        }
    }
    for (trigger, schedule) in &case.schedules {
        // What this timing would have had before it was saved is no slot of a day that another one served.
        let had_other_timing = rows.iter().any(|row| row.trigger == trigger.id && row.anchor != trigger.anchor);
        let mut after = if had_other_timing { trigger.anchor.max(from - Millis(1)) } else { from - Millis(1) };
        // Latest first, as the rows are.
        let mut own: Vec<_> =
            stretches.iter().filter(|row| row.trigger == trigger.id && row.anchor == trigger.anchor).collect();
        let hindrances = case.hindrances(tx)?;
        while let Some(slot) = schedule.next(after).map_err(Error::Conflict)?.filter(|slot| slot.at <= to) {
            if verdicts.len() >= limits::COMING_SLOTS {
                break;
            }
            after = slot.at;
            while own.pop_if(|stretch| stretch.slot < slot.at).is_some() {}
            let verdict = || match own.last().filter(|stretch| stretch.first <= Some(slot.at)) {
                Some(stretch) => missed_verdict(stretch, was_paused(slot.at)),
                None => case.unspent(&hindrances, trigger, slot.at).0,
            };
            verdicts.entry((slot.at, trigger.id.clone())).or_insert_with(verdict);
        }
    }
    Ok(verdicts)
}
