//! What each key does.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use rouse_api::{
    Answers, Command, Decision, DispatchMessage, DispatchMode, DispatchType, RequestKind,
};

use super::app::{App, Mode, Pane};
use super::draft::{Draft, Purpose};
use super::message::{Action, Control};
use crate::output::out::{BAD, WARN};
use crate::output::transcript::Detail;

impl App {
    pub fn handle_event(&mut self, event: Event) -> Option<Control> {
        match (event, &mut self.mode) {
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => return self.press(key),
            (Event::Paste(text), Mode::Writing(draft)) => {
                let fits = draft.paste(&text);
                self.notice = (!fits).then(|| (BAD, "A message can have at most 1 MiB.".into()));
            }
            _ => {}
        }
        None
    }

    fn press(&mut self, key: KeyEvent) -> Option<Control> {
        let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let is_control = |c| with_control && key.code == KeyCode::Char(c);
        if is_control('z') {
            return Some(Control::Suspend);
        } else if self.is_too_small {
            return (is_control('c') || key.code == KeyCode::Char('q')).then_some(Control::Quit);
        }
        self.notice = None;
        match std::mem::replace(&mut self.mode, Mode::Browsing) {
            Mode::Browsing if is_control('c') => return Some(Control::Quit),
            Mode::Writing(_) if is_control('c') || key.code == KeyCode::Esc => {}
            Mode::Writing(draft) if key.code == KeyCode::Enter => self.submit_draft(draft),
            Mode::Writing(mut draft) => {
                draft.press(key);
                self.mode = Mode::Writing(draft);
            }
            // Ctrl-A is not `a`.
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {}
            Mode::Browsing if key.code == KeyCode::Char('q') => return Some(Control::Quit),
            Mode::Browsing => self.browse(key.code),
            Mode::Confirming(_, choices) => {
                let chosen = choices.into_iter().find(|&(c, ..)| key.code == KeyCode::Char(c));
                chosen.into_iter().for_each(|(.., action)| self.submit_action(action));
            }
        }
        None
    }

    fn browse(&mut self, key: KeyCode) {
        let page = self.scrollback.height.saturating_sub(1).max(1).cast_signed();
        let paged = if self.focus == Pane::Request { Pane::Request } else { Pane::Transcript };
        match key {
            KeyCode::Up | KeyCode::Char('k') => self.step(self.focus, -1),
            KeyCode::Down | KeyCode::Char('j') => self.step(self.focus, 1),
            KeyCode::PageUp => self.step(paged, -page),
            KeyCode::PageDown => self.step(paged, page),
            KeyCode::Home => self.step(paged, -isize::MAX),
            KeyCode::End => self.step(paged, isize::MAX),
            KeyCode::Tab => self.cycle_focus(1),
            KeyCode::BackTab => self.cycle_focus(-1),
            KeyCode::Esc if self.diff.is_some() => self.toggle_diff(),
            KeyCode::Esc => (self.focus, self.scrollback.back) = (Pane::Threads, 0),
            KeyCode::Char('N') => self.start_thread_draft(),
            KeyCode::Char('v') => {
                let is_brief = self.detail == Detail::Brief;
                self.detail = if is_brief { Detail::Full } else { Detail::Brief };
                self.scrollback = Default::default();
            }
            KeyCode::Char('a') => self.decide(Decision::Accept, "Approved."),
            KeyCode::Char('A') => {
                self.decide(Decision::AcceptForSession, "Approved for the session.");
            }
            KeyCode::Char('d') => self.decide(Decision::Decline, "Declined."),
            KeyCode::Char('n') => self.next_request(),
            KeyCode::Char(c @ ('K' | 'J' | 't' | 'e' | 'c')) if self.focus == Pane::Queue => {
                self.act_on_queue(c);
            }
            KeyCode::Char(c @ ('l' | 'R' | 'c' | '+' | '-')) if self.focus == Pane::Jobs => {
                self.act_on_job(c);
            }
            KeyCode::Char(_) if self.job_without_thread().is_some() => {}
            KeyCode::Char('D') => self.toggle_diff(),
            KeyCode::Char('m') => self.offer_merge(),
            KeyCode::Char(c) => self.act_on_thread(c),
            _ => {}
        }
    }

    /// Moves down in a pane. Drawing clamps the scroll position.
    fn step(&mut self, pane: Pane, by: isize) {
        match pane {
            Pane::Threads => {
                self.select(self.selected_index().unwrap_or(0).saturating_add_signed(by))
            }
            Pane::Jobs => self.select_job(self.job_index().unwrap_or(0).saturating_add_signed(by)),
            Pane::Transcript if let Some(diff) = &mut self.diff => {
                diff.scroll = diff.scroll.saturating_add_signed(by);
            }
            Pane::Transcript => {
                self.scrollback.back = self.scrollback.back.saturating_add_signed(-by);
            }
            Pane::Request => self.request_scroll = self.request_scroll.saturating_add_signed(by),
            Pane::Queue => {
                let index = self.queue_index().map_or(0, |index| index.saturating_add_signed(by));
                let queue = self.queue();
                self.queued = queue.get(index).or(queue.last()).map(|it| it.run_id.clone());
            }
        }
    }

    fn cycle_focus(&mut self, by: isize) {
        let panes = self.panes();
        let at = panes.iter().position(|&pane| pane == self.focus).unwrap_or(0);
        self.focus = panes[(at + panes.len()).saturating_add_signed(by) % panes.len()];
        if matches!(self.focus, Pane::Queue | Pane::Jobs) {
            self.step(self.focus, 0);
        }
    }

    fn next_request(&mut self) {
        let shown = self.requests.iter().position(|it| Some(it) == self.request());
        let next = shown.and_then(|at| self.requests.get(at + 1)).or(self.requests.first());
        let Some(next) = next.cloned() else { return };
        if let Some(index) = self.find(&next.thread_id) {
            self.select(index);
        }
        self.show_request(Some(next.id));
    }

    fn decide(&mut self, decision: Decision, done: &str) {
        let Some(request) = self.request().cloned() else { return };
        let (thread_id, accepts) = (request.thread_id.clone(), decision != Decision::Decline);
        if self.now < self.readable_from {
            self.notice =
                Some((WARN, "This is another request. Read it, then press again.".into()));
        } else if accepts && self.request_is_cut && self.focus != Pane::Request {
            self.focus = Pane::Request;
            self.notice = Some((WARN, "There was more to read. Press again to go on.".into()));
        } else if accepts && request.kind == RequestKind::Question {
            self.start_draft(
                thread_id,
                Purpose::Answer { request: request.into(), answers_so_far: vec![] },
                "",
            );
        } else {
            let respond =
                Command::Respond { thread_id, request_id: request.id, decision, answers: None };
            self.submit_action(Action::new(respond, done));
        }
    }

    fn act_on_thread(&mut self, key: char) {
        let Some(thread) = self.thread().map(|summary| &summary.thread) else { return };
        let (thread_id, name) = (thread.id.clone(), thread.name.clone());
        match key {
            's' => self.start_draft(thread_id, Purpose::Send, ""),
            't' => self.start_draft(thread_id, Purpose::Steer, ""),
            'h' => self
                .submit_action(Action::new(Command::Hold { thread_id }, format!("Held {name}."))),
            'r' => self.submit_action(Action::new(
                Command::Resume { thread_id },
                format!("Resumed {name}."),
            )),
            'x' => {
                let stop = Command::Stop { thread_id: thread_id.clone() };
                let mut choices = vec![(
                    'y',
                    "stop it and its tasks",
                    Action::new(stop, format!("Stopped {name}.")),
                )];
                let mut runs = self.watched.iter().flat_map(|watched| &watched.runs);
                if let Some(run) = runs.find(|run| run.status.is_active()) {
                    let interrupt = Command::Interrupt { thread_id, run_id: run.id.clone() };
                    choices.push(('t', "only this turn", Action::new(interrupt, "Interrupted.")));
                }
                self.mode = Mode::Confirming(format!("Stop {name}?"), choices);
            }
            _ => {}
        }
    }

    fn act_on_queue(&mut self, key: char) {
        let (Some(index), Some(summary)) = (self.queue_index(), self.thread()) else { return };
        let queue = self.queue();
        let (thread_id, run_id) = (summary.thread.id.clone(), queue[index].run_id.clone());
        match key {
            'K' | 'J' => {
                let before = if key == 'K' { index.checked_sub(1) } else { Some(index + 2) };
                let Some(before) = before.filter(|&before| before <= queue.len()) else { return };
                let before_run_id = queue.get(before).map(|message| message.run_id.clone());
                self.submit_action(Action::new(
                    Command::Reorder { thread_id, run_id, before_run_id },
                    "Moved.",
                ));
            }
            't' => {
                let promote = Command::PromoteToSteer {
                    thread_id,
                    queued_run_id: run_id,
                    target_run_id: None,
                };
                self.submit_action(Action::new(promote, "Sent."));
            }
            'e' => {
                let text = queue[index].text.clone();
                self.start_draft(thread_id, Purpose::Edit { run_id }, &text);
            }
            _ => {
                let cancel = Action::new(Command::CancelQueued { thread_id, run_id }, "Cancelled.");
                let question = format!("Cancel entry {} of the queue?", index + 1);
                self.mode = Mode::Confirming(question, vec![('y', "cancel it", cancel)]);
            }
        }
    }

    pub(super) fn start_draft(&mut self, thread_id: String, purpose: Purpose, text: &str) {
        let thread_name = self.name_of(&thread_id).into();
        self.mode = Mode::Writing(Draft { thread_id, thread_name, purpose, input: text.into() });
    }

    fn submit_draft(&mut self, mut draft: Draft) {
        let (thread_id, text) = (draft.thread_id.clone(), draft.input.value().to_owned());
        let (command, done) = match &mut draft.purpose {
            _ if text.trim().is_empty() => return self.mode = Mode::Writing(draft),
            Purpose::Start(choices) => (choices.command(&text), "Started."),
            Purpose::Send => (dispatch(thread_id, text, DispatchType::QueueAfterActive), "Sent."),
            Purpose::Steer => (dispatch(thread_id, text, DispatchType::SteerActive), "Sent."),
            Purpose::Edit { run_id } => {
                (Command::EditQueued { thread_id, run_id: run_id.clone(), text }, "Edited.")
            }
            Purpose::Answer { request, answers_so_far } => {
                let options = request.questions.get(answers_so_far.len()).map(|it| &it.options);
                let number = text.trim().parse::<usize>().ok().and_then(|n| n.checked_sub(1));
                let picked = options.zip(number).and_then(|(options, at)| options.get(at));
                let answers = [&answers_so_far[..], &[picked.cloned().unwrap_or(text)]].concat();
                if answers.len() < request.questions.len() {
                    *answers_so_far = answers;
                    return self.start_draft(thread_id, draft.purpose, "");
                }
                let (request_id, answers) = (request.id.clone(), Some(Answers::InOrder(answers)));
                let decision = Decision::Accept;
                (Command::Respond { thread_id, request_id, decision, answers }, "Finished.")
            }
        };
        self.submit_action(Action { draft: Some(draft), ..Action::new(command, done) });
    }
}

fn dispatch(thread_id: String, text: String, how: DispatchType) -> Command {
    let dispatch_mode = Some(DispatchMode { r#type: how });
    Command::Dispatch(DispatchMessage { thread_id, text, dispatch_mode, ..Default::default() })
}
