//! `import`: reads another scheduler's files, has each job's workflow checked, and writes the files.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use downbeat_core::Error;
use downbeat_core::base::limits;
use downbeat_core::source::{Findings, Located, Report, Source};
use serde_json::json;

use super::Session;
use crate::cli::args::Import;
use crate::cli::table::table;
use crate::cli::{CommandResult, Failure};
use crate::import::crontab::{self, Daemon, Layout};
use crate::import::{Account, systemd};
use crate::process::stderr::print_report;

const MAX_LINES: usize = 5000;

/// A workflow that is to be written.
struct Draft {
    /// Where it comes from: a line's number, or a timer's file.
    origin: serde_json::Value,
    id: String,
    path: PathBuf,
    yaml: String,
}

impl Draft {
    fn new(origin: impl Into<serde_json::Value>, id: String, yaml: String, folder: &Path) -> Self {
        Self { origin: origin.into(), path: folder.join(format!("{id}.yaml")), id, yaml }
    }
}

impl Session {
    pub async fn import(&self, import: Import) -> CommandResult {
        match import {
            Import::Crontab { system: true, from: Daemon::Supercronic | Daemon::BusyBox, .. } => {
                Err(Error::Invalid("the entries of that cron name no user; leave out `--system`".into()).into())
            }
            Import::Crontab { file, system, from, out } => {
                let layout = if system { Layout::System } else { Layout::User };
                self.import_crontab(&read_crontab(file)?, from, layout, &out).await
            }
            Import::Systemd { units, out } => self.import_systemd(units, &out).await,
        }
    }

    async fn import_crontab(&self, source: &Source, daemon: Daemon, layout: Layout, folder: &Path) -> CommandResult {
        if source.text.lines().count() > MAX_LINES {
            return Err(
                Error::Invalid(format!("the crontab has more than {MAX_LINES} lines; import it in parts")).into()
            );
        }
        let mut findings = Findings::default();
        let mut spans = Vec::new();
        let mut drafts = Vec::new();
        for job in crontab::read(&source.text, daemon, layout, &account(), &mut findings) {
            spans.push(job.span);
            drafts.push(Draft::new(source.position(job.span.start).0, job.id, job.yaml, folder));
        }
        let refuse = |at: usize, mistake: Located| {
            findings.error(spans[at], format!("not imported: {}", mistake.message)).help = mistake.help;
        };
        let valid = self.valid(drafts, refuse).await?;
        write(&valid, folder)?;
        self.tell_imported("line", &valid, &[Report::whole(source, findings)], "No entry was imported.")
    }

    async fn import_systemd(&self, units: Vec<PathBuf>, folder: &Path) -> CommandResult {
        let is_a = |unit: &PathBuf, kind: &str| unit.extension().is_some_and(|ending| ending == kind);
        let (timers, services): (Vec<_>, Vec<_>) = units.into_iter().partition(|unit| is_a(unit, "timer"));
        if let Some(other) = services.iter().find(|unit| timers.is_empty() || !is_a(unit, "service")) {
            let message = format!("{} is no timer; name a file that ends in `.timer`", other.display());
            return Err(Error::Invalid(message).into());
        }
        let account = account();
        let mut files = systemd::Files::default();
        let mut unread = Vec::new();
        let mut places = Vec::new();
        let mut drafts: Vec<Draft> = Vec::new();
        for timer in &timers {
            match systemd::read(timer, &services, &account, &mut files) {
                Ok(Some(job)) if drafts.iter().any(|earlier| earlier.id == job.id) => files
                    .error(job.place, format!("not imported: an earlier timer also gives the id `{}`", job.id))
                    .help("rename one of them"),
                Ok(Some(job)) => {
                    places.push(job.place);
                    drafts.push(Draft::new(timer.display().to_string(), job.id, job.yaml, folder));
                }
                Ok(None) => {}
                Err(report) => unread.push(report),
            }
        }
        let refuse = |at: usize, mistake: Located| {
            files.error(places[at], format!("not imported: {}", mistake.message)).help = mistake.help;
        };
        let valid = self.valid(drafts, refuse).await?;
        write(&valid, folder)?;
        let reports: Vec<_> = unread.into_iter().chain(files.into_reports()).collect();
        self.tell_imported("timer", &valid, &reports, "No timer was imported.")
    }

    /// The drafts that pass the check. `refuse` gets the index and the first mistake of each other one.
    async fn valid(&self, drafts: Vec<Draft>, mut refuse: impl FnMut(usize, Located)) -> CommandResult<Vec<Draft>> {
        let sources = drafts.iter().map(|draft| Source::decode(&draft.path, draft.yaml.as_bytes())).collect();
        let checked = self.engine.check(sources, None).await?;
        let mut valid = Vec::new();
        for (at, (draft, checked)) in drafts.into_iter().zip(checked).enumerate() {
            match checked.err().and_then(|report| report.located().next()) {
                Some(mistake) => refuse(at, mistake),
                None => valid.push(draft),
            }
        }
        Ok(valid)
    }

    /// `origin` names the column of the drafts' origins.
    fn tell_imported(&self, origin: &str, written: &[Draft], reports: &[Report], if_none: &str) -> CommandResult {
        reports.iter().filter(|report| !report.findings.is_empty()).for_each(print_report);
        let file = |draft: &Draft| draft.path.display().to_string();
        let workflows: Vec<_> =
            written.iter().map(|draft| json!({origin: draft.origin, "id": draft.id, "file": file(draft)})).collect();
        let findings: Vec<_> = reports.iter().flat_map(Report::located).collect();
        self.output.answer(&json!({"workflows": workflows, "findings": findings}), |_| {
            let row = |draft: &Draft| {
                let origin = draft.origin.as_str().map_or_else(|| draft.origin.to_string(), String::from);
                [origin, draft.id.clone(), file(draft)]
            };
            table([origin.to_uppercase().as_str(), "ID", "FILE"], written.iter().map(row), if_none)
        })?;
        if reports.iter().any(Report::has_errors) { Err(Failure::Reported) } else { Ok(()) }
    }
}

fn account() -> Account {
    let name = Command::new("id").arg("-un").output().map(|it| String::from_utf8_lossy(&it.stdout).trim().into());
    Account { name: name.unwrap_or_default(), home: std::env::var("HOME").ok() }
}

/// Writes none if one would replace a file with other content.
fn write(drafts: &[Draft], folder: &Path) -> CommandResult {
    let is_taken = |draft: &&Draft| std::fs::read(&draft.path).is_ok_and(|there| there != draft.yaml.as_bytes());
    if let Some(taken) = drafts.iter().find(is_taken) {
        let path = taken.path.display();
        let message = format!("{path} is already there, so nothing was written; name an empty folder with `--out`");
        return Err(Error::Conflict(message).into());
    }
    for draft in drafts {
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&draft.path, &draft.yaml));
        written.map_err(|error| Error::Invalid(format!("{} cannot be written: {error}", draft.path.display())))?;
    }
    Ok(())
}

fn read_crontab(file: Option<PathBuf>) -> CommandResult<Source> {
    let stdin = std::io::stdin();
    let source = match file {
        Some(file) if file != Path::new("-") => Source::read(&file),
        None if stdin.is_terminal() => {
            let listed = Command::new("crontab").arg("-l").output().ok().filter(|it| it.status.success());
            let listed = listed.ok_or_else(|| Error::Missing("`crontab -l` gives no crontab; name a file".into()))?;
            Source::decode(Path::new("crontab"), &listed.stdout)
        }
        _ => {
            let mut bytes = Vec::new();
            stdin.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            Source::decode(Path::new("crontab"), &bytes)
        }
    };
    Ok(source.map_err(|report| Error::Files(vec![report]))?)
}
