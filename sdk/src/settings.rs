//! Reads a plugin's settings into its struct, with errors that name the key.

use std::cell::Cell;

use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};
use serde_ignored::Path;
use serde_json::{Error, Result, Value};
use serde_path_to_error::Segment;

type Fields = &'static [&'static str];

/// Reads a JSON object. A top-level key that `T` has no field for is an error. A nested struct
/// refuses unknown keys only with `deny_unknown_fields`.
pub fn parse_settings<T: DeserializeOwned>(json: &str) -> Result<T> {
    let fields = Cell::new(None);
    let mut ignored = Vec::new();
    let mut on_ignored = |path: Path| {
        if let Path::Map { parent: Path::Root | Path::NewtypeStruct { parent: Path::Root }, key } =
            path
        {
            ignored.push(key);
        }
    };
    let table = serde_ignored::Deserializer::new(Table { json, fields: &fields }, &mut on_ignored);
    let parsed = serde_path_to_error::deserialize(table);

    // An unknown key is reported first, since a misspelt one also causes "missing field".
    let fields = fields.get();
    if let Some(key) =
        ignored.iter().find(|key| !fields.unwrap_or_default().contains(&key.as_str()))
    {
        return Err(match fields {
            Some(fields) => Error::unknown_field(key, fields),
            None => Error::custom(format_args!("unknown field `{key}`")),
        });
    }
    parsed.map_err(|error| match error.path().iter().next() {
        // With `deny_unknown_fields`, the cause names an unknown key already.
        Some(Segment::Map { key })
            if fields.is_none_or(|fields| fields.contains(&key.as_str())) =>
        {
            let (path, cause) = (error.path(), error.inner());
            let at = if path.iter().len() > 1 { format!(" (at `{path}`)") } else { String::new() };
            Error::custom(format_args!("`{key}`: {cause}{at}"))
        }
        _ => error.into_inner(),
    })
}

/// The top-level table. It records a struct's field names, and lets a unit type read `{}`.
struct Table<'a> {
    json: &'a str,
    fields: &'a Cell<Option<Fields>>,
}

impl<'de> Deserializer<'de> for Table<'_> {
    type Error = Error;

    // Errors from a `Value` have no line and column, which would mislead a user who wrote TOML.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.json.parse()? {
            Value::Object(table) => table.deserialize_any(visitor),
            _ => Err(Error::custom("expected a table of settings")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: Fields,
        visitor: V,
    ) -> Result<V::Value> {
        self.fields.set(Some(fields));
        self.deserialize_any(visitor)
    }

    // This avoids the JSON parser, which would be most of the code of a plugin with no settings.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.json.bytes().filter(|byte| !byte.is_ascii_whitespace()).eq(*b"{}") {
            visitor.visit_unit()
        } else {
            Err(Error::custom("this plugin takes no settings; remove them"))
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use crate::testing::try_load;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Batch {
        size: u8,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Nested {
        batch: Option<Batch>,
        name: String,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Strict {
        size: u8,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Unit;

    #[test]
    fn fields_are_read_or_left_at_their_defaults() {
        assert_eq!(try_load(r#"{"size": 3}"#), Ok(Batch { size: 3 }));
        assert_eq!(try_load("{}"), Ok(Batch { size: 0 }));
    }

    #[test]
    fn an_error_names_the_key_and_no_position_in_the_json() {
        let error = |json| try_load::<Batch>(json).unwrap_err();
        assert_eq!(error(r#"{"size": "x"}"#), r#"`size`: invalid type: string "x", expected u8"#);
        assert_eq!(error(r#"{"sise": 3}"#), "unknown field `sise`, expected `size`");
        assert_eq!(error("[]"), "expected a table of settings");
        assert_eq!(try_load::<Strict>(r#"{"sise": 3}"#).unwrap_err(), error(r#"{"sise": 3}"#));
    }

    #[test]
    fn a_misspelt_key_is_reported_before_the_field_that_it_leaves_missing() {
        let error = |json| try_load::<Nested>(json).unwrap_err();
        assert_eq!(error(r#"{"nmae": ""}"#), "unknown field `nmae`, expected `batch` or `name`");
        assert_eq!(error("{}"), "missing field `name`");
    }

    #[test]
    fn a_nested_table_takes_unknown_keys_and_its_errors_have_their_whole_path() {
        let error = |json| try_load::<Nested>(json).unwrap_err();
        assert!(try_load::<Nested>(r#"{"batch": {"size": 3, "more": 1}, "name": ""}"#).is_ok());
        assert_eq!(
            error(r#"{"batch": {"size": true}}"#),
            "`batch`: invalid type: boolean `true`, expected u8 (at `batch.size`)"
        );
    }

    #[test]
    fn a_unit_struct_takes_an_empty_table_only() {
        assert_eq!(try_load("{ }"), Ok(Unit));
        assert!(try_load::<Unit>(r#"{"size": 3}"#).unwrap_err().contains("no settings"));
    }
}
