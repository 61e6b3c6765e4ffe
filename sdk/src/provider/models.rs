//! The models that an agent offers, for `rouse models`.

use serde::Serialize;
use serde_json::json;

use super::extension::MODELS;
use super::{Context, Event};

/// One of an agent's models.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Model {
    /// What `--model` takes.
    pub id: String,
    /// What the agent calls it.
    pub name: Option<String>,
    /// What `--effort` takes.
    pub efforts: Vec<String>,
    /// It is used when no model is chosen.
    pub is_default: bool,
}

impl Model {
    /// A model with no name and no levels of effort yet.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), ..Self::default() }
    }
}

impl Context {
    /// Answers [`Provider::list_models`](super::Provider::list_models).
    pub fn models(&mut self, models: &[Model]) {
        self.emit(Event::Other((MODELS.into(), json!(models).to_string())));
    }
}
