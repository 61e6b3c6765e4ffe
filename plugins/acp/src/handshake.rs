//! From the launch to `ready`: initialize, open the session, then set its mode and its model.

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Capabilities, Context, Event, Failure, FailureClass, Lenient};
use serde_json::{Value, json};

use crate::known::{Agent, INSTRUCTIONS_FILE};
use crate::{Acp, MODES, RequestTag, failure};

const PROTOCOL_VERSION: u64 = 1;

/// How many of an agent's choices an error lists.
const MAX_LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Initialize,
    Resume,
    New,
    SetMode,
    SetModel,
}

#[derive(Default)]
pub struct State {
    /// Notices to add to the first turn's transcript.
    pub notices: Vec<String>,
    pending_stage: Option<Stage>,
    version: Option<String>,
    resume_method: Option<&'static str>,
    exited_on_resume: bool,
    /// Why the session could not be resumed. It is lost only once a new one has opened, since a
    /// fault that prevents both, such as a lapsed login, must not discard the conversation.
    lost: Option<String>,
    /// The reply that opened the session, with the modes and models on offer.
    session_reply: Value,
}

impl State {
    pub fn can_resume(&self) -> bool {
        self.resume_method.is_some()
    }
}

impl Acp {
    pub(crate) fn launch(&mut self, cx: &mut Context) {
        cx.launch(self.agent.launch(&self.session));
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "rouse", "version": env!("CARGO_PKG_VERSION")},
        });
        self.send(Stage::Initialize, "initialize", params, cx);
    }

    /// Takes a stage's reply and begins the next stage.
    pub(crate) fn advance(
        &mut self,
        stage: Stage,
        reply: Result<Value, Error>,
        cx: &mut Context,
    ) -> Result<(), Failure> {
        self.handshake.pending_stage = None;
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return self.on_error(stage, &error, cx),
        };
        match stage {
            Stage::Initialize => self.on_initialized(&reply, cx)?,
            Stage::Resume | Stage::New => {
                let id = self.session.resume.as_deref().or(reply["sessionId"].as_str());
                let id =
                    id.ok_or_else(|| self.not_acp_failure("The agent gave its session no id"))?;
                self.session_id = id.into();
                self.handshake.session_reply = reply;
                if let Some(cause) = self.handshake.lost.take() {
                    cx.emit(Event::SessionLost(cause));
                }
                self.set_mode(cx)?;
            }
            Stage::SetMode => self.set_model(cx),
            Stage::SetModel => self.ready(cx),
        }
        Ok(())
    }

    /// A stored session that kills its agent twice would otherwise fail every later run.
    pub(crate) fn on_exit_in_handshake(&mut self, cx: &mut Context) {
        if self.handshake.pending_stage != Some(Stage::Resume) {
            return;
        }
        if std::mem::replace(&mut self.handshake.exited_on_resume, true) {
            self.abandon_session("The agent exited twice while it loaded the session");
        }
        self.launch(cx);
    }

    fn on_error(&mut self, stage: Stage, error: &Error, cx: &mut Context) -> Result<(), Failure> {
        let failure = failure::of(error, self.agent, self.session.now);
        let cause = failure::cause(error);
        let has_known_fix =
            !matches!(failure.class, FailureClass::Other(_) | FailureClass::ContextFull);
        match stage {
            // An error about the session may quote a path, whose words can suggest any class.
            Stage::Resume if !has_known_fix || cause.to_ascii_lowercase().contains("session") => {
                self.abandon_session(&cause);
                self.open_session(cx);
                Ok(())
            }
            Stage::Initialize if !has_known_fix => Err(self.not_acp_failure(&cause)),
            Stage::SetMode if !has_known_fix => Err(self.choice_failure("mode", &cause)),
            Stage::SetModel if !has_known_fix => Err(self.choice_failure("model", &cause)),
            _ => Err(failure),
        }
    }

    fn on_initialized(&mut self, reply: &Value, cx: &mut Context) -> Result<(), Failure> {
        if let Some(version) = reply["protocolVersion"].as_u64().filter(|&v| v != PROTOCOL_VERSION)
        {
            return Err(self.not_acp_failure(&format!("The agent speaks version {version} of ACP")));
        }
        let agent = Agent::from_name(reply["agentInfo"]["name"].as_str().unwrap_or_default());
        if self.agent == Agent::Other && agent != Agent::Other {
            // A wrapper hid which agent this is, so relaunch it with that agent's set-up.
            self.agent = agent;
            self.launch(cx);
            return Ok(());
        }
        let can = &reply["agentCapabilities"];
        self.handshake.version = reply["agentInfo"]["version"].as_str().map(String::from);
        // `resume` is preferred, since `load` replays history that Rouse already has.
        self.handshake.resume_method = if can["sessionCapabilities"]["resume"].is_object() {
            Some("session/resume")
        } else {
            (can["loadSession"] == true).then_some("session/load")
        };
        if self.session.resume.is_some() && !self.handshake.can_resume() {
            self.abandon_session("The agent no longer offers to resume sessions");
        }
        self.open_session(cx);
        Ok(())
    }

    fn abandon_session(&mut self, cause: &str) {
        self.session.resume = None;
        self.handshake.lost = Some(cause.into());
    }

    fn open_session(&mut self, cx: &mut Context) {
        let mcp = &self.session.mcp;
        let instructions = self.agent.server_instructions(&self.session).map(|_| {
            let path = format!("{}/{INSTRUCTIONS_FILE}", self.session.private_dir);
            ("ROUSE_INSTRUCTIONS_FILE".into(), path)
        });
        let env = mcp.env.iter().chain(&instructions);
        let env: Vec<_> = env.map(|(name, value)| json!({"name": name, "value": value})).collect();
        let server =
            json!({"name": mcp.name, "command": mcp.command, "args": mcp.args, "env": env});
        let mut params = json!({"cwd": self.session.cwd, "mcpServers": [server]});
        match (&self.session.resume, self.handshake.resume_method) {
            (Some(id), Some(method)) => {
                params["sessionId"] = id.as_str().into();
                self.send(Stage::Resume, method, params, cx);
            }
            _ => self.send(Stage::New, "session/new", params, cx),
        }
    }

    /// Without a setting, takes the agent's mode of the same name, else the one in which it asks.
    fn set_mode(&mut self, cx: &mut Context) -> Result<(), Failure> {
        let mode = MODES.iter().find(|(mode, _)| *mode == self.session.options.mode);
        let name = mode.map_or("default", |(_, name)| name);
        let choice = Choice::of(&self.handshake.session_reply, "mode");
        let offered = |id: &&str| choice.as_ref().is_some_and(|choice| choice.ids.contains(id));
        let wanted = match self.settings.modes.get(name).map(String::as_str) {
            Some(id) if !offered(&id) => {
                return Err(self.choice_failure("mode", &format!("`{id}` is unknown")));
            }
            set => set.or([name, "default"].into_iter().find(offered)),
        };
        match choice.zip(wanted).and_then(|(choice, id)| choice.change(&self.session_id, id)) {
            Some((method, params)) => self.send(Stage::SetMode, method, params, cx),
            None => self.set_model(cx),
        }
        Ok(())
    }

    fn set_model(&mut self, cx: &mut Context) {
        let Some(model) = &self.session.options.model else { return self.ready(cx) };
        let Some(choice) = Choice::of(&self.handshake.session_reply, "model") else {
            let notice = format!("The agent offers no choice of model, so `{model}` is not used.");
            self.handshake.notices.push(notice);
            return self.ready(cx);
        };
        match choice.change(&self.session_id, model) {
            Some((method, params)) => self.send(Stage::SetModel, method, params, cx),
            None => self.ready(cx),
        }
    }

    fn ready(&mut self, cx: &mut Context) {
        self.handshake.session_reply = Value::Null;
        let version = self.handshake.version.take();
        cx.ready(Capabilities { version, ..Capabilities::default() });
    }

    fn send(&mut self, stage: Stage, method: &str, params: Value, cx: &mut Context) {
        self.handshake.pending_stage = Some(stage);
        self.peer.request(cx, RequestTag::Handshake(stage), method, params);
    }

    fn not_acp_failure(&self, cause: &str) -> Failure {
        Failure::other(format!(
            "{cause}. Check that the `command` of [providers.{}] starts an agent that speaks \
             version {PROTOCOL_VERSION} of ACP.",
            self.session.provider
        ))
    }

    fn choice_failure(&self, what: &str, cause: &str) -> Failure {
        let ids =
            Choice::of(&self.handshake.session_reply, what).map_or(Vec::new(), |choice| choice.ids);
        let more = if ids.len() > MAX_LISTED { ", …" } else { "" };
        let hint = match &ids[..ids.len().min(MAX_LISTED)] {
            [] => "It offers none, so leave that unset.".into(),
            ids => format!("Choose one of: {}{more}.", ids.join(", ")),
        };
        Failure::other(format!("The agent's {what} can't be set: {cause}. {hint}"))
    }
}

/// The modes or the models on offer. The protocol has two forms for each.
struct Choice<'a> {
    ids: Vec<&'a str>,
    current: &'a Value,
    method: &'static str,
    /// The config option's id, in the newer form.
    option: Option<&'a Value>,
    value_field: &'static str,
}

impl<'a> Choice<'a> {
    fn of(session_reply: &'a Value, what: &str) -> Option<Self> {
        let mut options = session_reply["configOptions"].list().iter();
        if let Some(option) = options.find(|o| o["category"] == what || o["id"] == what) {
            // The values come in groups, or alone.
            let values = option["options"].list().iter();
            let values = values.flat_map(|entry| entry["options"].list().iter().chain([entry]));
            return Some(Self {
                ids: values.filter_map(|entry| entry["value"].as_str()).collect(),
                current: &option["currentValue"],
                method: "session/set_config_option",
                option: Some(&option["id"]),
                value_field: "value",
            });
        }
        let [state, list, id, current, method, value_field] = if what == "mode" {
            ["modes", "availableModes", "id", "currentModeId", "session/set_mode", "modeId"]
        } else {
            [
                "models",
                "availableModels",
                "modelId",
                "currentModelId",
                "session/set_model",
                "modelId",
            ]
        };
        let state = session_reply.get(state).filter(|state| state.is_object())?;
        let ids = state[list].list().iter().filter_map(|entry| entry[id].as_str()).collect();
        Some(Self { ids, current: &state[current], method, option: None, value_field })
    }

    /// The request that picks `id`, unless it is in use.
    fn change(&self, session: &str, id: &str) -> Option<(&'static str, Value)> {
        let mut params = json!({"sessionId": session, self.value_field: id});
        if let Some(option) = self.option {
            params["configId"] = option.clone();
        }
        (self.current != id).then_some((self.method, params))
    }
}
