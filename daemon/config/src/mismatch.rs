//! Explains why serde refused a value, by comparing that value with the config's JSON Schema.
//!
//! serde's own messages name Rust's types, and quote the value, which may be a secret.

use serde_json::Value;
use serde_path_to_error::{Path, Segment};
use toml::de::DeValue;

use crate::error::Cause;

/// Follows `path` through both trees. Returns the keys that lead to the fault, and its cause.
pub fn explain<'a>(
    mut value: &DeValue,
    mut schema: &Value,
    path: &'a Path,
) -> (Vec<&'a str>, Cause) {
    let mut keys = Vec::new();
    for segment in path {
        if wrong_type(value, schema).is_some() {
            break;
        }
        let (inner, inner_schema) = match segment {
            Segment::Map { key } => {
                keys.push(key.as_str());
                let declared = schema["properties"].get(key);
                if declared.is_none() && schema["additionalProperties"] == false {
                    let known = properties(schema).cloned().collect();
                    return (keys, Cause::UnknownKey { key: key.clone(), known });
                }
                (value.get(key.as_str()), declared.unwrap_or(&schema["additionalProperties"]))
            }
            Segment::Seq { index } => (value.get(*index), &schema["items"]),
            _ => break,
        };
        let Some(inner) = inner else { break };
        (value, schema) = (inner.get_ref(), inner_schema);
    }
    (keys, wrong_type(value, schema).unwrap_or_else(|| wrong_value(value, schema)))
}

fn wrong_type(value: &DeValue, schema: &Value) -> Option<Cause> {
    let (json_type, found) = match value {
        DeValue::String(_) => ("string", "a string"),
        DeValue::Integer(_) => ("integer", "a number"),
        DeValue::Float(_) => ("number", "a fraction"),
        DeValue::Boolean(_) => ("boolean", "true or false"),
        DeValue::Datetime(_) => ("", "a date or a time"),
        DeValue::Array(_) => ("array", "a list"),
        DeValue::Table(_) => ("object", "a table"),
    };
    let expected = describe(schema)?;
    (type_of(schema) != Some(json_type)).then_some(Cause::WrongType { expected, found })
}

/// The fault of a value that has the right type.
fn wrong_value(value: &DeValue, schema: &Value) -> Cause {
    let strings =
        |key: &str| schema[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(key) = strings("required").find(|key| value.get(*key).is_none()) {
        return Cause::MissingKey(key.into());
    }
    match describe(schema) {
        _ if schema["enum"].is_array() => {
            Cause::NotOneOf(strings("enum").map(Into::into).collect())
        }
        Some(range) if value.is_integer() => Cause::OutOfRange(range),
        _ => Cause::InvalidValue,
    }
}

/// What `schema` accepts, in TOML's words. None if it accepts any type.
fn describe(schema: &Value) -> Option<&'static str> {
    Some(match type_of(schema)? {
        "integer" if schema["format"] == "uint32" => "a whole number from 0 to 4294967295",
        "integer" => "a whole number, 0 or more",
        "boolean" => "true or false",
        "string" => "a string in quotes",
        "array" => r#"a list, such as ["program", "argument"]"#,
        "object" => "a table",
        _ => return None,
    })
}

/// An optional value has two types, of which the second is `null`.
fn type_of(schema: &Value) -> Option<&str> {
    schema["type"].as_str().or(schema["type"][0].as_str())
}

fn properties(schema: &Value) -> impl Iterator<Item = &String> {
    schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys())
}
