//! The cursor under random saves, drains and clock steps, against a model that looks at every slot.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::base::time::Millis;
use crate::model::OnMissed;

const MINUTE: i64 = 60_000;

impl Slots for BTreeSet<i64> {
    fn last(&self, after: Time, until: Time) -> Result<Option<Slot>, String> {
        Ok(self.range(..=until.0).next_back().filter(|at| **at > after.0).map(|at| slot(*at)))
    }

    fn next(&self, after: Time) -> Result<Option<Slot>, String> {
        Ok(self.range(after.0 + 1..).next().map(|at| slot(*at)))
    }
}

fn slot(at: i64) -> Slot {
    Slot { at: Time(at), offset: 0 }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Save,
    ChangeMode,
    Restart,
    Drain,
}

fn events() -> impl Strategy<Value = Vec<(i64, Event)>> {
    let event = prop_oneof![1 => Just(Event::Save), 1 => Just(Event::ChangeMode), 1 => Just(Event::Restart), 6 => Just(Event::Drain)];
    let step = prop_oneof![6 => 0..30_i64, 1 => -30..0_i64].prop_map(|minutes| minutes * MINUTE);
    prop::collection::vec((step, event), 1..40)
}

fn policies() -> impl Strategy<Value = Policy> {
    let on_missed = prop_oneof![Just(OnMissed::RunOnce), Just(OnMissed::Skip), Just(OnMissed::All)];
    (on_missed, prop::option::of(0..20_i64), 1..5_usize).prop_map(|(on_missed, grace, most)| Policy {
        on_missed,
        grace: grace.map(|minutes| Millis(minutes * MINUTE)),
        up_since: None,
        most,
    })
}

/// Drains batch by batch, and gives the slots that start and those that are passed over.
fn drain(cursor: &mut Cursor, slots: &BTreeSet<i64>, policy: Policy, now: Time) -> (Vec<i64>, Vec<i64>) {
    let (mut started, mut missed) = (Vec::new(), Vec::new());
    *cursor = cursor.pulled_back(now).unwrap_or(*cursor);
    loop {
        let plan = cursor.drain(slots, policy, now).unwrap();
        assert!(plan.due.len() <= policy.most);
        missed.extend(plan.missed.iter().flat_map(|stretch| slots.range(stretch.from.at.0..=stretch.to.at.0)));
        started.extend(plan.due.iter().map(|slot| slot.at.0));
        *cursor = plan.due.last().map_or(plan.cursor, |slot| plan.cursor.past(*slot));
        if plan.due.is_empty() {
            return (started, missed);
        }
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(512))]

    #[test]
    fn each_slot_since_the_cursor_starts_or_is_noted(
        slots in prop::collection::btree_set((0..600_i64).prop_map(|minute| minute * MINUTE), 0..200),
        mut policy in policies(),
        events in events(),
    ) {
        let mut now = 60 * MINUTE;
        let mut cursor = Cursor::starting(Time(now));
        let (mut since, mut saved, mut is_pending) = (now, now, false);
        for (step, event) in events {
            now += step;
            match event {
                Event::Save => (cursor, since, saved, is_pending) = (Cursor::starting(Time(now)), now, now, false),
                Event::ChangeMode => {
                    (cursor, since, saved, is_pending) = (Cursor::from_next_drain(Time(now)), now, now, true);
                }
                Event::Restart => policy.up_since = Some(Time(now)),
                Event::Drain => {
                    if since > now + 5 * MINUTE && now >= saved {
                        since = now;
                    }
                    let passed: Vec<_> = slots.iter().copied().filter(|at| since < *at && *at <= now).collect();
                    let starts = |at: &i64| {
                        let is_latest = Some(at) == passed.last();
                        !is_pending && policy.grace.is_none_or(|grace| now - at <= grace.0) && match policy.on_missed {
                            OnMissed::All => true,
                            OnMissed::RunOnce => is_latest,
                            OnMissed::Skip => is_latest && policy.up_since.is_none_or(|up| up.0 <= *at),
                        }
                    };
                    let expected: (Vec<_>, Vec<_>) = passed.iter().copied().partition(starts);
                    prop_assert!(expected.0.iter().all(|at| *at > saved));
                    prop_assert_eq!(drain(&mut cursor, &slots, policy, Time(now)), expected);
                    since = if is_pending { since.max(now) } else { passed.last().copied().unwrap_or(since) };
                    is_pending = false;
                }
            }
        }
    }
}

#[test]
fn a_missed_stretch_says_which_rule_passed_it_over() {
    let slots = BTreeSet::from([10, 20, 30]);
    let cause = |on_missed, grace: i64, up_since: i64| {
        let policy = Policy { on_missed, grace: Some(Millis(grace)), up_since: Some(Time(up_since)), most: 9 };
        let missed = Cursor::starting(Time(0)).drain(&slots, policy, Time(35)).unwrap().missed.unwrap();
        (missed.cause, missed.from.at.0, missed.to.at.0)
    };
    assert_eq!(cause(OnMissed::RunOnce, 5, 31), (Cause::Superseded, 10, 20));
    assert_eq!(cause(OnMissed::RunOnce, 4, 0), (Cause::Late, 10, 30));
    assert_eq!(cause(OnMissed::Skip, 5, 31), (Cause::Down, 10, 30));
    assert_eq!(cause(OnMissed::All, 15, 31), (Cause::Late, 10, 10));
}
