//! The bottom of the screen: a notice, the line being written, and the keys that work now.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::spans::{rows, span};
use crate::output::out::{ACCENT, BAD, DIM, PLAIN, WARN};
use crate::output::text::one_line;
use crate::top::app::{App, Mode, Pane};
use crate::top::draft::{Draft, Purpose};

const MAX_NOTICE_ROWS: usize = 3;

type Key<'a> = (&'a str, &'a str);

pub struct Footer {
    lines: Vec<Line<'static>>,
    /// Its column and row.
    cursor: Option<(usize, usize)>,
}

impl Footer {
    pub fn of(app: &App, columns: u16) -> Self {
        let notice = app.notice.clone().or_else(|| app.offline.clone().map(|why| (BAD, why)));
        let mut lines = notice.map_or_else(Vec::new, |(style, text)| rows(style, &text, columns));
        lines.truncate(MAX_NOTICE_ROWS);
        let mut cursor = None;
        match &app.mode {
            Mode::Browsing => {
                lines.extend(legends(keys_of_pane(app.focus), columns));
                lines.extend(legends(&keys_of_thread(app), columns));
            }
            Mode::Writing(draft) => {
                lines.push(span(ACCENT, &one_line(&heading(draft), columns.into())).into());
                let (line, column) = draft_line(draft, columns.into());
                cursor = Some((column, lines.len()));
                lines.push(line);
                let keys = [("enter", "done"), ("ctrl-j", "new line"), ("esc", "discard")];
                let choices = [("tab", "agent"), ("ctrl-t", "worktree")];
                let choices =
                    if let Purpose::Start(_) = draft.purpose { &choices[..] } else { &[] };
                lines.extend(legends(&[&keys, choices].concat(), columns));
            }
            Mode::Confirming(question, choices) => {
                lines.push(span(WARN, question).into());
                let names: Vec<_> = choices.iter().map(|(key, ..)| key.to_string()).collect();
                let keys = names.iter().zip(choices).map(|(key, (_, does, _))| (&**key, *does));
                lines.extend(legends(&keys.chain([("esc", "no")]).collect::<Vec<_>>(), columns));
            }
        }
        Self { lines, cursor }
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn draw(self, frame: &mut Frame, area: Rect) {
        frame.render_widget(Paragraph::new(self.lines), area);
        if let Some((column, row)) = self.cursor {
            frame.set_cursor_position((area.x + column as u16, area.y + row as u16));
        }
    }
}

fn keys_of_pane(pane: Pane) -> &'static [Key<'static>] {
    const TAB: Key = ("tab", "next pane");
    match pane {
        Pane::Jobs => &[
            ("↑↓", "select"),
            TAB,
            ("l", "land"),
            ("R", "retry"),
            ("c", "cancel"),
            ("+ -", "priority"),
        ],
        Pane::Threads => &[("↑↓", "select"), TAB, ("pgup pgdn", "scroll"), ("v", "details")],
        Pane::Transcript => &[("↑↓ pgup pgdn", "scroll"), TAB, ("end", "follow"), ("v", "details")],
        Pane::Request => &[("↑↓ pgup pgdn", "scroll"), TAB],
        Pane::Queue => &[
            ("↑↓", "select"),
            TAB,
            ("K J", "move"),
            ("t", "steer with it"),
            ("e", "edit"),
            ("c", "cancel"),
        ],
    }
}

fn keys_of_thread(app: &App) -> Vec<Key<'static>> {
    let mut keys = vec![("N", "new")];
    if app.thread().is_some() && app.job_without_thread().is_none() {
        keys.push(("s", "send"));
        keys.extend((app.focus != Pane::Queue).then_some(("t", "steer")));
        keys.extend([("h", "hold"), ("r", "resume"), ("x", "stop")]);
        keys.push(("D", if app.diff.is_some() { "close" } else { "diff" }));
        keys.push(("m", if app.job_of_thread().is_some() { "land" } else { "merge" }));
    }
    keys.push(("q", "quit"));
    keys
}

pub fn legend(keys: &[Key]) -> Line<'static> {
    let spans = |&(key, does): &Key| [span(ACCENT, key), span(DIM, &format!(" {does}  "))];
    keys.iter().flat_map(spans).collect()
}

/// As many lines as it takes to list every key.
fn legends(mut keys: &[Key], columns: u16) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    while !keys.is_empty() {
        let fits = |&count: &usize| legend(&keys[..count]).width() <= usize::from(columns) + 2;
        let (line, rest) = keys.split_at((1..=keys.len()).rfind(fits).unwrap_or(1));
        lines.push(legend(line));
        keys = rest;
    }
    lines
}

fn heading(draft: &Draft) -> String {
    let name = &draft.thread_name;
    match &draft.purpose {
        Purpose::Start(choices) => choices.to_string(),
        Purpose::Send => format!("Message for {name}"),
        Purpose::Steer => format!("Steer the turn of {name}"),
        Purpose::Edit { .. } => format!("Edit a queued message of {name}"),
        Purpose::Answer { request, answers_so_far } => {
            let question = request.questions.get(answers_so_far.len());
            format!("Answer {name}: {}", question.map_or(&request.title, |it| &it.text))
        }
    }
}

/// The part of the draft around the cursor, and the cursor's column.
fn draft_line(draft: &Draft, columns: usize) -> (Line<'static>, usize) {
    let shown = |text: &str| span(PLAIN, &text.replace('\n', "↵"));
    let (before, after) = draft.split_at_cursor();
    let starts = before.char_indices().rev().take(columns).map(|(at, _)| at);
    let start = starts.take_while(|&at| shown(&before[at..]).width() + 4 < columns).last();
    let before = shown(&before[start.unwrap_or(before.len())..]);
    let column = 2 + before.width();
    let after = shown(&after.chars().take(columns).collect::<String>());
    (Line::from(vec![span(ACCENT, "› "), before, after]), column)
}
