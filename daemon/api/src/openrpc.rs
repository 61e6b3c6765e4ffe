//! The OpenRPC document, generated from the types.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::method::{SIGNATURES, Signature};
use crate::{Command, Event, Payload, RefusalCode, RpcError};

/// The errors that any call may get.
const ERRORS: [(&str, i32, &str); 5] = [
    (
        "Refused",
        RpcError::REFUSED,
        "Refused: `data.code` is a RefusalCode, and `data.hint` the cure",
    ),
    ("InvalidParams", RpcError::INVALID_PARAMS, "Invalid params"),
    ("UnknownMethod", RpcError::UNKNOWN_METHOD, "Method not found"),
    ("InvalidRequest", RpcError::INVALID_REQUEST, "Invalid request"),
    ("Parse", RpcError::PARSE, "Parse error"),
];

/// The whole API. The schemas `Command`, `Event`, `Payload` and `RefusalCode` give what OpenRPC has
/// no place for: each command's own fields, notifications, and the codes of refusals.
pub fn openrpc() -> Value {
    let mut generator = SchemaSettings::draft07()
        .with(|settings| settings.definitions_path = "/components/schemas".into())
        .into_generator();
    let methods = Vec::from_iter(SIGNATURES.iter().map(|method| describe(method, &mut generator)));
    generator.subschema_for::<(Command, Event, Payload, RefusalCode)>();
    let error = |(name, code, message): (&str, _, _)| {
        (name.to_owned(), json!({"code": code, "message": message}))
    };
    let errors = serde_json::Map::from_iter(ERRORS.map(error));
    json!({
        "openrpc": "1.3.2",
        "info": {"title": "Rouse", "version": env!("CARGO_PKG_VERSION")},
        "methods": methods,
        "components": {"schemas": generator.take_definitions(true), "errors": errors},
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
    let mut by_type = serde_json::Map::new();
    for case in cases {
        // A case whose fields are a struct of their own refers to it, beside its tag.
        let reference =
            [&case["$ref"], &case["allOf"][0]["$ref"]].into_iter().find_map(Value::as_str);
        let referred = reference.and_then(|path| path.rsplit('/').next());
        let body = referred.and_then(|name| generator.definitions().get(name)).unwrap_or(case);
        let tag = case["properties"]["type"]["const"].as_str().unwrap_or_default();
        let own = Vec::from_iter(fields(body).into_iter().filter(|field| field["name"] != "type"));
        own.iter().for_each(|field| add_case_field(&mut params, tag, field));
        by_type.insert(tag.into(), own.into());
    }
    let errors = ERRORS.map(|(name, ..)| json!({"$ref": format!("#/components/errors/{name}")}));
    let mut described = json!({
        "name": method.name,
        "description": schema["description"],
        "paramStructure": "by-name",
        "params": params,
        "result": {"name": "result", "schema": (method.result)(generator)},
        "errors": errors,
    });
    if !by_type.is_empty() {
        described["x-params-by-type"] = by_type.into();
    }
    described
}

/// Adds a field of the case `tag`. OpenRPC's `required` is for every call of a method, so the cases
/// that require the field are named beside it.
fn add_case_field(params: &mut Vec<Value>, tag: &str, field: &Value) {
    let index =
        params.iter().position(|known| known["name"] == field["name"]).unwrap_or_else(|| {
            params
                .push(json!({"name": field["name"], "required": false, "schema": field["schema"]}));
            params.len() - 1
        });
    if field["required"] == true {
        let param = &mut params[index];
        let earlier = param["x-required-for"].as_array().into_iter().flatten();
        let tags = Vec::from_iter(earlier.filter_map(Value::as_str).chain([tag]).map(String::from));
        param["description"] = format!("Required if `type` is {}.", tags.join(", ")).into();
        param["x-required-for"] = tags.into();
    }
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
        let cwd = params.iter().find(|param| param["name"] == "cwd").unwrap();
        assert!(cwd["x-required-for"].as_array().unwrap().contains(&"thread.create".into()));
        let hold = &document["methods"][0]["x-params-by-type"]["queue.hold"][0];
        assert_eq!((&hold["name"], &hold["required"]), (&json!("threadId"), &json!(true)));
        assert_eq!(document["components"]["errors"]["Refused"]["code"], -32000);
    }
}
