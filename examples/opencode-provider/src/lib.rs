//! Drives `opencode serve`: requests go out over HTTP, and all else comes back as server-sent events.

use std::collections::HashSet;

use rouse_sdk::provider::http::{self, Reply};
use rouse_sdk::provider::*;
use serde_json::{Value, json};

/// The ids of the requests, by what is done with their replies.
const EVENTS: u64 = 1;
const RESUME: u64 = 2;
const CREATE: u64 = 3;
const PROMPT: u64 = 4;
const IGNORED: u64 = 5;

/// A subagent has a session of its own, whose requests this plugin would not pass on.
const PERMISSIONS: &str =
    r#"{"bash":"ask","edit":"ask","webfetch":"ask","*_*":"ask","task":"deny","question":"deny"}"#;

struct Opencode {
    password: String,
    /// opencode's id of the conversation.
    session: Option<String>,
    turn: Option<LiveTurn>,
}

#[derive(Default)]
struct LiveTurn {
    /// opencode is at work on it. Until then, `idle` is old news and an abort does nothing.
    has_begun: bool,
    is_interrupted: bool,
    failure: Option<Failure>,
    now: u64,
    /// The parts that are reasoning, since a delta does not say.
    thoughts: HashSet<String>,
}

impl Provider for Opencode {
    type Settings = ();

    fn describe() -> Description {
        Description::of(&[("opencode-http", &["opencode", "serve"])])
    }

    fn open(session: Session, (): (), cx: &mut Context) -> Result<Self, Failure> {
        cx.reserve_port();
        let password = session.seed.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { password, session: session.resume, turn: None })
    }

    fn port(&mut self, port: u16, cx: &mut Context) {
        let args = vec!["--hostname=127.0.0.1".into(), format!("--port={port}")];
        let env = [
            ("OPENCODE_SERVER_USERNAME", "rouse"),
            ("OPENCODE_SERVER_PASSWORD", &self.password),
            ("OPENCODE_PERMISSION", PERMISSIONS),
        ];
        let env = env.map(|(name, value)| (name.into(), value.into())).into();
        cx.launch(Launch { args, env, ..Launch::default() });
    }

    // It accepts connections a moment before it can serve them, so wait for its word.
    fn line(&mut self, line: &str, cx: &mut Context) {
        if line.contains("server listening on") {
            self.send(EVENTS, http::Request::new("GET", "/event"), cx);
        }
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        self.turn = Some(LiveTurn { now: turn.now, ..LiveTurn::default() });
        let mut prompt = json!({"parts": [{"type": "text", "text": turn.text}]});
        if let Some(instructions) = turn.options.instructions {
            prompt["system"] = instructions.into();
        }
        if let Some(name) = turn.options.model {
            let (provider, model) = name.split_once('/').unwrap_or(("", &name));
            prompt["model"] = json!({"providerID": provider, "modelID": model});
        }
        self.send(PROMPT, http::Request::post(self.path("/prompt_async"), &prompt), cx);
    }

    fn interrupt(&mut self, cx: &mut Context) {
        let Some(turn) = &mut self.turn else { return };
        turn.is_interrupted = true;
        if turn.has_begun {
            self.send(IGNORED, http::Request::post(self.path("/abort"), &json!({})), cx);
        }
    }

    fn answer(&mut self, answer: Answer, cx: &mut Context) {
        let reply = match answer.decision {
            Decision::Accept => json!({"reply": "once"}),
            Decision::AcceptForSession => json!({"reply": "always"}),
            // With a message the turn goes on, and with none it ends.
            Decision::Decline => {
                json!({"reply": "reject", "message": answer.reason.unwrap_or("Declined.".into())})
            }
            Decision::Cancel => json!({"reply": "reject"}),
        };
        let path = format!("/permission/{}/reply", answer.request);
        self.send(IGNORED, http::Request::post(path, &reply), cx);
    }

    fn http(&mut self, id: u64, reply: Reply, cx: &mut Context) {
        match (id, reply) {
            (EVENTS, Reply::Event { data, .. }) => {
                self.event(&data.parse().unwrap_or_default(), cx)
            }
            // Without its events no turn could end, so the agent must go.
            (EVENTS, _) => cx.signal(Signal::Kill),
            (RESUME, Reply::Response { status: 404, .. }) => {
                cx.emit(Event::SessionLost("opencode no longer has the session".into()));
                self.send(CREATE, http::Request::post("/session", &json!({})), cx);
            }
            (RESUME | CREATE, Reply::Response { status: 200, body }) => {
                let id = body.parse::<Value>().unwrap_or_default()["id"].text().to_owned();
                cx.save_session(self.session.insert(id).as_str());
                cx.ready(Capabilities::default());
            }
            (PROMPT, Reply::Response { status: 200..300, .. }) => cx.emit(Event::PromptTaken),
            (IGNORED, _) => {}
            (_, reply) => {
                self.turn = None;
                cx.fail(Failure::other(format!("opencode refused a request: {reply:?}")));
            }
        }
    }
}

impl Opencode {
    fn path(&self, rest: &str) -> String {
        format!("/session/{}{rest}", self.session.as_deref().unwrap_or_default())
    }

    fn send(&self, id: u64, mut request: http::Request, cx: &mut Context) {
        request.basic_auth = Some(("rouse".into(), self.password.clone()));
        cx.http(id, &request);
    }

    fn event(&mut self, event: &Value, cx: &mut Context) {
        let (kind, data) = (event["type"].text(), &event["properties"]);
        if kind == "server.connected" {
            return match self.session {
                Some(_) => self.send(RESUME, http::Request::new("GET", self.path("")), cx),
                None => self.send(CREATE, http::Request::post("/session", &json!({})), cx),
            };
        }
        let is_ours = data["sessionID"].as_str() == self.session.as_deref();
        let Some(turn) = self.turn.as_mut().filter(|_| is_ours) else { return };
        match (kind, data["status"]["type"].text()) {
            ("session.status", "busy") if !turn.has_begun => {
                turn.has_begun = true;
                if turn.is_interrupted {
                    self.interrupt(cx);
                }
            }
            ("session.status", "idle") if turn.has_begun => self.end_turn(cx),
            ("session.error", _) if data["error"]["name"] != "MessageAbortedError" => {
                let error = &data["error"]["data"];
                let (status, cause) = (error["statusCode"].as_u64(), error["message"].text());
                let class = FailureClass::of(status.map(|it| it as u16), cause, turn.now);
                turn.failure = Some(Failure::explained(class, cause, "opencode auth login"));
                if !turn.has_begun {
                    self.end_turn(cx);
                }
            }
            ("message.part.delta", _) => match data["partID"].text() {
                id if turn.thoughts.contains(id) => cx.reasoning(id, data["delta"].text()),
                id => cx.text(id, data["delta"].text()),
            },
            ("message.part.updated", _) => turn.part(&data["part"], cx),
            ("permission.asked", _) => cx.ask(request(data)),
            _ => {}
        }
    }

    fn end_turn(&mut self, cx: &mut Context) {
        cx.end_turn(match self.turn.take() {
            Some(LiveTurn { is_interrupted: true, .. }) => Outcome::Interrupted,
            Some(LiveTurn { failure: Some(failure), .. }) => Outcome::Failed(failure),
            _ => Outcome::Completed,
        });
    }
}

impl LiveTurn {
    fn part(&mut self, part: &Value, cx: &mut Context) {
        let (id, state, tokens) = (part["id"].text(), &part["state"], &part["tokens"]);
        match part["type"].text() {
            "reasoning" => _ = self.thoughts.insert(id.into()),
            "step-finish" => cx.usage(tokens["input"].count(), tokens["output"].count()),
            "tool" => {
                let (progress, output) = match state["status"].text() {
                    "completed" => (Progress::Completed, state["output"].text()),
                    "error" => (Progress::Failed, state["error"].text()),
                    _ => (Progress::Running, state["metadata"]["output"].text()),
                };
                cx.replace_tool_output(id, output);
                let (title, input) = (part["tool"].text().into(), state["input"].to_string());
                let (title, input, progress) = (Some(title), Some(input), Some(progress));
                cx.tool(Tool { title, input, progress, ..Tool::new(id) });
            }
            _ => {}
        }
    }
}

fn request(asked: &Value) -> Request {
    let (permission, about) = (asked["permission"].text(), &asked["metadata"]);
    let kind = match permission {
        "bash" => RequestKind::Command,
        "edit" => RequestKind::Edit,
        "webfetch" => RequestKind::Fetch,
        _ => RequestKind::Tool,
    };
    let text = |key: &str| about[key].as_str().map(String::from);
    Request {
        command: text("command"),
        paths: text("filepath").into_iter().collect(),
        diff: text("diff"),
        ..Request::new(asked["id"].text(), kind, format!("{permission} {}", asked["patterns"]))
    }
}

rouse_sdk::export_provider!(Opencode);
