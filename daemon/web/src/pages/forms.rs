//! The screens that are forms. `new` and `actions` read what they send.

use maud::{Markup, html};
use rouse_api::method::{ListProjects, ListProviders};
use rouse_api::{Command, RuntimeMode, Thread};

use super::context::Context;
use super::error::Result;
use super::subject::{Subject, Tab};
use super::ui::{self, Screen, action, hidden};

const MODES: [(RuntimeMode, &str); 4] = [
    (RuntimeMode::ReadOnly, "Read only"),
    (RuntimeMode::ApprovalRequired, "Ask for approval"),
    (RuntimeMode::AutoAcceptEdits, "Accept edits"),
    (RuntimeMode::FullAccess, "Full access"),
];

pub fn new_job(cx: &mut Context) -> Result<Markup> {
    let more = html! {
        (input("Name", "name", "Made from the title"))
        (input("After", "after", "Names of jobs, with commas"))
        (job_options())
    };
    let fields = html! {
        (textarea("What should change?", "text", "Add rate limiting to /login. The first line is the title."))
        (place(cx, more)?)
    };
    Ok(page(
        Screen::new("jobs", "New job"),
        "job",
        fields,
        html! { button.button.primary { "Add job" } },
    ))
}

pub fn import(cx: &mut Context) -> Result<Markup> {
    let example = "- [ ] Add rate limiting to /login\n  name: limit\n- [ ] Document the limit\n  after: limit";
    let fields = html! {
        label { "Backlog, as a Markdown list or JSON" textarea.long name="text" placeholder=(example) {} }
        label { "Or a file" input type="file" name="files"; }
        (place(cx, job_options())?)
    };
    let buttons = html! {
        button.button.primary { "Import" }
        button.button name="dry" value="yes" data-keeps-draft { "Check first" }
    };
    Ok(page(Screen::new("jobs", "Import a backlog"), "import", fields, buttons))
}

pub fn new_thread(cx: &mut Context) -> Result<Markup> {
    let more = html! {
        (input("Name", "name", "Made from the message"))
        (select("Works in", "isolation", &[("", "The folder itself"), ("worktree", "A worktree of its own")]))
    };
    let fields = html! { (textarea("First message", "text", "Why is the checkout test flaky?")) (place(cx, more)?) };
    Ok(page(
        Screen::new("threads", "New thread"),
        "thread",
        fields,
        html! { button.button.primary { "Start thread" } },
    ))
}

pub fn new_schedule(cx: &mut Context) -> Result<Markup> {
    let kinds =
        [("job", "Add a job"), ("import", "Import a command's output"), ("send", "Send a message")];
    let more = html! { (input("Only if this succeeds", "if", "A shell command")) (job_options()) };
    let fields = html! {
        div.fields {
            (input("Name", "name", "nightly-deps"))
            (select("Does", "what", &kinds))
            (input("Thread, for a message", "to", "Its name"))
        }
        (input("When: a cron line, an interval or a time", "when", "0 2 * * *, 30m, 2027-01-31 09:00"))
        (textarea("The job, command or message", "text", "Update the dependencies"))
        (place(cx, more)?)
    };
    Ok(page(
        Screen::new("jobs", "New schedule"),
        "schedule",
        fields,
        html! { button.button.primary { "Add schedule" } },
    ))
}

pub fn thread_settings(cx: &mut Context, reference: &str) -> Result<Markup> {
    let (subject, thread) = Subject::of_thread(cx, reference)?;
    let (own, thread_id) = (agent(cx, Some(&thread), "")?, thread.id.clone());
    let change = html! {
        form.card data-do="settings" {
            (hidden("thread", &thread.id))
            p.muted { "A change applies from the next turn. Another agent gets a summary of the conversation." }
            div.fields { (own) (mode(Some(thread.runtime_mode))) }
            (ui::form_error())
            div.actions { button.button.primary { "Save" } }
        }
    };
    let fork = html! {
        form.card data-do="fork" {
            (hidden("thread", &thread.id))
            p.muted { "A fork knows the conversation so far. In a repository it gets a worktree of its own." }
            div.fields { (input("Name of the fork", "name", "Optional")) (agent(cx, None, "The same")?) }
            (ui::form_error())
            div.actions { button.button { "Fork" } }
        }
    };
    let archive = html! {
        div.card {
            p.muted { "Archiving stops the thread and its tasks, and cancels its job. The transcript is kept." }
            div.actions {
                @if thread.archived_at.is_some() { (action("Unarchive", "Unarchived.", Command::Unarchive { thread_id })) }
                @else { (action("Archive", "Archived.", Command::Archive { thread_id }).confirm(format!("Archive {}?", thread.name))) }
            }
        }
    };
    Ok(subject.screen(Tab::Settings).render(html! {
        div.page { (ui::section("Agent", None, change)) (ui::section("Fork", None, fork)) (ui::section("Archive", None, archive)) }
    }))
}

fn page(mut screen: Screen, action: &str, fields: Markup, buttons: Markup) -> Markup {
    screen.pace_ms = 10_000;
    screen.render(html! {
        form.page.narrow data-do=(action) data-draft={ "new:" (action) } {
            (fields)
            (ui::form_error())
            div.actions { (buttons) }
        }
    })
}

/// Where the work is done and by whom. The browser remembers both for the next form.
fn place(cx: &mut Context, more: Markup) -> Result<Markup> {
    let projects = cx.call(&ListProjects {})?.projects;
    Ok(html! {
        label {
            "Folder"
            input type="text" name="folder" list="projects" value=[projects.first()] required data-remember
                placeholder="~/code/shop" autocapitalize="off" spellcheck="false";
        }
        datalist #projects { @for project in &projects { option value=(project) {} } }
        div.fields { (agent(cx, None, "The project's")?) (mode(None)) }
        details.fold { summary { span.mark.grey { (ui::icon("chevron")) } "More options" } div.fields { (more) } }
    })
}

fn agent(cx: &mut Context, thread: Option<&Thread>, default: &str) -> Result<Markup> {
    let mut names =
        Vec::from_iter(cx.call(&ListProviders::default())?.providers.into_iter().map(|it| it.name));
    let current = thread.map(|it| &it.model_selection);
    let own = current.map(|it| &it.instance_id);
    names.extend(own.filter(|own| !names.contains(own)).cloned());
    Ok(html! {
        label {
            "Agent"
            select name="agent" {
                @if own.is_none() { option value="" { (default) } }
                @for name in &names { option value=(name) selected[own == Some(name)] { (name) } }
            }
        }
        label {
            "Model"
            input type="text" name="model" value=[current.and_then(|it| it.model.as_ref())]
                placeholder="Its default" autocapitalize="off" spellcheck="false";
        }
    })
}

fn mode(current: Option<RuntimeMode>) -> Markup {
    html! {
        label {
            "Mode"
            select name="mode" {
                @if current.is_none() { option value="" { "The project's" } }
                @for (mode, text) in MODES { option value=(mode) selected[current == Some(mode)] { (text) } }
            }
        }
    }
}

fn job_options() -> Markup {
    let modes = [
        ("", "As the project says"),
        ("ask", "When I say so"),
        ("auto", "Once its check passes"),
        ("branch", "Never: keep a branch"),
    ];
    html! {
        (select("Lands", "land", &modes))
        label { "Priority" input type="number" name="priority" placeholder="0"; }
        (input("Check", "check", "The project's"))
        (input("Onto branch", "onto", "The current one"))
    }
}

fn input(label: &str, name: &str, placeholder: &str) -> Markup {
    html! {
        label {
            (label)
            input type="text" name=(name) placeholder=(placeholder) autocapitalize="off" autocomplete="off" spellcheck="false";
        }
    }
}

fn textarea(label: &str, name: &str, placeholder: &str) -> Markup {
    html! { label { (label) textarea.long name=(name) placeholder=(placeholder) required {} } }
}

fn select(label: &str, name: &str, options: &[(&str, &str)]) -> Markup {
    html! { label { (label) select name=(name) { @for (value, text) in options { option value=(value) { (text) } } } } }
}
