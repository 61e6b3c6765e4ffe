//! Writes the reference in `docs/config.md` from the config's types.

use std::fmt::Write;
use std::fs;

use serde_json::Value;

use super::file::File;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/config.md");
const MARK: &str = "<!-- The rest is generated from the code: `ROUSE_BLESS=1 make test`. -->\n";

#[test]
fn the_reference_is_that_of_the_code() {
    let settings = schemars::generate::SchemaSettings::default().with(|it| {
        it.inline_subschemas = true;
    });
    let schema = settings.into_generator().into_root_schema_for::<File>().to_value();
    let page = fs::read_to_string(PAGE).unwrap();
    let (by_hand, _) = page.split_once(MARK).expect("the mark in docs/config.md");
    let mut fresh = format!("{by_hand}{MARK}");
    for (key, table) in properties(&schema) {
        section(&mut fresh, key, table);
    }
    if std::env::var_os("ROUSE_BLESS").is_some() {
        fs::write(PAGE, &fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/config.md is out of date: run the tests with ROUSE_BLESS=1");
    }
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
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" => "list of strings",
        "object" => "table",
        other => other,
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().expect("a doc comment").replace('\n', " ")
}
