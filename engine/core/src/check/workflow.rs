//! Turns a source into a workflow, or into everything that is wrong with it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use downbeat_plugin_api::Zone;

use super::defaults::{Defaults, DefaultsCache};
use super::{Yaml, links, nodes, start};
use crate::base::limits;
use crate::base::time::Time;
use crate::extend::step::RESERVED_NAMES;
use crate::extend::{Draft, DraftNode, Registry};
use crate::model::{AFTER_START, Data, Inputs, Trigger, Workflow, check_name};
use crate::source::{
    AttachedFile, Attachment, Content, FileCache, Findings, Included, NamedFiles, Report, Setting, Shape, Source, Span,
    Spanned,
};

/// A workflow that can be saved.
#[derive(Clone, Debug)]
pub struct Checked {
    pub workflow: Workflow,
    pub source: Source,
    pub warnings: Findings,
    pub id_span: Span,
    /// The workflow that its own `alert` names.
    pub alerted: Option<Spanned<String>>,
    /// The triggers that have no slot ahead, and where each stands.
    pub ended: Vec<Spanned<String>>,
    /// The other files that it read, each once.
    pub attached: Vec<AttachedFile>,
    pub start_defaults: StartDefaults,
    /// Of the nodes that name other workflows or pools, by id.
    pub(super) places: HashMap<String, Span>,
}

impl Checked {
    pub fn attached_on_disk(&self) -> Vec<Attachment> {
        self.attached.iter().filter_map(AttachedFile::on_disk).collect()
    }

    /// A report of one more error about this file.
    pub fn refuse(&self, span: Span, message: String, help: &str) -> Report {
        let mut findings = Findings::default();
        findings.error(span, message).help(help);
        Report::new(&self.source, findings)
    }
}

/// What a workflow's defaults give to a schedule that has none of its own.
#[derive(Clone, Debug, serde::Serialize)]
pub struct StartDefaults {
    pub timezone: Option<String>,
    /// As JSON.
    pub working_days: Option<String>,
}

/// What a source turns out to be.
pub(crate) enum Examined {
    Workflow(Box<Checked>),
    /// A file that workflows name, and that is none itself.
    Shared {
        warnings: Report,
        holds: &'static str,
    },
}

impl Examined {
    pub fn workflow(&self) -> Option<&Checked> {
        match self {
            Self::Workflow(checked) => Some(checked),
            Self::Shared { .. } => None,
        }
    }

    /// For a caller that can do nothing with any other file.
    pub fn into_workflow(self) -> Result<Checked, Report> {
        match self {
            Self::Workflow(checked) => Ok(*checked),
            Self::Shared { warnings, holds } => {
                Err(Report::about(Path::new(&warnings.file), format!("holds only {holds}, so it is no workflow")))
            }
        }
    }
}

/// What the sources of one check share, so that a file which many of them name is read and parsed once.
#[derive(Default)]
pub(crate) struct CheckCache {
    files: Arc<FileCache>,
    defaults: DefaultsCache,
}

pub(super) struct Context<'a> {
    pub registry: &'a Registry,
    pub site_zone: &'a Zone,
    pub now: Time,
    pub draft: &'a Draft,
    pub source: &'a Source,
    pub defaults: &'a Defaults,
}

impl Context<'_> {
    /// Reads a file that the source names, and notes that it went into the workflow.
    pub fn attach(&self, relative: &Path) -> std::io::Result<Content> {
        self.source.read_named(relative)
    }

    /// The way from the source's folder to that of the file in which the span lies.
    pub fn folder_of(&self, span: Span) -> &Path {
        let file = if span.is_included() { defaults_path(self.draft) } else { None };
        file.and_then(Path::parent).unwrap_or(Path::new(""))
    }
}

pub fn check(source: Source, registry: &Registry, site_zone: &Zone, now: Time) -> Result<Checked, Report> {
    examine(source, registry, site_zone, now, &CheckCache::default())?.into_workflow()
}

/// As [`check`], for one of many sources, some of which may be files of defaults.
pub(crate) fn examine(
    mut source: Source,
    registry: &Registry,
    site_zone: &Zone,
    now: Time,
    cache: &CheckCache,
) -> Result<Examined, Report> {
    source.named = Arc::new(NamedFiles::new(cache.files.clone()));
    let mut findings = Findings::default();
    // A file that is named outright is read whatever its ending.
    let format = registry.format_of(&source.name).unwrap_or(&Yaml);
    let draft = format.read(&source, registry, &mut findings).filter(|draft| within_limits(draft, &mut findings));
    let Some(mut draft) = draft else { return Err(refusal(&mut source, findings)) };

    let defaults = read_defaults(&draft, &mut source, cache, registry, &mut findings);
    defaults.fill_in(&mut draft, registry, &mut findings);
    let context = Context { registry, site_zone, now, draft: &draft, source: &source, defaults: &defaults };
    if source.included.is_none() {
        defaults.check_alone(&context, &mut findings);
    }
    let built = if draft.is_defaults_file { None } else { Some(build(format.name(), &context, &mut findings)) };
    if findings.errors() > 0 {
        return Err(refusal(&mut source, findings));
    }
    if draft.is_definition_file {
        return Ok(Examined::Shared { warnings: Report::new(&source, findings), holds: "a reusable definition" });
    }
    let Some((workflow, ended)) = built else {
        return Ok(Examined::Shared { warnings: Report::new(&source, findings), holds: "`defaults`" });
    };

    let attached = source.take_named().read;
    let places = places(&draft);
    let alert = draft.alert.filter(|alert| !alert.value.is_off() && alert.value.notify.is_none());
    let checked = Checked {
        workflow: workflow.shrunk(),
        source,
        warnings: findings,
        id_span: draft.id.span,
        alerted: alert.map(|alert| Spanned::new(alert.value.workflow, alert.span)),
        ended,
        attached,
        start_defaults: StartDefaults {
            timezone: defaults.zone.as_ref().map(|zone| zone.name().into()),
            working_days: defaults.working_days.as_ref().map(|days| days.value.to_json().to_string()),
        },
        places,
    };
    let circles = links::Links::among([&checked.workflow]).circles(&checked);
    if circles.is_empty() {
        Ok(Examined::Workflow(Box::new(checked)))
    } else {
        Err(Report::new(&checked.source, circles))
    }
}

fn refusal(source: &mut Source, findings: Findings) -> Report {
    let mut report = Report::new(source, findings);
    report.named = source.take_named().paths;
    report
}

fn defaults_path(draft: &Draft) -> Option<&Path> {
    Some(Path::new(draft.defaults.as_ref()?.value.as_text()?.trim()))
}

/// If they stand in another file, the source includes that from now on.
fn read_defaults(
    draft: &Draft,
    source: &mut Source,
    cache: &CheckCache,
    registry: &Registry,
    findings: &mut Findings,
) -> Arc<Defaults> {
    let Some(written) = &draft.defaults else { return Arc::default() };
    let setting = Setting { name: "defaults", key: written.span, tree: &written.value };
    if matches!(setting.tree.shape, Shape::List(_)) || setting.is_blank() {
        return setting.refuse("a mapping, or the path of one file", findings).unwrap_or_default();
    }
    let Some(path) = defaults_path(draft) else { return Arc::new(Defaults::read(setting, registry, findings)) };
    match source.read_named(path) {
        Ok(content) => {
            let name = source.name_of(path);
            let file = cache.defaults.read(&content, registry);
            source.included = Some(Included { name: name.display().to_string(), text: file.text.clone() });
            findings.extend(&file.findings);
            file.defaults.clone()
        }
        Err(error) => {
            findings
                .error(setting.span(), format!("`{}` cannot be read: {error}", path.display()))
                .help("name a file whose only key is `defaults`; a relative path starts at this file's folder");
            Arc::default()
        }
    }
}

/// Gives the triggers that have no slot ahead too.
fn build(format: &str, context: &Context<'_>, findings: &mut Findings) -> (Workflow, Vec<Spanned<String>>) {
    let Context { draft, source, registry, .. } = *context;
    for (what, name) in [("a workflow's id", Some(&draft.id)), ("a tenant", draft.tenant.as_ref())] {
        if let Some((name, Err(help))) = name.map(|name| (name, check_name(&name.value))) {
            findings.error(name.span, format!("`{}` cannot be {what}", name.value)).help(help);
        }
    }
    if let Some(alert) = draft.alert.as_ref().filter(|alert| alert.value.workflow == draft.id.value) {
        findings.error(alert.span, "a workflow cannot be its own alert").help("name another workflow");
    }
    let mut triggers = Vec::new();
    let mut ended = Vec::new();
    let mut seen = HashSet::new();
    for trigger in &draft.triggers {
        if !seen.insert(&trigger.id.value) {
            findings.error(trigger.id.span, format!("the id `{}` is used twice", trigger.id.value));
        }
        let (checked, has_slot_ahead) = start::check(trigger, context, findings);
        ended.extend((!has_slot_ahead).then(|| Spanned::new(&trigger.id.value, trigger.kind.span)));
        triggers.push(checked);
    }
    let mut workflow = Workflow {
        id: draft.id.value.clone(),
        format: format.into(),
        label: draft.label.clone(),
        description: draft.description.clone(),
        tenant: draft.tenant.as_ref().map(|tenant| tenant.value.clone()),
        tags: draft.tags.value.clone(),
        enabled: draft.enabled,
        variables: draft.variables.clone(),
        constants: draft.constants.clone(),
        inputs: Inputs(draft.inputs.iter().map(|input| input.value.clone()).collect()),
        pools: draft.pools.value.clone(),
        concurrency: draft.concurrency,
        timeout: draft.timeout,
        alert: draft.alert.as_ref().map(|alert| alert.value.clone()),
        pause_after: draft.pause_after,
        runs_on: draft.runs_on.clone(),
        default_timezone: None,
        names_previous: false,
        triggers,
        nodes: Vec::new(),
        parallels: draft.parallels.clone(),
    };
    if workflow.triggers.iter().any(|trigger| trigger.start.timezone.is_none()) {
        workflow.default_timezone = context.defaults.zone.as_ref().map(|zone| zone.name().into());
    }
    start::check_together(&mut workflow, &draft.triggers, findings);
    check_inputs(&workflow, draft, findings);
    nodes::check(&mut workflow, draft, source, registry, findings);
    (workflow, ended)
}

pub(super) fn check_variable_name(name: &str, span: Span, constants: &Data, findings: &mut Findings) {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || name.len() > limits::NAME_BYTES || !name.starts_with(|c: char| !c.is_ascii_digit()) {
        let help = "a template could not name it; use letters from a to z, digits and `_`, and no digit first";
        findings.error(span, format!("`{name}` cannot be the name of a variable")).help(help);
    } else if RESERVED_NAMES.contains(&name) {
        findings
            .error(span, format!("the name `{name}` is reserved"))
            .help("templates already have it; choose another");
    } else if constants.contains_key(name) {
        findings.error(span, format!("`{name}` is already a constant")).help("choose another name");
    }
}

fn within_limits(draft: &Draft, findings: &mut Findings) -> bool {
    let past = [
        ("triggers", limits::TRIGGERS, draft.triggers.get(limits::TRIGGERS).map(|trigger| trigger.id.span)),
        ("steps", limits::NODES, draft.nodes.get(limits::NODES).map(|node| node.id.span)),
        ("flows", limits::FLOWS, draft.flows.get(limits::FLOWS).map(|flow| flow.to.span)),
    ];
    let first = past.into_iter().find_map(|(what, most, span)| Some((what, most, span?)));
    if let Some((what, most, span)) = first {
        findings.error(span, format!("a workflow can have at most {most} {what}")).help("split it into several");
    }
    first.is_none()
}

/// A slot brings no data but its slot variable, and what its start type adds.
fn check_inputs(workflow: &Workflow, draft: &Draft, findings: &mut Findings) {
    for Spanned { value: input, span } in &draft.inputs {
        let name = &input.name;
        if workflow.variables.contains_key(name) || workflow.constants.contains_key(name) {
            findings.error(*span, format!("`{name}` is already a variable or a constant")).help("keep one of them");
        }
        let cannot_give = |Trigger { start, start_data, .. }: &Trigger| {
            start.has_slots() && start.slot_variable.as_ref() != Some(name) && !start_data.contains(name)
        };
        if input.is_needed() && workflow.triggers.iter().any(cannot_give) {
            findings
                .error(*span, format!("a schedule cannot give the required input `{name}`"))
                .help("give it a `default`");
        }
    }
}

/// The nodes that other workflows have a bearing on. The workflow's own `pool` is under the empty id.
fn places(draft: &Draft) -> HashMap<String, Span> {
    let is_linked =
        |node: &&DraftNode| node.is_of_type("call") || node.is_of_type("wait") || !node.options.pools.is_empty();
    let nodes = draft.nodes.iter().filter(is_linked).map(|node| (node.id.value.clone(), node.id.span));
    let own = if draft.pools.value.is_empty() { None } else { Some((String::new(), draft.pools.span)) };
    let followers = draft.triggers.iter().filter(|trigger| trigger.kind.value == AFTER_START);
    nodes.chain(followers.map(|trigger| (trigger.id.value.clone(), trigger.id.span))).chain(own).collect()
}
