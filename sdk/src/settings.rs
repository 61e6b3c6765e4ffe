//! Reads a plugin's settings into its struct, with errors that name the key.

use std::fmt;

use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess,
    Visitor,
};

type Keys = &'static [&'static str];

/// Reads a JSON object. A struct refuses the keys that it lacks, and a unit struct refuses all.
pub fn parse_settings<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    T::deserialize(Table(json)).map_err(|error| {
        // The user wrote TOML, so a place in the JSON would mislead.
        let mut message = error.to_string();
        if error.line() > 0 {
            message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
        }
        message
    })
}

struct Table<'de>(&'de str);

impl<'de> Table<'de> {
    fn read<V: Visitor<'de>>(self, keys: Option<Keys>, inner: V) -> serde_json::Result<V::Value> {
        let mut json = serde_json::Deserializer::from_str(self.0);
        let value = json.deserialize_map(Checked { inner, keys, key: String::new() })?;
        json.end().map(|()| value)
    }
}

impl<'de> Deserializer<'de> for Table<'de> {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        self.read(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: Keys,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.read(Some(keys), visitor)
    }

    // Without the JSON parser, which would be most of such a plugin.
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> serde_json::Result<V::Value> {
        if self.0.bytes().filter(|byte| !byte.is_ascii_whitespace()).eq(*b"{}") {
            visitor.visit_unit()
        } else {
            Err(de::Error::custom("this plugin takes no settings; remove them"))
        }
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> serde_json::Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// Wraps first a visitor, then the map that it visits, and watches the keys go by.
struct Checked<T> {
    inner: T,
    keys: Option<Keys>,
    key: String,
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Checked<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table of settings")
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<V::Value, M::Error> {
        self.inner.visit_map(Checked { inner: map, keys: self.keys, key: self.key })
    }
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Checked<M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, M::Error> {
        let Some(key) = self.inner.next_key()? else { return Ok(None) };
        self.key = key;
        match self.keys {
            Some(keys) if !keys.contains(&self.key.as_str()) => {
                Err(M::Error::unknown_field(&self.key, keys))
            }
            _ => seed.deserialize(self.key.as_str().into_deserializer()).map(Some),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        let value = self.inner.next_value_seed(seed);
        value.map_err(|error| M::Error::custom(format_args!("`{}`: {error}", self.key)))
    }
}

#[cfg(test)]
mod tests {
    use super::parse_settings;

    #[derive(Debug, Default, PartialEq, serde::Deserialize)]
    #[serde(default)]
    struct Sized {
        size: u8,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Plain;

    #[test]
    fn fields_are_read_or_left_at_their_defaults() {
        assert_eq!(parse_settings(r#"{"size": 3}"#), Ok(Sized { size: 3 }));
        assert_eq!(parse_settings("{}"), Ok(Sized { size: 0 }));
    }

    #[test]
    fn an_error_names_the_key_and_no_place_in_the_json() {
        let error = |json| parse_settings::<Sized>(json).unwrap_err();
        assert_eq!(error(r#"{"size": "x"}"#), r#"`size`: invalid type: string "x", expected u8"#);
        assert_eq!(error(r#"{"sise": 3}"#), "unknown field `sise`, expected `size`");
        assert_eq!(error("[]"), "invalid type: sequence, expected a table of settings");
    }

    #[test]
    fn a_unit_struct_takes_an_empty_table_only() {
        assert_eq!(parse_settings("{ }"), Ok(Plain));
        assert!(parse_settings::<Plain>(r#"{"size": 3}"#).unwrap_err().contains("no settings"));
    }
}
