//! The ids in `<steps>`, and which of them a reference may name.

use std::collections::{HashMap, HashSet};

use downbeat_core::source::{Findings, Spanned, suggest};

use crate::attribute::Attribute;
use crate::formula::Reference;
use crate::markup::Element;

#[derive(Clone, Copy)]
enum Kind {
    Value,
    Parallel,
    /// It is reported already, so a reference to it is not.
    Refused,
}

#[derive(Default)]
pub struct Names {
    /// Every id that is written, also further down the file.
    all: HashMap<String, Kind>,
    declared: HashSet<String>,
    /// The steps that are sure to have given a value by now.
    earlier: Vec<String>,
    unnamed: usize,
}

impl Names {
    pub fn new(steps: &Element<'_>) -> Self {
        let mut names = Self::default();
        names.collect(steps, false);
        names
    }

    fn collect(&mut self, element: &Element<'_>, is_refused: bool) {
        let kind = match element.name {
            _ if is_refused => Kind::Refused,
            "parallel" => Kind::Parallel,
            _ => Kind::Value,
        };
        self.all.extend(element.get("id").map(|id| (id.value.clone(), kind)));
        element.children.iter().for_each(|child| self.collect(child, is_refused));
        element.refused.iter().for_each(|child| self.collect(child, true));
    }

    /// The id of the element's node: its own, or a new one if it has none that can be used.
    pub fn declare(&mut self, element: &Element<'_>, findings: &mut Findings) -> Spanned<String> {
        match element.get("id").and_then(|id| id.camel_case(findings)) {
            Some(id) if self.declared.insert(id.value.clone()) => return id,
            Some(id) => {
                findings.error(id.span, format!("the id `{}` is used twice", id.value)).help("give each step its own");
            }
            None => {}
        }
        self.unnamed += 1;
        Spanned::new(format!("{}-{}", element.name, self.unnamed), element.span)
    }

    /// From here on, references may name it.
    pub fn give_value(&mut self, element: &Element<'_>) {
        self.earlier.extend(element.get("id").map(|id| id.value.clone()));
    }

    pub fn mark(&self) -> usize {
        self.earlier.len()
    }

    /// Leaves an arm, whose steps may not have run.
    pub fn forget_since(&mut self, mark: usize) {
        self.earlier.truncate(mark);
    }

    pub fn reference(&self, attribute: &Attribute<'_>, findings: &mut Findings) -> Option<Reference> {
        let Some(reference) = Reference::parse(&attribute.value, attribute.line) else {
            let bare: String = attribute.value.chars().filter(|c| !c.is_whitespace() && !"{}".contains(*c)).collect();
            let mended = format!("{{{{{bare}}}}}");
            let help = match Reference::parse(&mended, attribute.line) {
                Some(_) => format!("write `{mended}`"),
                None => "work anything else out in an earlier `<step>`, and name that".into(),
            };
            let accepted = "one reference, such as `{{context.payload.a}}` or `{{context.steps.id.a}}`";
            return attribute.refuse(accepted, Some(help), findings);
        };
        if let Some(id) = reference.step().filter(|id| !findings.is_full() && !self.earlier.iter().any(|e| e == id)) {
            let (message, help) = match self.all.get(id) {
                Some(Kind::Refused) => return None,
                Some(Kind::Parallel) => {
                    (format!("`{id}` is a `<parallel>`, which has no value"), "name one of its steps".into())
                }
                Some(Kind::Value) => (
                    format!("step `{id}` is not sure to have run by here"),
                    "name a step above this; one inside another arm is read through its choice's `<result>`".into(),
                ),
                None if self.earlier.is_empty() => (format!("there is no step `{id}`"), "add it above this".into()),
                None => {
                    let earlier: Vec<_> = self.earlier.iter().map(String::as_str).collect();
                    (format!("there is no step `{id}`"), suggest(id, &earlier))
                }
            };
            findings.error(attribute.span, message).help(help);
        }
        Some(reference)
    }
}
