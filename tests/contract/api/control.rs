//! JSON-RPC on the socket, and its limits.

use rouse_api::method::{Discover, GetStatus, ListPlugins};
use rouse_api::{DispatchType, MAX_LINE_BYTES, MAX_TEXT_BYTES, PluginKind, RefusalCode};
use serde_json::{Value, json};

use crate::harness::{JsonLines, Rouse, request, status_field, until};

const DISPATCH: &str = "orchestration.dispatchCommand";

#[track_caller]
fn assert_usable(connection: &mut JsonLines) {
    assert!(connection.call("server.status", json!({}))["result"]["pid"].is_u64());
}

#[test]
fn a_malformed_line_gets_an_error_and_the_connection_stays_usable() {
    let rouse = Rouse::start();
    let mut connection = rouse.raw();
    let lines: [(&[u8], i32); 10] = [
        (br#"{"jsonrpc": oops"#, -32700),
        (b"\xff\xfe", -32700),
        (b"{} {}", -32700),
        (b"7", -32600),
        (b"[]", -32600),
        (br#"{"jsonrpc": "2.0", "id": 1}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": 5}"#, -32600),
        (br#"{"jsonrpc": "1.0", "id": 1, "method": "server.status"}"#, -32600),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "no.such"}"#, -32601),
        (br#"{"jsonrpc": "2.0", "id": 1, "method": "no.such", "params": [1]}"#, -32601),
    ];
    for (line, code) in lines {
        connection.write([line, b"\n"].concat());
        assert_eq!(connection.read()["error"]["code"], code, "{}", line.escape_ascii());
        assert_usable(&mut connection);
    }
}

#[test]
fn bad_params_are_named_and_change_nothing() {
    let rouse = Rouse::start();
    let id = rouse.thread().id();
    let before = rouse.sequence();
    let forged = json!({"parentRunId": "r", "generation": 1, "taskIds": []});
    let cases = [
        ("no.such", json!({"type": "no.such", "commandId": "c"})),
        ("commandId", json!({"type": "queue.hold", "threadId": id})),
        ("text", json!({"type": "message.dispatch", "commandId": "c", "threadId": id})),
        (
            "delegatedCompletion",
            json!({"type": "message.dispatch", "commandId": "c", "threadId": id, "text": "hi",
                   "delegatedCompletion": forged}),
        ),
    ];
    for (named, params) in cases {
        let error = &rouse.raw().call(DISPATCH, params)["error"];
        assert_eq!(error["code"], -32602, "{error}");
        assert!(error["message"].as_str().unwrap().contains(named), "{error}");
    }
    assert_eq!(rouse.sequence(), before);
}

#[test]
fn a_refusal_has_a_sentence_and_a_code() {
    let rouse = Rouse::start();
    let hold = json!({"type": "queue.hold", "commandId": "c", "threadId": "missing"});
    let error = &rouse.raw().call(DISPATCH, hold)["error"];
    assert_eq!(
        (&error["code"], &error["data"]["code"]),
        (&json!(-32000), &json!("thread_not_found"))
    );
    assert!(error["message"].as_str().unwrap().contains("missing"), "{error}");
}

#[test]
fn a_batch_answers_each_request_and_no_notification() {
    let rouse = Rouse::start();
    let mut connection = rouse.raw();
    let notification = json!({"jsonrpc": "2.0", "method": "server.status"});
    connection.send(&notification);
    connection.send(&json!([notification]));
    connection.send(&json!([
        request("a", "server.status", json!({})),
        notification,
        request(7, "no.such", json!({})),
        "junk",
    ]));

    let Value::Array(answers) = connection.read() else { panic!("not a batch") };
    let code_for = |id| answers.iter().find(|a| a["id"] == id).map(|a| a["error"]["code"].as_i64());
    assert_eq!(answers.len(), 3);
    assert_eq!(
        [json!("a"), json!(7), json!(null)].map(code_for),
        [Some(None), Some(Some(-32601)), Some(Some(-32600))]
    );
}

#[test]
fn pipelined_commands_apply_in_the_order_sent() {
    let rouse = Rouse::start();
    let create = json!({"type": "thread.create", "threadId": "mine", "cwd": rouse.work(),
                        "modelSelection": {"instanceId": "replay"}});
    let messages = (0..100).map(|n| json!({"type": "message.dispatch", "text": n.to_string()}));
    let commands = [create, json!({"type": "queue.hold"})].into_iter().chain(messages);
    let lines = commands.enumerate().map(|(n, mut command)| {
        command["commandId"] = n.to_string().into();
        command["threadId"] = "mine".into();
        format!("{}\n", request(n, DISPATCH, command))
    });
    let mut connection = rouse.raw();
    connection.write(lines.collect::<String>());
    // As `nc` and `socat` do at the end of their input.
    connection.socket().shutdown(std::net::Shutdown::Write).unwrap();
    for _ in 0..102 {
        let answer = connection.read();
        assert!(answer["result"]["sequence"].is_u64(), "{answer}");
    }

    let view = rouse.find("mine").view();
    let text_of = |run: &String| &view.messages.iter().find(|m| m.run_id == *run).unwrap().text;
    let texts = view.delivery_order.iter().map(|run| text_of(run).parse().unwrap());
    assert_eq!(texts.collect::<Vec<u32>>(), Vec::from_iter(0..100));
}

#[test]
fn a_line_over_the_limit_is_refused_in_bounded_memory() {
    let rouse = Rouse::start();
    let mut connection = rouse.raw();
    let status = request(1, "server.status", json!({})).to_string();
    connection.write(format!("{status}{}\n", " ".repeat(MAX_LINE_BYTES - status.len())));
    assert!(connection.read()["result"].is_object());

    let peak = status_field(rouse.pid(), "VmHWM");
    let mebibyte = "x".repeat(1 << 20);
    (0..96).for_each(|_| connection.write(&mebibyte));
    connection.write("\n");
    let error = &connection.read()["error"];
    assert!(error["code"] == -32600 || error["code"] == -32700, "{error}");
    assert!(error["message"].as_str().unwrap().contains("16 MiB"), "{error}");
    assert!(status_field(rouse.pid(), "VmHWM") - peak < 64 << 10);
    assert_usable(&mut connection);
}

#[test]
fn text_is_taken_whole_up_to_the_limit_and_refused_past_it() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let longest = "é".repeat(MAX_TEXT_BYTES / 2);
    assert!(thread.begin(&longest).1.text == longest);

    let too_long = format!("{longest}!");
    let queued = thread.send("next");
    let refusals = [
        rouse.refusal(thread.message(&too_long, DispatchType::QueueAfterActive)),
        queued.edit(&too_long).unwrap_err(),
        thread.try_delegate("long", |task| task.task = too_long.clone()).unwrap_err(),
        thread.update(|update| update.instructions = Some(too_long.clone())).unwrap_err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.code), [RefusalCode::LimitExceeded; 4]);
}

#[test]
fn deep_nesting_and_a_huge_batch_are_refused() {
    let rouse = Rouse::start();
    let mut connection = rouse.raw();
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "tool.call", "params": {"arguments": X}}"#;
    let status = request(1, "server.status", json!({})).to_string();
    for line in [call.replace('X', &nested), format!("[{}]", vec![status; 20_000].join(","))] {
        connection.write(line + "\n");
        assert!(connection.read()["error"]["message"].is_string());
        assert_usable(&mut connection);
    }
}

#[test]
fn subscriptions_on_one_connection_are_limited() {
    let rouse = Rouse::start();
    let mut connection = rouse.raw();
    let mut subscribe = || connection.call("orchestration.subscribe", json!({}));
    let first = subscribe()["result"].clone();
    let refused = (0..2000).map(|_| subscribe()).find(|answer| answer["error"].is_object());
    assert_eq!(refused.expect("a limit")["error"]["data"]["code"], "limit_exceeded");

    connection.call("orchestration.unsubscribe", first);
    assert!(connection.call("orchestration.subscribe", json!({}))["result"].is_object());
}

#[test]
fn connections_are_limited_and_those_already_open_go_on() {
    let rouse = Rouse::start();
    let mut limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    limit.current = limit.maximum;
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();

    let mut open = Vec::new();
    let refusal = loop {
        assert!(open.len() < 5000, "there is no limit");
        let mut connection = rouse.raw();
        // The daemon may have closed it already.
        let line = format!("{}\n", request(1, "server.status", json!({})));
        let _ = std::io::Write::write_all(&mut connection.socket(), line.as_bytes());
        match connection.read() {
            answer if answer["error"].is_object() => break answer,
            _ => open.push(connection),
        }
    };
    assert_eq!(refusal["error"]["data"]["code"], "limit_exceeded");
    assert_usable(&mut open[0]);

    drop(open);
    until("room for a connection", || rouse.client().call(&GetStatus {}).is_ok());
}

#[test]
fn it_describes_its_methods_and_its_plugins() {
    let rouse = Rouse::start();
    assert_eq!(rouse.call(&GetStatus {}).version, env!("CARGO_PKG_VERSION"));
    let mut connection = rouse.raw();
    let document = rouse.call(&Discover {});
    let methods = document["methods"].as_array().unwrap();
    assert!(methods.iter().any(|method| method["name"] == DISPATCH));
    for name in methods.iter().map(|method| method["name"].as_str().unwrap()) {
        let answer = connection.call(name, json!({"unheardOf": true}));
        assert_eq!(answer["error"]["code"], -32602, "{name}: {answer}");
    }

    let plugins = rouse.call(&ListPlugins {}).plugins;
    let bundled = [
        ("acp", PluginKind::Provider),
        ("results-first", PluginKind::Ordering),
        ("eager", PluginKind::Delivery),
        ("rules", PluginKind::Approval),
    ];
    for (name, kind) in bundled {
        let plugin = plugins.iter().find(|plugin| plugin.name == name).expect(name);
        assert_eq!((plugin.kind, plugin.hash.is_some(), &plugin.error), (Some(kind), true, &None));
    }
}
