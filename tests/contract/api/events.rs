//! The event log and its subscribers.

use rouse_api::method::Subscribe;
use rouse_api::{Client, Event, MessageUpdate, Payload, Status};

use crate::harness::{Rouse, Signal, status_field, until_eq};

fn subscriber(rouse: &Rouse, thread_id: Option<String>, after_sequence: Option<u64>) -> Client {
    let mut client = rouse.client();
    client.call(&Subscribe { thread_id, after_sequence }).unwrap();
    client
}

fn read_through(subscriber: &mut Client, last: u64) -> Vec<Event> {
    let mut events = vec![subscriber.next_event().unwrap()];
    while events.last().unwrap().sequence < last {
        events.push(subscriber.next_event().unwrap());
    }
    events
}

fn sequences(events: &[Event]) -> Vec<u64> {
    events.iter().map(|event| event.sequence).collect()
}

#[test]
fn every_kind_of_record_has_events_that_name_it() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.lead.verdict(setup.busy_turn.ask_to_run("make"));
    setup.lead.hold();

    let events = rouse.events_after(0);
    let kinds = "thread.created thread.updated run.created run.updated run-attempt.created \
        run-attempt.updated node.updated message.updated task.updated runtime-request.updated";
    for kind in kinds.split_whitespace() {
        assert!(events.iter().any(|event| event.r#type == kind), "no {kind}");
    }
    for event in &events {
        assert!(event.payload["id"].is_string() && event.thread_id.is_some(), "{event:#?}");
        assert!(event.parse().is_some(), "{event:#?}");
    }
}

#[test]
fn a_commands_sequence_is_that_of_its_last_event() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    thread.hold();
    let cancelled = thread.send("never mind").cancel().unwrap();
    assert_eq!(cancelled.sequence, rouse.sequence());
    assert_eq!(thread.view().sequence, rouse.sequence());
}

#[test]
fn a_subscription_starts_from_now_and_can_keep_to_one_thread() {
    let rouse = Rouse::start();
    let (mine, other) = (rouse.thread(), rouse.thread());
    let now = rouse.sequence();
    let mut to_all = subscriber(&rouse, None, None);
    let mut to_mine = subscriber(&rouse, Some(mine.id()), Some(0));
    other.hold();
    let last = mine.hold().sequence;

    assert_eq!(sequences(&read_through(&mut to_all, last)), Vec::from_iter(now + 1..=last));
    let mut wanted = rouse.events_after(0);
    wanted.retain(|event| event.thread_id == Some(mine.id()));
    assert_eq!(sequences(&read_through(&mut to_mine, last)), sequences(&wanted));
}

#[test]
fn a_subscriber_resumes_after_a_crash_with_no_gap_and_no_repeat() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let mut live = subscriber(&rouse, None, Some(0));
    thread.send("before").await_answer();
    let mut seen = read_through(&mut live, rouse.sequence() - 2);

    rouse.restart(Signal::KILL);
    let mut resumed = subscriber(&rouse, None, Some(seen.last().unwrap().sequence));
    thread.send("after").await_answer();
    seen.extend(read_through(&mut resumed, rouse.sequence()));

    let content = |event: Event| (event.sequence, event.r#type, event.occurred_at, event.payload);
    let stored: Vec<_> = rouse.events_after(0).into_iter().map(content).collect();
    assert_eq!(seen.into_iter().map(content).collect::<Vec<_>>(), stored);
}

#[test]
fn subscribers_that_join_while_events_flow_each_get_all_of_them() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let subscribers: Vec<_> = (0..20)
        .map(|_| {
            (0..5).for_each(|_| drop(thread.send("more")));
            subscriber(&rouse, None, Some(0))
        })
        .collect();
    thread.await_idle();
    let last = rouse.sequence();
    for mut subscriber in subscribers {
        assert_eq!(sequences(&read_through(&mut subscriber, last)), Vec::from_iter(1..=last));
    }
}

#[test]
fn subscribers_that_stop_reading_hold_up_nobody_and_miss_nothing() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    thread.hold();
    let draft = thread.send("draft");
    let peak = status_field(rouse.pid(), "VmHWM");
    let mut stalled: Vec<_> = (0..30).map(|_| subscriber(&rouse, None, Some(0))).collect();

    // 10 MiB of events, which a queue for each subscriber would make 300.
    for n in 0..80 {
        draft.edit(&format!("{n} {}", "x".repeat(128 << 10))).unwrap();
    }
    assert!(status_field(rouse.pid(), "VmHWM") - peak < 128 << 10);
    let last = rouse.sequence();
    assert_eq!(sequences(&read_through(&mut stalled[0], last)), Vec::from_iter(1..=last));
}

#[test]
fn streamed_text_is_seen_live_in_few_appending_events() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("write at length");
    let before = rouse.sequence();
    turn.say("Words:");
    until_eq("the text so far", "Words:", || run.answer());
    let words: Vec<_> = (0..3000).map(|n| format!(" word{n}")).collect();
    words.iter().for_each(|word| turn.say(word));
    turn.finish(".");
    run.await_status(Status::Completed);

    let events = rouse.events_after(before);
    let pieces: Vec<_> = (events.iter().filter_map(Event::parse))
        .filter_map(|payload| match payload {
            Payload::MessageUpdated(MessageUpdate::Whole(message)) => Some(message.text),
            Payload::MessageUpdated(MessageUpdate::Append { append, .. }) => Some(append),
            _ => None,
        })
        .collect();
    let text = format!("Words:{}.", words.concat());
    assert!(pieces.concat() == text && run.answer() == text, "{pieces:#?}");
    assert!(pieces.len() < words.len() / 10, "{} events", pieces.len());
}
