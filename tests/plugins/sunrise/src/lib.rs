//! Starts a workflow at sunrise.

use downbeat_plugin_api::chrono::{DateTime, Utc};
use downbeat_plugin_api::{Field, Problem, ScheduledStartType, Settings, register};
use sunrise::{Coordinates, SolarDay, SolarEvent};

struct Sunrise(Coordinates);

impl ScheduledStartType for Sunrise {
    const ID: &'static str = "sunrise_start";
    const LABEL: &'static str = "Start at sunrise";

    fn fields() -> Vec<Field> {
        vec![
            // Closer to a pole, the sun no longer rises by the day.
            Field::number("latitude", "Degrees north").required().range(-89.0, 89.0).example("48.86"),
            Field::number("longitude", "Degrees east").required().range(-180.0, 180.0).example("2.35"),
        ]
    }

    fn parse(settings: &Settings) -> Result<Self, Problem> {
        let place = Coordinates::new(settings.number("latitude")?, settings.number("longitude")?);
        place.map(Self).ok_or_else(|| Problem::new("latitude", "is not on Earth"))
    }

    fn last_slot(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        // A place's day can be the one before or after UTC's, so look one further at each end.
        let (earliest, latest) = (after.date_naive().pred_opt()?, until.date_naive().succ_opt()?);
        std::iter::successors(Some(latest), |day| day.pred_opt())
            .take_while(|day| *day >= earliest)
            // Polar days and nights have no sunrise.
            .filter_map(|day| SolarDay::new(self.0, day).event_time(SolarEvent::Sunrise))
            .find(|sunrise| *sunrise <= until)
            .filter(|sunrise| *sunrise > after)
    }
}

register!(Sunrise);
