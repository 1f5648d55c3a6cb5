//! The `scheduled_start` start type: slot k is `first` plus k times `repeat`, from k = 0.

mod repeat;
mod series;

use downbeat_plugin_api::chrono::{DateTime, FixedOffset, Timelike, Utc};
use downbeat_plugin_api::{
    ClockRules, Field, OnFold, OnGap, Problem, ScheduledStartType, Settings, WrittenTime, Zone, register,
};

use repeat::Repeat;
use series::Series;

struct ScheduledStart {
    first: WrittenTime,
    written_repeat: Option<String>,
    series: Series,
}

impl ScheduledStartType for ScheduledStart {
    const ID: &'static str = "scheduled_start";
    const LABEL: &'static str = "Start on a schedule";

    fn fields() -> Vec<Field> {
        vec![
            Field::date_time("first", "First start")
                .required()
                .help("A date and time on the schedule's clock, or with an offset; a date alone is midnight")
                .example("2026-11-09T09:00"),
            Field::text("repeat", "Repeat")
                .help("A duration, such as `1d`, `2w` or `P1M`; empty for a single start")
                .example("P1W"),
            Field::on_gap(),
            Field::on_fold(),
        ]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let first = settings.date_time("first")?;
        let (mut repeat, mut written_repeat) = (None, None);
        if let Ok(text) = settings.text("repeat") {
            let written = settings.duration("repeat")?;
            repeat = Some(Repeat::new(written)?);
            written_repeat = Some(repeat::in_iso(text, written));
        }
        let (zone, rules) = match first.offset {
            Some(offset) => (Zone::fixed(offset), ClockRules::default()),
            None => (settings.zone().clone(), settings.clock_rules(ClockRules::default())),
        };
        let series = Series { first: first.wall, repeat, zone, rules };
        Ok(Self { first, written_repeat, series })
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_millis(self.series.last(after.timestamp_millis(), until.timestamp_millis())?)
    }

    fn next_slot(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_millis(self.series.next(after.timestamp_millis())?)
    }

    fn summary(&self) -> Option<String> {
        Some(match &self.written_repeat {
            Some(repeat) => format!("R/{}/{repeat}", self.first),
            None => self.first.to_string(),
        })
    }

    fn in_words(&self) -> Option<String> {
        let seconds = if self.first.wall.second() == 0 { "" } else { ":%S" };
        let offset = self.first.offset.map(|offset| format!(" {offset}")).unwrap_or_default();
        let first = format!("{}{offset}", self.first.wall.format(&format!("%A %-d %B %Y at %H:%M{seconds}")));
        Some(match self.series.repeat {
            Some(repeat) => format!("Every {} from {first}", repeat.in_words()),
            None => format!("Once, on {first}"),
        })
    }

    fn identity(&self) -> Option<String> {
        let Series { first, repeat, rules, .. } = &self.series;
        Some(format!("{first} {:?} {repeat:?} {rules:?}", self.first.offset))
    }

    fn fixed_offset(&self) -> Option<FixedOffset> {
        self.first.offset
    }

    /// Without days or months in `repeat` every slot counts from `first` itself, so a rule for it rules them all.
    fn warnings(&self) -> Vec<Problem> {
        let Series { first, repeat, zone, rules } = &self.series;
        if repeat.is_some_and(|repeat| repeat.moves_the_date()) {
            return Vec::new();
        }
        let (time, name) = (&self.first, zone.name());
        let problem = match zone.instants(*first, ClockRules::new(OnGap::Skip, OnFold::Twice)).count() {
            0 if rules.on_gap == OnGap::Skip => {
                Problem::new("on_gap", format!("clocks in {name} skip {time}, so this schedule has no slot"))
            }
            2 if rules.on_fold == OnFold::Twice && repeat.is_some() => {
                Problem::new("on_fold", format!("clocks in {name} repeat {time}, so slots count from both passes"))
            }
            _ => return Vec::new(),
        };
        vec![problem.help("move `first` away from the clock change, or give it an offset")]
    }
}

register!(ScheduledStart);
