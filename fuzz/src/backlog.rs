//! Backlogs, in Markdown and JSON.

use std::collections::HashSet;

use rouse_api::NewJob;
use rouse_client::backlog::parse;

#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "\n", "\n", "\r", "\t", " ", "  ", "\u{a0}", "\n- ", "\n- [ ] Fix it", "\n  - ", "1. ", "•",
    "[x]", "[ ]", "A", "é", "\n  name: a", "\n  after: a, b", "**After:**", "priority: ", "2",
    "```", "~~~", "<!--", "-->", "---\n", "# ", "[", "]", "{", "}", ",", "{\"title\": \"A\"}",
    "{\"prompt\": \"B\", \"number\": 1, \"after\": [2]}", "\"id\": ", "null",
];

pub fn check(input: &[u8]) {
    let outcome = parse(input.into());
    if let Ok(backlog) = &outcome {
        every_item_can_be_a_job(&backlog.jobs);
    }
    let Ok(text) = str::from_utf8(input) else { return };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let outcome = parse(text.clone().into());
    if let Err(error) = &outcome {
        let lines = 1..=text.split('\n').count();
        assert!(error.line.is_none_or(|line| lines.contains(&line)), "{error}");
    }

    let as_notepad_saves_it = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = as_notepad_saves_it.encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(parse(utf16.collect()).ok().as_ref(), outcome.as_ref().ok());

    // No text that is accepted hides an item below it.
    if outcome.is_ok() && !text.trim_start().starts_with(['[', '{']) {
        let longer = parse(format!("{text}\n\n- The very last").into()).unwrap();
        assert_eq!(longer.jobs.last().unwrap().prompt, "The very last");
    }
}

fn every_item_can_be_a_job(backlog: &[NewJob]) {
    let mut keys = HashSet::new();
    for job in backlog {
        let (title, key) = (job.title.as_ref().unwrap(), job.key.as_ref().unwrap());
        assert!(!job.prompt.is_empty() && !title.is_empty() && !title.contains('\n'));
        assert!(!key.is_empty() && keys.insert(key), "{job:?}");
    }
    assert!(backlog.is_sorted_by_key(|job| job.line));
}
