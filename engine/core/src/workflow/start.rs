//! A start node's settings. The core takes out those that every start type shares, and the plugin gets the rest.

use downbeat_plugin_api::Problem;
use downbeat_plugin_api::host::{Declared, ParseError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check::{Context, check_variable_name};
use super::{Data, DraftTrigger, Trigger, is_default};
use crate::registry::Plugin;
use crate::source::{Fields, Findings, Setting, Severity};
use crate::time::Millis;
use crate::zones::Zones;

/// The start type that has no slots.
pub const PLAIN_START: &str = "start";

const SHARED: [&str; 5] = ["timezone", "slot_variable", "unique", "on_missed", "grace"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnMissed {
    #[default]
    RunOnce,
    Skip,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    #[serde(rename = "type")]
    pub kind: String,
    /// The start type's own settings, without defaults.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Data,
    /// `None` follows the site's.
    #[serde(skip_serializing_if = "is_default")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub slot_variable: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub unique: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub on_missed: OnMissed,
    /// `None` is unlimited.
    #[serde(skip_serializing_if = "is_default")]
    pub grace: Option<Millis>,
}

impl Start {
    pub fn has_slots(&self) -> bool {
        self.kind != PLAIN_START
    }

    pub fn zone<'a>(&'a self, site: &'a str) -> &'a str {
        self.timezone.as_deref().unwrap_or(site)
    }
}

/// Gives the trigger, and whether it has a slot ahead. One with errors still gives its slot variable to later checks.
pub(super) fn check(draft: &DraftTrigger, context: &Context<'_>, findings: &mut Findings) -> (Trigger, bool) {
    let config = Setting { name: "config", key: draft.kind.span, tree: &draft.config };
    let start = Start { kind: draft.kind.value.clone(), ..Start::default() };
    let mut trigger = Trigger { id: draft.id.value.clone(), start, text: "Start".into() };
    let mut has_slot_ahead = true;
    match context.registry.plugin(&draft.kind.value) {
        Some(plugin) => has_slot_ahead = check_scheduled(&mut trigger, plugin, config, context, findings),
        None if !trigger.start.has_slots() => drop(config.fields(&[], findings)),
        None => {
            let kind = &draft.kind.value;
            findings
                .error(draft.kind.span, format!("start type `{kind}` is not in this build"))
                .help(context.registry.how_to_get(kind));
            let named =
                config.entries(&mut Findings::default()).into_iter().find(|entry| entry.name == "slot_variable");
            trigger.start.slot_variable = named.and_then(|entry| entry.tree.as_text()).map(String::from);
        }
    }
    (trigger, has_slot_ahead)
}

fn check_scheduled(
    trigger: &mut Trigger,
    plugin: &Plugin,
    config: Setting<'_>,
    context: &Context<'_>,
    findings: &mut Findings,
) -> bool {
    let declared = &plugin.start_type.declaration.fields;
    let mut known: Vec<_> = declared.iter().map(|field| field.name.as_str()).collect();
    // A plugin that already had a field of a shared setting's name keeps it.
    let shared: Vec<_> = SHARED.into_iter().filter(|name| !known.contains(name)).collect();
    known.extend(&shared);
    let fields = config.fields(&known, findings);
    let given = |name| {
        let is_blank = |setting: &Setting<'_>| setting.tree.as_text().is_some_and(|text| text.trim().is_empty());
        fields.get(name).filter(|setting| shared.contains(&name) && !is_blank(setting))
    };
    let start = &mut trigger.start;
    read_shared(start, given, context, findings);
    let Some(values) = read_own(start, declared, &fields, findings) else { return true };

    let zone = start.timezone.as_deref().and_then(|name| context.registry.zones.get(name));
    let parsed = plugin.start_type.parse(&values, zone.as_ref().unwrap_or(context.site_zone), context.now.0);
    match parsed.and_then(|schedule| Ok((schedule.describe()?, schedule.next_slot(context.now.0)?))) {
        Ok((description, next_slot)) => {
            description.warnings.into_iter().for_each(|warning| tell(Severity::Warning, warning, &fields, findings));
            let summary = description.summary.unwrap_or_else(|| summary(&start.settings));
            let colon = if summary.is_empty() { "" } else { ": " };
            trigger.text = format!("Start ({}{colon}{summary})", start.kind);
            return next_slot.is_some();
        }
        Err(ParseError::Problem(problem)) => tell(Severity::Error, problem, &fields, findings),
        Err(ParseError::Fault(fault)) => {
            findings.error(config.key, plugin.blame(&fault)).help("this is a fault in the plugin")
        }
    }
    true
}

fn read_shared<'a>(
    start: &mut Start,
    given: impl Fn(&'static str) -> Option<Setting<'a>>,
    context: &Context<'_>,
    findings: &mut Findings,
) {
    if let Some(name) = given("timezone").and_then(|setting| setting.spanned(findings)) {
        start.timezone = context.registry.zones.get(&name.value).map(|zone| zone.name().into());
        if start.timezone.is_none() {
            findings.error(name.span, format!("unknown timezone `{}`", name.value)).help(Zones::hint(&name.value));
        }
    }
    if let Some(name) = given("slot_variable").and_then(|setting| setting.spanned(findings)) {
        let variable = name.value.trim();
        check_variable_name(variable, name.span, context.constants, findings);
        start.slot_variable = Some(variable.into());
    }
    start.unique = given("unique").and_then(|setting| setting.boolean(findings)).unwrap_or_default();
    let policies = [("run-once", OnMissed::RunOnce), ("skip", OnMissed::Skip), ("all", OnMissed::All)];
    start.on_missed = given("on_missed").and_then(|setting| setting.choice(&policies, findings)).unwrap_or_default();
    start.grace = match given("grace") {
        Some(setting) if setting.tree.as_text().is_some_and(|text| text.eq_ignore_ascii_case("unlimited")) => None,
        Some(setting) => setting.duration(findings),
        None => (start.on_missed == OnMissed::Skip).then_some(Millis::seconds(600)),
    };
}

/// Gives the values for the plugin, defaults included, if all of them fit their fields.
fn read_own(start: &mut Start, declared: &[Declared], fields: &Fields<'_>, findings: &mut Findings) -> Option<Data> {
    let mut values = Some(Data::new());
    for field in declared {
        let written = fields.get(&field.name).map(|setting| setting.tree.to_written());
        match field.accept(written.as_ref()) {
            Ok(None) => {}
            Ok(Some(value)) => {
                if written.is_some() {
                    start.settings.insert(field.name.clone(), value.clone());
                }
                values.iter_mut().for_each(|values| drop(values.insert(field.name.clone(), value.clone())));
            }
            Err(problem) => {
                values = None;
                if !fields.is_mistyped(&field.name) {
                    tell(Severity::Error, problem, fields, findings);
                }
            }
        }
    }
    values
}

fn tell(severity: Severity, problem: Problem, fields: &Fields<'_>, findings: &mut Findings) {
    let message = format!("`{}`: {}", problem.field, problem.message);
    findings.add(severity, fields.span_of(&problem.field), message).help = problem.help;
}

fn summary(settings: &Data) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    settings.iter().map(|(name, value)| format!("{name}={}", text(value))).collect::<Vec<_>>().join(", ")
}
