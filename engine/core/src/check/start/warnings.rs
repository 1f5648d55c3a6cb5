//! Settings of a start node that are each valid, and together do what their author probably did not mean.

use downbeat_plugin_api::host::{Declared, Kind};
use downbeat_plugin_api::{WrittenTime, Zone};

use crate::base::time::{Millis, Time};
use crate::model::{OnMissed, Otherwise, Overlap, Slots, Start};
use crate::schedule::Schedule;
use crate::source::{Fields, Findings};

/// A slot in each of this many months shows whether an offset keeps to a zone, summer and winter.
const MONTHS_SAMPLED: usize = 13;

/// A backlog is admitted at once, so each of its slots meets the unfinished instance of the one before.
pub fn dropped_backlog(start: &Start, fields: &Fields<'_>, findings: &mut Findings) {
    if start.on_missed != OnMissed::All {
        return;
    }
    let dropped = match start.overlap {
        Overlap::Skip => Some("`overlap: skip` skips all but the first of them"),
        Overlap::QueueOne => Some("`overlap: queue-one` skips all but the first two of them"),
        Overlap::Replace => Some("`overlap: replace` cancels all but the last of them"),
        Overlap::Allow | Overlap::Queue => None,
    };
    if let Some(dropped) = dropped {
        findings
            .warning(fields.span_of("overlap"), format!("`on_missed: all` starts missed slots together, and {dropped}"))
            .help("to run each of them, one at a time, write `overlap: queue`");
    }
    if start.unique && start.slot_variable.is_none() {
        let message = "`on_missed: all` starts missed slots together, and `unique` skips all but the first of them";
        findings
            .warning(fields.span_of("unique"), message)
            .help("to run each of them, one at a time, write `overlap: queue` in its place");
    }
}

/// A recurrence rule picks its positions before the days off are taken out, whichever start type holds it.
pub fn position_among_days_off(start: &Start, fields: &Fields<'_>, findings: &mut Findings) {
    let (Some(days), Some(setting)) = (&start.working_days, fields.get("working_days")) else { return };
    let written = setting.tree.to_written();
    if written["except"].is_null() && written["holidays"].is_null() {
        return;
    }
    for (name, value) in &start.settings {
        let rule = value.as_str().unwrap_or_default().to_uppercase().replace(char::is_whitespace, "");
        let Some(positions) = rule.split([';', ':']).find_map(|part| part.strip_prefix("BYSETPOS=")) else { continue };
        let help = match (positions.trim_start_matches('+'), days.otherwise) {
            ("1", Otherwise::Next) | ("-1", Otherwise::Previous) => continue,
            ("1", _) => "for the first working day, write `otherwise: next` in `working_days`",
            ("-1", _) => "for the last working day, write `otherwise: previous` in `working_days`",
            _ => "only the first working day, with `otherwise: next`, and the last, with `previous`, can be counted",
        };
        let message =
            format!("`{name}`: `BYSETPOS` counts days off too, so it can pick one, or a day too early or late");
        findings.warning(fields.span_of(name), message).help(help);
    }
}

/// Tells of a coming slot that keeps an offset which the node's own `timezone` does not have then.
pub fn overridden_zone(
    schedule: &Schedule,
    zone: &Zone,
    now: Time,
    declared: &[Declared],
    fields: &Fields<'_>,
    findings: &mut Findings,
) -> Result<(), String> {
    let has_offset = |field: &&Declared| {
        let text = fields.get(&field.name).and_then(|setting| setting.tree.as_text()).unwrap_or_default();
        let time = WrittenTime::parse(&field.name, text.trim());
        field.kind == Kind::DateTime && time.is_ok_and(|time| time.offset.is_some())
    };
    let Some(Declared { name, .. }) = declared.iter().find(has_offset) else { return Ok(()) };
    let mut after = now;
    for _ in 0..MONTHS_SAMPLED {
        let Some(slot) = schedule.next(after)? else { break };
        let in_zone = slot.at.on(zone);
        if in_zone != slot {
            let zone = zone.name();
            let time = in_zone.local().format("%Y-%m-%d %H:%M");
            let message = format!("the offset in `{name}` overrides `timezone`: the slot {slot} is {time} in {zone}");
            findings
                .warning(fields.span_of(name), message)
                .help(format!("to follow the clocks of {zone}, leave the offset out; to keep it, remove `timezone`"));
            break;
        }
        after = slot.at + Millis(30 * Millis::DAY.0);
    }
    Ok(())
}
