//! Reads a backlog: a Markdown list, or JSON such as an issue tracker exports.

mod error;
mod json;
mod markdown;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use rouse_api::{MAX_IMPORTED_JOBS, MAX_TEXT_BYTES, ModelSelection, NewJob};
use rouse_os::user_file;

pub use self::error::{Error, Problem};

/// The size of the largest backlog. As a command it still fits on one line of the socket.
pub const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, PartialEq)]
pub struct Backlog {
    pub jobs: Vec<NewJob>,
    /// The items that are ticked off, and that an `after` still names.
    pub ticked: Vec<String>,
}

/// Parses a backlog in any encoding that the config may have.
pub fn parse(bytes: Vec<u8>) -> Result<Backlog, Error> {
    let Items { items, ticked, .. } = read(bytes)?;
    let named = items.iter().flat_map(|item| &item.after).filter(|name| ticked.contains(*name));
    let ticked = BTreeSet::from_iter(named.cloned()).into_iter().collect();
    Ok(Backlog { jobs: items.into_iter().map(Item::into_job).collect(), ticked })
}

fn read(bytes: Vec<u8>) -> Result<Items, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::TooLarge.into());
    }
    let text = user_file::text(bytes).map_err(Problem::Encoding)?;
    // Files that were joined with `cat` have a byte order mark at each seam.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
    if let Some(index) = text.lines().position(|line| line.contains('\0')) {
        return Err(Problem::Binary.at(index + 1));
    }
    let mut backlog = Items::default();
    if json::is_json(&text) {
        json::read(&text, &mut backlog)?;
    } else {
        markdown::read(&text, &mut backlog)?;
    }
    Ok(backlog)
}

/// One job, as the backlog gives it.
#[derive(Debug, Clone, Default, PartialEq)]
struct Item {
    /// Where it starts, counted from 1.
    line: usize,
    prompt: String,
    /// The first line of the prompt, unless a JSON object has a title too.
    title: String,
    name: Option<String>,
    /// What tells this item from the others, when an edited backlog is imported again.
    key: String,
    after: Vec<String>,
    priority: Option<i32>,
    agents: Vec<String>,
}

/// Collects items, and applies the rules that both formats share.
#[derive(Debug, Default)]
struct Items {
    items: Vec<Item>,
    /// The keys and names of the items that are ticked off.
    ticked: HashSet<String>,
    index_by_key: HashMap<String, usize>,
}

impl Items {
    fn add(&mut self, item: Item) -> Result<(), Error> {
        let (item, items) = (item.with_defaults(), &mut self.items);
        if item.prompt.is_empty() {
            return Err(Problem::NoText.at(item.line));
        }
        if item.prompt.len() > MAX_TEXT_BYTES {
            return Err(Problem::TextTooLong.at(item.line));
        }
        match self.index_by_key.entry(item.key.clone()) {
            Entry::Occupied(seen) => {
                let (first, line) = (&items[*seen.get()], item.line);
                // The pages of a tracker's export can overlap.
                if *first != (Item { line: first.line, ..item }) {
                    let key = excerpt(seen.key());
                    return Err(Problem::SameKey { key, first_line: first.line }.at(line));
                }
            }
            Entry::Vacant(_) if items.len() == MAX_IMPORTED_JOBS => {
                return Err(Problem::TooManyItems.at(item.line));
            }
            Entry::Vacant(unseen) => {
                unseen.insert(items.len());
                items.push(item);
            }
        }
        Ok(())
    }

    fn add_ticked(&mut self, item: Item) {
        let Item { key, name, .. } = item.with_defaults();
        self.ticked.extend(name.into_iter().chain([key]));
    }
}

impl Item {
    fn with_defaults(mut self) -> Self {
        self.prompt = self.prompt.trim().to_owned();
        let title = if self.title.is_empty() { &self.prompt } else { &self.title };
        let words = title.lines().next().unwrap_or_default().split_whitespace();
        self.title = words.collect::<Vec<_>>().join(" ");
        if self.key.is_empty() {
            self.key = self.name.clone().unwrap_or_else(|| self.title.clone());
        }
        self
    }

    fn into_job(self) -> NewJob {
        NewJob {
            prompt: self.prompt,
            title: Some(self.title),
            name: self.name,
            key: Some(self.key),
            after: unless_empty(self.after),
            priority: self.priority,
            agents: unless_empty(self.agents.iter().map(|it| ModelSelection::parse(it)).collect()),
            line: self.line.try_into().ok(),
        }
    }
}

fn unless_empty<T>(list: Vec<T>) -> Option<Vec<T>> {
    (!list.is_empty()).then_some(list)
}

/// Splits `a, b` into its names, without the quotes or brackets that people put around them.
fn names(list: &str) -> impl Iterator<Item = &str> {
    let names = list.split([',', ';']).map(|name| unquote(name.trim().trim_matches(['[', ']'])));
    names.filter(|name| !name.is_empty())
}

fn unquote(value: &str) -> &str {
    value.trim().trim_matches(['`', '"', '\'', '“', '”', '‘', '’']).trim()
}

fn priority(value: &str) -> Result<i32, Problem> {
    value.trim().replace('−', "-").parse().map_err(|_| Problem::Priority(excerpt(value)))
}

/// As much of a value as a message should quote.
fn excerpt(value: &str) -> String {
    const MAX_CHARS: usize = 60;
    match value.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.to_owned(),
    }
}
