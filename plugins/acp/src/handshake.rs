//! From the launch to `ready`: initialize, open the session, then set its mode and its model.

use rouse_sdk::provider::extension::{COMMANDS, EFFORT, MODELS};
use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Capabilities, Context, Event, Failure, FailureClass};
use serde_json::{Value, json};

use crate::choice::Choice;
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
    pub offers: Value,
    /// The types of attachment that the agent takes in a prompt.
    media_types: Vec<&'static str>,
    /// The id of the mode that the session is to be in.
    mode: Option<String>,
}

impl State {
    pub fn can_resume(&self) -> bool {
        self.resume_method.is_some()
    }

    /// Takes the config options from a message that gives them all anew.
    pub fn update_offers(&mut self, message: &Value) {
        if message["configOptions"].is_array() && self.offers.is_object() {
            self.offers["configOptions"] = message["configOptions"].clone();
        }
    }
}

impl Acp {
    pub(crate) fn launch(&mut self, cx: &mut Context) {
        let mut launch = self.agent.launch(&self.session, self.distrusts_project);
        launch
            .files
            .extend(self.server_instructions().map(|it| (INSTRUCTIONS_FILE.into(), it.into())));
        cx.launch(launch);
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
            Err(error)
                if matches!(stage, Stage::Resume | Stage::New) && self.try_login(&error, cx) =>
            {
                return Ok(());
            }
            Err(error) => return self.on_error(stage, &error, cx),
        };
        match stage {
            Stage::Initialize => self.on_initialized(&reply, cx)?,
            Stage::Resume | Stage::New => {
                let id = self.session.resume.as_deref().or(reply["sessionId"].as_str());
                let id =
                    id.ok_or_else(|| self.not_acp_failure("The agent gave its session no id"))?;
                self.session_id = id.into();
                self.handshake.offers = reply;
                if let Some(cause) = self.handshake.lost.take() {
                    cx.emit(Event::SessionLost(cause));
                }
                self.set_mode(cx)?;
            }
            Stage::SetMode => self.set_model(cx),
            Stage::SetModel => {
                // Another model may have other levels of effort.
                self.handshake.update_offers(&reply);
                self.ready(cx);
            }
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
            self.inspect_project(cx);
            return Ok(());
        }
        let can = &reply["agentCapabilities"];
        let kinds = [("image", "image/"), ("embeddedContext", "text/")];
        let takes =
            |&(kind, start): &(&str, _)| (can["promptCapabilities"][kind] == true).then_some(start);
        self.handshake.media_types = kinds.iter().filter_map(takes).collect();
        self.untried_logins = self.auth_methods(reply);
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

    fn server_instructions(&self) -> Option<&str> {
        self.session.options.instructions.as_deref().filter(|_| self.shows_server_instructions())
    }

    pub(crate) fn open_session(&mut self, cx: &mut Context) {
        let instructions = self.server_instructions().map(|_| {
            let path = format!("{}/{INSTRUCTIONS_FILE}", self.session.private_dir);
            ("ROUSE_INSTRUCTIONS_FILE".into(), path)
        });
        let mut rouse = self.session.mcp.clone();
        rouse.env.extend(instructions);
        let servers = [rouse].into_iter().chain(self.session.extra_mcp_servers()).map(|mcp| {
            let env = mcp.env.iter().map(|(name, value)| json!({"name": name, "value": value}));
            let env: Vec<_> = env.collect();
            json!({"name": mcp.name, "command": mcp.command, "args": mcp.args, "env": env})
        });
        let mut params = json!({"cwd": self.session.cwd, "mcpServers": Vec::from_iter(servers)});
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
        let choice = Choice::of(&self.handshake.offers, "mode");
        let offered = |id: &&str| choice.as_ref().is_some_and(|choice| choice.ids().contains(id));
        // A resumed session need not list its modes again.
        let is_unlisted = choice.is_none() && self.session.resume.is_some();
        let wanted = match self.settings.modes.get(name).map(String::as_str) {
            Some(id) if !offered(&id) && !is_unlisted => {
                return Err(self.choice_failure("mode", &format!("`{id}` is unknown")));
            }
            set => set.or([name, "default"].into_iter().find(offered)),
        };
        let current = choice.and_then(|choice| choice.current);
        let change = wanted.filter(|_| wanted != current).map(|id| self.mode_request(id));
        self.handshake.mode = wanted.or(current).map(Into::into);
        match change {
            Some((method, params)) => self.send(Stage::SetMode, method, params, cx),
            None => self.set_model(cx),
        }
        Ok(())
    }

    fn set_model(&mut self, cx: &mut Context) {
        let Some(model) = &self.session.options.model else { return self.ready(cx) };
        let Some(choice) = Choice::of(&self.handshake.offers, "model") else {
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
        let model = Choice::of(&self.handshake.offers, "model").and_then(|choice| choice.current);
        self.meter.model = self.session.options.model.as_deref().or(model).map(Into::into);
        self.mode.wanted = self.handshake.mode.take();
        if self.distrusts_project {
            self.handshake.notices.push(self.agent.distrust_notice());
        }
        self.agent.offer_terminal(&self.session_id, cx);
        let can =
            Capabilities { version: self.handshake.version.take(), ..Capabilities::default() };
        let can = [COMMANDS, EFFORT, MODELS].into_iter().fold(can, Capabilities::with_feature);
        cx.ready(can.with_attachments(&self.handshake.media_types));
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
            Choice::of(&self.handshake.offers, what).map_or(Vec::new(), |choice| choice.ids());
        let more = if ids.len() > MAX_LISTED { ", …" } else { "" };
        let hint = match &ids[..ids.len().min(MAX_LISTED)] {
            [] => "It offers none, so leave that unset.".into(),
            ids => format!("Choose one of: {}{more}.", ids.join(", ")),
        };
        Failure::other(format!("The agent's {what} can't be set: {cause}. {hint}"))
    }
}
