//! Derives a tool's input schema from its argument type.
//!
//! Some models take only a small part of JSON Schema. So a property has one `type`, a `description`
//! and perhaps an `enum`: no `$ref`, `anyOf`, `null`, `format` or bounds.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub fn plain_schema<Arguments: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<Arguments>().to_value();
    let properties: Map<_, _> = (schema["properties"].as_object().into_iter().flatten())
        .map(|(name, property)| (name.clone(), plain_property(property)))
        .collect();
    let required = Vec::from_iter(as_list(&schema["required"]));
    json!({"type": "object", "properties": properties, "required": required})
}

fn plain_property(property: &Value) -> Value {
    // An optional field is one that is not required. The model need not know that null works too.
    let kind = as_list(&property["type"]).find(|kind| *kind != "null");
    // A doc comment has line breaks.
    let description = property["description"].as_str().map(|text| text.replace('\n', " "));
    let mut plain = json!({"type": kind, "description": description});
    if let Some(values) = property.get("enum") {
        plain["enum"] = as_list(values).cloned().collect();
    }
    plain
}

/// The values of a keyword that may hold one value or an array of them, without nulls.
fn as_list(keyword: &Value) -> impl Iterator<Item = &Value> {
    let values = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
    values.iter().filter(|value| !value.is_null())
}
