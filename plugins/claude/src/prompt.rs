//! What a turn sends: its effort, and a message with its attachments or a command.

use rouse_sdk::provider::{Context, Failure, Lenient, Model, Turn};
use serde_json::{Value, json};

use crate::Claude;
use crate::control::RequestTag;

/// What the Messages API takes as a block.
pub const MEDIA_TYPES: [&str; 5] =
    ["application/pdf", "image/gif", "image/jpeg", "image/png", "image/webp"];

/// These would start turns past the queue, or leave the session or the settings that Rouse chose.
const REFUSED_COMMANDS: [&str; 6] = ["clear", "effort", "goal", "loop", "model", "schedule"];

/// What Claude Code said in the handshake that it offers.
#[derive(Default)]
pub struct Catalog {
    pub models: Vec<Model>,
    /// Each command's name, and then its aliases.
    commands: Vec<Vec<String>>,
}

impl Catalog {
    pub fn read(reply: &Value) -> Self {
        let texts = |list: &Value| list.list().iter().map(|it| it.text().into()).collect();
        let model = |entry: &Value| {
            let mut model = Model::new(entry["value"].text());
            model.name = entry["description"].as_str().map(Into::into);
            model.efforts = texts(&entry["supportedEffortLevels"]);
            model.is_default = model.id == "default";
            model
        };
        let command =
            |entry: &Value| [vec![entry["name"].text().into()], texts(&entry["aliases"])].concat();
        Self {
            models: reply["models"].list().iter().map(model).collect(),
            commands: reply["commands"].list().iter().map(command).collect(),
        }
    }

    /// Claude Code would pass an unknown command to the model, as text.
    pub fn check_command(&self, name: &str) -> Result<(), Failure> {
        let found = self.commands.iter().find(|names| names.iter().any(|known| known == name));
        let is_refused = |names: &Vec<String>| REFUSED_COMMANDS.contains(&names[0].as_str());
        match found {
            Some(names) if is_refused(names) => Err(Failure::other(format!(
                "/{name} would take Claude Code out of Rouse's hands. Use `rouse set`, \
                 `rouse new` or `rouse schedule` instead."
            ))),
            Some(_) => Ok(()),
            None => {
                let offered = self.commands.iter().filter(|names| !is_refused(names));
                let offered = offered.map(|names| names[0].as_str());
                Err(Failure::unknown_command("Claude Code", name, offered))
            }
        }
    }

    /// Claude Code ignores an unknown level without a word.
    fn efforts(&self, model: Option<&str>) -> Option<&[String]> {
        let model = self.models.iter().find(|it| it.id == model.unwrap_or("default"));
        let widest = || self.models.iter().max_by_key(|it| it.efforts.len());
        Some(&model.or_else(widest)?.efforts)
    }
}

impl Claude {
    pub fn set_effort(&mut self, turn: &Turn, cx: &mut Context) {
        let levels = self.handshake.catalog.efforts(self.handshake.options().model.as_deref());
        let wanted =
            turn.effort().filter(|level| levels.is_none_or(|it| cx.check_effort(level, it)));
        if wanted != self.effort.as_deref() {
            self.effort = wanted.map(Into::into);
            self.control.apply_settings(cx, RequestTag::Effort, json!({"effortLevel": wanted}));
        }
    }
}

/// A user message's content.
pub fn content(turn: &Turn) -> Value {
    let blocks = turn.attachments().filter_map(|file| {
        let kind = if file.media_type.starts_with("image/") { "image" } else { "document" };
        let source =
            json!({"type": "base64", "media_type": file.media_type, "data": file.content?});
        Some(json!({"type": kind, "source": source}))
    });
    let mut blocks: Vec<_> = blocks.collect();
    if blocks.is_empty() {
        return turn.text.as_str().into();
    }
    blocks.push(json!({"type": "text", "text": turn.text}));
    blocks.into()
}
