//! The line in which the user writes.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rouse_protocol::{MAX_TEXT_BYTES, RuntimeRequest};

pub enum Purpose {
    Send,
    Steer,
    Edit {
        run_id: String,
    },
    /// For the first of the request's questions that has no answer yet.
    Answer {
        request: Box<RuntimeRequest>,
        given: Vec<String>,
    },
}

/// It names its thread, since the selection moves if that thread goes.
pub struct Draft {
    pub thread_id: String,
    pub thread_name: String,
    pub purpose: Purpose,
    /// The text on each side of the cursor.
    pub before: String,
    pub after: String,
}

impl Draft {
    pub fn text(&self) -> String {
        [&*self.before, &self.after].concat()
    }

    /// False if the text would be too long to send.
    pub fn insert(&mut self, text: &str) -> bool {
        let fits = self.before.len() + text.len() + self.after.len() <= MAX_TEXT_BYTES;
        if fits {
            // Terminals paste a line break as a carriage return.
            self.before += &text.replace("\r\n", "\n").replace('\r', "\n");
        }
        fits
    }

    /// The usual keys of a shell's line editor.
    pub fn press(&mut self, key: KeyEvent) {
        let Self { before, after, .. } = self;
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Left, _) | (KeyCode::Char('b'), true) => {
                after.insert_str(0, &String::from_iter(before.pop()));
            }
            (KeyCode::Right, _) | (KeyCode::Char('f'), true) => before.extend(first(after)),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => {
                after.insert_str(0, &std::mem::take(before));
            }
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => *before += &std::mem::take(after),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = before.pop(),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => _ = first(after),
            (KeyCode::Char('u'), true) => before.clear(),
            (KeyCode::Char('k'), true) => after.clear(),
            (KeyCode::Char('w'), true) => {
                let kept = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
                before.truncate(kept.len());
            }
            (KeyCode::Char('j'), true) => _ = self.insert("\n"),
            (KeyCode::Char(c), false) => _ = self.insert(c.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }
}

fn first(text: &mut String) -> Option<char> {
    (!text.is_empty()).then(|| text.remove(0))
}
