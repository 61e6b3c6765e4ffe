use rouse_core::effect::{Instruction, Turn};
use rouse_core::report::{Activity, Outcome, Report, ReportBatch, Stream};
use rouse_os::jsonrpc::to_json;
use tokio::io::AsyncWriteExt;

use crate::{Connection, Down, Frame, LinkError, ReportQueue, Up, bounds};

const TURN: Turn = Turn::Prompted { run: 1, attempt: 1 };

fn text(text: &str) -> Report {
    Report::During(
        TURN,
        Activity::Text { stream: Stream::Message, id: "1".into(), text: text.into() },
    )
}

fn batch(reports: Vec<Report>) -> Up {
    Up::Batch(ReportBatch { number: 1, acknowledged: 0, reports })
}

fn drain(queue: &mut ReportQueue) -> Vec<ReportBatch> {
    std::iter::from_fn(|| queue.next_to_send()).collect()
}

/// A `Start`, as protocol 1 sends it and the store keeps it.
const START: &str = r#"{"Start":{"turn":{"Prompted":{"run":1,"attempt":1}},"run":1,"prompt":"job",
    "extras":{},"provider":"agent","location":{"thread":1,"key":"1-a","name":"one","cwd":"/work"},
    "mode":"read-only","model":null,"instructions":null,"session":null,"has_history":false,
    "leaves_session":false,"needs_handover":false,"continues":false,"checkpointed":false}}"#;

#[test]
fn the_frames_that_every_protocol_has_never_change() {
    assert_eq!(to_json(&Up::Greeting { protocol: 7 }), r#"{"Greeting":{"protocol":7}}"#);
    assert_eq!(to_json(&Down::Quit), r#""Quit""#);
}

#[test]
fn a_new_stream_repeats_what_is_not_committed_as_it_was_sent() {
    let mut queue = ReportQueue::default();
    let mut sent = Vec::new();
    for word in ["a", "b", "c"] {
        queue.push(text(word));
        sent.extend(drain(&mut queue));
    }
    queue.commit(1);
    // These two were made while there was no stream, so they share a batch.
    queue.push(text("d"));
    queue.push(text("e"));

    assert!(queue.resume(2, 0));
    let last = ReportBatch { number: 4, acknowledged: 0, reports: vec![text("d"), text("e")] };
    assert_eq!(drain(&mut queue), [sent[2].clone(), last]);
    queue.commit(4);
    assert_eq!((queue.bytes(), queue.committed()), (0, queue.last()));
}

#[test]
fn a_store_that_is_behind_or_ahead_can_not_resume_a_link() {
    let mut queue = ReportQueue::default();
    assert!(queue.take_instruction(1, &Instruction::End));
    queue.push(text("a"));
    drain(&mut queue);
    queue.commit(1);
    assert_eq!(
        [(0, 1), (2, 1), (1, 0), (1, 1)].map(|(a, b)| queue.resume(a, b)),
        [false, false, false, true]
    );
}

#[test]
fn an_instruction_is_taken_once_and_a_start_is_kept_until_its_turn_begins() {
    let (mut queue, start) = (ReportQueue::default(), serde_json::from_str(START).unwrap());
    assert_eq!(
        [2, 1, 1].map(|number| queue.take_instruction(number, &start)),
        [false, true, false]
    );
    assert!(queue.take_instruction(2, &Instruction::Interrupt(TURN)));
    queue.push(Report::Session(None));
    assert_eq!(drain(&mut queue)[0].acknowledged, 0);
    queue.push(Report::Ended(TURN, Outcome::Interrupted));
    assert_eq!(drain(&mut queue)[0].acknowledged, 2);
}

#[test]
fn what_a_queue_sends_is_within_the_bounds_and_nothing_larger_is() {
    let long = "é".repeat(bounds::TEXT_BYTES / 2 + 100);
    let parse = |frame: &Up| Up::parse(to_json(frame).as_bytes());
    assert_eq!(parse(&batch(vec![text(&long)])), Err(LinkError::TooLarge));
    assert_eq!(parse(&batch(vec![Report::Background(true); 200_000])), Err(LinkError::TooLarge));

    let mut queue = ReportQueue::default();
    queue.push(text(&long));
    (0..200_000).for_each(|_| queue.push(Report::Background(true)));
    let mut received = String::new();
    for batch in drain(&mut queue) {
        assert!(parse(&Up::Batch(batch.clone())).is_ok());
        if let Report::During(_, Activity::Text { text, .. }) = &batch.reports[0] {
            received += text;
        }
    }
    assert!(received == long);
}

#[tokio::test]
async fn a_cut_at_any_byte_closes_the_stream_and_is_no_fault() {
    let frame = batch(vec![text("é")]);
    let line = to_json(&frame) + "\n";
    for cut in 0..line.len() {
        let (near, mut far) = tokio::io::duplex(1024);
        far.write_all(&[line.as_bytes(), &line.as_bytes()[..cut]].concat()).await.unwrap();
        drop(far);
        let mut connection = Connection::<Up>::new(Box::new(near));
        assert_eq!(connection.next().await.as_ref(), Ok(&frame));
        assert_eq!(connection.next().await, Err(LinkError::Closed));
    }
}

#[tokio::test]
async fn both_ends_can_send_more_than_the_stream_holds() {
    let (near, far) = tokio::io::duplex(64);
    let mut daemon = Connection::<Up>::new(Box::new(near));
    let mut supervisor = Connection::<Down>::new(Box::new(far));
    let long = "word ".repeat(1000);
    daemon
        .send(&Down::Instruction(1, Instruction::Steer { turn: TURN, id: 1, text: long.clone() }));
    supervisor.send(&batch(vec![text(&long)]));
    let (up, ()) = tokio::join!(
        async {
            let up = daemon.next().await;
            daemon.finish(&Down::Quit).await;
            up
        },
        async move {
            assert!(matches!(supervisor.next().await, Ok(Down::Instruction(1, _))));
            assert!(matches!(supervisor.next().await, Ok(Down::Quit)));
        }
    );
    assert_eq!(up, Ok(batch(vec![text(&long)])));
}
