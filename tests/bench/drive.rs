//! Clients that keep their connection, and agents that time their prompts.

use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rouse_api::method::{ListThreads, Subscribe};
use rouse_api::{Client, Command, DispatchType};

use crate::harness::{Rouse, TIMEOUT, Thread, Turn, unique};
use crate::measure::{await_answer, timed};

/// The text of a message or a row where its content does not matter. It has 100 bytes.
pub const TEXT: &str = "Fix the flaky login test, cover the expired-token case too, and tell me \
    what you found along the way";

/// That many bytes of words, drawn at random from one of the docs, so that no two texts are alike.
pub fn varied(bytes: usize) -> String {
    static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let words =
            include_str!("../../docs/concepts.md").split(|c: char| !c.is_ascii_alphabetic());
        words.filter(|word| !word.is_empty()).collect()
    });
    let mut text = String::new();
    while text.len() < bytes {
        text.extend([fastrand::choice(&*WORDS).unwrap(), " "]);
    }
    text.truncate(bytes);
    text
}

/// A daemon with the default config, but for two limits that the larger rows would meet. Its
/// ACP agents send no text late, and are not waited for.
pub fn daemon(max_running: usize) -> Rouse {
    let limits = format!("[limits]\nmax_queue = 1000000\nmax_running = {max_running}");
    // The config begins with the fake agent's table.
    Rouse::with_config(&format!("settings.quiet_ms = 0\n{limits}"))
}

/// The default `max_running`.
pub const SLOTS: usize = 32;

/// Sends messages to one thread.
pub struct Sender {
    client: Client,
    message: Command,
}

impl Sender {
    pub fn to(thread: &Thread) -> Self {
        Self {
            client: thread.rouse.client(),
            message: thread.message(TEXT, DispatchType::default()),
        }
    }

    /// Sends to a new thread that is held, so that each message stays queued.
    pub fn to_held(rouse: &Rouse) -> Self {
        let thread = rouse.replay("echo");
        thread.hold();
        Self::to(&thread)
    }

    /// Also subscribes to the thread's events, so that it can wait for a turn.
    pub fn following(thread: &Thread) -> Self {
        let mut sender = Self::to(thread);
        let events = Subscribe { thread_id: Some(thread.id()), after_sequence: None };
        sender.client.call(&events).unwrap();
        sender
    }

    /// Sends one message, and returns how long its acknowledgement took.
    pub fn enqueue(&mut self) -> Duration {
        // The id is random, as a real client's is. Ordered ids would cost a B-tree less.
        let id = format!("{:032x}-{}", fastrand::u128(..), unique("c"));
        let mut message = self.message.clone();
        if let Command::Dispatch(message) = &mut message {
            message.text = varied(TEXT.len());
        }
        timed(|| self.client.command(id, message).unwrap())
    }

    /// Waits for the next run to complete.
    pub fn await_turn(&mut self) {
        loop {
            let event = self.client.next_event().unwrap();
            match event.payload["status"].as_str().filter(|_| event.r#type == "run.updated") {
                Some("completed") => return,
                Some("failed") => panic!("a run failed: {}", event.payload),
                _ => {}
            }
        }
    }

    /// Sends one message, and returns how long it took until its run had completed.
    pub fn turn(&mut self) -> Duration {
        self.enqueue() + timed(|| self.await_turn())
    }
}

/// A new `echo` thread that has completed `turns` turns.
pub fn thread_with_history(rouse: &Rouse, turns: usize) -> Thread<'_> {
    let thread = rouse.replay("echo");
    let mut sender = Sender::following(&thread);
    // Messages are sent a few ahead, so that the daemon never waits for the client.
    let ahead = turns.min(8);
    for sent in 0..turns + ahead {
        if sent < turns {
            sender.enqueue();
        }
        if sent >= ahead {
            sender.await_turn();
        }
    }
    thread
}

/// Starts a daemon, and returns how long it took to answer from its store.
pub fn start(rouse: &Rouse) -> Duration {
    let answers = || rouse.try_client().is_ok_and(|mut c| c.call(&ListThreads::default()).is_ok());
    timed(|| {
        rouse.spawn();
        await_answer(Duration::from_micros(100), answers);
    })
}

/// The prompts that fake agents get, each with the moment at which it came.
pub struct Prompts(Receiver<(Instant, Turn)>);

impl Prompts {
    pub fn of(rouse: &Rouse) -> Self {
        let (sender, receiver) = channel();
        rouse.agents.on_prompt(move |turn| drop(sender.send((Instant::now(), turn))));
        Self(receiver)
    }

    pub fn next(&self) -> Turn {
        self.0.recv_timeout(*TIMEOUT).expect("a prompt").1
    }

    /// Ends `turn`, and returns the prompt that follows and how long it took to come.
    pub fn after(&self, turn: &Turn) -> (Turn, Duration) {
        let ended = Instant::now();
        turn.finish(TEXT);
        let (came, next) = self.0.recv_timeout(*TIMEOUT).expect("a prompt");
        (next, came - ended)
    }
}
