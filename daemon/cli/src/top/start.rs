//! Starting a thread.

use std::fmt;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rouse_api::{Command, CreateThread, Isolation, ModelSelection};

use super::app::App;
use super::draft::Purpose;
use crate::input;
use crate::output::text::title;

/// What the user can choose about a new thread.
#[derive(Clone)]
pub struct Choices {
    cwd: String,
    in_worktree: bool,
    /// The first is chosen. Each is a value of `--agent`, or empty for the project's default.
    agents: Vec<String>,
}

impl Choices {
    pub fn new(cwd: String, in_worktree: bool, agent: Option<String>) -> Self {
        Self { cwd, in_worktree, agents: vec![agent.unwrap_or_default()] }
    }

    pub fn of_caller() -> Self {
        // With no usable directory the view still works, and the daemon refuses a new thread.
        let cwd = input::working_directory().unwrap_or_default();
        let is_in_repository = input::current_project().is_ok_and(|project| project.is_some());
        Self::new(cwd, is_in_repository, std::env::var("ROUSE_AGENT").ok())
    }

    pub fn offer(&mut self, mut agents: Vec<String>) {
        agents.retain(|agent| !self.agents.contains(agent));
        self.agents.extend(agents);
    }

    pub fn press(&mut self, key: KeyEvent) {
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Tab, _) => self.agents.rotate_left(1),
            (KeyCode::BackTab, _) => self.agents.rotate_right(1),
            (KeyCode::Char('t'), true) => self.in_worktree = !self.in_worktree,
            _ => {}
        }
    }

    pub fn command(&self, prompt: &str) -> Command {
        let mut agents: Vec<_> = self.agents[0].split(',').map(ModelSelection::parse).collect();
        let thread = CreateThread {
            cwd: self.cwd.clone(),
            model_selection: agents.remove(0),
            fallbacks: (!agents.is_empty()).then_some(agents),
            title: Some(title(prompt)),
            isolation: self.in_worktree.then_some(Isolation::Worktree),
            path: input::path(),
            ..CreateThread::default()
        };
        Command::CreateThread(thread.into())
    }
}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agent = Some(&*self.agents[0]).filter(|it| !it.is_empty());
        let place = if self.in_worktree { "a worktree of " } else { "" };
        write!(f, "New thread on {}, in {place}{}", agent.unwrap_or("the default agent"), self.cwd)
    }
}

impl App {
    pub(super) fn start_thread_draft(&mut self) {
        self.start_draft(String::new(), Purpose::Start(self.choices.clone()), "");
    }
}
