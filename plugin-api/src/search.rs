//! The range of time that slots lie in, and the search for a first slot in it.

use chrono::{DateTime, Utc};

/// The last millisecond of the year 9999.
pub const END_OF_TIME: i64 = 253_402_300_799_999;

/// Saturates far outside the years that slots lie in.
pub fn instant(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis.clamp(-END_OF_TIME, 2 * END_OF_TIME)).unwrap_or_default()
}

/// Rounds up, because that keeps a slot inside exactly the spans `(after, until]` that it was in.
pub fn millis(slot: DateTime<Utc>) -> i64 {
    slot.timestamp_millis() + i64::from(!slot.timestamp_subsec_nanos().is_multiple_of(1_000_000))
}

/// The first slot later than `after`, found from the latest slots of spans.
///
/// An answer outside its span ends the search and is returned as a slot at `after`, which the caller's own check of
/// the span then refuses.
pub fn first_slot<E>(after: i64, last_slot: impl Fn(i64, i64) -> Result<Option<i64>, E>) -> Result<Option<i64>, E> {
    // No slot lies in (after, low].
    let (mut low, mut width) = (after, 60_000);
    let mut found = None;
    loop {
        let high = match found {
            Some(slot) if slot - low == 1 => return Ok(found),
            // Most often the slot at hand is the first one, and a single question proves it.
            Some(slot) if width > 0 => {
                width = 0;
                slot - 1
            }
            Some(slot) => low + (slot - low) / 2,
            None if low >= END_OF_TIME => return Ok(None),
            None => {
                width *= 2;
                (low + width).min(END_OF_TIME)
            }
        };
        match last_slot(low, high)? {
            Some(slot) if slot <= low || slot > high => return Ok(Some(after)),
            Some(slot) => found = Some(slot),
            None => low = high,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn first(slots: &[i64], after: i64) -> Option<i64> {
        let last = |after, until| Ok::<_, ()>(slots.iter().copied().filter(|s| *s > after && *s <= until).max());
        first_slot(after, last).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_search_finds_the_earliest_later_slot(
            slots in prop::collection::vec(prop_oneof![0..50i64, 0..500_000i64, 0..=END_OF_TIME], 0..20),
            after in prop_oneof![0..50i64, 0..=END_OF_TIME],
        ) {
            prop_assert_eq!(first(&slots, after), slots.iter().copied().filter(|s| *s > after).min());
        }
    }

    #[test]
    fn the_last_millisecond_can_be_a_slot() {
        assert_eq!(first(&[END_OF_TIME], 0), Some(END_OF_TIME));
        assert_eq!(first(&[END_OF_TIME], END_OF_TIME), None);
    }

    #[test]
    fn an_answer_outside_the_span_ends_the_search() {
        assert_eq!(first_slot(5, |_, until| Ok::<_, ()>(Some(until + 1))), Ok(Some(5)));
    }

    #[test]
    fn a_slot_between_milliseconds_is_rounded_up() {
        assert_eq!(millis(DateTime::from_timestamp(1, 1).unwrap()), 1_001);
        assert_eq!(millis(DateTime::from_timestamp(1, 2_000_000).unwrap()), 1_002);
    }
}
