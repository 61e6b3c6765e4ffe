//! Finding messages by their words.

use rouse_api::method::{Matches, SearchMessages};

use super::story::Story;
use crate::report::{Activity, Stream};

fn search(story: &Story, query: &str, limit: u32) -> Matches {
    story.reader().search(&SearchMessages { query: query.into(), limit: Some(limit) }).unwrap()
}

fn excerpts(story: &Story, query: &str) -> Vec<String> {
    search(story, query, 10).matches.into_iter().map(|found| found.excerpt).collect()
}

#[test]
fn the_newest_matches_come_first_across_threads() {
    let mut story = Story::new();
    let threads = [story.thread(), story.thread()];
    for turn in 0..4 {
        story.wait(1000);
        story.send(threads[turn % 2], &format!("Postgres {turn}"));
        story.finish(threads[turn % 2], "done");
    }
    story.tell(threads[1], "thread.archive");
    let Matches { matches, total } = search(&story, "POSTGRES", 3);
    let found =
        Vec::from_iter(matches.iter().map(|it| (it.excerpt.as_str(), it.turn, it.archived)));
    assert_eq!(found, [("Postgres 3", 2, true), ("Postgres 2", 2, false), ("Postgres 1", 1, true)]);
    assert_eq!(total, 4);
}

#[test]
fn a_word_is_found_wherever_its_message_is_stored() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, &format!("{} quince", "long ".repeat(2000)));
    for (stream, text) in
        [(Stream::Message, "a med"), (Stream::Message, "lar tree"), (Stream::Reasoning, "sloe")]
    {
        story.act(thread, Activity::Text { stream, id: "1".into(), text: text.into() });
    }
    story.send(thread, "a queued damson");
    assert_eq!(
        excerpts(&story, "quince"),
        [format!("…{}quince", "ong ".to_owned() + &"long ".repeat(7))]
    );
    assert_eq!(excerpts(&story, "tree medlar"), ["a medlar tree"]);
    assert_eq!(excerpts(&story, "damson"), ["a queued damson"]);
    for absent in ["sloe", "medlar quince", "status", "assistant"] {
        assert_eq!(excerpts(&story, absent), [""; 0], "{absent}");
    }
}

#[test]
fn case_is_ignored_in_any_script_and_signs_are_plain_text() {
    let mut story = Story::new();
    let thread = story.thread();
    let text = r#"ΟΔΟΣ Straße École C:\tmp "a.*b" 漢字"#;
    story.send(thread, text);
    for query in ["οδος", "STRASSE", "éCOLE", r"c:\TMP", r#""a.*b""#, "\"", "字"] {
        assert_eq!(search(&story, query, 1).total, 1, "{query}");
    }
    assert_eq!(excerpts(&story, "a..b"), [""; 0]);
    assert!(story.reader().search(&SearchMessages { query: " ".into(), limit: None }).is_err());
}
