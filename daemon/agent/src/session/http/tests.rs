//! Every server here is the test's own, on loopback.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

async fn server() -> (TcpListener, HttpClient) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let client = HttpClient::new(listener.local_addr().unwrap().port());
    (listener, client)
}

fn get(path: &str, timeout_ms: u64) -> Request {
    let request = json!({"id": 7, "method": "GET", "path": path, "timeoutMs": timeout_ms});
    serde_json::from_value(request).unwrap()
}

/// What the plugin gets if the server answers with `response`, and then closes the connection.
async fn replies_to(response: String) -> Vec<Value> {
    let (listener, mut client) = server().await;
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        let _ = stream.write_all(response.as_bytes()).await;
    });
    assert_eq!(HttpClient::send(Some(&mut client), get("/", 60_000)), None);
    let mut replies = vec![client.next().await.unwrap()];
    while replies.last().unwrap()["type"] == "event" {
        replies.push(client.next().await.unwrap());
    }
    replies
}

const STREAM: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n";

#[tokio::test]
async fn a_stream_gives_its_events_and_then_its_end() {
    let replies = replies_to(format!("{STREAM}event: a\ndata: 1\n\n")).await;
    let event = json!({"id": 7, "type": "event", "name": "a", "data": "1"});
    assert_eq!(replies, [event, json!({"id": 7, "type": "closed"})]);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (other, _) = server().await;
    let location = format!("http://{}/", other.local_addr().unwrap());
    let replies =
        replies_to(format!("HTTP/1.1 302 Found\r\nlocation: {location}\r\n\r\nmoved")).await;
    assert_eq!(replies, [json!({"id": 7, "type": "response", "status": 302, "body": "moved"})]);
    assert!(other.into_std().unwrap().accept().is_err());
}

#[tokio::test]
async fn a_path_can_not_name_another_server() {
    let ((_own, mut client), (other, _)) = (server().await, server().await);
    let address = other.local_addr().unwrap();
    for path in [format!("http://{address}/"), format!("@{address}/"), "/ HTTP/1.1\r\n".into()] {
        HttpClient::send(Some(&mut client), get(&path, 60_000));
        assert_eq!(client.next().await.unwrap()["type"], "failed", "{path}");
    }
    assert!(other.into_std().unwrap().accept().is_err());
}

#[tokio::test]
async fn a_body_and_an_event_are_bounded() {
    let large = "x".repeat(exchange::MAX_BYTES + 1);
    for head in ["HTTP/1.1 200 OK\r\n\r\n", STREAM] {
        let replies = replies_to(format!("{head}{large}")).await;
        assert_eq!(replies[0]["message"], "a body or an event is over 16 MiB");
    }
}

#[tokio::test]
async fn requests_are_bounded_in_time_and_number() {
    let (_silent, mut client) = server().await;
    for _ in 0..MAX_OPEN_REQUESTS {
        assert_eq!(HttpClient::send(Some(&mut client), get("/", 20)), None);
    }
    let refused = HttpClient::send(Some(&mut client), get("/", 20)).unwrap();
    assert_eq!(refused["message"], "32 requests are already open");
    assert_eq!(client.next().await.unwrap()["message"], "the agent did not answer within 20 ms");
    assert_eq!(HttpClient::send(None, get("/", 20)).unwrap()["type"], "failed");
}
