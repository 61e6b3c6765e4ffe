//! Who gets in.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::http::{Browser, Response, Server};
use crate::harness::{Rouse, until};

const DATA: [&str; 8] =
    ["device", "events", "inbox", "jobs", "threads", "report", "unpair", "no/such/route"];

#[track_caller]
fn assert_locked_out(browser: &Browser) {
    for target in DATA.map(|route| format!("/api/{route}")) {
        let statuses = [browser.get(&target).status, browser.post(&target, "").status];
        assert_eq!(statuses, [401, 401], "{target}");
    }
}

#[test]
fn data_needs_the_cookie_and_the_token_of_one_browser() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let (mine, other) = (server.paired(), server.stranger().pair(&rouse.run("web pair").ok()));
    assert_eq!([&mine, &other].map(|it| it.get("/api/device").status), [200, 200]);

    assert_locked_out(&server.stranger());
    assert_locked_out(&mine.without("Cookie"));
    assert_locked_out(&mine.without("Authorization"));
    assert_locked_out(&mine.with("Cookie", other.header("Cookie")));
    let (name, secret) = mine.header("Cookie").split_once('=').unwrap();
    assert_locked_out(&mine.with("Authorization", &format!("Bearer {secret}")));

    // A dev server on the same host may set any cookies, even one of the same name.
    let crowded = format!("theme=écru; {name}=theirs; {}", mine.header("Cookie"));
    assert_eq!(mine.with("Cookie", &crowded).get("/api/device").status, 200);
}

#[test]
fn a_link_pairs_once_and_only_hashes_are_stored() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let stranger = server.stranger();
    assert!(server.link.starts_with(&format!("http://{}/pair#", stranger.address)));
    let unused = rouse.run("web pair").ok();

    let paired = stranger.try_pair(&server.link);
    let (cookie, attributes) = paired.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/api; Max-Age=34560000; HttpOnly; SameSite=Strict");
    let again = stranger.try_pair(&server.link);
    assert_eq!((again.status, again.header("set-cookie")), (401, ""));

    let file = rouse.files().web().join("devices.json");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let written = std::fs::read_to_string(file).unwrap() + &rouse.log();
    assert!(written.contains("cookieHash") && written.contains("codeHash"), "{written}");
    let (code, cookie) = (unused.split_once('#').unwrap().1, cookie.split_once('=').unwrap().1);
    for secret in [code.trim(), cookie, paired.json()["token"].as_str().unwrap()] {
        assert!(secret.len() == 32 && !written.contains(secret), "{secret} in {written}");
    }
}

#[test]
fn revoking_a_browser_ends_its_stream_and_no_other() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let iphone = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Safari/604.1";
    let phone = server.stranger().with("User-Agent", iphone).pair(&server.link);
    let desk = server.stranger().pair(&rouse.run("web pair").ok());
    let [mut lost, mut kept] = [phone.events(), desk.events()];
    assert_eq!(
        [lost.next(), kept.next()].map(Option::unwrap),
        [(); 2].map(|()| json!({"type": "daemon.up"}))
    );

    let listed: Value = rouse.run("web devices --json").json();
    let id = listed["devices"][0]["id"].as_str().unwrap();
    assert!(rouse.run("web devices").ok().contains(&format!("{id}  Safari on iPhone")));
    rouse.run(&format!("web devices --revoke {id}")).ok();
    let thread = rouse.thread();
    assert_eq!(lost.next(), None);
    assert_eq!(kept.next(), Some(json!({"type": "thread.created", "threadId": thread.id})));
    assert_locked_out(&phone);
    assert!(
        rouse.run(&format!("web devices --revoke {id}")).fails(3).contains("no paired browser")
    );

    assert_eq!(desk.post("/api/unpair", "").status, 200);
    assert!(kept.all(|event| event["threadId"] == thread.id));
    assert_locked_out(&desk);
}

#[test]
fn revoking_all_voids_the_unused_links_too() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let (browser, unused) = (server.paired(), rouse.run("web pair").ok());
    rouse.run("web devices --revoke-all").ok();
    assert_locked_out(&browser);
    assert_eq!(server.stranger().try_pair(&unused).status, 401);
}

#[test]
fn a_damaged_list_of_browsers_lets_nobody_in() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let browser = server.paired();
    rouse.save("state.web/devices.json", "{");
    assert_eq!(browser.get("/api/device").status, 500);
    let error = rouse.run("web devices").fails(1);
    assert!(error.contains("devices.json is damaged") && error.contains("remove it"), "{error}");
}

#[test]
fn another_name_or_another_origin_is_refused() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let foreign = server.stranger().with("Origin", "http://other.example");
    assert_eq!(foreign.try_pair(&server.link).status, 403);
    let browser = server.paired();
    let port = browser.address.split_once(':').unwrap().1;

    for host in [&format!("other.example:{port}"), "localhost.other.example", "x@localhost", ""] {
        let statuses = ["/", "/api/device"].map(|it| browser.with("Host", host).get(it).status);
        assert_eq!(statuses, [403, 403], "{host}");
    }
    assert_eq!(browser.without("Host").get("/api/device").status, 403);
    for origin in ["http://127.0.0.1:1", &format!("https://127.0.0.1:{port}"), "null", ""] {
        assert_eq!(browser.with("Origin", origin).post("/api/unpair", "").status, 403, "{origin}");
    }
    assert_eq!(browser.with("Sec-Fetch-Site", "same-site").get("/api/device").status, 403);

    let own = browser.with("Origin", &format!("http://{}", browser.address));
    assert_eq!(own.with("Sec-Fetch-Site", "same-origin").get("/api/device").status, 200);
    // What a browser sends through `ssh -L 9000:127.0.0.1:PORT`.
    let tunnelled = server.stranger().with("Host", "localhost:9000");
    let tunnelled = tunnelled.with("Origin", "http://localhost:9000");
    assert_eq!(tunnelled.pair(&rouse.run("web pair").ok()).get("/api/device").status, 200);
}

#[test]
fn behind_a_proxy_the_public_address_is_in_the_link_and_is_let_in() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "--url https://Desk.example/");
    assert!(server.link.starts_with("https://desk.example/pair#"), "{}", server.link);
    let host_replaced = server.stranger().with("Origin", "https://desk.example");
    for proxied in [host_replaced.with("Host", "desk.example"), host_replaced] {
        let link = || rouse.run("web pair").ok();
        assert!(proxied.try_pair(&link()).header("set-cookie").ends_with("; Secure"));
        let browser = proxied.pair(&link());
        assert_eq!(browser.get("/api/device").status, 200);
        assert_eq!(browser.with("Origin", "http://desk.example").get("/api/device").status, 403);
    }
}

#[test]
fn ten_failed_pairings_close_pairing_but_not_the_page() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let (browser, stranger, link) =
        (server.paired(), server.stranger(), rouse.run("web pair").ok());
    let mut statuses = std::thread::scope(|scope| {
        let tries = [(); 12].map(|()| scope.spawn(|| stranger.try_pair("#mistyped").status));
        tries.map(|attempt| attempt.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses[9..], [401, 429, 429]);
    let refused = stranger.try_pair(&link);
    assert_eq!(refused.status, 429);
    assert!((1..=61).contains(&refused.header("retry-after").parse().unwrap()));
    assert_eq!(browser.get("/api/device").status, 200);
}

#[test]
fn bodies_and_heads_have_limits() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let browser = server.paired();
    let announce = |target, bytes: usize| {
        Response::read(browser.with("Content-Length", &bytes.to_string()).send("POST", target, ""))
    };
    assert_eq!(announce("/api/pair", 1_025).status, 413);
    assert_eq!(announce("/api/jobs", (16 << 20) + 1).status, 413);
    let chunks = format!("800\r\n{}\r\n0\r\n\r\n", "x".repeat(0x800));
    let chunked = browser.with("Transfer-Encoding", "chunked").send("POST", "/api/pair", &chunks);
    assert_eq!(Response::read(chunked).status, 413);
    assert_eq!(browser.post("/api/pair", "[").status, 400);

    let mut stream = browser.connect();
    // The server may hang up before all is written.
    let _ = write!(stream, "GET / HTTP/1.1\r\nLong: {}", "x".repeat(256 << 10));
    assert_eq!(Response::read(stream).status, 431);
    assert_eq!(browser.get("/api/device").status, 200);
}

#[test]
fn idle_connections_make_way_for_a_paired_browser() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let browser = server.paired();
    let mut events = browser.events();
    events.next().unwrap();
    let mut idle: Vec<_> = (0..140).map(|_| browser.connect()).collect();
    assert_eq!(browser.get("/api/device").status, 200);
    // It was closed before that request was taken, and so by the limit and not by a timeout.
    idle[0].set_read_timeout(Some(std::time::Duration::from_secs(5))).unwrap();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    let thread = rouse.thread();
    assert_eq!(events.next().unwrap()["threadId"], thread.id);
}

#[test]
fn streams_are_limited_and_a_closed_one_makes_room() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let browser = server.paired();
    let mut streams: Vec<_> = (0..48).map(|_| browser.events()).collect();
    assert_eq!(browser.get("/api/events").status, 503);
    streams.pop();
    until("room for a stream", || {
        let mut start = [0; 12];
        browser.send("GET", "/api/events", "").read_exact(&mut start).unwrap();
        &start == b"HTTP/1.1 200"
    });
}

#[test]
fn every_response_forbids_foreign_and_inline_content() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let (browser, stranger) = (server.paired(), server.stranger());
    for response in [stranger.get("/"), stranger.get("/api/jobs"), browser.get("/api/jobs")] {
        let policy = response.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'; script-src 'self'; style-src 'self';"));
        assert!(
            policy.ends_with("frame-ancestors 'none'") && !policy.contains("unsafe"),
            "{policy}"
        );
        assert_eq!(response.header("x-content-type-options"), "nosniff");
        assert_eq!(response.header("access-control-allow-origin"), "");
    }
    assert_eq!(browser.get("/api/jobs").header("cache-control"), "no-store");
}
