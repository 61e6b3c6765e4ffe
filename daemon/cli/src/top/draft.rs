//! The line in which the user writes.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use rouse_api::{MAX_TEXT_BYTES, RuntimeRequest};
use tui_input::{Input, InputRequest};

use super::start::Choices;

pub enum Purpose {
    /// For the first message of a new thread.
    Start(Choices),
    Send,
    Steer,
    Edit {
        run_id: String,
    },
    /// For the first of the request's questions that has no answer yet.
    Answer {
        request: Box<RuntimeRequest>,
        answers_so_far: Vec<String>,
    },
}

/// A draft keeps its thread, since the selection moves if that thread is removed.
pub struct Draft {
    pub thread_id: String,
    pub thread_name: String,
    pub purpose: Purpose,
    pub input: Input,
}

impl Draft {
    /// The text before the cursor, and the text after it.
    pub fn split_at_cursor(&self) -> (&str, &str) {
        let text = self.input.value();
        text.split_at(text.char_indices().nth(self.input.cursor()).map_or(text.len(), |(at, _)| at))
    }

    /// Returns false, and changes nothing, if the text would be too long to send.
    pub fn paste(&mut self, text: &str) -> bool {
        let fits = self.has_room(text.len());
        if fits {
            // Terminals paste a line break as a carriage return.
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            self.edit_before_cursor(|before| [before, &text].concat());
        }
        fits
    }

    /// Handles the usual keys of a shell's line editor.
    pub fn press(&mut self, key: KeyEvent) {
        if let Purpose::Start(choices) = &mut self.purpose {
            choices.press(key);
        }
        let request = match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Left, _) | (KeyCode::Char('b'), true) => InputRequest::GoToPrevChar,
            (KeyCode::Right, _) | (KeyCode::Char('f'), true) => InputRequest::GoToNextChar,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => InputRequest::GoToStart,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => InputRequest::GoToEnd,
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => InputRequest::DeletePrevChar,
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => InputRequest::DeleteNextChar,
            (KeyCode::Char('u'), true) => InputRequest::DeleteFromStart,
            (KeyCode::Char('k'), true) => InputRequest::DeleteTillEnd,
            // A shell deletes back to a space, where `DeletePrevWord` stops at punctuation.
            (KeyCode::Char('w'), true) => {
                return self.edit_before_cursor(|before| {
                    before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).into()
                });
            }
            (KeyCode::Char('j'), true) if self.has_room(1) => InputRequest::InsertChar('\n'),
            (KeyCode::Char(c), false) if self.has_room(c.len_utf8()) => InputRequest::InsertChar(c),
            _ => return,
        };
        self.input.handle(request);
    }

    fn has_room(&self, bytes: usize) -> bool {
        self.input.value().len() + bytes <= MAX_TEXT_BYTES
    }

    /// Edits in one step. A paste through `InsertChar` would take quadratic time.
    fn edit_before_cursor(&mut self, edit: impl FnOnce(&str) -> String) {
        let (before, after) = self.split_at_cursor();
        let before = edit(before);
        let cursor = before.chars().count();
        self.input = Input::new(before + after).with_cursor(cursor);
    }
}
