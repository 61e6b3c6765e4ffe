use super::*;

const CLEAN: &str = "\
- [ ] Add rate limiting
  name: limit
  Five tries a minute.
- [ ] Document it
  after: limit
  priority: 2
";

/// The items, without their line numbers.
fn items(text: impl Into<Vec<u8>>) -> Vec<Item> {
    let items = read(text.into()).unwrap().items;
    items.into_iter().map(|item| Item { line: 0, ..item }).collect()
}

fn prompts(text: &str) -> Vec<String> {
    items(text).into_iter().map(|item| item.prompt).collect()
}

fn keys(text: &str) -> Vec<String> {
    items(text).into_iter().map(|item| item.key).collect()
}

fn error(text: impl Into<Vec<u8>>) -> String {
    read(text.into()).unwrap_err().to_string()
}

#[test]
fn each_item_is_a_job_and_its_fields_leave_its_text() {
    let limit = Item {
        line: 1,
        prompt: "Add rate limiting\nFive tries a minute.".into(),
        title: "Add rate limiting".into(),
        name: Some("limit".into()),
        key: "limit".into(),
        ..Item::default()
    };
    let document = Item {
        line: 4,
        prompt: "Document it".into(),
        title: "Document it".into(),
        key: "Document it".into(),
        after: vec!["limit".into()],
        priority: Some(2),
        ..Item::default()
    };
    assert_eq!(read(CLEAN.into()).unwrap().items, [limit, document]);
}

#[test]
fn any_marker_starts_an_item() {
    let markers = "- |* |+ |1. |10) |(1) |a) |• |– |-|1.|-\t|-\u{a0}|* [] |-[ ]|1. [ ] |[ ] |☐ ";
    for marker in markers.split('|') {
        assert_eq!(items(CLEAN.replace("- [ ] ", marker)), items(CLEAN), "{marker:?}");
    }
}

#[test]
fn a_list_may_be_typed_and_saved_in_many_ways() {
    let as_sub_items = |marker: &str| {
        let fields = ["name", "after", "priority"].iter();
        fields.fold(CLEAN.to_owned(), |text, it| text.replace(it, &format!("{marker}{it}")))
    };
    let ways = [
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "  \n"),
        CLEAN.replace("\n-", "\n\n\n-"),
        CLEAN.replace("\n-", "\n -"),
        CLEAN.replace("\n  ", "\n"),
        CLEAN.replace("\n  ", "\n\t"),
        CLEAN.replace("\n  ", "\n      "),
        CLEAN.replace("\n  ", "\n\u{a0}\u{a0}"),
        CLEAN.replace("name:", "NAME :").replace("after: ", "After:"),
        CLEAN.replace("name:", "**Name:**").replace("after:", "**After**:"),
        CLEAN.replace(": limit", ": `limit`").replace(": 2", ": +2"),
        CLEAN.replace("after: limit", "after: [\"limit\"]"),
        CLEAN.replace("after: limit", "after:\n    - limit"),
        CLEAN.replace("after: limit", "after:\n  - limit"),
        as_sub_items("- "),
        as_sub_items("* ").replace("- [ ]", "1."),
        format!("Tonight:\n{}", CLEAN.replace("- [ ]", "2.")),
        format!("Tonight:\n\n    {}", CLEAN.replace('\n', "\n    ")),
        format!("\u{feff}{CLEAN}- [ ] \n"),
        format!("---\ntags:\n- work\n---\n# Tonight\n{CLEAN}## Notes\nBe careful.\n"),
        format!("---\n{CLEAN}---\n"),
        format!("[The plan](plan.md)\n\n{CLEAN}\nThanks!\n* * *\n*Really.*\n1.5 is next\n"),
        format!(
            "<!--\n- Not yet\n-->\n```\n- An example\n```\n> - A quote\n\n    - Code\n\n{CLEAN}"
        ),
    ];
    for way in ways {
        assert_eq!(items(way.as_str()), items(CLEAN), "{way}");
    }
    let utf16 = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16());
    assert_eq!(items(utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>()), items(CLEAN));
}

#[test]
fn an_items_steps_and_code_stay_in_its_text() {
    let body =
        "\n- Add a column\n  name: of the user\n- [x] Ask\n\n```yaml\nname: ci\n- run\n```\nDone.";
    let text = format!("- Migrate{}\n  name: db\n- [x](x.md) is stale", body.replace('\n', "\n  "));
    assert_eq!(prompts(&text), [format!("Migrate{body}"), "[x](x.md) is stale".into()]);
    assert_eq!(items(text)[0].name.as_deref(), Some("db"));
    assert_eq!(prompts("- Run\n  ```\n- a\n\nb\n  ```\n- C"), ["Run\n```\n- a\n\nb\n```", "C"]);
    assert_eq!(prompts("- Name: the thing"), ["Name: the thing"]);
}

#[test]
fn a_ticked_item_is_skipped_with_all_below_it_and_may_still_be_named() {
    let text = "- [x] A\n  priority: high\n  name: a\n  - [ ] Step\n- [X] B\n* [ x ] C\n";
    let backlog = parse(format!("{text}- D\n  after: a, C, d").into()).unwrap();
    assert_eq!((backlog.jobs.len(), backlog.ticked), (1, vec!["C".into(), "a".into()]));
}

#[test]
fn nothing_to_do_is_an_empty_backlog() {
    for text in ["", "\n", "[]", "[ ]\n[]\n", "# Tonight\n\n---\n", "- [ ]\n"] {
        assert_eq!(items(text), [], "{text:?}");
    }
}

#[test]
fn json_is_an_array_or_objects_or_several_pages_of_them() {
    let limit = r#"{"prompt": "Add rate limiting\r\nFive tries a minute.", "name": "limit"}"#;
    let document = r#"{"Title": "Document it", "body": null, "after": "limit", "priority": 2.0}"#;
    for text in [
        format!("[{limit},\n{document}]"),
        format!("{limit}\n\n{document}\n"),
        format!("[{limit}][{limit}, {}]", document.replace(", ", ",\n")),
    ] {
        assert_eq!(items(text.as_str()), items(CLEAN), "{text}");
    }
}

#[test]
fn a_trackers_number_is_the_key_and_its_other_fields_are_ignored() {
    let export = r#"[
        {"id": "I_kw", "number": 12, "title": "Crash", "body": "At start.", "labels": [{}]},
        {"id": 907, "title": "Slow", "description": "Very.", "after": [12], "agent": ["a", "b"]},
        {"key": "APP-3", "id": 3, "name": "typo", "title": "Typo", "prompt": "Fix it."}
    ]"#;
    assert_eq!(keys(export), ["12", "907", "APP-3"]);
    assert_eq!(prompts(export), ["Crash\n\nAt start.", "Slow\n\nVery.", "Fix it."]);
    let [_, slow, typo] = &read(export.into()).unwrap().items[..] else { panic!() };
    assert_eq!((slow.line, &*slow.after[0], &*slow.agents.join(",")), (3, "12", "a,b"));
    assert_eq!(typo.title, "Typo");
}

#[test]
fn a_mistake_is_refused_at_its_line() {
    for (text, message) in [
        ("- A\n  priority: high", "line 2: the priority \"high\" is not a whole number"),
        ("- A\n  name: a\n  Name: b", "line 3: the job has a second `name`"),
        ("- A\n-\n  name: b", "line 2: the job has no text"),
        ("- A\n  x\n- A\n  y", "line 3: the job's key \"A\" is also that of the job on line 1"),
        ("- A\n  ```\n- B", "line 2: the code block that starts here is never closed"),
        ("- A\n<!--\n- B", "line 2: the comment that starts here is never closed"),
        ("#\nid,title", "line 2: this is neither a list item nor JSON, and no list item follows"),
        ("-\0 \0A\0", "line 1: it has a NUL byte, so it is not text in UTF-8"),
        ("{\"title\": \"A\"}\n{title}", "line 2: the JSON is not valid: key must be a string"),
        ("[{\"title\": \"A\"},\n\"B\"]", "line 2: a job must be a JSON object"),
        ("\n{\"summary\": \"A\"}", "line 2: the object has no `prompt`, `title` or `body`"),
        ("{\"title\": {}}", "line 1: `title` must be a string"),
    ] {
        assert_eq!(error(text), message);
    }
    assert_eq!(error(&b"- A\n- caf\xE9"[..]), "line 2 is not UTF-8: save the file as UTF-8");
    let wrapped = read(r#"{"issues": [{"title": "A"}]}"#.into()).unwrap_err();
    assert!(wrapped.problem.hint().ends_with(r#"jq '.["issues"]'"#));
}

#[test]
fn a_backlog_is_read_up_to_its_limits() {
    let list = |count| (0..count).map(|number| format!("- Job {number}\n")).collect::<String>();
    assert_eq!(items(list(MAX_IMPORTED_JOBS)).len(), MAX_IMPORTED_JOBS);
    assert_eq!(
        error(list(MAX_IMPORTED_JOBS + 1)),
        "line 10001: this job is past the limit of 10000"
    );
    let long = format!("- {}", "a".repeat(MAX_TEXT_BYTES + 1));
    assert_eq!(error(long), "line 1: the job's text is over the limit of 1 MiB");
    assert_eq!(error(vec![b' '; MAX_BYTES + 1]), "it is over the limit of 8 MiB");
}
