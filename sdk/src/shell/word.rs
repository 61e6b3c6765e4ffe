//! One word of a command, with its quotes taken off.

#[derive(Debug, Default, PartialEq)]
pub struct Word {
    pub text: String,
    /// The shell would expand the word: it has an active `$`, backtick or parenthesis.
    pub substitutes: bool,
    /// It has a wildcard or braces, which start at this byte of `text`.
    pub glob_start: Option<usize>,
    /// It has the form `NAME=value`, with the name unquoted.
    pub assigns: bool,
}

impl Word {
    /// Removes the quotes from `raw`, which is one word as it was typed.
    pub fn unquote(raw: &str) -> Self {
        let mut word = Self { assigns: assigns(raw), ..Self::default() };
        let mut quote = None;
        let mut chars = raw.chars().peekable();
        while let Some(c) = chars.next() {
            let next = chars.peek().copied();
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some('\''), _) => word.text.push(c),
                (None, '\'' | '"') => quote = Some(c),
                (_, '\\') if next.is_some_and(|c| quote.is_none() || "$`\"\\\n".contains(c)) => {
                    word.text.extend(chars.next().filter(|&c| c != '\n'));
                }
                // The anchor of a regular expression, as in "done$".
                (Some(_), '$') if next == Some('"') => word.text.push(c),
                (None, '$') if matches!(next, Some('\'' | '"')) => word.substitutes = true,
                (_, '$' | '`') | (None, '(' | ')' | '<' | '>' | ';' | '&' | '|' | ' ' | '\n') => {
                    word.substitutes = true;
                    word.text.push(c);
                }
                (None, '*' | '?' | '[' | '{') if !matches!(raw, "[" | "{}") => {
                    word.glob_start.get_or_insert(word.text.len());
                    word.text.push(c);
                }
                _ => word.text.push(c),
            }
        }
        word.substitutes |= quote.is_some();
        word
    }

    /// Whether the program gets exactly `text`, as one argument.
    pub fn is_literal(&self) -> bool {
        !self.substitutes && self.glob_start.is_none()
    }

    pub fn might_be(&self, text: &str) -> bool {
        self.substitutes
            || self.glob_start.map_or(self.text == text, |at| text.starts_with(&self.text[..at]))
    }

    /// The file name of a path: `git` for `/usr/bin/git`.
    pub fn program(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}

fn assigns(raw: &str) -> bool {
    let rest = raw.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.len() < raw.len() && (rest.starts_with('=') || rest.starts_with("+="))
}
