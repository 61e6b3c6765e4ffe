use std::io::ErrorKind;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, duplex, sink};

use crate::launch::handshake;
use crate::{Connection, LinkError, Stream, serve, wire};

/// A link whose host sends back what it gets on each stream.
async fn echoing_link() -> Connection {
    let (near, far) = duplex(4096);
    let echo = |stream: Stream| async {
        let (mut from, mut to) = tokio::io::split(stream);
        let _ = tokio::io::copy(&mut from, &mut to).await;
    };
    tokio::spawn(serve(far, || (), echo));
    let mut near = BufReader::new(near);
    handshake(&mut near, &mut sink(), "box").await.unwrap();
    let (connection, carry) = Connection::new(near);
    tokio::spawn(carry);
    connection
}

#[tokio::test]
async fn a_stream_that_is_not_read_holds_up_no_other() {
    let connection = echoing_link().await;
    let mut stuck = connection.open().await.unwrap();
    let flood = tokio::spawn(async move { stuck.write_all(&vec![0; 64 << 20]).await });
    for number in 0..300 {
        let mut stream = connection.open().await.unwrap();
        wire::send(&mut stream, &number).await.unwrap();
        assert_eq!(wire::receive::<u32>(&mut stream).await.unwrap(), number);
    }
    assert!(!flood.is_finished());
    assert_eq!(connection.open_streams(), 1);
}

#[tokio::test]
async fn a_greeting_may_follow_noise_but_must_have_our_version() {
    let greet = async |text: &str| handshake(&mut text.as_bytes(), &mut sink(), "box").await;
    assert_eq!(greet("Welcome!\n\nrouse-link ready 1\n").await, Ok(()));
    for (text, cause) in [
        ("rouse-link ready 99\n", "speaks protocol 99"),
        ("rouse-link needs Plan9 mips\n", "it is Plan9 mips"),
    ] {
        let Err(LinkError::Refused(why)) = greet(text).await else { panic!("{text} passed") };
        assert!(why.contains(cause) && why.contains("hosts.box.program"), "{why}");
    }
    let endless = "noise\n".repeat(20_000) + "rouse-link ready 1\n";
    assert!(matches!(greet(&endless).await, Err(LinkError::Away(_))));
}

#[tokio::test]
async fn what_is_too_long_is_refused_before_it_is_read() {
    let message = wire::receive::<Value>(&mut &u32::MAX.to_be_bytes()[..]).await;
    assert_eq!(message.unwrap_err().kind(), ErrorKind::InvalidData);
    let length = 11_u64.to_be_bytes();
    let file = wire::receive_file(&mut &length[..], 10, || panic!("it made a file")).await;
    assert_eq!(file.unwrap_err().kind(), ErrorKind::InvalidData);
}

#[tokio::test]
async fn random_frames_from_a_host_end_the_link_and_its_streams() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (near, mut far) = duplex(1 << 16);
        let (connection, carry) = Connection::new(near);
        let carry = tokio::spawn(carry);
        let mut stream = connection.open().await.unwrap();
        for _ in 0..rng.u8(1..8) {
            // A yamux header: version, type, flags, stream and length.
            let length = rng.choice([0, 3, 3, u32::MAX]).unwrap();
            let head = [0, rng.u8(..5), 0, rng.u8(..16), 0, 0, 0, rng.u8(..5)];
            let body = Vec::from_iter((0..length % 4).map(|_| rng.u8(..)));
            let _ = far.write_all(&[&head[..], &length.to_be_bytes(), &body].concat()).await;
        }
        let _ = far.shutdown().await;
        carry.await.unwrap();
        let mut received = Vec::new();
        let _ = stream.read_to_end(&mut received).await;
        assert!(received.len() < 100 && connection.is_closed(), "seed {seed}");
    }
}
