//! The examples and the generated reference in `docs/config.md`.

use std::fmt::Write;
use std::fs;

use rouse_wasm::Plugins;
use serde_json::Value;

use crate::harness::{Rouse, assert_generated};

#[test]
fn each_example_in_the_manual_is_accepted() {
    let page = include_str!("../../docs/config.md");
    let examples: Vec<_> = page.split("```toml\n").skip(1).collect();
    assert!(!examples.is_empty());
    let rouse = Rouse::unstarted();
    let home = rouse.files();
    for example in examples {
        fs::write(home.config_file(), example.split_once("```").unwrap().0).unwrap();
        Plugins::check_config(&home).unwrap();
    }
}

#[test]
fn the_reference_is_that_of_the_code() {
    let mut reference = String::new();
    for (key, table) in properties(&rouse_config::schema()) {
        section(&mut reference, key, table);
    }
    assert_generated("config.md", &reference);
}

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn section(page: &mut String, key: &str, schema: &Value) {
    let (heading, table) = match (key, &schema["additionalProperties"]) {
        ("projects", each) => (format!("{key}.\"DIR\""), each),
        (_, each) if each.is_object() => (format!("{key}.NAME"), each),
        _ => (key.to_owned(), schema),
    };
    writeln!(page, "\n### `[{heading}]`\n\n{}\n", description(schema)).unwrap();
    page.push_str("| Key | Type | Default | Meaning |\n|---|---|---|---|\n");
    let (tables, keys): (Vec<_>, Vec<_>) =
        properties(table).partition(|(_, schema)| schema["properties"].is_object());
    for (key, schema) in keys {
        let required = table["required"].as_array().is_some_and(|it| it.contains(&(**key).into()));
        let default = match &schema["default"] {
            _ if required => "required".into(),
            Value::Null | Value::Object(_) => "none".into(),
            value => format!("`{value}`"),
        };
        let (kind, meaning) = (kind(schema), description(schema));
        writeln!(page, "| `{key}` | {kind} | {default} | {meaning} |").unwrap();
    }
    for (inner, schema) in tables {
        section(page, &format!("{heading}.{inner}"), schema);
    }
}

fn kind(schema: &Value) -> &str {
    if schema["type"][1] == "array" {
        return "string or list";
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" => "list of strings",
        "object" => "table",
        other => other,
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().expect("a doc comment").replace('\n', " ")
}
