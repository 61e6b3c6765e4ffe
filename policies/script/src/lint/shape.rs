//! What is known of a value before the script runs.

use std::collections::BTreeMap;
use std::rc::Rc;

use rhai::{Array, Dynamic, ImmutableString, Map};

/// The fields of the inputs that hold one of a few words, by the input's name.
pub type Vocabulary = &'static [(&'static str, &'static str, &'static [&'static str])];

#[derive(Debug, Clone, PartialEq)]
pub enum Shape {
    Unknown,
    /// One of Rouse's inputs, or a part of one.
    Record(Rc<Record>),
    List(Rc<Shape>),
    /// One of an input's strings.
    Text,
    /// What a `return` leaves to its block.
    Never,
    /// A string that is always one of these.
    Word(&'static [&'static str]),
    /// What `allow`, `deny` and the like return.
    Answer,
    /// The result of this method, which changes its receiver and returns nothing.
    Nothing(ImmutableString),
    /// An anonymous function, and the variables that it has captured.
    Closure(ImmutableString, Vec<Shape>),
}

#[derive(Debug, PartialEq)]
pub struct Record {
    pub fields: BTreeMap<String, Shape>,
}

impl Shape {
    /// The shape of a sample of the input `name`, which is built by the same code as the real one.
    pub fn of(sample: &Dynamic, name: &str, vocabulary: Vocabulary) -> Self {
        if let Some(items) = sample.read_lock::<Array>() {
            let item = items.first().map_or(Self::Unknown, |item| Self::of(item, name, vocabulary));
            return Self::List(item.into());
        }
        let Some(map) = sample.read_lock::<Map>() else {
            return if sample.is_string() { Self::Text } else { Self::Unknown };
        };
        let field = |key: &str, value| {
            match vocabulary.iter().find(|(owner, field, _)| (*owner, *field) == (name, key)) {
                Some((.., words)) => Self::Word(words),
                // These hold whatever the user or the agent wrote.
                None if matches!(key, "settings" | "arguments") => Self::Unknown,
                None => Self::of(value, key, vocabulary),
            }
        };
        let fields = map.iter().map(|(key, value)| (key.to_string(), field(key, value))).collect();
        Self::Record(Record { fields }.into())
    }

    pub fn item(&self) -> Self {
        match self {
            Self::List(item) => (**item).clone(),
            _ => Self::Unknown,
        }
    }

    /// The shape of a value that comes from either of two branches.
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Answer, _) | (_, Self::Answer) => Self::Answer,
            (Self::Never, only) | (only, Self::Never) => only,
            (one, other) if one == other => one,
            _ => Self::Unknown,
        }
    }
}
