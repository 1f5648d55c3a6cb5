//! A YAML workflow's `nodes` and `flows`.

use crate::base::limits;
use crate::base::time::Millis;
use crate::extend::{Draft, DraftAction, DraftFlow, DraftNode, DraftTrigger, Registry};
use crate::model::{Backoff, Condition, EVENT_START, NodeOptions, PLAIN_START, Retry, check_name};
use crate::source::{Fields, Findings, Setting, Shape, Spanned};

const KEYS: [&str; 6] = ["type", "label", "config", "timeout", "retry", "runs_on"];

fn misplaced(_key: &str) -> Option<String> {
    Some(format!("the settings of a node's type go under `config`; accepted here: `{}`", KEYS.join("`, `")))
}

pub fn read(
    draft: &mut Draft,
    nodes: Setting<'_>,
    flows: Option<Setting<'_>>,
    registry: &Registry,
    findings: &mut Findings,
) {
    let types = registry.node_types();
    // A node whose type is not known may be the start, so its lack is not worth a second error.
    let mut all_are_known = matches!(nodes.tree.shape, Shape::Map(_));
    if matches!(nodes.tree.shape, Shape::List(_)) {
        let help = "write each node under its id, with no `-`: `n_start: {type: start}`";
        return findings.error(nodes.key, "`nodes` is a mapping, not a list").help(help);
    }
    for node in nodes.entries(findings) {
        let id = Spanned::new(node.name, node.key);
        if let Err(help) = check_name(node.name) {
            findings.error(node.key, format!("`{}` cannot be a node's id", node.name)).help(help);
        }
        let fields = node.fields_or(&KEYS, misplaced, findings);
        let kind = fields.require("type", findings).and_then(|kind| kind.spanned(findings));
        all_are_known &= kind.as_ref().is_some_and(|kind| types.contains(&kind.value.as_str()));
        let config = match (&kind, fields.get("config")) {
            (Some(_), Some(config)) => config.tree.clone(),
            _ => Default::default(),
        };
        let kind = kind.unwrap_or_else(|| Spanned::new("wait", node.key));
        let options = options(&fields, &kind.value, registry, findings);
        if !registry.is_start(&kind.value) {
            draft.nodes.push(DraftNode { id, action: DraftAction::Typed { kind, config }, options });
            continue;
        }
        if let Some(first) = draft.triggers.first() {
            let help = format!("a YAML workflow has one, and `{}` is it", first.id.value);
            findings.error(kind.span, "this is a second start node").help(help);
        } else if flows.is_none() && !draft.nodes.is_empty() {
            findings
                .error(node.key, "the start node must come first")
                .help("without `flows`, nodes run in the order written");
        }
        draft.triggers.push(DraftTrigger { id, kind, config });
    }
    if draft.triggers.is_empty() && all_are_known {
        let starts: Vec<_> = registry.plugins().map(|(id, _)| id).chain([PLAIN_START, EVENT_START]).collect();
        findings.error(nodes.key, "there is no start node").help(format!("add one of type `{}`", starts.join("`, `")));
    }
    if draft.triggers.is_empty() {
        // Templates may name the slot variable of the start node that was not recognised.
        draft.variables.extend(draft.nodes.iter().filter_map(slot_variable).map(|name| (name, "".into())));
    }
    let before = findings.errors();
    let flows = if draft.triggers.is_empty() { None } else { flows };
    draft.flows = match flows.map(|flows| written_flows(flows, draft, findings)) {
        Some(flows) if findings.errors() == before => flows,
        _ => in_sequence(draft),
    };
}

fn slot_variable(node: &DraftNode) -> Option<String> {
    let DraftAction::Typed { config, .. } = &node.action else { return None };
    Some(config.to_json().get("slot_variable")?.as_str()?.into())
}

fn options(fields: &Fields<'_>, kind: &str, registry: &Registry, findings: &mut Findings) -> NodeOptions {
    let is_idle = registry.step(kind).is_none() && registry.node_types().contains(&kind);
    let mut get = |key: &str, applies: bool| {
        let setting = fields.get(key)?;
        if !applies {
            findings.error(setting.key, format!("`{key}` does not apply to `{kind}` nodes")).help("remove it");
        }
        applies.then_some(setting)
    };
    let timeout = get("timeout", !is_idle || kind == "wait");
    let retry = get("retry", !is_idle);
    let runs_on = get("runs_on", !is_idle);
    NodeOptions {
        runs_on: runs_on.and_then(|label| server_label(label, findings)),
        label: fields.get("label").and_then(|label| label.text(findings)).map(String::from),
        timeout: timeout.and_then(|timeout| timeout.duration(findings)),
        retry: retry.and_then(|retry| read_retry(retry, findings)),
        ..NodeOptions::default()
    }
}

/// A `runs_on`.
pub fn server_label(setting: Setting<'_>, findings: &mut Findings) -> Option<String> {
    let label = setting.text(findings)?.trim();
    if let Err(help) = check_name(label) {
        findings.error(setting.span(), format!("`{label}` cannot be a server's label or name")).help(help);
    }
    Some(label.into())
}

fn read_retry(retry: Setting<'_>, findings: &mut Findings) -> Option<Retry> {
    if retry.tree.as_text().is_some() {
        return retry.refuse("a mapping, such as `{attempts: 3, delay: 30s}`", findings);
    }
    let fields = retry.fields(&["attempts", "delay", "backoff", "max_delay"], findings);
    let attempts =
        fields.require("attempts", findings).and_then(|attempts| attempts.integer(1..=limits::ATTEMPTS, findings));
    let delay = fields.get("delay").and_then(|delay| delay.duration(findings)).unwrap_or(Millis::seconds(1));
    let backoffs = [("fixed", Backoff::Fixed), ("exponential", Backoff::Exponential)];
    let backoff =
        fields.get("backoff").and_then(|backoff| backoff.choice(&backoffs, findings)).unwrap_or(Backoff::Fixed);
    let max_delay = fields.get("max_delay").and_then(|most| most.duration(findings));
    if max_delay.is_some_and(|most| most < delay) {
        findings.error(fields.span_of("max_delay"), "`max_delay` must not be less than `delay`");
    }
    let max_delay = max_delay.unwrap_or(delay.max(Millis::seconds(3600)));
    Some(Retry { attempts: attempts?.try_into().ok()?, delay, backoff, max_delay })
}

fn written_flows(flows: Setting<'_>, draft: &Draft, findings: &mut Findings) -> Vec<DraftFlow> {
    let is_start = |id: &Spanned<String>| draft.triggers.iter().any(|trigger| trigger.id.value == id.value);
    let items = flows.items(findings);
    let flow = |item: Setting<'_>| {
        let fields = Setting { name: "a flow", ..item }.fields(&["from", "to", "when"], findings);
        let [from, to] = ["from", "to"].map(|key| fields.require(key, findings).and_then(|id| id.spanned(findings)));
        let when = fields.get("when").and_then(|when| when.spanned(findings));
        let when = when.map(|when| Spanned::new(Condition::Expression(when.value), when.span));
        Some(DraftFlow { from: Some(from?).filter(|from| !is_start(from)), to: to?, when })
    };
    items.into_iter().filter_map(flow).collect()
}

fn in_sequence(draft: &Draft) -> Vec<DraftFlow> {
    let ids = || draft.nodes.iter().map(|node| node.id.clone());
    std::iter::once(None)
        .chain(ids().map(Some))
        .zip(ids())
        .map(|(from, to)| DraftFlow { from, to, when: None })
        .collect()
}
