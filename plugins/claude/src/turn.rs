//! Claude Code's turns, as the runs that Rouse sees.
//!
//! Claude Code has a queue of its own, and a `result` need not be for the latest message: a late
//! steer gets a turn to itself, and the end of a background task may get in before a prompt. So a
//! run lasts until every message of ours has been read and answered.
//!
//! Rouse takes requests only during a run. When a subagent asks between turns, or its request is
//! open as one ends, a run lasts until the next turn has ended or nothing is running.

use rouse_sdk::provider::{Context, Event, Failure, Lenient, Outcome, Steer, Turn};
use serde_json::{Value, json};

use crate::control::RequestTag;
use crate::{Claude, outcome, prompt};

#[derive(Default)]
pub struct Run {
    /// When it began, in milliseconds since the Unix epoch.
    started_at: u64,
    /// The messages that Claude Code has yet to read: each one's UUID, and its id if it is a steer.
    unread: Vec<(String, Option<u64>)>,
    /// A turn has begun, and its `result` has yet to come.
    working: bool,
    waits_for_subagents: bool,
    stopping: bool,
    /// The latest turn's outcome.
    outcome: Option<Outcome>,
    /// When the usage limit that was reached resets.
    reset: Option<u64>,
    /// Why a hook blocked the prompt. Its `result` will claim success.
    blocked: Option<Failure>,
    /// One of its turns has called the model.
    answered: bool,
}

/// The work that continues between turns.
#[derive(Default)]
pub struct Background {
    /// The ids of subagents and commands alike.
    tasks: Vec<String>,
    /// Claude Code is not idle: it has a turn, a subagent, or a subagent's result to read.
    busy: bool,
    /// Whether Rouse was last told that subagents are running.
    reported: bool,
}

impl Claude {
    pub fn prompt(&mut self, turn: Turn, cx: &mut Context) {
        cx.note_stale(self.handshake.options(), &turn);
        let command = turn.command().map(|(name, _)| self.handshake.catalog.check_command(name));
        let is_command = command.is_some();
        if let Some(Err(failure)) = command {
            return cx.fail(failure);
        }
        // A skill's grants end with its turn, unless a subagent still has them.
        let guard = &mut self.requests.guard;
        guard.has_grants = is_command || guard.has_grants && self.background.busy;
        self.set_effort(&turn, cx);
        let unread = vec![(self.send_user_message(prompt::content(&turn), is_command, cx), None)];
        self.run = Some(Run { started_at: turn.now, unread, ..Run::default() });
    }

    pub fn send_steer(&mut self, steer: Steer, cx: &mut Context) {
        let Some(mut run) = self.run.take_if(|run| !run.stopping) else {
            return cx.emit(Event::SteerMissed(steer.id));
        };
        run.unread.push((self.send_user_message(steer.text.into(), false, cx), Some(steer.id)));
        self.run = Some(run);
    }

    /// Returns the message's UUID.
    fn send_user_message(&mut self, content: Value, is_command: bool, cx: &mut Context) -> String {
        let uuid = self.ids.fresh();
        cx.write_json(&json!({
            "type": "user",
            "uuid": uuid,
            "message": {"role": "user", "content": content},
            "parent_tool_use_id": null,
            // Otherwise `/usage` would run as a command, and `@file` would pull in the file.
            "client_composed": !is_command,
        }));
        uuid
    }

    pub fn stop(&mut self, cx: &mut Context) {
        let Some(run) = self.run.as_mut().filter(|run| !run.stopping) else { return };
        (run.stopping, run.waits_for_subagents) = (true, false);
        run.outcome = Some(Outcome::Interrupted);
        let interrupt = json!({"subtype": "interrupt", "cancel_queued": true});
        self.control.request(cx, RequestTag::Stop, interrupt);
        // An interrupt leaves commands running in the background.
        for task in &self.background.tasks {
            self.control.request(
                cx,
                RequestTag::Stop,
                json!({"subtype": "stop_task", "task_id": task}),
            );
        }
    }

    /// The live run, or else a new one for what Claude Code does unasked.
    pub fn open_run(&mut self, cx: &mut Context) -> &mut Run {
        self.run.get_or_insert_with(|| {
            cx.emit(Event::TurnBegan);
            Run { waits_for_subagents: true, ..Run::default() }
        })
    }

    /// Ends the run if nothing is left of it.
    pub fn end_run_if_done(&mut self, cx: &mut Context) {
        let is_over = |run: &mut Run| {
            let subagents =
                run.waits_for_subagents && (self.background.busy || self.requests.any_open());
            !run.working
                && run.unread.is_empty()
                && !subagents
                && !self.control.is_pending(RequestTag::Stop)
        };
        if let Some(run) = self.run.take_if(is_over) {
            if run.stopping {
                // A task that was stopped begins no turn.
                cx.keep_warm(false);
            }
            self.requests.cancel_all(cx);
            self.handshake.save_fork_point(cx);
            cx.end_turn(run.outcome.unwrap_or(Outcome::Completed));
        }
    }

    pub fn on_message(&mut self, message: &Value, cx: &mut Context) {
        match (message["type"].text(), message["subtype"].text()) {
            ("command_lifecycle", _) => self.on_message_lifecycle(message, cx),
            ("system", "init") => self.open_run(cx).working = true,
            ("system", "session_state_changed") => {
                self.on_state_changed(message["state"] != "idle", cx)
            }
            ("system", "background_tasks_changed") => {
                self.on_tasks_changed(message["tasks"].list(), cx)
            }
            ("system", "informational") => {
                if let Some((run, failure)) =
                    self.run.as_mut().zip(outcome::blocked_prompt(message))
                {
                    run.blocked = Some(failure);
                }
            }
            ("rate_limit_event", _) => {
                outcome::report_windows(&message["rate_limit_info"], cx);
                if let Some(run) = &mut self.run {
                    run.reset = outcome::reset(&message["rate_limit_info"]);
                }
            }
            ("result", _) => self.on_result(message, cx),
            ("assistant", _) => self.handshake.note_entry(message),
            ("user", _) => {
                self.requests.guard.has_grants |=
                    !message["tool_use_result"]["allowedTools"].list().is_empty();
                self.handshake.mark_used(cx);
                self.handshake.note_entry(message);
            }
            _ => {}
        }
        self.transcript.read(message, cx);
    }

    fn on_message_lifecycle(&mut self, event: &Value, cx: &mut Context) {
        let Some(run) = self.run.as_mut().filter(|_| event["state"] != "queued") else { return };
        let is_it = |(uuid, _): &mut (String, _)| event["command_uuid"] == **uuid;
        let Some((_, steer)) = run.unread.extract_if(.., is_it).next() else { return };
        match (event["state"].text(), steer) {
            (state @ ("started" | "completed"), _) => {
                run.working |= state == "started";
                cx.emit(steer.map_or(Event::PromptTaken, Event::SteerTaken));
            }
            (_, Some(id)) => cx.emit(Event::SteerMissed(id)),
            (_, None) if run.stopping => {}
            (state, None) => {
                let message = format!(
                    "Claude Code dropped the prompt (its state was `{state}`). Send it again."
                );
                run.outcome = Some(Outcome::Failed(Failure::other(message)));
            }
        }
    }

    fn on_result(&mut self, result: &Value, cx: &mut Context) {
        let Some(run) = &mut self.run else { return };
        self.handshake.mark_used(cx);
        outcome::usage(result).for_each(|usage| cx.spend(usage));
        run.answered |= result["num_turns"].count() > 0;
        // A blocked steer does not undo the work before it, and has its notice.
        let outcome = match run.blocked.take().filter(|_| !run.answered) {
            Some(failure) => Outcome::Failed(failure),
            None => outcome::from_result(result, run.reset.take(), run.started_at),
        };
        run.working = false;
        run.waits_for_subagents = outcome == Outcome::Completed && self.requests.any_open();
        if run.stopping && outcome != Outcome::Completed {
            return;
        }
        if let Some(Outcome::Failed(earlier)) = run.outcome.replace(outcome) {
            cx.notice(format!("Claude Code continued after an error: {}", earlier.message));
        }
    }

    fn on_state_changed(&mut self, busy: bool, cx: &mut Context) {
        self.background.busy = busy;
        if busy {
            return;
        }
        // This also ends a turn whose `result` was too long to read.
        if let Some(run) = &mut self.run {
            run.working = false;
        }
        // This waits for idle, not for the last task to end, since a turn may follow that.
        cx.keep_warm(!self.background.tasks.is_empty());
        if std::mem::take(&mut self.background.reported) {
            cx.emit(Event::Background(false));
        }
    }

    /// A command does not count as work: it may be a server that never ends. Nor does the work
    /// end with the last subagent, since its result begins a turn.
    fn on_tasks_changed(&mut self, tasks: &[Value], cx: &mut Context) {
        let background = &mut self.background;
        background.tasks = tasks.iter().map(|task| task["task_id"].text().into()).collect();
        if !tasks.is_empty() {
            cx.keep_warm(true);
        }
        let subagents = tasks.iter().any(|task| task["task_type"] != "local_bash");
        if subagents && background.busy && !std::mem::replace(&mut background.reported, true) {
            cx.emit(Event::Background(true));
        }
    }
}
