//! A piece of work: a thread, a job, or both. Its screens share a header and tabs.

use maud::{Markup, html};
use rouse_api::method::{GetJob, ListRuntimeRequests, ListThreads, ThreadSummary};
use rouse_api::{Command, Job, Thread, ThreadState};

use super::context::Context;
use super::error::{Error, Result};
use super::text::{address, spend};
use super::ui::{self, Screen, State, action};
use super::{inbox, job, requests};

/// How far up a tree is followed. The daemon's own limit on depth is far lower by default.
const MAX_ANCESTORS: usize = 32;
const MAX_REQUESTS: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Transcript,
    Changes,
    Settings,
}

pub struct Subject {
    pub job: Option<Job>,
    /// None for a job that has not started, or whose thread was pruned.
    pub own: Option<ThreadSummary>,
    /// All of the thread's tree, with the root first.
    pub tree: Vec<ThreadSummary>,
}

impl Subject {
    pub fn of_job(cx: &mut Context, job: Job) -> Result<Self> {
        let tree = job.thread_id.clone().map(|id| tree(cx, id)).transpose()?.unwrap_or_default();
        Ok(Self { job: Some(job), own: tree.first().cloned(), tree })
    }

    pub fn of_thread(cx: &mut Context, reference: &str) -> Result<(Self, Thread)> {
        let thread = cx.thread(reference)?;
        let mut root = thread.clone();
        for _ in 0..MAX_ANCESTORS {
            let Some(parent) = &root.parent_thread_id else { break };
            root = cx.thread(parent)?;
        }
        let tree = tree(cx, root.id)?;
        let own = tree.iter().find(|it| it.thread.id == thread.id).ok_or_else(Error::not_found)?;
        // A job's thread has the job's name.
        let job = match cx.call(&GetJob { job_id: thread.name.clone() }) {
            Ok(details) => Some(details.job).filter(|it| it.thread_id.as_ref() == Some(&thread.id)),
            Err(error) if error.status == 404 => None,
            Err(error) => return Err(error),
        };
        Ok((Self { job, own: Some(own.clone()), tree }, thread))
    }

    pub fn screen(&self, tab: Tab) -> Screen<'_> {
        let thread = self.own.as_ref().map(|it| &it.thread);
        let title = match (&self.job, thread) {
            (Some(job), _) => job.title.as_str(),
            (None, Some(thread)) => thread.title.as_deref().unwrap_or(&thread.name),
            (None, None) => "",
        };
        let section = match tab {
            Tab::Overview => "jobs",
            Tab::Changes => "changes",
            Tab::Transcript | Tab::Settings => "threads",
        };
        let mut links = Vec::new();
        links.extend(
            self.job.iter().map(|job| ("Overview", address("jobs", &job.id), Tab::Overview)),
        );
        if let Some(Thread { id, .. }) = thread {
            links.push(("Transcript", address("threads", id), Tab::Transcript));
            links.push(("Changes", address("changes", id), Tab::Changes));
            links.push(("Settings", address("threads", id) + "/settings", Tab::Settings));
        }
        let mut screen = Screen::new(section, title);
        screen.tabs = ui::tabs(
            "This work",
            links.into_iter().map(|(text, link, it)| (text, link, it == tab)),
        );
        (screen.subtitle, screen.actions) = (self.subtitle(), self.actions());
        screen.thread_id = thread.map(|it| it.id.as_str());
        screen
    }

    fn subtitle(&self) -> Markup {
        html! {
            @if let Some(job) = &self.job { (State::of_job(job.state).pill()) (job::facts(job)) }
            @else if let Some(own) = &self.own {
                @let thread = &own.thread;
                (State::of_thread(own).pill())
                @if let Some(parent) = &thread.parent_thread_id { a.more href=(address("threads", parent)) { "Its parent" } }
                @if thread.title.is_some() { span { (thread.name) } }
                span { (thread.model_selection) }
                @if let Some(spent) = spend(thread.cost_usd, thread.tokens, thread.unpriced_tokens) { span { (spent) } }
            }
        }
    }

    fn actions(&self) -> Markup {
        let is_busy =
            |it: &&ThreadSummary| !matches!(it.state, ThreadState::Idle | ThreadState::Held);
        html! {
            @if let Some(own) = self.own.as_ref().filter(is_busy) {
                (action("Stop", "Stopped.", Command::Stop { thread_id: own.thread.id.clone() })
                    .confirm(format!("Stop {} and its tasks? What is queued is kept.", own.thread.name)))
            }
            @if let Some(job) = &self.job { (job::decisions(job)) }
        }
    }

    /// The buttons that lift its hold, if it is held.
    pub fn release(&self) -> Option<Markup> {
        self.own.as_ref().filter(|own| own.state == ThreadState::Held)?;
        inbox::release(&self.tree)
    }

    /// The requests that wait anywhere in its tree.
    pub fn requests(&self, cx: &mut Context) -> Result<Markup> {
        if self.tree.iter().all(|it| it.state != ThreadState::WaitingForApproval) {
            return Ok(html! {});
        }
        let all = cx.call(&ListRuntimeRequests {})?.runtime_requests;
        let asker = |id: &str| self.tree.iter().map(|it| &it.thread).find(|it| it.id == id);
        let own = all.iter().filter_map(|request| Some((asker(&request.thread_id)?, request)));
        Ok(
            html! { @for (thread, request) in own.take(MAX_REQUESTS) { (requests::pending(cx, thread, request)) } },
        )
    }
}

fn tree(cx: &mut Context, root: String) -> Result<Vec<ThreadSummary>> {
    cx.threads(ListThreads {
        tree_of: Some(root),
        include_archived: Some(true),
        ..ListThreads::default()
    })
}
