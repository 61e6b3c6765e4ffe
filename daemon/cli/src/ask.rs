//! Puts what a tree needs to the person at the terminal. It may be settled elsewhere meanwhile.

use std::os::fd::AsFd;

use anyhow::bail;
use rouse_protocol::method::ListRuntimeRequests;
use rouse_protocol::{
    Answers, Command, Decision, Question, RefusalCode, RequestKind, RuntimeRequest, Thread,
    ThreadState,
};

use super::exit::is_refusal;
use super::input::{Keyboard, is_yes};
use super::out::{self, DIM, WARN, paint};
use super::page::Page;
use super::watch::Watch;
use super::{Exit, request};

pub struct Interview<'a> {
    pub watch: &'a mut Watch,
    pub keyboard: Keyboard,
}

type StillOpen<'a> = &'a dyn Fn(&mut Watch) -> anyhow::Result<bool>;

impl Interview<'_> {
    pub fn about_request(&mut self, name: &str, request: &RuntimeRequest) -> anyhow::Result<()> {
        let mut page = Page::default();
        request::describe(&mut page, name, request);
        self.watch.make_way()?;
        out::progress(&page.take());
        let is_pending = |watch: &mut Watch| {
            let pending = watch.follower.call(&ListRuntimeRequests {})?.runtime_requests;
            Ok(pending.iter().any(|other| other.id == request.id))
        };
        let reply = match request.kind {
            RequestKind::Question => self.answers(&request.questions, &is_pending)?,
            _ => self.permission(&is_pending)?.map(|decision| (decision, None)),
        };
        let Some((decision, answers)) = reply else { return Ok(()) };
        let (thread_id, request_id) = (request.thread_id.clone(), request.id.clone());
        let respond = Command::Respond { thread_id, request_id, decision, answers };
        match self.watch.follower.command(respond) {
            Err(error) if is_refusal(&error, RefusalCode::RequestNotPending) => {
                out::warn(&error.to_string());
                Ok(())
            }
            answer => answer.map(drop),
        }
    }

    /// Returns false if the person wants the hold to stay.
    pub fn about_hold(&mut self, held: &Thread, why: &str) -> anyhow::Result<bool> {
        self.watch.make_way()?;
        out::note(paint(WARN, why));
        let is_held = |watch: &mut Watch| Ok(watch.look()?.state == ThreadState::Held);
        match self.line(&format!("Resume {}? [y/N]", held.name), &is_held)? {
            Some(answer) if is_yes(&answer) => {
                self.watch.follower.command(Command::Resume { thread_id: held.id.clone() })?;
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

    /// `None` if the question stopped mattering first.
    fn line(&mut self, question: &str, still_open: StillOpen) -> anyhow::Result<Option<String>> {
        self.keyboard.prompt(question);
        while !self.keyboard.has_line() {
            self.watch.await_change(Some(self.keyboard.as_fd()))?;
            if !self.keyboard.has_line() && !still_open(self.watch)? {
                out::note(paint(DIM, "(no longer needed)"));
                return Ok(None);
            }
        }
        let Some(line) = self.keyboard.line() else {
            out::note("");
            let name = &self.watch.thread.name;
            bail!(
                Exit::NeedsPerson
                    .because(format!("{name} still needs an answer"))
                    .hint(format!("`rouse show {name}` says what for"))
            );
        };
        Ok(Some(line))
    }
}
