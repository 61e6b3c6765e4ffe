//! The modes, the models or the levels of effort that a session offers.

use rouse_sdk::provider::{Lenient, Model};
use serde_json::{Value, json};

/// The category of the config option that sets the effort.
pub const EFFORT: &str = "thought_level";

/// The protocol has two forms for modes and for models.
pub struct Choice<'a> {
    entries: Vec<&'a Value>,
    id_field: &'static str,
    pub current: Option<&'a str>,
    method: &'static str,
    /// The config option's id, in the newer form.
    option: Option<&'a Value>,
    value_field: &'static str,
}

impl<'a> Choice<'a> {
    /// Reads the reply that opened the session.
    pub fn of(offers: &'a Value, what: &str) -> Option<Self> {
        let mut options = offers["configOptions"].list().iter();
        if let Some(option) = options.find(|o| o["category"] == what || o["id"] == what) {
            // The values come in groups, or alone.
            let values = option["options"].list().iter();
            let values = values.flat_map(|entry| entry["options"].list().iter().chain([entry]));
            return Some(Self {
                entries: values.collect(),
                id_field: "value",
                current: option["currentValue"].as_str(),
                method: "session/set_config_option",
                option: Some(&option["id"]),
                value_field: "value",
            });
        }
        let [state, list, id_field, current, method, value_field] = match what {
            "mode" => {
                ["modes", "availableModes", "id", "currentModeId", "session/set_mode", "modeId"]
            }
            "model" => [
                "models",
                "availableModels",
                "modelId",
                "currentModelId",
                "session/set_model",
                "modelId",
            ],
            _ => return None,
        };
        let state = offers.get(state).filter(|state| state.is_object())?;
        let (entries, current) = (state[list].list().iter().collect(), state[current].as_str());
        Some(Self { entries, id_field, current, method, option: None, value_field })
    }

    pub fn ids(&self) -> Vec<&'a str> {
        self.entries.iter().filter_map(|entry| entry[self.id_field].as_str()).collect()
    }

    /// The request that picks `id`.
    pub fn pick(&self, session: &str, id: &str) -> (&'static str, Value) {
        let mut params = json!({"sessionId": session, self.value_field: id});
        if let Some(option) = self.option {
            params["configId"] = option.clone();
        }
        (self.method, params)
    }

    /// The request that picks `id`, unless it is in use.
    pub fn change(&self, session: &str, id: &str) -> Option<(&'static str, Value)> {
        (self.current != Some(id)).then(|| self.pick(session, id))
    }
}

pub fn efforts(offers: &Value) -> Vec<String> {
    Choice::of(offers, EFFORT).iter().flat_map(Choice::ids).map(Into::into).collect()
}

/// An agent tells only of the current model's efforts, and they stand for all.
pub fn models(offers: &Value) -> Vec<Model> {
    let Some(choice) = Choice::of(offers, "model") else { return Vec::new() };
    let model = |entry: &&Value| {
        let mut model = Model::new(entry[choice.id_field].as_str()?);
        model.name = entry["name"].as_str().map(Into::into);
        model.efforts = efforts(offers);
        model.is_default = choice.current == Some(&model.id);
        Some(model)
    };
    choice.entries.iter().filter_map(model).collect()
}
