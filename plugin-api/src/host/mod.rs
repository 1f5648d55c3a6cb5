//! The engine's side of the boundary, which the test kit shares. Not a stable API.

mod accept;
mod loader;
mod schedule;

use std::collections::HashSet;
use std::path::Path;

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::RString;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::abi::{self, Guarded, HostZone, LibraryRef, ZoneBox};
pub use crate::abi::{Declaration, Description};
pub use crate::field::{Declared, Kind};
pub use crate::search::END_OF_TIME;
use crate::{Field, Problem, Zone};
pub use schedule::Schedule;

/// The version of the ABI that this host speaks.
pub const ABI_VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a plugin broke its contract, as words that follow its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(pub String);

/// Why settings gave no schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParseError {
    Problem(Problem),
    Fault(Fault),
}

impl From<Fault> for ParseError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Field> for Declared {
    fn from(field: Field) -> Self {
        field.0
    }
}

/// A start type behind the boundary.
#[derive(Clone)]
pub struct StartType {
    pub declaration: Declaration,
    library: LibraryRef,
}

impl StartType {
    /// The start types linked into this program.
    pub fn linked() -> Result<Vec<Self>, Fault> {
        Self::all_in(abi::library())
    }

    /// The start types of a dynamic library, which stays loaded for good.
    pub fn load(path: &Path) -> Result<Vec<Self>, Fault> {
        let types = Self::all_in(loader::open(path)?)?;
        if types.is_empty() {
            return Err(Fault("holds no start type; call `register!` for each".into()));
        }
        Ok(types)
    }

    fn all_in(library: LibraryRef) -> Result<Vec<Self>, Fault> {
        let mut declarations: Vec<Declaration> = from_json(&unguard(library.declare()())?)?;
        declarations.sort_by(|a, b| a.id.cmp(&b.id));
        declarations.into_iter().map(|declaration| Ok(Self { declaration: vet(declaration)?, library })).collect()
    }

    /// `values` holds what [`Declared::accept`] gave for each field.
    pub fn parse(&self, values: &Map<String, Value>, zone: &Zone, anchor: i64) -> Result<Schedule, ParseError> {
        let values = serde_json::to_string(values).expect("JSON values can be written");
        let shared = ZoneBox::from_value(Shared(zone.clone()), TD_Opaque);
        let parsed = self.library.parse()(self.declaration.id.as_str().into(), values.as_str().into(), shared, anchor);
        match unguard(parsed)?.into_result() {
            Ok(inner) => Ok(Schedule::new(inner, zone)?),
            Err(problem) => Err(ParseError::Problem(from_json(&problem)?)),
        }
    }
}

fn vet(declaration: Declaration) -> Result<Declaration, Fault> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.len() <= 64
            && name.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    let mut names = std::iter::once(&declaration.id).chain(declaration.fields.iter().map(|field| &field.name));
    if let Some(name) = names.find(|name| !is_name(name)) {
        return Err(Fault(format!("declares the name {name:?}; use up to 64 lower-case letters, digits and `_`")));
    }
    let mut seen = HashSet::new();
    for field in &declaration.fields {
        if !seen.insert(&field.name) {
            return Err(Fault(format!("declares the field `{}` twice", field.name)));
        }
        if let (Some(_), Err(problem)) = (&field.default, field.accept(None)) {
            return Err(Fault(format!("declares a default that its own field refuses: {problem}")));
        }
    }
    Ok(declaration)
}

fn unguard<T>(answer: Guarded<T>) -> Result<T, Fault> {
    answer.into_result().map_err(|message| {
        let line: String = message.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect();
        Fault(format!("panicked: {line}"))
    })
}

fn from_json<T: DeserializeOwned>(text: &RString) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| Fault(format!("gave an answer that cannot be read: {error}")))
}

struct Shared(Zone);

impl HostZone for Shared {
    fn name(&self) -> RString {
        self.0.name().into()
    }

    fn offset_at(&self, at: i64) -> i32 {
        self.0.offset_seconds(at)
    }
}
