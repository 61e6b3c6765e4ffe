//! Prompts the user about a request or a hold. Another client may resolve it during the prompt.

use std::os::fd::AsFd;

use anyhow::bail;
use rouse_api::method::ListRuntimeRequests;
use rouse_api::{
    Answers, Command, Decision, Question, RefusalCode, RequestKind, RuntimeRequest, Thread,
    ThreadState,
};

use super::watcher::Watcher;
use crate::exit::Exit;
use crate::input::{Keyboard, is_yes};
use crate::output::out::{self, DIM, WARN, paint};
use crate::output::request;
use crate::output::styled::StyledText;

pub struct Prompter<'a> {
    pub watcher: &'a mut Watcher,
    pub keyboard: Keyboard,
}

type StillOpen<'a> = &'a dyn Fn(&mut Watcher) -> anyhow::Result<bool>;

impl Prompter<'_> {
    pub fn prompt_for_request(
        &mut self,
        name: &str,
        request: &RuntimeRequest,
    ) -> anyhow::Result<()> {
        let mut styled = StyledText::default();
        request::describe(&mut styled, name, request);
        self.watcher.clear_line()?;
        out::progress(&styled.take());
        let is_pending = |watcher: &mut Watcher| {
            let pending = watcher.follower.call(&ListRuntimeRequests {})?.runtime_requests;
            Ok(pending.iter().any(|other| other.id == request.id))
        };
        let reply = match request.kind {
            RequestKind::Question => self.answers(&request.questions, &is_pending)?,
            _ => self.permission(&is_pending)?.map(|decision| (decision, None)),
        };
        let Some((decision, answers)) = reply else { return Ok(()) };
        let (thread_id, request_id) = (request.thread_id.clone(), request.id.clone());
        let respond = Command::Respond { thread_id, request_id, decision, answers };
        match self.watcher.follower.command(respond) {
            Err(error) if error.is_refusal(RefusalCode::RequestNotPending) => {
                out::warn(&error.to_string());
                Ok(())
            }
            result => Ok(result.map(drop)?),
        }
    }

    /// Returns false if the user wants the hold to stay.
    pub fn prompt_to_resume(&mut self, held: &Thread, why: &str) -> anyhow::Result<bool> {
        self.watcher.clear_line()?;
        out::note(paint(WARN, why));
        let is_held = |watcher: &mut Watcher| Ok(watcher.explain()?.state == ThreadState::Held);
        match self.line(&format!("Resume {}? [y/N]", held.name), &is_held)? {
            Some(answer) if is_yes(&answer) => {
                self.watcher.follower.command(Command::Resume { thread_id: held.id.clone() })?;
                Ok(true)
            }
            answer => Ok(answer.is_none()),
        }
    }

    fn permission(&mut self, is_pending: StillOpen) -> anyhow::Result<Option<Decision>> {
        let question = "Allow? [y]es, [a]lways in this session, [n]o:";
        while let Some(answer) = self.line(question, is_pending)? {
            return Ok(Some(match answer.to_lowercase().as_str() {
                "y" | "yes" => Decision::Accept,
                "a" | "always" => Decision::AcceptForSession,
                "n" | "no" => Decision::Decline,
                _ => continue,
            }));
        }
        Ok(None)
    }

    fn answers(
        &mut self,
        questions: &[Question],
        is_pending: StillOpen,
    ) -> anyhow::Result<Option<(Decision, Option<Answers>)>> {
        let mut answers = Vec::new();
        for index in 0..questions.len().max(1) {
            let prompt = match questions.len() {
                0 | 1 => "Your answer (none declines):".into(),
                all => format!("Your answer to question {} of {all} (none declines):", index + 1),
            };
            let Some(answer) = self.line(&prompt, is_pending)? else { return Ok(None) };
            if answer.is_empty() {
                return Ok(Some((Decision::Decline, None)));
            }
            let option = |number: usize| questions.get(index)?.options.get(number.checked_sub(1)?);
            answers.push(answer.parse().ok().and_then(option).cloned().unwrap_or(answer));
        }
        Ok(Some((Decision::Accept, Some(Answers::InOrder(answers)))))
    }

    /// Returns `None` if `still_open` turns false before the user answers.
    fn line(&mut self, question: &str, still_open: StillOpen) -> anyhow::Result<Option<String>> {
        self.keyboard.prompt(question);
        while !self.keyboard.has_line() {
            self.watcher.await_change(Some(self.keyboard.as_fd()))?;
            if !self.keyboard.has_line() && !still_open(self.watcher)? {
                out::note(paint(DIM, "(no longer needed)"));
                return Ok(None);
            }
        }
        let Some(line) = self.keyboard.line() else {
            out::note("");
            let name = &self.watcher.thread.name;
            bail!(
                Exit::NeedsPerson
                    .because(format!("{name} still needs an answer"))
                    .hint(format!("`rouse show {name}` says what for"))
            );
        };
        Ok(Some(line))
    }
}
