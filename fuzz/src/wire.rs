//! From bytes to a call or a record: lines, their repair, JSON-RPC, ids, the log and git's listings.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use rouse_api::RpcError;
use rouse_core::{Tables, ids};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, ReadBuf};

use rouse_os::jsonrpc;
use rouse_os::lines::{Line, Lines};
use rouse_os::repair::repair;
use rouse_store::record;
use rouse_workspace::listing;

#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "{", "}", "[", "]", ",", "\"", "\\", " ", "\n", "\r", "\0", "é", "0", "1", "-", "+", "null",
    r#"{"jsonrpc":"2.0","method":"m""#, r#"{"jsonrpc":"2.0","method":"m","id":1}"#, r#","id":"#,
    r#","params":"#, r#"\ud83d"#, r#"\ude00"#, r#"\u"#, "\x1b", "\x1b[0m", "\x1b]0;title\x07",
    "\u{feff}", "r1-", "t2-", "4294967295", ":100644 000000 a b D\0", "path\0",
];

pub fn check(input: &[u8]) {
    lines_are_split_on_line_feeds_alone(input);
    repair_changes_no_valid_line(input);
    every_call_can_be_answered(input);
    a_page_numbers_its_lines(input);
    a_listing_loses_no_byte(input);
    a_write_ahead_log_gives_back_its_records_and_no_others(input);
    if let Ok(id) = str::from_utf8(input) {
        assert!(ids::parse_run(id).is_none_or(|(thread, run)| thread.run_id(run) == id));
        assert!(ids::parse_task(id).is_none_or(|(thread, task)| thread.task_id(task) == id));
    }
}

fn a_write_ahead_log_gives_back_its_records_and_no_others(input: &[u8]) {
    let rows = input.split(|&byte| byte == b',').map(|row| row.split_at(row.len() / 2));
    let changes =
        rows.map(|(key, value)| (key.into(), (value.len() != 1).then(|| value.into()))).collect();
    let written = record::encode(&changes, 1, 0).unwrap();
    assert_eq!(record::replay(&[&written, input].concat(), 1).unwrap(), (changes, written.len()));
}

/// Gives a few bytes at a time, and is not ready before each.
struct Trickle<'a> {
    rest: &'a [u8],
    is_ready: bool,
}

impl AsyncRead for Trickle<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<std::io::Result<()>> {
        if !std::mem::replace(&mut self.is_ready, true) {
            return Poll::Pending;
        }
        let count = self.rest.first().map_or(0, |&byte| usize::from(byte % 16) + 1);
        let (now, rest) = self.rest.split_at(count.min(self.rest.len()));
        buffer.put_slice(now);
        *self = Self { rest, is_ready: false };
        Poll::Ready(Ok(()))
    }
}

fn lines_are_split_on_line_feeds_alone(input: &[u8]) {
    const LIMIT: usize = 12;
    let mut lines = Lines::new(Trickle { rest: input, is_ready: false }, LIMIT);
    let mut next = || loop {
        // A read that is not ready is cancelled, and begun again.
        if let Poll::Ready(line) = pin!(lines.next()).poll(&mut Context::from_waker(Waker::noop()))
        {
            break line.unwrap();
        }
    };
    for wanted in input.split_inclusive(|&byte| byte == b'\n') {
        let wanted = wanted.strip_suffix(b"\n").unwrap_or(wanted);
        match next().expect("a line is missing") {
            Line::Whole(line) => assert!(line == wanted && line.len() <= LIMIT),
            Line::TooLong(start) => assert!(wanted.starts_with(&start) && start.len() > LIMIT),
        }
    }
    assert_eq!(next(), None);
}

fn repair_changes_no_valid_line(input: &[u8]) {
    let repaired = repair(input.to_vec());
    if serde_json::from_slice::<Value>(input).is_ok() {
        assert_eq!(repaired.as_bytes(), input, "a valid line was changed");
    }
    // Skipping a string checks the form of its escapes, and not what they stand for.
    let message = [b"{\"text\":\"", input, b"\"}"].concat();
    let lossy = String::from_utf8_lossy(&message);
    let is_one_string = serde_json::from_str::<BTreeMap<String, &RawValue>>(&lossy)
        .is_ok_and(|fields| fields.len() == 1 && fields["text"].get().len() + 9 == lossy.len());
    if is_one_string {
        let repaired = repair([b"\x1b]0;title\x07\x1b[?25l", &message[..]].concat());
        assert!(serde_json::from_str::<Value>(&repaired).is_ok(), "{repaired} is still invalid");
    }
}

fn every_call_can_be_answered(input: &[u8]) {
    let value = serde_json::from_slice::<Value>(input);
    let frame = match jsonrpc::parse(input) {
        Ok(frame) => frame,
        Err(error) => return assert!(error.code != RpcError::PARSE || value.is_err()),
    };
    for (index, call) in frame.calls.into_iter().enumerate() {
        if let Ok(value) = &value {
            let sent = if frame.is_batch { &value[index] } else { value };
            assert_eq!(frame.is_batch, value.is_array());
            assert!(call.id.is_some() || sent.get("id").is_none(), "a request gets no answer");
            if let Ok((method, params)) = &call.request {
                let json = |text| serde_json::from_str::<Value>(text).unwrap();
                assert!(
                    sent["method"] == *method
                        && (*params == "{}" || json(params) == sent["params"])
                );
                assert_eq!(call.id.map(json).as_ref(), sent.get("id"));
            }
        }
        let mut answer = Vec::new();
        jsonrpc::write_answer(
            &mut answer,
            call.id.unwrap_or("0"),
            call.request.map(|_| "1".into()),
        );
        assert!(serde_json::from_slice::<&RawValue>(&answer).is_ok() && !answer.contains(&b'\n'));
    }
}

fn a_page_numbers_its_lines(input: &[u8]) {
    const LAST: u64 = 1 << 40;
    let rows = BTreeMap::from([([&b"e"[..], &LAST.to_be_bytes()].concat(), input.to_vec())]);
    let page = Tables::new(&rows).log_after(0).next().unwrap();
    let entries = Vec::from_iter(page.entries());
    let lines = Vec::from_iter(input.split(|&byte| byte == b'\n'));
    assert_eq!((entries.len(), entries.last().unwrap().sequence), (lines.len(), LAST));
    assert!(entries.iter().zip(lines).all(|(entry, line)| line.ends_with(entry.json)));
}

fn a_listing_loses_no_byte(input: &[u8]) {
    let fields = Vec::from_iter(listing::fields(input));
    let whole = input.iter().rposition(|&byte| byte == 0).map_or(0, |at| at + 1);
    assert!(fields.iter().flat_map(|field| field.iter().chain(&[0])).eq(&input[..whole]));
    assert!(listing::changes(input).len() <= fields.len() / 2);

    let paths = fields.iter().flat_map(|path| [&b":100644 000000 a b D\0"[..], path, b"\0"]);
    let changes = listing::changes(&Vec::from_iter(paths).concat());
    assert!(changes.iter().map(|change| change.path.as_os_str().as_bytes()).eq(fields));
    assert!(changes.iter().all(|change| change.old.exists() && !change.new.exists()));
}
