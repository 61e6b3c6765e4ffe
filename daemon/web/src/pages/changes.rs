//! A thread's diff by file, with comments on its lines, and the list of work that has one.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{Markup, html};
use rouse_api::method::{GetBoard, GetDiff, ListThreads};
use rouse_api::{Command, Isolation, JobState, Run, Thread};
use rouse_client::transcript::turns;

use super::context::Context;
use super::error::{Error, Result};
use super::patch::{self, File, Kind};
use super::subject::{Subject, Tab};
use super::text::{address, encode, plural, visible};
use super::ui::{self, Screen, action, hidden, icon};
use super::{board, diff, job, thread, threads};

const FILES_PER_PAGE: usize = 100;
/// The most lines on one page. A file that does not fit is a link to pages of its own.
const LINES_PER_PAGE: usize = 1_500;
const MAX_INLINE_LINES: usize = 600;
const MAX_INLINE_BYTES: usize = 128 << 10;
/// How much of a very large patch is read, in the daemon's pages of 6 MiB.
const MAX_PATCH_PAGES: usize = 4;
const MAX_LISTED: u32 = 25;

pub fn index(cx: &mut Context) -> Result<Markup> {
    let columns = cx.call(&GetBoard { limit: Some(MAX_LISTED), ..GetBoard::default() })?.columns;
    let jobs = || columns.iter().flat_map(|column| &column.jobs);
    let taken: HashSet<_> =
        jobs().flat_map(|it| [&it.thread_id, &it.reviewer_thread_id]).flatten().collect();
    let mut others = cx.threads(ListThreads::default())?;
    others.retain(|it| {
        let has_own_files =
            it.thread.parent_thread_id.is_none() || it.thread.isolation == Isolation::Worktree;
        has_own_files && it.last.is_some() && !taken.contains(&it.thread.id)
    });
    let of_jobs = |states: &[JobState]| {
        html! {
            @for job in jobs().filter(|job| states.contains(&job.state)) {
                @if let Some(id) = &job.thread_id { (board::row(cx, job, &address("changes", id))) }
            }
        }
    };
    let groups = [
        ("To review", of_jobs(&[JobState::WaitingForReview])),
        ("Under way", of_jobs(&[JobState::Working, JobState::Checking, JobState::Reviewing])),
        ("Landed", of_jobs(&[JobState::Landed, JobState::Done])),
        ("Not landed", of_jobs(&[JobState::Failed, JobState::Cancelled])),
        (
            "Threads",
            html! { @for it in others.iter().rev().take(MAX_LISTED as usize) { (threads::row(cx, it, 0, "changes")) } },
        ),
    ];
    let groups = Vec::from_iter(groups.into_iter().filter(|(_, rows)| !rows.0.is_empty()));
    Ok(Screen::new("changes", "Changes").render(html! {
        div.page {
            @if groups.is_empty() {
                (ui::empty("changes", "No changes yet", html! {
                    p { "Once an agent has edited files, read its diff here, comment on lines, and land it or roll it back." }
                    a.button.primary href="/new/job" { "Add a job" }
                }))
            }
            @for (title, rows) in groups { (ui::section(title, None, html! { div.rows { (rows) } })) }
        }
    }))
}

pub fn screen(cx: &mut Context, reference: &str) -> Result<Markup> {
    // The job is read before the diff, so that Land never stands for work newer than what is shown.
    let (subject, thread) = Subject::of_thread(cx, reference)?;
    let projection = thread::project(cx, &thread, 10, None)?;
    let runs = Vec::from_iter(turns(&projection).into_iter().filter(|it| it.status.is_finished()));
    let run_id = cx.param::<String>("run");
    let mut base = address("changes", &thread.id) + "?";
    base.extend(run_id.iter().map(|id| format!("run={}&", encode(id))));
    let patch = read_patch(cx, &thread, run_id.clone());
    let version = patch.as_ref().ok().map(|(patch, _)| blake3::hash(patch.as_bytes()).to_hex());
    let body = match patch {
        Ok((patch, is_cut)) => html! {
            @if is_cut { p.callout.amber { span { "This diff is too large to show whole. " code { "rouse diff " (thread.name) } " has all of it." } } }
            (files(cx, &patch::parse(&patch), &base, thread.archived_at.is_none()))
        },
        Err(error) if error.code.is_some() => {
            ui::empty("changes", "There is no diff", html! { p { (error.message) } })
        }
        Err(error) => return Err(error),
    };
    let check = match &subject.job {
        Some(job) => cx.call(&rouse_api::method::GetJob { job_id: job.id.clone() })?.last_check,
        None => None,
    };
    let requests = subject.requests(cx)?;
    let mut screen = subject.screen(Tab::Changes);
    (screen.pace_ms, screen.poll_ms) = (1_000, 30_000);
    Ok(screen.render(html! {
        div.page.wide.review data-comments=(thread.id) data-version=[version.as_deref()] {
            (requests)
            div.toolbar data-key="toolbar" {
                (scopes(&thread, &runs, run_id.as_deref()))
                @if let Some(check) = &check { (job::verdict(check).pill()) }
                (merge_or_roll_back(&subject, &thread, run_id.as_deref(), &runs))
            }
            div.stack #stray-comments data-keep {}
            div data-key="files" { (body) }
            (thread::composer(&thread, projection.runs.iter().any(|run| run.status.is_active())))
            (comment_form(&thread))
        }
    }))
}

/// The patch, and whether it is still cut short.
fn read_patch(cx: &mut Context, thread: &Thread, run_id: Option<String>) -> Result<(String, bool)> {
    let mut query = GetDiff { thread_id: thread.id.clone(), run_id, ..GetDiff::default() };
    let patch = cx.call(&query)?.patch;
    if !patch.lines().next_back().is_some_and(|line| line.starts_with("[Cut short.")) {
        return Ok((patch, false));
    }
    // One large lock file must not hide the files that come after it.
    let mut bytes = Vec::new();
    query.exact = Some(true);
    for _ in 0..MAX_PATCH_PAGES {
        let page = cx.call(&query)?;
        let decoded = BASE64_STANDARD.decode_vec(page.patch_base64.unwrap_or_default(), &mut bytes);
        decoded.map_err(|error| Error::invalid(format!("Can't read the diff: {error}.")))?;
        query.cursor = page.next_cursor;
        if query.cursor.is_none() {
            break;
        }
    }
    Ok((String::from_utf8_lossy(&bytes).into(), query.cursor.is_some()))
}

fn scopes(thread: &Thread, runs: &[&Run], chosen: Option<&str>) -> Markup {
    let link = address("changes", &thread.id);
    let turn = |run: &&Run| {
        let is_chosen = chosen == Some(run.id.as_str());
        (format!("Turn {}", run.ordinal), format!("{link}?run={}", encode(&run.id)), is_chosen)
    };
    let all = ("All changes".into(), link.clone(), chosen.is_none());
    ui::tabs("Turns", [all].into_iter().chain(runs.iter().rev().map(turn)))
}

fn merge_or_roll_back(
    subject: &Subject,
    thread: &Thread,
    chosen: Option<&str>,
    runs: &[&Run],
) -> Markup {
    let thread_id = || thread.id.clone();
    let Some(last) = runs.last().map(|run| run.id.as_str()) else { return html! {} };
    let (label, what) = match chosen {
        Some(_) => ("Roll back from here", "this turn and all later ones"),
        None => ("Roll back last turn", "the last turn"),
    };
    html! {
        div.actions {
            @if thread.archived_at.is_none() {
                (action(label, "Rolled back.", Command::Rollback { thread_id: thread_id(), run_id: chosen.unwrap_or(last).into() })
                    .unless_newer(&thread.id, last)
                    .confirm(format!("Reverse what {what} changed in the files?")))
            }
            @if subject.job.is_none() && thread.isolation == Isolation::Worktree {
                (action("Merge", "Merged.", Command::Merge { thread_id: thread_id() }).primary().unless_newer(&thread.id, last)
                    .confirm("Apply all of this thread's changes to the folder that it came from, uncommitted?"))
            }
        }
    }
}

fn files(cx: &Context, files: &[File], base: &str, takes_comments: bool) -> Markup {
    let link = |file: &File| format!("{base}file={}", encode(&file.path));
    let wanted = cx.param::<String>("file");
    if let Some(file) = files.iter().find(|file| Some(&file.path) == wanted.as_ref()) {
        let lines = file.lines.chunks(LINES_PER_PAGE).nth(cx.page()).unwrap_or_default();
        return html! {
            div.stack {
                a.more href=(base.trim_end_matches(['?', '&'])) { "← All files" }
                (frame(0, file, diff::lines(&file.path, lines, takes_comments)))
                (ui::pager(&(link(file) + "&"), cx.page(), LINES_PER_PAGE, file.lines.len()))
            }
        };
    }
    if files.is_empty() {
        return ui::empty(
            "changes",
            "No files changed",
            html! { p { "What the agent edits appears here." } },
        );
    }
    let shown = files.chunks(FILES_PER_PAGE).nth(cx.page()).unwrap_or_default();
    let total = |kind| files.iter().map(|file| file.count(kind)).sum();
    let mut room = LINES_PER_PAGE;
    let mut body = |file: &File| {
        let bytes: usize = file.lines.iter().map(|line| line.text.len()).sum();
        if file.lines.len() > room.min(MAX_INLINE_LINES) || bytes > MAX_INLINE_BYTES {
            return html! { a.more href=(link(file)) { "Show " (plural(file.lines.len(), "line")) } };
        }
        room -= file.lines.len();
        diff::lines(&file.path, &file.lines, takes_comments)
    };
    html! {
        div.changed {
            nav.index aria-label="Files" {
                h2 { (plural(files.len(), "file")) " " (ui::diffstat(total(Kind::Added), total(Kind::Removed))) }
                @for (index, file) in shown.iter().enumerate() {
                    a href={ "#file-" (index) } title=(file.path) {
                        span.grow.clipped { (visible(file.path.rsplit('/').next().unwrap_or_default())) }
                        (ui::diffstat(file.count(Kind::Added), file.count(Kind::Removed)))
                    }
                }
                @if takes_comments { p.muted { "Choose a line's number to comment on it." } }
            }
            div.stack {
                @for (index, file) in shown.iter().enumerate() { (frame(index, file, body(file))) }
                (ui::pager(base, cx.page(), FILES_PER_PAGE, files.len()))
            }
        }
    }
}

fn frame(index: usize, file: &File, body: Markup) -> Markup {
    html! {
        details.file open id={ "file-" (index) } data-key=(file.path) {
            summary data-row {
                span.mark.grey { (icon("chevron")) }
                span.path.grow { (visible(&file.path)) }
                @for note in &file.notes { span.tag { (visible(note)) } }
                (ui::diffstat(file.count(Kind::Added), file.count(Kind::Removed)))
            }
            (body)
        }
    }
}

/// The script puts a copy of this under each line that is commented on.
fn comment_form(thread: &Thread) -> Markup {
    html! {
        template #comment-form {
            form.comment.stack data-do="comment" data-added {
                (hidden("thread", &thread.id))
                @for name in ["path", "place", "quote"] { (hidden(name, "")) }
                label { span.about {} textarea name="text" rows="2" required placeholder="Ask for a change" {} }
                (ui::form_error())
                div.actions {
                    button.button.primary { "Send to agent" }
                    button.button.quiet type="button" data-discard { "Discard" }
                }
            }
        }
    }
}
