//! Codex's turns, of the main thread and of its subagents, as the runs that Rouse sees.
//!
//! A run is the main thread's turn, except that Rouse takes requests only during a run. So when a
//! subagent asks between turns, or its request is open as one ends, a run lasts until the subagents
//! have finished. It also waits for the answers to the model's questions, and the turn that reads them.

use std::iter::once;

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Context, Event, Failure, FailureClass, Lenient, Outcome, Steer, Turn};
use serde_json::{Value, json};

use crate::prompt::input;
use crate::{Codex, RequestTag, STALL_TIMER, SUBAGENT_START_TIMER, failure, items, spend};

/// Codex retries an unreachable model for ever, and says so often enough not to count as silent.
const MAX_STALL_MS: u64 = 30 * 60 * 1000;
const MAX_SUBAGENT_START_MS: u64 = 60 * 1000;

#[derive(Default)]
pub struct Thread {
    pub id: String,
    /// The id of its live turn.
    turn: Option<String>,
    /// The ids of its latest turn. A review starts under one, and ends under another.
    latest: [Value; 2],
    /// It was prompted, and its turn has yet to start.
    pub turn_pending: bool,
    /// Its tokens so far. Codex repeats its last report after a resume or an error.
    tokens: u64,
}

impl Thread {
    fn is_busy(&self) -> bool {
        self.turn_pending || self.turn.is_some()
    }

    fn is_in_turn(&self, id: &Value) -> bool {
        self.turn.is_some() && id.is_string() && self.latest.contains(id)
    }
}

#[derive(Default)]
pub struct Run {
    /// When it began, in milliseconds since the Unix epoch.
    started_at: u64,
    /// Known once the main thread's turn is over, or is being ended.
    outcome: Option<Outcome>,
    /// Steers that came before Codex had a turn to add them to.
    early_steers: Vec<Steer>,
    waits_for_subagents: bool,
    stopping: bool,
    /// How many threads have yet to confirm that their commands have ended.
    ending_commands: usize,
    /// Why Codex is retrying, while it is.
    stall: Option<String>,
    /// When the usage limit that was reached resets.
    reset: Option<u64>,
}

impl Codex {
    pub fn prompt(&mut self, turn: Turn, cx: &mut Context) {
        self.run = Some(Run { started_at: turn.now, ..Run::default() });
        self.main.turn_pending = true;
        cx.note_stale(&self.handshake.session().options, &turn);
        self.send_prompt(turn, cx);
    }

    /// `turn/start` joins a live turn, or else begins one, so no answer can be missed.
    pub fn send_answers(&mut self, text: &str, cx: &mut Context) {
        self.main.turn_pending = true;
        let params = json!({"threadId": self.main.id, "input": input(text)});
        self.peer.request(cx, RequestTag::Answers, "turn/start", params);
    }

    pub fn on_answers_sent(&mut self, turn: &Value) {
        self.main.turn_pending &= turn["id"] != self.main.latest[0];
    }

    pub fn on_prompt_error(&mut self, error: &Error, cx: &mut Context) {
        let now = self.run.as_ref().map_or(0, |run| run.started_at);
        self.fail_prompt(failure::from_turn(&json!({"message": error.message}), None, now), cx);
    }

    pub fn fail_prompt(&mut self, failure: Failure, cx: &mut Context) {
        self.main.turn_pending = false;
        let Some(run) = &mut self.run else { return };
        for steer in run.early_steers.drain(..) {
            cx.emit(Event::SteerMissed(steer.id));
        }
        run.outcome = Some(Outcome::Failed(failure));
    }

    pub fn send_steer(&mut self, steer: Steer, cx: &mut Context) {
        match (&mut self.run, &self.main.turn) {
            (Some(Run { stopping: false, .. }), Some(turn)) => {
                let params = json!({
                    "threadId": self.main.id,
                    "expectedTurnId": turn,
                    "clientUserMessageId": format!("steer-{}", steer.id),
                    "input": input(&steer.text),
                });
                self.peer.request(cx, RequestTag::Steer(steer.id), "turn/steer", params);
            }
            (Some(run), None) if self.main.turn_pending => run.early_steers.push(steer),
            _ => cx.emit(Event::SteerMissed(steer.id)),
        }
    }

    /// Interrupts every live turn. One that has yet to start is interrupted when it does.
    pub fn stop(&mut self, cx: &mut Context) {
        let Some(run) = self.run.as_mut().filter(|run| !run.stopping) else { return };
        run.stopping = true;
        if run.outcome.is_none() || self.requests.has_questions() {
            run.outcome = Some(Outcome::Interrupted);
        }
        for thread in once(&self.main).chain(&self.subagents) {
            if let Some(turn) = &thread.turn {
                let params = json!({"threadId": thread.id, "turnId": turn});
                self.peer.request(cx, RequestTag::Interrupt, "turn/interrupt", params);
            }
        }
    }

    pub fn on_commands_ended(&mut self) {
        // A command that was still awaiting approval never reports its end.
        self.commands.clear();
        if let Some(run) = &mut self.run {
            run.ending_commands = run.ending_commands.saturating_sub(1);
        }
    }

    pub fn fail_if_stalled(&mut self, cx: &mut Context) {
        let Some(run) = &mut self.run else { return };
        let Some(cause) = run.stall.take() else { return };
        let minutes = MAX_STALL_MS / 60_000;
        let cause = format!("Codex could not reach its model for {minutes} minutes: {cause}");
        run.outcome =
            Some(Outcome::Failed(failure::failure_with_hint(FailureClass::TimedOut, &cause)));
        self.stop(cx);
    }

    pub fn open_run_for_subagents(&mut self, cx: &mut Context) {
        if self.run.is_none() {
            self.run = Some(Run { waits_for_subagents: true, ..Run::default() });
            cx.emit(Event::TurnBegan);
        }
    }

    /// Reports what the last input changed: the subagents' state, and the run's end.
    pub fn reconcile(&mut self, cx: &mut Context) {
        let background = self.subagents.iter().any(Thread::is_busy);
        if std::mem::replace(&mut self.background, background) != background {
            cx.emit(Event::Background(background));
        }
        let has_commands = !self.commands.is_empty();
        if std::mem::replace(&mut self.kept_warm, has_commands) != has_commands {
            cx.keep_warm(has_commands);
        }
        if self.run.is_some() {
            self.unreported.report(self.handshake.model.as_deref(), cx);
        }
        let is_over = |run: &mut Run| {
            let waits = background && (run.waits_for_subagents || run.stopping);
            let asks = self.requests.has_questions()
                && !run.stopping
                && run.outcome == Some(Outcome::Completed);
            !self.main.is_busy() && !waits && !asks && run.ending_commands == 0
        };
        if let Some(run) = self.run.take_if(is_over) {
            self.items.flush(cx);
            self.requests.cancel_all(&self.peer, cx);
            cx.end_turn(run.outcome.unwrap_or(Outcome::Completed));
        }
    }

    pub fn on_notification(&mut self, method: &str, params: &Value, cx: &mut Context) {
        let thread = params["threadId"].text();
        let is_main = thread == self.main.id;
        match method {
            "turn/started" => self.on_turn_started(thread, &params["turn"], cx),
            "turn/completed" => {
                if is_main {
                    self.handshake.save_fork_point(params["turn"]["id"].text(), cx);
                }
                self.on_turn_completed(thread, &params["turn"], cx);
            }
            "thread/closed" => self.subagents.retain(|subagent| subagent.id != thread),
            "thread/tokenUsage/updated" => self.count_tokens(params),
            "account/rateLimits/updated" => {
                spend::report_windows(&params["rateLimits"], cx);
                if let Some(run) = &mut self.run {
                    run.reset = failure::reset(&params["rateLimits"]).or(run.reset);
                }
            }
            "serverRequest/resolved" => self.requests.withdraw(&params["requestId"], cx),
            "error" if is_main && params["willRetry"] == true => {
                self.on_retry(&params["error"], cx)
            }
            "turn/plan/updated" if is_main => cx.plan(items::plan(&params["plan"])),
            "model/rerouted" if is_main => {
                cx.notice(format!("Codex switched to the model {}.", params["toModel"].text()));
            }
            "warning" => rouse_sdk::log(params["message"].text()),
            "configWarning" => rouse_sdk::log(params["summary"].text()),
            _ if method.starts_with("item/") => self.on_item_event(method, params, cx),
            _ => {}
        }
    }

    fn thread(&mut self, id: &str) -> &mut Thread {
        if id == self.main.id {
            return &mut self.main;
        }
        let at =
            self.subagents.iter().position(|subagent| subagent.id == id).unwrap_or_else(|| {
                self.subagents.push(Thread { id: id.into(), ..Thread::default() });
                self.subagents.len() - 1
            });
        &mut self.subagents[at]
    }

    fn on_turn_started(&mut self, id: &str, turn: &Value, cx: &mut Context) {
        let thread = self.thread(id);
        (thread.turn, thread.turn_pending) = (Some(turn["id"].text().into()), false);
        thread.latest = ["id", "rootTurnId"].map(|key| turn[key].clone());
        let is_main = id == self.main.id;
        if is_main && self.run.is_none() {
            self.run = Some(Run::default());
            cx.emit(Event::TurnBegan);
        }
        let Some(run) = &mut self.run else { return };
        if run.stopping {
            let params = json!({"threadId": id, "turnId": turn["id"]});
            self.peer.request(cx, RequestTag::Interrupt, "turn/interrupt", params);
        }
        for steer in std::mem::take(&mut run.early_steers) {
            self.send_steer(steer, cx);
        }
    }

    fn on_turn_completed(&mut self, id: &str, turn: &Value, cx: &mut Context) {
        let thread = self.thread(id);
        if !thread.is_in_turn(&turn["id"]) {
            return;
        }
        thread.turn = None;
        let Some(run) = &mut self.run else { return };
        if run.stopping || turn["status"] == "interrupted" {
            // An interrupt leaves the turn's commands running.
            run.ending_commands += 1;
            let params = json!({"threadId": id});
            self.peer.request(
                cx,
                RequestTag::EndCommands,
                "thread/backgroundTerminals/clean",
                params,
            );
        }
        if id != self.main.id {
            return;
        }
        self.handshake.mark_used(cx);
        run.stall = None;
        let now = turn["completedAt"].count().saturating_mul(1000).max(run.started_at);
        run.outcome = Some(match turn["status"].text() {
            "completed" => Outcome::Completed,
            "interrupted" => run.outcome.take().unwrap_or(Outcome::Interrupted),
            _ => Outcome::Failed(failure::from_turn(&turn["error"], run.reset, now)),
        });
        run.waits_for_subagents = turn["status"] == "completed" && self.requests.any_open();
    }

    fn count_tokens(&mut self, params: &Value) {
        let (thread, usage) = (self.thread(params["threadId"].text()), &params["tokenUsage"]);
        let total = usage["total"]["totalTokens"].count();
        let is_new = std::mem::replace(&mut thread.tokens, total) != total;
        if is_new && thread.is_in_turn(&params["turnId"]) {
            self.unreported.add(&usage["last"]);
        }
    }

    fn on_retry(&mut self, error: &Value, cx: &mut Context) {
        let Some(run) = &mut self.run else { return };
        let cause = error["additionalDetails"].as_str().unwrap_or(error["message"].text());
        if run.stall.replace(cause.into()).is_none() {
            cx.notice(format!("Codex is retrying: {cause}"));
            cx.set_timer(STALL_TIMER, MAX_STALL_MS);
        }
    }

    fn on_item_event(&mut self, method: &str, params: &Value, cx: &mut Context) {
        let (item, is_main) = (&params["item"], params["threadId"] == *self.main.id);
        for id in items::spawned(item) {
            if id != self.main.id && self.subagents.iter().all(|known| known.id != id) {
                self.thread(id).turn_pending = true;
                cx.set_timer(SUBAGENT_START_TIMER, MAX_SUBAGENT_START_MS);
            }
        }
        if item["type"] == "commandExecution" {
            self.commands.retain(|id| item["id"] != **id);
            self.commands.extend((method == "item/started").then(|| item["id"].text().into()));
        }
        // A command that outlived its turn reports late, and is not part of this one.
        if !self.thread(params["threadId"].text()).is_in_turn(&params["turnId"]) {
            return;
        }
        match (method, item["type"].text()) {
            ("item/started", "userMessage") if is_main => {
                let steer =
                    item["clientId"].text().strip_prefix("steer-").and_then(|id| id.parse().ok());
                cx.emit(steer.map_or(Event::PromptTaken, Event::SteerTaken));
            }
            (_, "userMessage") => {}
            ("item/completed", "agentMessage") if is_main && item["questions"].is_array() => {
                self.items.on_text_event(method, params, cx);
                self.requests.ask_questions(item, cx);
            }
            _ if is_main => {
                if let Some(run) = &mut self.run {
                    run.stall = None;
                }
                if method == "item/completed" {
                    self.handshake.mark_used(cx);
                }
                self.items.on_text_event(method, params, cx);
                self.items.on_tool_event(method, params, cx);
            }
            // With the main thread idle, a subagent's words are the only answer that a run gets.
            ("item/completed", "agentMessage") if !self.main.is_busy() => {
                self.items.on_text_event(method, params, cx);
            }
            _ => self.items.on_tool_event(method, params, cx),
        }
    }
}
