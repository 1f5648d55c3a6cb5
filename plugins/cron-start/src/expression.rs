//! Reads a whole expression: macros, the five fields, and how the two day fields combine.

use downbeat_plugin_api::Problem;

use crate::days::Days;
use crate::field::{HOUR, MINUTE, MONTH, Set};
use crate::{Dialect, refusal};

/// Room to list every value of every field.
const LONGEST: usize = 1_000;

const FIELDS: &str = "write minute, hour, day of the month, month and day of the week, such as `0 9 * * 1`";

const MACROS: [(&str, &str); 7] = [
    ("@YEARLY", "0 0 1 1 *"),
    ("@ANNUALLY", "0 0 1 1 *"),
    ("@MONTHLY", "0 0 1 * *"),
    ("@WEEKLY", "0 0 * * 0"),
    ("@DAILY", "0 0 * * *"),
    ("@MIDNIGHT", "0 0 * * *"),
    ("@HOURLY", "0 * * * *"),
];

pub struct Expression {
    /// As written, with single spaces.
    pub text: String,
    pub sets: Sets,
    /// Both day fields are restricted, so a day counts if it matches either.
    pub either_day: bool,
    /// The minute or the hour field begins with `*`.
    pub has_wild_time: bool,
}

/// What an expression allows, with nothing left of how it was spelled.
#[derive(Debug)]
pub struct Sets {
    pub minutes: Set,
    pub hours: Set,
    pub months: Set,
    /// One or two; a day counts if any allows it. Each has days in `months`.
    pub days: Vec<Days>,
}

impl Expression {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, Problem> {
        if text.len() > LONGEST {
            return Err(refusal(format!("is longer than {LONGEST} bytes"), "shorten its lists with ranges and steps"));
        }
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let upper = text.to_ascii_uppercase();
        let [minutes, hours, month_days, months, week_days] = fields(expand(&upper, dialect)?)?;
        let has_wild_time = minutes.starts_with('*') || hours.starts_with('*');
        // Vixie cron looks only at a field's first character, so `*/2` counts as no restriction, and yet restricts.
        let needs_both = dialect == Dialect::Vixie && (month_days.starts_with('*') || week_days.starts_with('*'));
        let (minutes, hours) = (MINUTE.list(minutes, dialect)?, HOUR.list(hours, dialect)?);
        let month_days = restricted(month_days, dialect, Days::of_month)?;
        let months = MONTH.list(months, dialect)?;
        let week_days = restricted(week_days, dialect, Days::of_week)?;

        let mut days: Vec<Days> = match month_days.zip(week_days).filter(|_| needs_both) {
            Some((of_month, of_week)) => vec![Days::in_both(of_month, of_week)],
            None => month_days.into_iter().chain(week_days).collect(),
        };
        let either_day = days.len() == 2;
        if days.is_empty() || days.iter().any(Days::allows_every_value) {
            days = vec![Days::every_day()];
        }
        days.retain(|days| days.come_in(months));
        if days.is_empty() {
            let help = "none of its months has that day; for a month's last day, write `L` in the default dialect";
            return Err(refusal(format!("`{text}` names a date that never comes"), help));
        }
        Ok(Self { text, sets: Sets { minutes, hours, months, days }, either_day, has_wild_time })
    }

    pub fn allows_every_hour(&self) -> bool {
        self.sets.hours == HOUR.all()
    }
}

/// The days of a day field, unless it leaves the choice to the other one.
fn restricted(
    field: &str,
    dialect: Dialect,
    read: fn(&str, Dialect) -> Result<Days, Problem>,
) -> Result<Option<Days>, Problem> {
    match dialect {
        Dialect::Standard if matches!(field, "*" | "?") => Ok(None),
        Dialect::Standard | Dialect::Vixie => read(field, dialect).map(Some),
        Dialect::Woml => Ok(Some(read(field, dialect)?).filter(|days| !days.allows_every_value())),
    }
}

fn expand(text: &str, dialect: Dialect) -> Result<&str, Problem> {
    if !text.starts_with('@') {
        return Ok(text);
    }
    let help = match MACROS.iter().find(|(name, _)| *name == text) {
        Some((_, fields)) if dialect != Dialect::Woml => return Ok(fields),
        Some((_, fields)) => return Err(refusal("the `woml` dialect has no macros", format!("write `{fields}`"))),
        None if text == "@REBOOT" => "a schedule names times; to start at boot, run `downbeat start` then",
        None if text.starts_with("@EVERY") => "use `interval_start`, as in `every: 5m`",
        None => "write `@yearly`, `@annually`, `@monthly`, `@weekly`, `@daily`, `@midnight` or `@hourly`",
    };
    Err(refusal(format!("`{}` is not a known macro", text.to_ascii_lowercase()), help))
}

fn fields(text: &str) -> Result<[&str; 5], Problem> {
    if text.starts_with("CRON_TZ=") || text.starts_with("TZ=") {
        return Err(refusal("begins with a zone", "name the zone in `timezone` instead"));
    }
    text.split(' ').collect::<Vec<_>>().try_into().map_err(|fields: Vec<&str>| {
        let help = match fields.len() {
            6.. if text.contains(", ") || text.contains(" ,") => "take out the spaces around commas".into(),
            6 | 7 => format!("there is no field for seconds or years: {FIELDS}; for seconds, use `interval_start`"),
            _ => FIELDS.into(),
        };
        let plural = if fields.len() == 1 { "" } else { "s" };
        refusal(format!("has {} field{plural}, and needs five", fields.len()), help)
    })
}
