//! How Rust values become rows. Every column is a whole number or text, which every database has.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::json::JsonText;
use crate::base::time::Time;
use crate::base::words::Word;
use crate::{Error, Result};

/// One value of a row, or a parameter. Only parameters can be lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Cell {
    Null,
    Int(i64),
    Text(String),
    Ints(Vec<i64>),
    Texts(Vec<String>),
}

impl Cell {
    pub fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::Texts(texts.into_iter().map(|text| storable(text.as_ref())).collect())
    }

    pub fn text(text: &str) -> Self {
        Self::Text(storable(text))
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

/// PostgreSQL's text cannot hold NUL. What must stay exact is stored as JSON, which escapes it.
fn storable(text: &str) -> String {
    if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text.into() }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Text,
}

pub trait Column: Sized {
    const KIND: Kind;

    fn cell(&self) -> Cell;

    fn read(cell: Cell) -> Result<Self>;
}

pub fn unreadable(what: impl std::fmt::Debug) -> Error {
    Error::Unreadable(format!("the store holds a value that cannot be read: {:.200}", format!("{what:?}")))
}

impl Column for String {
    const KIND: Kind = Kind::Text;

    fn cell(&self) -> Cell {
        Cell::text(self)
    }

    fn read(cell: Cell) -> Result<Self> {
        if let Cell::Text(text) = cell { Ok(text) } else { Err(unreadable(cell)) }
    }
}

impl Column for i64 {
    const KIND: Kind = Kind::Int;

    fn cell(&self) -> Cell {
        Cell::Int(*self)
    }

    fn read(cell: Cell) -> Result<Self> {
        if let Cell::Int(number) = cell { Ok(number) } else { Err(unreadable(cell)) }
    }
}

macro_rules! narrow_integer {
    ($($type:ty),*) => {$(
        impl Column for $type {
            const KIND: Kind = Kind::Int;

            fn cell(&self) -> Cell {
                Cell::Int(i64::try_from(*self).unwrap_or(i64::MAX))
            }

            fn read(cell: Cell) -> Result<Self> {
                i64::read(cell).and_then(|number| number.try_into().map_err(|_| unreadable(number)))
            }
        }
    )*};
}
narrow_integer!(u64, usize);

macro_rules! as_integer {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Column for $type {
            const KIND: Kind = Kind::Int;

            fn cell(&self) -> Cell {
                Cell::Int($to(*self))
            }

            fn read(cell: Cell) -> Result<Self> {
                i64::read(cell).and_then(|number| $from(number).ok_or_else(|| unreadable(number)))
            }
        }
    )*};
}
as_integer! {
    bool: i64::from, |number| Some(number != 0);
    i32: i64::from, |number| i32::try_from(number).ok();
    u32: i64::from, |number| u32::try_from(number).ok();
    Time: |time: Time| time.0, |number| Some(Time(number));
}

impl<T: Column> Column for Option<T> {
    const KIND: Kind = T::KIND;

    fn cell(&self) -> Cell {
        self.as_ref().map_or(Cell::Null, T::cell)
    }

    fn read(cell: Cell) -> Result<Self> {
        (cell != Cell::Null).then(|| T::read(cell)).transpose()
    }
}

/// A value that is stored as JSON text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

impl<T: Serialize + DeserializeOwned> Column for Json<T> {
    const KIND: Kind = Kind::Text;

    fn cell(&self) -> Cell {
        Cell::Text(serde_json::to_string(&self.0).expect("stored types have text keys"))
    }

    fn read(cell: Cell) -> Result<Self> {
        let malformed = |error| Error::Unreadable(format!("the store holds JSON that cannot be read: {error}"));
        serde_json::from_str(&String::read(cell)?).map(Self).map_err(malformed)
    }
}

impl Column for JsonText {
    const KIND: Kind = Kind::Text;

    fn cell(&self) -> Cell {
        Cell::Text(self.as_str().into())
    }

    fn read(cell: Cell) -> Result<Self> {
        String::read(cell).map(Self::from_stored)
    }
}

impl<T: Word> Column for T {
    const KIND: Kind = Kind::Text;

    fn cell(&self) -> Cell {
        Cell::text(self.as_word())
    }

    fn read(cell: Cell) -> Result<Self> {
        let word = String::read(cell)?;
        Self::from_word(&word).ok_or_else(|| unreadable(word))
    }
}

/// Some or all columns of a table, its key first.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
    /// How many of the columns are the key.
    pub key: usize,
}

impl Table {
    pub fn names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|(name, _)| *name).collect()
    }
}

/// What a query's row can be read as.
pub trait Row: Sized {
    fn from_cells(cells: Vec<Cell>) -> Result<Self>;
}

impl Row for Vec<Cell> {
    fn from_cells(cells: Vec<Cell>) -> Result<Self> {
        Ok(cells)
    }
}

pub trait Record: Row {
    const TABLE: Table;

    fn cells(&self) -> Vec<Cell>;
}

pub fn next<T: Column>(cells: &mut impl Iterator<Item = Cell>) -> Result<T> {
    T::read(cells.next().unwrap_or(Cell::Null))
}

macro_rules! tuple_rows {
    ($(($($name:ident),*))*) => {$(
        impl<$($name: Column),*> Row for ($($name,)*) {
            fn from_cells(cells: Vec<Cell>) -> Result<Self> {
                let mut cells = cells.into_iter();
                Ok(($(next::<$name>(&mut cells)?,)*))
            }
        }
    )*};
}
tuple_rows!((A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));

/// Declares a struct whose fields are columns of a table. It is serialised as the list of its cells.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident in $table:literal, key $key:literal { $($(#[$doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        pub struct $name { $($(#[$doc])* pub $field: $type,)* }

        impl $crate::store::Row for $name {
            fn from_cells(cells: Vec<$crate::store::Cell>) -> $crate::Result<Self> {
                let mut cells = cells.into_iter();
                Ok(Self { $($field: $crate::store::record::next(&mut cells)?,)* })
            }
        }

        impl $crate::store::Record for $name {
            const TABLE: $crate::store::Table = $crate::store::Table {
                name: $table,
                columns: &[$((stringify!($field), <$type as $crate::store::Column>::KIND),)*],
                key: $key,
            };

            fn cells(&self) -> Vec<$crate::store::Cell> {
                vec![$($crate::store::Column::cell(&self.$field),)*]
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_seq($crate::store::Record::cells(self))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                $crate::store::Row::from_cells(Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use record;
