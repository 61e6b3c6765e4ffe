//! The settings that an editor can choose for a session: its mode, agent and model.

use std::collections::HashMap;

use rouse_api::method::{ListModels, Model};
use rouse_api::{ModelSelection, RuntimeMode, Thread, UpdateThread, Variables};
use rouse_client::{Connection, Home};
use serde_json::{Value, json};

use crate::editor::{Result, invalid};
use crate::inbox::{Input, Sender};

const MODES: [(RuntimeMode, &str); 4] = [
    (RuntimeMode::ReadOnly, "Read only"),
    (RuntimeMode::ApprovalRequired, "Ask first"),
    (RuntimeMode::AutoAcceptEdits, "Accept edits"),
    (RuntimeMode::FullAccess, "Full access"),
];

/// The value that stands for no model.
const DEFAULT_MODEL: &str = "default";

#[derive(Default)]
pub struct Choices {
    pub agents: Vec<String>,
    /// By provider. A list is empty until the agent has answered.
    pub models: HashMap<String, Vec<Model>>,
}

impl Choices {
    /// Asks an agent for its models, once. That starts it, so the answer comes later, by the inbox.
    pub fn find_models(&mut self, home: &Home, provider: &str, inbox: &Sender) {
        if self.models.contains_key(provider) {
            return;
        }
        self.models.insert(provider.into(), Vec::new());
        let (home, provider, inbox) = (home.clone(), provider.to_owned(), inbox.clone());
        std::thread::spawn(move || {
            let (path, env) = (std::env::var("PATH").ok(), Some(Variables::current()));
            let query = ListModels { name: provider.clone(), path, env };
            // If the agent can't start, the first prompt says why.
            if let Ok(Some(mut daemon)) = Connection::attach(&home, None)
                && let Ok(listing) = daemon.call_once(&query)
            {
                inbox.send(Input::Models { provider, models: listing.models });
            }
        });
    }

    /// A session's `configOptions`.
    pub fn of(&self, thread: &Thread) -> Value {
        let ModelSelection { instance_id: agent, model } = &thread.model_selection;
        let modes = MODES.iter().map(|(mode, name)| (mode.as_str(), *name));
        let agents = self.agents.iter().map(|name| (name.as_str(), name.as_str()));
        let models = self.models.get(agent).into_iter().flatten();
        let models = models.filter(|model| model.id != DEFAULT_MODEL);
        let models = models.map(|it| (it.id.as_str(), it.name.as_deref().unwrap_or(&it.id)));
        let models = [(DEFAULT_MODEL, "The agent's default")].into_iter().chain(models);
        json!([
            select(["mode", "Mode", "mode"], thread.runtime_mode.as_str(), modes.collect()),
            select(["agent", "Agent", "_agent"], agent, agents.collect()),
            select(
                ["model", "Model", "model"],
                model.as_deref().unwrap_or(DEFAULT_MODEL),
                models.collect()
            ),
        ])
    }
}

fn select<'a>(
    [id, name, category]: [&str; 3],
    current: &'a str,
    mut options: Vec<(&'a str, &'a str)>,
) -> Value {
    if options.iter().all(|(value, _)| *value != current) {
        options.push((current, current));
    }
    let options = options.iter().map(|(value, name)| json!({ "value": value, "name": name }));
    json!({
        "id": id,
        "name": name,
        "category": category,
        "type": "select",
        "currentValue": current,
        "options": options.collect::<Value>(),
    })
}

/// A session's `modes`, for editors that know no `configOptions`.
pub fn modes(thread: &Thread) -> Value {
    let available = MODES.map(|(mode, name)| json!({ "id": mode, "name": name }));
    json!({ "currentModeId": thread.runtime_mode, "availableModes": available })
}

/// The update that gives the option `id` this value.
pub fn change(thread: &Thread, id: &str, value: &str) -> Result<UpdateThread> {
    let mut update = UpdateThread { thread_id: thread.id.clone(), ..UpdateThread::default() };
    match id {
        "mode" => {
            let mode = MODES.iter().find(|(mode, _)| mode.as_str() == value).ok_or_else(|| {
                let known = MODES.map(|(mode, _)| mode.as_str()).join(", ");
                invalid(format!("There is no mode `{value:.100}`. Choose one of {known}."))
            })?;
            update.runtime_mode = Some(mode.0);
        }
        // Choosing the same agent again must not lose its model.
        "agent" if value == thread.model_selection.instance_id => {}
        "agent" => update.model_selection = Some(ModelSelection::parse(value)),
        "model" => update.model = Some(if value == DEFAULT_MODEL { "" } else { value }.into()),
        _ => {
            return Err(invalid(format!(
                "There is no option `{id:.100}`. Choose mode, agent or model."
            )));
        }
    }
    Ok(update)
}
