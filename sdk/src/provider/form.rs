use serde_json::{Map, Value, json};

use super::{Answer, Decision, Question, Request, RequestKind};

/// A form that an MCP server asks the user to fill in, and that an agent passes on.
///
/// ```
/// # use rouse_sdk::provider::{Answer, Decision, Form};
/// # use serde_json::json;
/// let form = Form::new(&json!({"properties": {"replicas": {"type": "integer"}}}));
/// let request = form.request("1", "How many?");
/// assert_eq!(request.questions[0].id, "replicas");
///
/// let answers = vec![("replicas".into(), vec!["3".into()])];
/// let answer = Answer { request: request.id, decision: Decision::Accept, answers, reason: None };
/// assert_eq!(form.reply(&answer), json!({"action": "accept", "content": {"replicas": 3}}));
/// ```
#[derive(Debug, Clone)]
pub struct Form(Map<String, Value>);

impl Form {
    /// Reads an elicitation's `requestedSchema`.
    pub fn new(schema: &Value) -> Self {
        Self(schema["properties"].as_object().cloned().unwrap_or_default())
    }

    /// One question for each field. Only a person can answer it.
    pub fn request(&self, id: impl Into<String>, message: &str) -> Request {
        let questions = self.0.iter().map(|(name, field)| Question {
            id: name.clone(),
            text: field["description"].as_str().or(field["title"].as_str()).unwrap_or(name).into(),
            options: options(field),
        });
        Request {
            questions: questions.collect(),
            ..Request::new(id, RequestKind::Question, message)
        }
    }

    /// The elicitation's result. An answer that is not of its field's type stays text, for the
    /// server to refuse.
    pub fn reply(&self, answer: &Answer) -> Value {
        let mut content = Map::new();
        for (name, words) in &answer.answers {
            let Some(field) = self.0.get(name) else { continue };
            let text = words.join(", ");
            let value = match field["type"].as_str() {
                Some("array") => words.as_slice().into(),
                Some("boolean" | "integer" | "number") => text.parse().unwrap_or(text.into()),
                _ => text.into(),
            };
            content.insert(name.clone(), value);
        }
        match answer.decision {
            Decision::Decline => json!({"action": "decline"}),
            Decision::Cancel => json!({"action": "cancel"}),
            _ => json!({"action": "accept", "content": content}),
        }
    }
}

fn options(field: &Value) -> Vec<String> {
    if field["type"] == "boolean" {
        return vec!["true".into(), "false".into()];
    }
    let field = field.get("items").unwrap_or(field);
    let choices = ["enum", "oneOf", "anyOf"].iter().filter_map(|key| field[key].as_array());
    let name = |choice: &Value| choice.get("const").unwrap_or(choice).as_str().map(String::from);
    choices.flatten().filter_map(name).collect()
}
