//! What a turn sends: a message with its images and its effort, or one of Codex's commands.

use rouse_sdk::provider::{Context, Failure, Lenient, Model, Turn};
use serde_json::{Value, json};

use crate::{Codex, RequestTag};

pub const MEDIA_TYPES: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];

/// The most pages of models that are read.
const MAX_MODEL_PAGES: usize = 16;

impl Codex {
    /// Codex's slash commands belong to its terminal interface. Each is a request of its own here.
    pub fn send_prompt(&mut self, turn: Turn, cx: &mut Context) {
        let thread = &self.main.id;
        let (method, params) = match turn.command() {
            None => return self.start(&turn, input(&turn.text), cx),
            Some(("compact", arguments)) => {
                if !arguments.is_empty() {
                    cx.notice("Codex's /compact takes no instructions, so they are not used.");
                }
                ("thread/compact/start", json!({"threadId": thread}))
            }
            Some(("review", arguments)) => {
                let target = match arguments {
                    "" => json!({"type": "uncommittedChanges"}),
                    _ => json!({"type": "custom", "instructions": arguments}),
                };
                ("review/start", json!({"threadId": thread, "target": target}))
            }
            Some(_) => {
                let call = RequestTag::Skills(Box::new(turn));
                return self.peer.request(cx, call, "skills/list", json!({}));
            }
        };
        if turn.effort().is_some_and(|level| !self.handshake.has_effort(level)) {
            cx.notice("This command runs with the effort of the turn before it.");
        }
        self.peer.request(cx, RequestTag::Prompt, method, params);
    }

    /// Runs the skill that `turn` names, given the reply to `skills/list`.
    pub fn run_skill(&mut self, turn: &Turn, listed: &Value, cx: &mut Context) {
        let (name, arguments) = turn.command().unwrap_or_default();
        let skills = listed["data"].list().iter().flat_map(|folder| folder["skills"].list());
        let skills = skills.filter(|skill| skill["enabled"] != false);
        let Some(skill) = skills.clone().find(|skill| skill["name"] == name) else {
            let offered = skills.map(|skill| skill["name"].text());
            let offered = ["compact", "review"].into_iter().chain(offered);
            return self.fail_prompt(Failure::unknown_command("Codex", name, offered), cx);
        };
        let mut input = input(format!("${name} {arguments}").trim_end());
        input.push(json!({"type": "skill", "name": name, "path": skill["path"]}));
        self.start(turn, input, cx);
    }

    fn start(&mut self, turn: &Turn, mut input: Vec<Value>, cx: &mut Context) {
        let images = turn.attachments().filter(|file| file.content.is_some());
        input.extend(images.map(|it| json!({"type": "localImage", "path": it.path})));
        let cwd = &self.handshake.session().cwd;
        let mut params = json!({"threadId": self.main.id, "cwd": cwd, "input": input});
        if let Some((key, value)) = self.handshake.change_effort(turn.effort(), cx) {
            params[key] = value;
        }
        self.peer.request(cx, RequestTag::Prompt, "turn/start", params);
    }

    /// Asks for the page at `cursor`, after those in `pages`.
    pub fn request_models(&mut self, pages: Vec<Vec<Model>>, cursor: &Value, cx: &mut Context) {
        self.peer.request(cx, RequestTag::Models(pages), "model/list", json!({"cursor": cursor}));
    }

    pub fn on_models(&mut self, mut pages: Vec<Vec<Model>>, reply: &Value, cx: &mut Context) {
        pages.push(reply["data"].list().iter().map(model).collect());
        if reply["nextCursor"].is_string() && pages.len() < MAX_MODEL_PAGES {
            self.request_models(pages, &reply["nextCursor"], cx);
        } else {
            cx.models(&pages.concat());
        }
    }
}

fn model(entry: &Value) -> Model {
    let mut model = Model::new(entry["model"].as_str().unwrap_or(entry["id"].text()));
    model.name = entry["displayName"].as_str().map(Into::into);
    let efforts = entry["supportedReasoningEfforts"].list().iter();
    model.efforts = efforts.map(|it| it["reasoningEffort"].text().into()).collect();
    model.is_default = entry["isDefault"] == true;
    model
}

pub fn input(text: &str) -> Vec<Value> {
    vec![json!({"type": "text", "text": text})]
}
