//! The report in Markdown. What users and agents wrote is escaped, so it stays text.

use super::{Entry, Outline};

impl Outline {
    pub fn markdown(&self) -> String {
        let mut text = format!("# Rouse report\n\n{}\n", escape(&self.headline));
        for section in &self.sections {
            text += &format!("\n## {}\n\n", section.heading);
            text.extend(section.entries.iter().map(list_item));
            if section.more > 0 {
                text += &format!("- … and {} more: `rouse jobs`\n", section.more);
            }
        }
        text.extend(self.footnote.iter().map(|note| format!("\n{note}\n")));
        text
    }
}

fn list_item(Entry { name, title, detail, hint }: &Entry) -> String {
    let title = if title.is_empty() { String::new() } else { format!(": {}", escape(title)) };
    let hint = hint.as_deref().map(|hint| format!("  - Next: {}\n", with_commands(hint)));
    format!("- {}{title}\n  - {}\n{}", code(name), escape(detail), hint.unwrap_or_default())
}

/// Escapes one line, wherever in a line it is put.
fn escape(text: &str) -> String {
    let number = text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let (before, rest) = text.split_at(at);
        let is_markup = "\\`*_[]<>#|~&$@".contains(c)
            || (at == 0 && "-+=".contains(c))
            || (at == number && ".)".contains(c))
            // GitHub makes links of bare addresses.
            || rest.starts_with("://")
            || (c == '.' && before.ends_with("www"));
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(c);
    }
    escaped
}

/// Escapes a hint, but for the commands that it has in backticks.
fn with_commands(hint: &str) -> String {
    let parts = hint.split('`').zip([escape, code].into_iter().cycle());
    parts.map(|(part, convert)| convert(part)).collect()
}

fn code(text: &str) -> String {
    if text.is_empty() || text.contains('`') { escape(text) } else { format!("`{text}`") }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::output::text::one_line;

    #[test]
    fn no_text_becomes_markup() {
        let pieces = "a,1,.,), ,-,+,=,*,_,`,~,#,>,<b>,[,],(x),!,\\,&amp;,|,$,^,:,\n,{,}".split(',');
        let pieces = Vec::from_iter(pieces);
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_FOOTNOTES
            | Options::ENABLE_MATH;
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..5_000 {
            let text: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let text = one_line(&text, 100);
            let entry =
                Entry { name: "n".into(), title: text.clone(), detail: text.clone(), hint: None };
            let (markdown, mut shown, mut items) = (list_item(&entry), String::new(), 0);
            for event in Parser::new_ext(&markdown, options) {
                match event {
                    Event::Text(part) | Event::Code(part) => shown += &part,
                    Event::Start(Tag::Item) => items += 1,
                    Event::Start(Tag::List(None)) | Event::End(_) => {}
                    markup => panic!("{markdown:?} has {markup:?}"),
                }
            }
            assert_eq!((shown, items), (format!("n: {text}{text}"), 2), "{markdown:?}");
        }
    }

    #[test]
    fn a_hint_keeps_its_commands_and_an_address_is_no_link() {
        assert_eq!(
            with_commands("`rouse job land a_b` <lands>"),
            r"`rouse job land a_b` \<lands\>"
        );
        assert_eq!(escape("see https://www.example.com"), r"see https\://www\.example.com");
    }
}
