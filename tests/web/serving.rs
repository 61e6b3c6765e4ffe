//! Starting the server, by hand and from the config, and what it does when the daemon goes.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::http::{Browser, Response, Server};
use crate::daily::Notifier;
use crate::harness::{Rouse, Signal, is_alive, signal, until, until_some};

const KEPT_UP: &str = "[web]\nlisten = \"127.0.0.1:0\"\n";

/// The process of the server that the daemon keeps up. Its file's name ends with its id.
fn server_pid(rouse: &Rouse) -> Option<u32> {
    let files = rouse.files().web().join("servers").read_dir().ok()?.flatten();
    let mut pids =
        files.filter_map(|file| file.file_name().to_str()?.split_once('-')?.1.parse().ok());
    pids.find(|&pid| is_alive(pid))
}

#[test]
fn a_stream_tells_of_a_restart_and_goes_on() {
    let rouse = Rouse::start();
    let server = Server::start(&rouse, "");
    let browser = server.paired();
    let mut events = browser.events();
    assert_eq!(events.next(), Some(json!({"type": "daemon.up"})));
    rouse.shut_down(Signal::KILL);
    assert_eq!(events.next(), Some(json!({"type": "daemon.down"})));
    assert_eq!(browser.events().next(), Some(json!({"type": "daemon.down"})));
    assert_eq!(browser.get("/api/jobs").status, 503);

    rouse.boot();
    assert_eq!(events.next(), Some(json!({"type": "daemon.up"})));
    let thread = rouse.thread();
    assert_eq!(events.next(), Some(json!({"type": "thread.created", "threadId": thread.id})));
}

#[test]
fn the_daemon_keeps_the_page_up_while_its_config_says_so() {
    let rouse = Rouse::start();
    assert!(rouse.run("web pair").fails(3).contains("run `rouse web`"));
    assert!(!rouse.files().web().exists());

    rouse.configure(KEPT_UP);
    let first = until_some("the server", || server_pid(&rouse));
    let link = rouse.run("web pair").ok();
    assert_eq!(Browser::of_link(&link).pair(&link).get("/api/device").status, 200);

    signal(first, Signal::KILL);
    let second = until_some("another server", || server_pid(&rouse).filter(|&pid| pid != first));
    rouse.restart(Signal::KILL);
    until("the server to end with its daemon", || !is_alive(second));
    let third = until_some("the next daemon's server", || server_pid(&rouse));

    rouse.run("daemon restart").ok();
    until("the server to end in a restart", || !is_alive(third));
    let third = until_some("the restarted daemon's server", || server_pid(&rouse));

    rouse.configure("");
    until("the server to end", || !is_alive(third));
    rouse.run("web pair").fails(3);
}

#[test]
fn a_port_that_is_taken_is_named_and_then_tried_again() {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = holder.local_addr().unwrap();
    let rouse = Rouse::with_config(&format!("[web]\nlisten = \"{address}\""));
    let error = rouse.run(&format!("web --listen {address}")).fails(1);
    assert!(
        error.contains(&format!("can't listen at {address}")) && error.contains("rouse web pair")
    );
    until("the cause in the log", || rouse.log().contains(&format!("can't listen at {address}")));
    until("a second try", || rouse.log().contains("starts again in 500ms"));
}

#[test]
fn a_notice_links_to_its_screen_while_the_page_is_served() {
    let rouse = Rouse::unstarted();
    let notifier = Notifier(&rouse);
    rouse.configure(&notifier.config());
    rouse.boot();
    let notice = |index: usize| until_some("a notice", || notifier.notices().get(index).cloned());
    let server = Server::start(&rouse, "--url https://desk.example");
    let thread = rouse.thread_with(|create| create.thread_id = Some("a:b".into()));
    let (_, turn) = thread.begin("work");
    let _ask = turn.ask_to_run("make");
    assert_eq!(notice(0)["url"], "https://desk.example/");
    turn.finish("done");
    assert_eq!(notice(1)["url"], "https://desk.example/threads/a%3Ab");

    drop(server);
    thread.begin("more").1.finish("done");
    assert_eq!(notice(2).get("url"), None);
}

#[test]
fn an_unsafe_or_malformed_address_is_refused_before_anything_listens() {
    let rouse = Rouse::unstarted();
    for (flags, code, cure) in [
        ("--listen 0.0.0.0:0", 2, "--tls-cert and --tls-key"),
        ("--listen [::]:0 --url https://desk.example", 2, "--tls-cert and --tls-key"),
        ("--listen 0.0.0.0:0 --tls-cert c --tls-key k", 2, "--url https://NAME:PORT"),
        ("--listen 7683", 2, "an IP address and a port"),
        ("--listen 127.0.0.1:0 --url https://desk.example/rouse", 2, "with no path"),
        ("--listen 127.0.0.1:0 --tls-cert c", 2, "--tls-key"),
        ("--listen 127.0.0.1:0 --tls-cert c --tls-key k", 1, "can't use c for TLS"),
    ] {
        let error = rouse.run(&format!("web {flags}")).fails(code);
        assert!(error.contains(cure), "{flags}: {error}");
    }
    for (key, cure) in [
        ("listen = '0.0.0.0:0'", "`web.listen`: an address beyond loopback needs `tls_cert`"),
        ("listen = '7683'", "`web.listen`: write an IP address and a port"),
        ("url = 'desk.example'", "`web.url`: write it as https://HOST"),
        ("tls_key = 'k'", "`web.tls_key`: it needs `tls_cert` too"),
    ] {
        let error =
            rouse_config::Config::parse(&format!("[web]\n{key}"), rouse.root()).unwrap_err();
        assert!(error.to_string().contains(cure), "{error}");
    }
}

#[test]
fn with_a_certificate_it_speaks_only_tls() {
    let rouse = Rouse::start();
    let [ours, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let write = |name, text: String| std::fs::write(rouse.work().join(name), text).unwrap();
    write("cert.pem", ours.cert.pem());
    write("key.pem", ours.signing_key.serialize_pem());
    write("other.pem", other.signing_key.serialize_pem());
    let mismatched = rouse.run("web --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key other.pem");
    assert!(mismatched.fails(1).contains("it does not go with cert.pem"));

    let server = Server::start(&rouse, "--tls-cert cert.pem --tls-key key.pem");
    assert!(server.link.starts_with("https://127.0.0.1:"), "{}", server.link);
    let body = json!({"code": server.link.split_once('#').unwrap().1}).to_string();
    let browser = server.stranger().with("Content-Length", &body.len().to_string());
    let mut answer = Vec::new();
    let _ = browser.send("POST", "/api/pair", &body).read_to_end(&mut answer);
    assert!(!answer.starts_with(b"HTTP"));

    let mut roots = RootCertStore::empty();
    roots.add(ours.cert.der().clone()).unwrap();
    #[expect(deprecated, reason = "the server uses ring too")]
    let config = ClientConfig::builder_with_provider(ring::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(client, browser.connect());
    stream.write_all(browser.request("POST", "/api/pair", &body).as_bytes()).unwrap();
    assert!(Response::read(stream).header("set-cookie").ends_with("; Secure"));
}

#[test]
fn a_terminal_gets_a_qr_code_under_the_link() {
    let rouse = Rouse::start();
    let _server = Server::start(&rouse, "");
    let output = rouse.terminal("$ROUSE web pair").exits_with(0).output();
    assert!(output.starts_with("http://127.0.0.1:"), "{output}");
    // The top edge of a finder pattern, in a quiet zone of four modules.
    assert!(output.contains("████ ▄▄▄▄▄ █"), "{output}");
    assert_eq!(rouse.run("web pair").ok().lines().count(), 1);
}
