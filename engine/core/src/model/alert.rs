//! The `alert` setting, of a workflow or of the site.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::check_name;
use crate::base::time::Millis;
use crate::base::words::words;
use crate::source::{Findings, Report, Setting, Source};

const LATE_AFTER: Millis = Millis::seconds(30 * 60);

words! {
    /// What an alert can be raised for.
    Incident {
        Failed = "failed",
        Missed = "missed",
        Late = "late",
    }
}

/// The default is `off`, which raises none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Alert {
    pub workflow: String,
    pub on: Vec<Incident>,
    /// Given exactly if `on` has `late`.
    pub late_after: Option<Millis>,
}

impl Alert {
    pub fn is_off(&self) -> bool {
        self.on.is_empty()
    }

    pub(crate) fn read(setting: Setting<'_>, findings: &mut Findings) -> Option<Self> {
        let usual = vec![Incident::Failed, Incident::Missed];
        if let Some(text) = setting.tree.as_text() {
            let is_off = ["off", "none", "false"].iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
            let named = |findings| Some(Self { workflow: target(setting, findings)?, on: usual, late_after: None });
            return if is_off { Some(Self::default()) } else { named(findings) };
        }
        let fields = setting.fields(&["workflow", "on", "late_after"], findings);
        let late_after = fields.get("late_after").and_then(|length| length.duration(findings));
        let choices: Vec<_> = Incident::ALL.iter().map(|incident| (incident.word(), *incident)).collect();
        let on: Vec<_> = match fields.get("on") {
            Some(on) => on.one_or_more(findings).iter().filter_map(|item| item.choice(&choices, findings)).collect(),
            None => usual.into_iter().chain(late_after.map(|_| Incident::Late)).collect(),
        };
        let minds_lateness = on.contains(&Incident::Late);
        if late_after.is_some() && !minds_lateness {
            findings.error(fields.span_of("late_after"), "`late_after` has no effect").help("add `late` to `on`");
        }
        let workflow = target(fields.require("workflow", findings)?, findings)?;
        Some(Self { workflow, on, late_after: minds_lateness.then(|| late_after.unwrap_or(LATE_AFTER)) })
    }

    /// Reads what would follow `alert:` in a file.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut findings = Findings::default();
        let tree = crate::source::yaml::parse(text, &mut findings);
        let alert =
            tree.and_then(|tree| Self::read(Setting { name: "alert", key: tree.span, tree: &tree }, &mut findings));
        let source = Source { name: "alert".into(), path: "".into(), text: text.into(), is_file: false };
        match Report::new(&source, findings).located().next() {
            Some(first) => Err(first.help.iter().fold(first.message, |said, help| format!("{said}; {help}"))),
            None => Ok(alert.unwrap_or_default()),
        }
    }
}

fn target(setting: Setting<'_>, findings: &mut Findings) -> Option<String> {
    let id = setting.text(findings)?.trim();
    if check_name(id).is_ok() { Some(id.into()) } else { setting.refuse("the id of a workflow", findings) }
}

/// As [`parse`](Alert::parse) reads it.
impl fmt::Display for Alert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_off() {
            return f.write_str("off");
        }
        let on: Vec<_> = self.on.iter().map(|incident| incident.word()).collect();
        let late_after = self.late_after.map(|length| format!(", late_after: {length}")).unwrap_or_default();
        write!(f, "{{workflow: '{}', on: [{}]{late_after}}}", self.workflow, on.join(", "))
    }
}
