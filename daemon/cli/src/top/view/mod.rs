//! Draws the panes, one above the other.

mod footer;
mod jobs;
mod spans;
mod table;
mod threads;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Modifier;
use ratatui::text::Line;
use ratatui::widgets::{List, Paragraph};
use rouse_api::RequestKind;

use self::spans::{rows, span};
use super::app::{App, Pane, Scrollback};
use crate::output::out::{ACCENT, BOLD, DIM, PLAIN, WARN};
use crate::output::request;
use crate::output::styled::{self, StyledText};
use crate::output::text::{one_line, plural};
use crate::output::transcript::TranscriptView;

/// With less room, a request could be approved unseen.
const MIN_SIZE: (u16, u16) = (40, 14);
/// How far back a transcript can be scrolled.
const MAX_ROWS: usize = 2_000;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    app.is_too_small = area.width < MIN_SIZE.0 || area.height < MIN_SIZE.1;
    if app.is_too_small {
        let message = format!("Make the terminal at least {}x{}. q quits.", MIN_SIZE.0, MIN_SIZE.1);
        return frame.render_widget(Paragraph::new(rows(WARN, &message, area.width)), area);
    }
    let footer = footer::Footer::of(app, area.width);
    let request_lines = request_rows(app, area.width);
    let room = usize::from(area.height).saturating_sub(footer.height() + 1);
    let jobs = jobs::height(app, room);
    let [threads, queue, request] = heights(app, request_lines.len(), room - jobs);
    let fixed = |rows: usize| Constraint::Length(rows.try_into().unwrap_or(u16::MAX));
    let [title, jobs, threads, transcript, queue, request, bottom] =
        area.layout(&Layout::vertical([
            fixed(1),
            fixed(jobs),
            fixed(threads),
            Constraint::Fill(1),
            fixed(queue),
            fixed(request),
            fixed(footer.height()),
        ]));
    threads::title(frame, title, app);
    threads::table(frame, threads, app);
    jobs::table(frame, jobs, app);
    if let Some(job) = app.job_without_thread() {
        jobs::details(frame, transcript, job);
    } else if app.diff.is_some() {
        draw_diff(frame, transcript, app);
    } else {
        draw_transcript(frame, transcript, app);
    }
    draw_queue(frame, queue, app);
    draw_request(frame, request, app, &request_lines);
    footer.draw(frame, bottom);
}

/// The rows for the threads, the queue and the request. The transcript gets what they leave.
fn heights(app: &App, request_rows: usize, room: usize) -> [usize; 3] {
    let queued = app.watched.as_ref().map_or(0, |watched| watched.delivery_order.len());
    let framed = |rows: usize, frame: usize| if rows == 0 { 0 } else { rows + frame };
    // Each pair is the rows that the pane could fill, and its usual share.
    let threads = (app.rows().len().max(1) + 1, if app.diff.is_some() { 2 } else { room / 3 + 1 });
    let queue = (framed(queued, 1), 4);
    let request = (framed(request_rows, 2), room * 2 / 5);
    let mut left = room;
    let mut take = |(wanted, share): (usize, usize), others: usize| {
        let taken = wanted.min(share).min(left.saturating_sub(others));
        left -= taken;
        taken
    };
    match app.focus {
        Pane::Threads | Pane::Jobs => {
            let request = take((request.0, request.1.max(4)), 0);
            [take(threads, 2), take(queue, 4), request]
        }
        Pane::Request => {
            let request = take((request.0, room), 2);
            [take(threads, 0), take(queue, 4), request]
        }
        Pane::Queue | Pane::Transcript => {
            let request = take((request.0, 4), 0);
            let queue = take((queue.0, if app.focus == Pane::Queue { room / 2 } else { 0 }), 2);
            [take((threads.0, room / 4 + 1), 1), queue, request]
        }
    }
}

fn draw_transcript(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(summary) = app.thread() else { return };
    let (name, sentence) = (
        summary.thread.name.clone(),
        crate::output::time::local_summary(
            app.job_of_thread().map_or(&summary.summary, |job| &job.summary),
            summary.thread.hold,
        ),
    );
    let Scrollback { rows, columns, outdated, back, height } = &mut app.scrollback;
    if let Some(watched) = &app.watched
        && (*columns != area.width || (*outdated && *back == 0))
    {
        *rows =
            last_rows(&TranscriptView::new(watched, app.detail).styled.into_lines(), area.width);
        if watched.next_cursor.is_some() || rows.len() >= MAX_ROWS {
            rows.insert(0, span(DIM, &format!("`rouse log {name}` has what came before.")).into());
        }
        (*columns, *outdated) = (area.width, false);
    }
    *height = area.height.saturating_sub(1).into();
    *back = rows.len().saturating_sub(*height).min(*back);
    let end = rows.len() - *back;
    let shown = rows[end.saturating_sub(*height)..end].to_vec();
    let note = if *back > 0 { "paused until End".into() } else { sentence };
    let body = rule(frame, area, app.focus == Pane::Transcript, &name, &note);
    frame.render_widget(Paragraph::new(shown), body);
}

fn draw_diff(frame: &mut Frame, area: Rect, app: &mut App) {
    let name = app.thread().map(|summary| summary.thread.name.clone()).unwrap_or_default();
    let Some(diff) = &mut app.diff else { return };
    let height = usize::from(area.height.saturating_sub(1));
    app.scrollback.height = height;
    // The last page is found by wrapping, so that the end of a long last line can be seen.
    let wrap = |line: &styled::Line| rows(line.style, &line.text, area.width);
    let mut filled = 0;
    let last_page = diff.lines.iter().rev().take_while(|line| {
        filled += wrap(line).len();
        filled <= height
    });
    diff.scroll = diff.scroll.min(diff.lines.len().saturating_sub(last_page.count().max(1)));
    let shown: Vec<_> = diff.lines[diff.scroll..].iter().flat_map(wrap).take(height).collect();
    let title = format!("Changes of {name}");
    let body = rule(frame, area, app.focus == Pane::Transcript, &title, &diff.note);
    frame.render_widget(Paragraph::new(shown), body);
}

fn last_rows(lines: &[styled::Line], columns: u16) -> Vec<Line<'static>> {
    let backwards = lines.iter().rev();
    let backwards = backwards.flat_map(|it| rows(it.style, &it.text, columns).into_iter().rev());
    let mut rows: Vec<_> = backwards.take(MAX_ROWS).collect();
    rows.reverse();
    rows
}

fn draw_queue(frame: &mut Frame, area: Rect, app: &mut App) {
    if area.is_empty() {
        return;
    }
    let (queue, focused) = (app.queue(), app.focus == Pane::Queue);
    let body = rule(frame, area, focused, "Queue", &queue.len().to_string());
    let entries: Vec<_> = (queue.iter().zip(1..))
        .map(|(message, number)| {
            let style = if message.delegated_completion.is_some() { ACCENT } else { PLAIN };
            let start: String = message.text.chars().take(2 * usize::from(area.width)).collect();
            let text = one_line(&format!("{number}. {start}"), usize::from(area.width) - 2);
            Line::from(vec!["  ".into(), span(style, &text)])
        })
        .collect();
    let index = app.queue_index().filter(|_| focused);
    app.queue_list.select(index);
    let list = List::new(entries).highlight_style(Modifier::REVERSED);
    frame.render_stateful_widget(list, body, &mut app.queue_list);
}

fn request_rows(app: &App, columns: u16) -> Vec<Line<'static>> {
    let mut styled = StyledText::default();
    if let Some(request) = app.request() {
        request::describe(&mut styled, app.name_of(&request.thread_id), request);
    }
    styled.into_lines().iter().flat_map(|line| rows(line.style, &line.text, columns)).collect()
}

fn draw_request(frame: &mut Frame, area: Rect, app: &mut App, rows: &[Line<'static>]) {
    let height = usize::from(area.height.saturating_sub(2));
    app.request_scroll = app.request_scroll.min(rows.len().saturating_sub(height));
    let below = rows.len().saturating_sub(app.request_scroll + height);
    app.request_is_cut = below > 0;
    let Some(request) = app.request() else { return };
    let focused = app.focus == Pane::Request;
    let number = app.requests.iter().take_while(|other| other.id != request.id).count() + 1;
    let mut title = format!("Request {number} of {}", app.requests.len());
    if below > 0 {
        title += &format!(", {} below", plural(below as u64, "row"));
    }
    let note = if below > 0 && !focused { "tab shows them" } else { "" };
    let body = rule(frame, area, focused, &title, note);
    let mut shown: Vec<_> = rows.iter().skip(app.request_scroll).take(height).cloned().collect();
    let mut keys = match request.kind {
        RequestKind::Question => vec![("a", "answer"), ("d", "decline")],
        _ => vec![("a", "approve"), ("A", "always"), ("d", "decline")],
    };
    keys.extend((app.requests.len() > 1).then_some(("n", "next")));
    shown.push(footer::legend(&keys));
    frame.render_widget(Paragraph::new(shown), body);
}

/// Draws the line above a pane, and returns the rest of its area.
fn rule(frame: &mut Frame, area: Rect, focused: bool, title: &str, note: &str) -> Rect {
    let [top, body] = area.layout(&Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]));
    let (style, stroke) = if focused { (ACCENT, "━") } else { (DIM, "─") };
    let mut line = Line::from(vec![span(style, stroke), span(BOLD, &format!(" {title} "))]);
    let note = one_line(note, usize::from(area.width).saturating_sub(line.width() + 4));
    if !note.is_empty() {
        line.push_span(span(DIM, &format!("· {note} ")));
    }
    line.push_span(span(style, &stroke.repeat(area.width.into())));
    frame.render_widget(line, top);
    body
}
