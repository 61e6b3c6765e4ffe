//! Writes the reference in `docs/api.md` from the OpenRPC document and the tools' catalog.

use std::fmt::Write;

use serde_json::Value;

use crate::harness::assert_generated;

#[test]
fn the_reference_is_that_of_the_code() {
    assert_generated("api.md", &reference(&rouse_api::openrpc()));
}

fn reference(document: &Value) -> String {
    let schemas = &document["components"]["schemas"];
    let resolve = |schema: &'_ Value| match schema["$ref"].as_str() {
        Some(path) => document.pointer(&path[1..]).unwrap().clone(),
        None => schema.clone(),
    };
    let mut page = String::new();

    let tools = rouse_api::tools::tools().into_iter();
    let tools = tools.map(|tool| [code(tool.name), fields(&tool.schema), tool.description.into()]);
    table(&mut page, "", ["Tool", "Input", "What the model is told"], tools);

    let methods = list(&document["methods"]).map(|method| {
        let params =
            list(&method["params"]).map(|it| field(text(&it["name"]), it["required"] == true));
        let params = match text(&method["name"]) {
            "orchestration.dispatchCommand" => "`commandId`, and a [command](#commands)".into(),
            _ => Vec::from_iter(params).join(", "),
        };
        let result = fields(&resolve(&method["result"]["schema"]));
        [code(text(&method["name"])), params, result, prose(method)]
    });
    table(&mut page, "Methods", ["Method", "Params", "Result", "Does"], methods);

    let tag = |case: &Value| code(text(&case["properties"]["type"]["const"]));
    let commands = list(&schemas["Command"]["oneOf"])
        .map(|case| [tag(case), fields(&resolve(case)), prose(case)]);
    table(&mut page, "Commands", ["`type`", "Fields", "Does"], commands);

    let events = list(&schemas["Payload"]["oneOf"]).map(tag);
    writeln!(page, "\n## Events\n\n{}.", Vec::from_iter(events).join(", ")).unwrap();

    let records = ["Thread", "Run", "Attempt", "Node", "Message", "Task", "RuntimeRequest"];
    let records = records.map(|name| [name.into(), fields(&schemas[name]), prose(&schemas[name])]);
    table(&mut page, "Records", ["Record", "Fields", "Is"], records.into_iter());

    let words = list(&schemas["RefusalCode"]["oneOf"])
        .flat_map(|case| list(&case["enum"]).chain(case.get("const")))
        .map(|word| code(text(word)));
    writeln!(page, "\n## Refusal codes\n\n{}.", Vec::from_iter(words).join(", ")).unwrap();
    page
}

fn table<const N: usize>(
    page: &mut String,
    title: &str,
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) {
    if !title.is_empty() {
        writeln!(page, "\n## {title}").unwrap();
    }
    writeln!(page, "\n| {} |\n|{}", head.join(" | "), "---|".repeat(N)).unwrap();
    rows.for_each(|row| writeln!(page, "| {} |", row.join(" | ")).unwrap());
}

/// The required ones first. A `?` marks one that may be null or left out.
fn fields(schema: &Value) -> String {
    let required = Vec::from_iter(list(&schema["required"]).map(text));
    let all = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    let optional = all.map(String::as_str).filter(|name| !required.contains(name));
    let names = required.iter().copied().chain(optional).filter(|&name| name != "type");
    Vec::from_iter(names.map(|name| field(name, required.contains(&name)))).join(", ")
}

fn field(name: &str, is_required: bool) -> String {
    code(&format!("{name}{}", if is_required { "" } else { "?" }))
}

fn code(text: &str) -> String {
    format!("`{text}`")
}

fn prose(schema: &Value) -> String {
    text(&schema["description"]).replace('\n', " ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("the document has {value} in place of a text"))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
