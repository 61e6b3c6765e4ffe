//! The OpenRPC document, generated from the types.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::method::{SIGNATURES, Signature};
use crate::{Command, Event, Payload, RefusalCode};

/// The whole API. The schemas `Command`, `Event`, `Payload` and `RefusalCode` give what OpenRPC has
/// no place for: each command's own fields, notifications, and the codes of refusals.
pub fn openrpc() -> Value {
    let mut generator = SchemaSettings::draft07()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let methods = Vec::from_iter(SIGNATURES.iter().map(|method| describe(method, &mut generator)));
    generator.subschema_for::<(Command, Event, Payload, RefusalCode)>();
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "Rouse", "version": env!("CARGO_PKG_VERSION")},
        "methods": methods,
        "components": {"schemas": generator.take_definitions(true)},
    })
}

fn describe(method: &Signature, generator: &mut SchemaGenerator) -> Value {
    let schema = (method.params)(generator).to_value();
    let mut params = fields(&schema);
    // The cases of a flattened enum: their fields are optional, but for the tag.
    let cases = schema["oneOf"].as_array().map(Vec::as_slice).unwrap_or_default();
    if !cases.is_empty() {
        let tags: Vec<_> = cases.iter().map(|case| &case["properties"]["type"]["const"]).collect();
        params.push(json!({"name": "type", "required": true, "schema": {"enum": tags}}));
    }
    for case in cases {
        let referred = case["$ref"].as_str().and_then(|path| path.rsplit('/').next());
        let body = referred.and_then(|name| generator.definitions().get(name)).unwrap_or(case);
        for mut field in fields(body) {
            field["required"] = false.into();
            if params.iter().all(|known| known["name"] != field["name"]) {
                params.push(field);
            }
        }
    }
    json!({
        "name": method.name,
        "description": schema["description"],
        "paramStructure": "by-name",
        "params": params,
        "result": {"name": "result", "schema": (method.result)(generator)},
    })
}

/// An object's fields as content descriptors, the required ones first.
fn fields(schema: &Value) -> Vec<Value> {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|r| r.contains(&name.into()));
    let mut fields: Vec<_> = (schema["properties"].as_object().into_iter().flatten())
        .map(|(name, schema)| json!({"name": name, "required": required(name), "schema": schema}))
        .collect();
    fields.sort_by_key(|field| field["required"] != true);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reference_resolves_and_commands_list_their_fields() {
        let document = openrpc();
        for tail in document.to_string().split("\"$ref\":\"#").skip(1) {
            let path = tail.split('"').next().unwrap();
            assert!(document.pointer(path).is_some(), "{path}");
        }
        let params = document["methods"][0]["params"].as_array().unwrap();
        for name in ["commandId", "type", "cwd", "beforeRunId"] {
            assert!(params.iter().any(|param| param["name"] == name), "{name}");
        }
    }
}
