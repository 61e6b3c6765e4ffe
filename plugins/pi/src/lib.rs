//! Drives pi through `pi --mode rpc`, with an extension that makes it ask and gives it Rouse's tools.

mod dialogs;
mod folders;
#[cfg(test)]
mod tests;
mod turn;

use rouse_sdk::provider::extension::AGENT_FOLDERS;
use rouse_sdk::provider::{
    Answer, Capabilities, Context, Description, Event, Failure, Launch, Lenient, Mode, Provider,
    Session, ToolResult, Turn,
};
use serde_json::{Value, json};

use self::dialogs::Dialogs;
use self::turn::{LiveTurn, PROBE};

/// The keys with which a project's settings make pi run a program. No option turns them off.
const RUNS_CODE: [&str; 4] = ["extensions", "npmCommand", "packages", "shell"];

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Settings {
    /// Load the user's and the project's own extensions, which run unasked.
    extensions: bool,
}

struct Pi {
    session: Session,
    settings: Settings,
    /// The session's file, until it is saved. pi writes it only once the model has replied.
    unsaved_file: Option<String>,
    turn: Option<LiveTurn>,
    dialogs: Dialogs,
}

impl Provider for Pi {
    type Settings = Settings;

    fn describe() -> Description {
        Description::of(&[("pi", &["pi"])])
    }

    fn open(session: Session, settings: Settings, cx: &mut Context) -> Result<Self, Failure> {
        if session.has_feature(AGENT_FOLDERS) {
            cx.agent_folders(&[folders::HOME]);
        }
        if session.options.mode == Mode::ReadOnly {
            let extensions = settings.extensions.then_some(".pi/extensions");
            let names: Vec<_> = [".pi/settings.json"].into_iter().chain(extensions).collect();
            cx.find_project_settings(&names, &RUNS_CODE);
        } else {
            cx.list_tools();
        }
        Ok(Self { session, settings, unsaved_file: None, turn: None, dialogs: Dialogs::default() })
    }

    fn project_files(&mut self, paths: Vec<String>, cx: &mut Context) {
        match paths.first() {
            Some(path) => cx.fail(Failure::runs_project_code("pi", path)),
            None => cx.list_tools(),
        }
    }

    fn tools(&mut self, tools: Vec<Value>, cx: &mut Context) {
        let Session { private_dir, options, resume, .. } = &self.session;
        let mut launch = Launch::default();
        let mut file = |name: &str, content: &str| {
            launch.files.push((name.into(), content.into()));
            format!("{private_dir}/{name}")
        };
        let tools = file("tools.json", &Value::from(tools).to_string());
        let valued = [
            ("--mode", Some("rpc".into())),
            ("--extension", Some(file("rouse.js", include_str!("extension.js")))),
            (
                "--append-system-prompt",
                options.instructions.as_ref().map(|it| file("instructions.md", it)),
            ),
            ("--model", options.model.clone()),
            ("--session", resume.clone()),
        ];
        let given = valued.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
        launch.args.extend(given.flatten());
        launch.args.extend((!self.settings.extensions).then(|| "--no-extensions".into()));
        launch.env.push(("ROUSE_PI_TOOLS".into(), tools));
        cx.launch(launch);
        cx.write_json(&json!({"type": "get_commands", "id": "commands"}));
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.turn = Some(LiveTurn::new(turn.now));
        let images = turn.attachments().filter_map(|file| {
            Some(json!({"type": "image", "data": file.content?, "mimeType": file.media_type}))
        });
        let images: Value = images.collect();
        // pi would take it for a command or a template.
        let prefix = if turn.text.starts_with('/') { "Message:\n" } else { "" };
        let message = format!("{prefix}{}", turn.text);
        cx.write_json(
            &json!({"type": "prompt", "id": "prompt", "message": message, "images": images}),
        );
    }

    fn interrupt(&mut self, cx: &mut Context) {
        self.turn.iter_mut().for_each(|turn| turn.interrupt(cx));
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        dialogs::answer(&answer, cx);
    }

    fn tool_result(&mut self, result: ToolResult, cx: &mut Context) {
        self.dialogs.tool_result(&result, cx);
    }

    fn line(&mut self, line: &str, cx: &mut Context) {
        let Ok(message) = line.parse::<Value>() else { return };
        match (message["type"].text(), &mut self.turn) {
            ("response", _) => self.response(&message, cx),
            ("extension_ui_request", _) => self.dialogs.open(&message, cx),
            (kind, Some(turn)) => {
                turn.event(&message, cx);
                let has_replied =
                    kind == "message_end" && message["message"]["role"] == "assistant";
                if let Some(file) = self.unsaved_file.take_if(|_| has_replied) {
                    save(&file, cx);
                }
            }
            (_, None) => {}
        }
    }

    // This event repeats all of the turn's messages, so it is the one that grows too long.
    fn overlong_line(&mut self, start: &str, cx: &mut Context) {
        if start.starts_with(r#"{"type":"agent_end""#) {
            self.line(r#"{"type":"agent_end"}"#, cx);
        }
    }
}

impl Pi {
    fn response(&mut self, response: &Value, cx: &mut Context) {
        let data = &response["data"];
        match response["id"].text() {
            "commands" if data["commands"].list().iter().any(|it| it["name"] == "rouse") => {
                cx.write_json(&json!({"type": "get_state", "id": "state"}));
            }
            "commands" => cx.fail(Failure::other(
                "pi did not load the extension that makes it ask. Rouse was tested with pi 0.73.1.",
            )),
            "state" => {
                // Given a file that is gone, pi silently begins a new session.
                if self.session.resume.is_some() && data["messageCount"] == 0 {
                    cx.emit(Event::SessionLost("pi no longer has the session's file".into()));
                }
                self.unsaved_file = data["sessionFile"].as_str().map(String::from);
                if let Some(file) = self.unsaved_file.take_if(|_| data["messageCount"].count() > 0)
                {
                    save(&file, cx);
                }
                cx.ready(Capabilities::default().with_attachments(&["image/"]));
            }
            "prompt" if response["success"] == true => cx.emit(Event::PromptTaken),
            "prompt" => {
                if let Some(turn) = self.turn.take() {
                    cx.fail(turn.failure(response["error"].text()));
                }
            }
            PROBE => {
                if let Some(outcome) = self.turn.as_mut().and_then(LiveTurn::probed) {
                    self.turn = None;
                    cx.end_turn(outcome);
                }
            }
            _ => {}
        }
    }
}

fn save(session_file: &str, cx: &mut Context) {
    cx.save_session(session_file);
    cx.offer_terminal(session_file, &["--session", session_file], &[]);
}

rouse_sdk::export_provider!(Pi);
