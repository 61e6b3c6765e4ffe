//! The loop, and what it does with the daemon's events.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rouse_api::method::{ExplainThread, GetThreadProjection, ListRuntimeRequests, Method};
use rouse_api::{Command, CreateThread, Event, Payload, RequestStatus, RuntimeRequest, Thread};
use rouse_client::{Connection, Error, Follower, Home, Next};
use rouse_os::lines::Line;
use serde_json::{Value, json};

use crate::editor::{Editor, Message, Result, failure};
use crate::inbox::{Inbox, Input};
use crate::options::Choices;
use crate::requests::Asked;
use crate::session::Session;
use crate::updates::notice;

/// How often a daemon that has gone is looked for.
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// How long a restart may take. Then the editor is told, and a daemon that crashed is started.
const RESTART_GRACE: Duration = Duration::from_secs(5);

/// The daemon has gone. Prompts stay open, since their work goes on when it is back.
struct Outage {
    since: Instant,
    is_told: bool,
}

pub struct Bridge {
    pub home: Home,
    pub template: CreateThread,
    pub editor: Editor,
    pub choices: Choices,
    /// By their threads' ids, which are also the sessions'.
    pub sessions: HashMap<String, Session>,
    inbox: Inbox,
    /// Both are made when a request first needs them, and again after the daemon has gone.
    link: Option<(Connection, Follower)>,
    outage: Option<Outage>,
    /// The last event that was shown.
    cursor: Option<u64>,
    asked: Vec<Asked>,
}

impl Bridge {
    pub fn new(home: &Home, template: CreateThread, inbox: Inbox) -> Self {
        let (editor, choices, sessions, asked) = Default::default();
        let (home, link, cursor) = (home.clone(), None, None);
        Self { home, template, editor, choices, sessions, inbox, link, outage: None, cursor, asked }
    }

    pub fn run(mut self) {
        while !self.editor.is_gone {
            let input = match self.link {
                Some(_) => self.inbox.take(),
                None if self.outage.is_some() => self.inbox.wait_for(RECONNECT_PAUSE),
                None => Some(self.inbox.wait()),
            };
            match input {
                Some(Input::End) => break,
                Some(Input::Line(line)) => self.on_line(line),
                Some(Input::Models { provider, models }) => {
                    self.choices.models.insert(provider.clone(), models);
                    let users = self.sessions.values().map(|session| &session.thread);
                    for thread in users.filter(|it| it.model_selection.instance_id == provider) {
                        self.editor.update(&thread.id, options_update(&self.choices, thread));
                    }
                }
                None if self.link.is_none() => self.look_for_daemon(),
                None => self.await_event(),
            }
            if self.link.is_some() && self.outage.take().is_some() {
                self.resync();
            }
            for session in self.sessions.values_mut() {
                session.answer_prompts(self.cursor.unwrap_or(0), &mut self.editor);
            }
        }
        self.archive_unused();
    }

    /// Connects, and starts the daemon, if need be.
    pub fn daemon(&mut self) -> Result<&mut Connection> {
        let link = match self.link.take() {
            Some(link) => link,
            None => {
                let open = || Connection::open(&self.home).map_err(failure);
                let (calls, events) = (open()?, open()?);
                self.link_of(calls, events)
            }
        };
        Ok(&mut self.link.insert(link).0)
    }

    fn link_of(&mut self, calls: Connection, events: Connection) -> (Connection, Follower) {
        let cursor = *self.cursor.get_or_insert(calls.daemon().sequence);
        (calls, Follower::new(events, None, cursor).without_waiting())
    }

    fn look_for_daemon(&mut self) {
        let attach = || Connection::attach(&self.home, None).ok().flatten();
        if let Some((calls, events)) = attach().zip(attach()) {
            self.link = Some(self.link_of(calls, events));
        } else if let Some(outage) = &mut self.outage
            && outage.since.elapsed() > RESTART_GRACE
            && !std::mem::replace(&mut outage.is_told, true)
        {
            // A daemon that was stopped on purpose has removed its socket.
            if !self.home.socket().exists() || self.daemon().is_err() {
                let text = "The daemon has stopped. The work goes on after `rouse daemon start`.";
                self.sessions.keys().for_each(|id| self.editor.update(id, notice(text)));
            }
        }
    }

    /// Lets a session's requests be put again, if the editor has no answer pending for them.
    pub fn forget_dismissed(&mut self, session_id: &str) {
        self.asked.retain(|asked| asked.session_id != session_id || asked.call.is_some());
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        self.daemon()?.call(params).map_err(failure)
    }

    fn on_line(&mut self, line: Line) {
        if matches!(&line, Line::Whole(text) if text.trim_ascii().is_empty()) {
            return;
        }
        match Message::parse(line) {
            Ok(Message::Request { id, method, params }) => {
                if let Some(result) = self.on_request(&id, &method, params).transpose() {
                    self.editor.respond(&id, result);
                }
                // The editor knows a session only once it has the response.
                if matches!(method.as_str(), "session/load" | "session/resume") {
                    self.resync();
                }
            }
            Ok(Message::Notification { method, params }) => self.on_notification(&method, &params),
            Ok(Message::Response { id, result }) => self.on_response(&id, &result),
            Err(error) => self.editor.respond(&Value::Null, Err(error)),
        }
    }

    fn on_response(&mut self, id: &Value, result: &Value) {
        let is_it = |asked: &&mut Asked| asked.call.is_some_and(|call| *id == call);
        let Some(asked) = self.asked.iter_mut().find(is_it) else { return };
        asked.call = None;
        let session_id = asked.session_id.clone();
        let text = match asked.command(result) {
            Some(command) => {
                match self.daemon().and_then(|it| it.command(command).map_err(failure)) {
                    Ok(_) => return,
                    Err(error) => format!("Your answer was not used. {error}"),
                }
            }
            // An editor dismisses every request when it cancels a prompt.
            None if self.sessions[&session_id].prompts.iter().any(|it| it.is_cancelled) => return,
            None => "The request stays open for the web page or `rouse approve`.".into(),
        };
        self.editor.update(&session_id, notice(&text));
    }

    fn await_event(&mut self) {
        let Some((_, follower)) = &mut self.link else { return };
        let next = follower.next(Some(self.inbox.as_fd()));
        self.cursor = Some(follower.cursor());
        match next {
            Ok(Next::Event(event)) => self.on_event(&event),
            Ok(Next::Woken) => {}
            Ok(Next::Pruned) => {
                for id in self.sessions.keys() {
                    self.editor
                        .update(id, notice("Some events were pruned before they were shown."));
                }
                self.resync();
            }
            Err(error) => {
                if !matches!(error, Error::Stopped) {
                    let error = failure(error);
                    self.sessions.values_mut().for_each(|session| session.fail_prompts(&error));
                }
                self.outage = Some(Outage { since: Instant::now(), is_told: false });
                self.link = None;
            }
        }
    }

    fn on_event(&mut self, event: &Event) {
        let id = event.thread_id.as_deref().unwrap_or_default();
        let is_shown = self.sessions.get(id).is_some_and(|it| event.sequence > it.opened_at);
        let is_needed = is_shown || event.r#type == "runtime-request.updated";
        match is_needed.then(|| event.parse()).flatten() {
            Some(Payload::RequestUpdated(request)) => self.on_agent_request(*request),
            Some(Payload::ThreadUpdated(thread)) => self.on_thread(*thread),
            Some(payload) => {
                let updates = self.sessions.get_mut(id).map(|it| it.updates.apply(payload));
                updates.into_iter().flatten().for_each(|update| self.editor.update(id, update));
            }
            None => {}
        }
        // Any thread's event may matter: a tree grows, and shares slots and limits with others.
        if !matches!(event.r#type.as_str(), "message.updated" | "node.updated") {
            self.explain_sessions(event.sequence);
        }
    }

    /// Tells the editor of settings that have changed, whoever changed them.
    pub fn on_thread(&mut self, thread: Thread) {
        let Some(session) = self.sessions.get_mut(&thread.id) else { return };
        let (old, id) = (std::mem::replace(&mut session.thread, thread.clone()), &thread.id);
        self.find_models(&thread);
        if old.title != thread.title {
            self.editor.update(
                id,
                json!({ "sessionUpdate": "session_info_update", "title": thread.title }),
            );
        }
        if old.runtime_mode != thread.runtime_mode {
            let mode = thread.runtime_mode;
            self.editor.update(
                id,
                json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode }),
            );
        }
        if (old.runtime_mode, &old.model_selection)
            != (thread.runtime_mode, &thread.model_selection)
        {
            self.editor.update(id, options_update(&self.choices, &thread));
        }
    }

    pub fn find_models(&mut self, thread: &Thread) {
        self.choices.find_models(
            &self.home,
            &thread.model_selection.instance_id,
            &self.inbox.sender,
        );
    }

    fn on_agent_request(&mut self, request: RuntimeRequest) {
        let known = self.asked.iter().position(|asked| asked.request.id == request.id);
        match (known, request.status == RequestStatus::Pending) {
            (Some(index), false) => {
                self.asked.remove(index).close(&mut self.editor, request.decision)
            }
            (None, true) => {
                if let Some((session_id, asker)) = self.session_above(&request.thread_id) {
                    self.asked.push(Asked::new(&mut self.editor, &session_id, &asker, request));
                }
            }
            _ => {}
        }
    }

    /// The id of the nearest open session whose tree has this thread, and the thread's name.
    fn session_above(&mut self, thread_id: &str) -> Option<(String, String)> {
        let mut thread = self.daemon().ok()?.thread(thread_id).ok()?;
        let name = thread.name.clone();
        while !self.sessions.contains_key(&thread.id) {
            thread = self.daemon().ok()?.thread(&thread.parent_thread_id?).ok()?;
        }
        Some((thread.id, name))
    }

    /// Catches up on what no event will tell of.
    fn resync(&mut self) {
        if self.sessions.is_empty() {
            return;
        }
        if let Ok(pending) = self.call(&ListRuntimeRequests {}).map(|it| it.runtime_requests) {
            let is_over = |asked: &mut Asked| pending.iter().all(|it| it.id != asked.request.id);
            self.asked
                .extract_if(.., is_over)
                .for_each(|asked| asked.close(&mut self.editor, None));
            pending.into_iter().for_each(|request| self.on_agent_request(request));
        }
        self.explain_sessions(u64::MAX);
    }

    /// Reads the state of each session with an open prompt, unless it is known as of `sequence`.
    pub fn explain_sessions(&mut self, sequence: u64) {
        let is_stale = |session: &&Session| session.is_waiting() && session.explained_at < sequence;
        let stale = self.sessions.values().filter(is_stale).map(|it| it.thread.id.clone());
        for thread_id in stale.collect::<Vec<_>>() {
            let Some((daemon, _)) = &mut self.link else { return };
            let now = daemon.call_once(&ExplainThread { thread_id: thread_id.clone() });
            let Some(session) = self.sessions.get_mut(&thread_id) else { continue };
            match now {
                Ok(now) => session.explained(now, &mut self.editor),
                // The state is read again when the daemon is back.
                Err(Error::Disconnected { .. }) => {}
                Err(error) => session.fail_prompts(&failure(error)),
            }
        }
    }

    /// An editor makes a session whenever its panel opens. Those would fill every list of threads.
    fn archive_unused(&self) {
        let Ok(Some(mut daemon)) = Connection::attach(&self.home, None) else { return };
        for session in self.sessions.values().filter(|session| session.is_unused) {
            let thread_id = session.thread.id.clone();
            let query = GetThreadProjection { thread_id: thread_id.clone(), ..Default::default() };
            // Another client may have sent it work.
            if daemon.call_once(&query).is_ok_and(|thread| thread.runs.is_empty()) {
                let _ = daemon.command(Command::Archive { thread_id });
            }
        }
    }
}

fn options_update(choices: &Choices, thread: &Thread) -> Value {
    json!({ "sessionUpdate": "config_option_update", "configOptions": choices.of(thread) })
}
