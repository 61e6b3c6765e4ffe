//! Finds out what a message is when it can't be read whole: it is too long, or too deeply nested.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// What a message's outermost fields say about it.
#[derive(Default)]
pub struct Head {
    pub id: Option<Value>,
    pub is_call: bool,
    pub is_reply: bool,
}

impl Head {
    pub fn of_start(start: &str) -> Self {
        let mut head = Self::default();
        // The text is truncated, so parsing always fails, after it has filled `head`.
        let _ = serde_json::Deserializer::from_str(start).deserialize_map(&mut head);
        head
    }

    /// Reads the last fields. Only those of the outermost object make an object with the rest.
    pub fn of_end(end: &str) -> Option<Self> {
        let mut starts = end.match_indices(r#""id""#).map(|(at, _)| at);
        starts.find_map(|at| serde_json::from_str(&format!("{{{}", &end[at..])).ok())
    }

    /// Reads a message or a batch. Skipping a value needs no recursion, so any depth will do.
    pub fn of_line(line: &str) -> Vec<Self> {
        let one = |_| serde_json::from_str(line).map(|head| vec![head]);
        serde_json::from_str(line).or_else(one).unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Head {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut head = Self::default();
        deserializer.deserialize_map(&mut head)?;
        Ok(head)
    }
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_call |= key == "method" || key == "params";
            self.is_reply |= key == "result" || key == "error";
            if key == "id" {
                self.id = map.next_value()?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
