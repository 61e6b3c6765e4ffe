use super::*;
use crate::provider::Action;

fn with_two_pending() -> Peer<&'static str> {
    let mut peer = Peer::new();
    for call in ["first", "second"] {
        peer.request(&mut Context::default(), call, call, json!({}));
    }
    peer
}

fn failed(message: Option<Message<&str>>) -> Option<(&str, i64)> {
    match message? {
        Message::Response { call, result } => Some((call, result.err()?.code)),
        _ => None,
    }
}

#[test]
fn a_reply_counts_once_and_junk_never() {
    let mut peer = with_two_pending();
    for junk in ["", "[1]", "{", r#"{"id":1}"#, r#"{"id":9,"result":1}"#, r#"{"method":1}"#] {
        assert_eq!(peer.receive(junk), None, "{junk}");
    }
    let reply = r#"{"id":1,"error":{"code":401,"message":"no"}}"#;
    assert_eq!(failed(peer.receive(reply)), Some(("first", 401)));
    assert_eq!(peer.receive(reply), None);
}

#[test]
fn an_overlong_reply_fails_its_request() {
    for (start, call) in [
        (r#"{"jsonrpc":"2.0","id":1,"result":{"history":["a"#, Some("first")),
        (r#"{"result":{"id":1,"history":["a"#, Some("second")),
        (r#"{"method":"update","params":{"id":1,"result":"a"#, None),
        ("aaaa", None),
    ] {
        let message = with_two_pending().receive_overlong(&mut Context::default(), start);
        assert_eq!(failed(message), call.map(|call| (call, Error::OVERLONG)), "{start}");
    }
}

/// The ids of the requests that `receive` refused.
fn refused(receive: impl FnOnce(&mut Peer<&str>, &mut Context)) -> Vec<Value> {
    let mut cx = Context::default();
    receive(&mut with_two_pending(), &mut cx);
    let id = |action| match action {
        Action::Write(line) => serde_json::from_str::<Value>(&line).unwrap()["id"].take(),
        other => panic!("{other:?}"),
    };
    cx.into_actions().into_iter().map(id).collect()
}

#[test]
fn a_batch_gives_each_of_its_messages() {
    let batch = r#"[{"id":"a","method":"m"}, 7, {"method":"n"}, {"id":2,"result":1}]"#;
    let messages = with_two_pending().receive_all(&mut Context::default(), batch);
    assert!(matches!(
        messages[..],
        [Message::Request { .. }, Message::Notification { .. }, Message::Response { .. }]
    ));
}

#[test]
fn a_message_that_is_too_deep_leaves_nobody_waiting() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let request = format!(r#"{{"method":"m","params":{deep},"id":"a"}}"#);
    assert_eq!(refused(|peer, cx| drop(peer.receive_all(cx, &request))), ["a"]);
    let batch = format!(r#"[{request},{{"id":"b","method":"m"}}]"#);
    assert_eq!(refused(|peer, cx| drop(peer.receive_all(cx, &batch))), ["a", "b"]);

    let reply = format!(r#"{{"id":1,"result":{deep}}}"#);
    let message = with_two_pending().receive_all(&mut Context::default(), &reply).pop();
    assert_eq!(failed(message), Some(("first", Error::OVERLONG)));
}

#[test]
fn an_overlong_request_may_have_its_id_last() {
    for (end, ids) in [
        (r#"x","id":"inner"},"id":"a","jsonrpc":"2.0"}"#, &["a"][..]),
        (r#"x","id":"inner"}}"#, &[]),
    ] {
        let read = |peer: &mut Peer<&str>, cx: &mut Context| {
            peer.receive_overlong(cx, r#"{"method":"m","params":{"text":"x"#);
            peer.receive_overlong_end(cx, end);
        };
        assert_eq!(refused(read), ids);
    }
}

#[test]
fn an_overlong_request_is_refused() {
    let (mut peer, mut cx) = (Peer::<()>::unversioned(), Context::default());
    assert_eq!(peer.receive_overlong(&mut cx, r#"{"id":"a","method":"m","params":"x"#), None);
    let [Action::Write(line)] = &cx.into_actions()[..] else { panic!("no reply") };
    let error = json!({"code": -32600, "message": "The request is too long to read"});
    assert_eq!(serde_json::from_str::<Value>(line).unwrap(), json!({"id": "a", "error": error}));
}
