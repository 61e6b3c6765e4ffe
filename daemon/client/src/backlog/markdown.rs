//! A backlog in Markdown.
//!
//! Lines are grouped by their indentation, as the person who typed them sees it. A CommonMark
//! parser would silently misread common lists: it takes `-[ ] A` for a paragraph, an indented list
//! for code, and `  - after: a` below `1. B` for a job of its own.

use std::mem::replace;

use super::syntax::{self, Field, list_item};
use super::{Error, Item, Items, Problem, names, priority, unquote};

/// A line that is indented by this much more than an item belongs to that item.
const NESTED: usize = 2;
/// A line that is indented by this much more than its neighbours is code.
const CODE: usize = 4;

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    whole: &'a str,
    indent: usize,
    /// Without the space around it.
    text: &'a str,
    /// In a code block, after the line that opens it.
    is_fenced: bool,
}

pub(super) fn read(text: &str, backlog: &mut Items) -> Result<(), Error> {
    let lines = visible_lines(text)?;
    let items = lines.iter().filter(|line| line.list_item().is_some());
    let Some(margin) = items.map(|line| line.indent).min() else {
        let prose = lines.iter().find(|line| !line.text.is_empty() && !line.is_divider());
        return prose.map_or(Ok(()), |line| Err(Problem::NoList.at(line.number)));
    };
    let mut rest = lines.as_slice();
    while let Some((first, below)) = rest.split_first() {
        rest = below;
        let Some(start) = first.list_item().filter(|_| first.indent < margin + CODE) else {
            continue;
        };
        let body;
        (body, rest) = below.split_at(body_length(first, below));
        let mut item = Item { line: first.number, prompt: start.text.into(), ..Item::default() };
        let outcome = read_body(body, &mut item);
        if start.is_ticked {
            // A mistake in an item that is done with should not stop the others.
            backlog.add_ticked(item);
        } else if !start.text.is_empty() || body.iter().any(|line| !line.text.is_empty()) {
            outcome?;
            backlog.add(item)?;
        }
    }
    Ok(())
}

/// The lines without the front matter and the comments, which a preview would hide too.
fn visible_lines(text: &str) -> Result<Vec<Line<'_>>, Error> {
    let mut lines = Vec::new();
    let mut source = (1..).zip(text.lines()).map(Line::new).skip(front_matter_length(text));
    while let Some(line) = source.next() {
        if line.text.starts_with("<!--") {
            let closes = |line: Line| line.text.contains("-->");
            if !closes(line) && !source.any(closes) {
                return Err(Problem::Unclosed("comment").at(line.number));
            }
            continue;
        }
        lines.push(line);
        let Some(fence) = syntax::fence(line.content()) else { continue };
        loop {
            let code = source.next().ok_or(Problem::Unclosed("code block").at(line.number))?;
            lines.push(Line { is_fenced: true, ..code });
            if code.text.starts_with(fence) && syntax::fence(code.text) == Some(code.text) {
                break;
            }
        }
    }
    Ok(lines)
}

fn front_matter_length(text: &str) -> usize {
    let mut lines = text.lines().map(str::trim_end);
    let is_setting = |line: &str| {
        let key = line.split_once(':').map(|(key, _)| key);
        key.is_some_and(|key| !key.contains(' ') && key.starts_with(char::is_lowercase))
    };
    if lines.next() != Some("---") || !lines.next().is_some_and(is_setting) {
        return 0;
    }
    lines.position(|line| line == "---").map_or(0, |end| end + 3)
}

/// How many of the lines `below` the `first` line of an item belong to it.
fn body_length(first: &Line, below: &[Line]) -> usize {
    let mut follows_a_gap = false;
    let belongs = |line: &&Line| {
        let is_field = Field::parse(line.content()).is_some();
        let belongs = if line.is_fenced || line.text.is_empty() {
            true
        } else if line.list_item().is_some() {
            line.indent >= first.indent + if is_field { 1 } else { NESTED }
        } else if line.indent > first.indent {
            true
        } else {
            !follows_a_gap && !line.is_divider()
        };
        follows_a_gap = line.text.is_empty();
        belongs
    };
    below.iter().take_while(belongs).count()
}

/// Takes the fields out of an item's body, and adds the rest to its prompt.
fn read_body(body: &[Line], item: &mut Item) -> Result<(), Error> {
    let margin = body.iter().find(|line| !line.text.is_empty()).map_or(0, |line| line.indent);
    // The indentation of the last sub-item or field, and the field if it is one.
    let mut parent: Option<(usize, Option<Field>)> = None;
    let mut outcome = Ok(());
    for line in body {
        let may_be_field = !line.is_fenced && !line.text.is_empty();
        let inside = parent.filter(|&(indent, _)| line.indent > indent).map(|(_, field)| field);
        let field = match (Field::parse(line.content()), inside) {
            _ if !may_be_field => None,
            (_, Some(None)) => None,
            (Some(field), _) if line.indent <= margin + CODE => Some(field),
            _ => None,
        };
        let lists_afters = matches!(parent, Some((at, Some(Field::After))) if line.indent >= at);
        if let Some((field, value)) = field {
            outcome = outcome.and(set(item, field, value).map_err(|it| it.at(line.number)));
            parent = value.is_empty().then_some((line.indent, Some(field)));
        } else if lists_afters && line.list_item().is_some() {
            item.after.extend(names(line.content()).map(Into::into));
        } else {
            if may_be_field && inside != Some(None) {
                parent = line.list_item().map(|_| (line.indent, None));
            }
            item.prompt.push('\n');
            item.prompt += syntax::dedent(line.whole, margin).trim_end();
        }
    }
    outcome
}

fn set(item: &mut Item, field: Field, value: &str) -> Result<(), Problem> {
    let value = unquote(value);
    let was_set = match field {
        _ if value.is_empty() => false,
        Field::After => {
            item.after.extend(names(value).map(Into::into));
            false
        }
        Field::Name => item.name.replace(value.into()).is_some(),
        Field::Key => !replace(&mut item.key, value.into()).is_empty(),
        Field::Priority => item.priority.replace(priority(value)?).is_some(),
        Field::Agent => {
            !replace(&mut item.agents, names(value).map(Into::into).collect()).is_empty()
        }
    };
    if was_set { Err(Problem::Repeated(field.label())) } else { Ok(()) }
}

impl<'a> Line<'a> {
    fn new((number, whole): (usize, &'a str)) -> Self {
        let (indent, text) = syntax::indent(whole);
        Self { number, whole, indent, text: text.trim_end(), is_fenced: false }
    }

    fn list_item(&self) -> Option<syntax::ListItem<'a>> {
        list_item(self.text).filter(|_| !self.is_fenced)
    }

    /// The text after any list marker and box.
    fn content(&self) -> &'a str {
        self.list_item().map_or(self.text, |item| item.text)
    }

    fn is_divider(&self) -> bool {
        syntax::is_heading(self.text) || syntax::is_rule(self.text)
    }
}
