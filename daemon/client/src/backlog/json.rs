//! A backlog in JSON: objects and arrays of objects, one after the other.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};

use super::{Error, Item, Items, Problem, excerpt, names, priority};

/// Whether `text` is meant as JSON. Markdown can start with `[` too, for a box or a link.
pub(super) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let Some(inside) = text.strip_prefix('[') else { return text.starts_with('{') };
    inside.trim_start().starts_with(['{', '"'])
        || Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

pub(super) fn read(text: &str, backlog: &mut Items) -> Result<(), Error> {
    let (mut offset, mut line) = (0, 1);
    for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| invalid(&error).at(error.line()))?;
        for object in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            let start = object.get().as_ptr().addr() - text.as_ptr().addr();
            line += text[offset..start].matches('\n').count();
            offset = start;
            let item = item(object).map_err(|problem| problem.at(line))?;
            backlog.add(Item { line, ..item })?;
        }
    }
    Ok(())
}

fn invalid(error: &serde_json::Error) -> Problem {
    let message = error.to_string();
    Problem::Json(message.split(" at line ").next().unwrap_or_default().into())
}

fn item(object: &RawValue) -> Result<Item, Problem> {
    let Value::Object(fields) = serde_json::from_str(object.get()).map_err(|e| invalid(&e))? else {
        return Err(Problem::NotAnObject);
    };
    let object = Object(fields);
    let title = object.text(&["title"])?.unwrap_or_default();
    let prompt = match object.text(&["prompt"])? {
        Some(prompt) => prompt,
        // GitLab and Linear call the body `description`.
        None => match object.text(&["body", "description"])? {
            Some(body) => format!("{title}\n\n{body}"),
            None if title.is_empty() => return Err(object.no_prompt()),
            None => title.clone(),
        },
    };
    Ok(Item {
        line: 0,
        prompt: prompt.replace("\r\n", "\n"),
        title,
        name: object.text(&["name"])?,
        key: object.text(&["key", "number", "id"])?.unwrap_or_default(),
        after: object.list("after")?,
        priority: object.priority()?,
        agents: object.list("agent")?,
    })
}

/// A job's fields. Trackers write a missing one as `null` or `""`, and an id as a number.
struct Object(Map<String, Value>);

impl Object {
    fn get(&self, field: &str) -> Option<&Value> {
        // A spreadsheet's export has its headings, such as `Title`.
        let in_any_case =
            || self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(field)).map(|it| it.1);
        let value = self.0.get(field).or_else(in_any_case)?;
        let is_blank = value.is_null() || value.as_str().is_some_and(|it| it.trim().is_empty());
        (!is_blank).then_some(value)
    }

    /// The first of `fields` that is there.
    fn text(&self, fields: &[&'static str]) -> Result<Option<String>, Problem> {
        let found = fields.iter().find_map(|&field| Some((field, self.get(field)?)));
        let text = |(field, value)| {
            scalar(value).ok_or(Problem::WrongType { field, expected: "a string" })
        };
        found.map(text).transpose()
    }

    fn list(&self, field: &'static str) -> Result<Vec<String>, Problem> {
        let list = match self.get(field) {
            None => Some(Vec::new()),
            Some(Value::Array(entries)) => entries.iter().map(scalar).collect(),
            Some(value) => scalar(value).map(|list| names(&list).map(Into::into).collect()),
        };
        list.ok_or(Problem::WrongType { field, expected: "a name or a list of names" })
    }

    fn priority(&self) -> Result<Option<i32>, Problem> {
        let parse = |value: &Value| priority(&scalar(value).unwrap_or_else(|| value.to_string()));
        self.get("priority").map(parse).transpose()
    }

    fn no_prompt(&self) -> Problem {
        let holds_jobs = |value: &Value| value.get(0).is_some_and(|it| it.get("title").is_some());
        let list = self.0.iter().find(|(_, value)| holds_jobs(value));
        Problem::NoPrompt { list_field: list.map(|(field, _)| excerpt(field)) }
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        // Data frames export a column of whole numbers with gaps as `12.0`.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        _ => None,
    }
}
