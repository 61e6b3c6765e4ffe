mod lapses;
mod played;
mod prompts;
mod recorded;

use rouse_sdk::provider::testing::Host;
use rouse_sdk::provider::{Event, Session};

use crate::Acp;

fn running(program: &str) -> Session {
    Session { command: vec![format!("/usr/bin/{program}")], ..Session::example() }
}

/// The turn's assistant messages.
fn messages(host: &Host<Acp>) -> Vec<String> {
    let mut messages: Vec<(&str, String)> = Vec::new();
    for event in host.events() {
        let Event::Text(delta) = event else { continue };
        match messages.iter_mut().find(|(id, _)| *id == delta.id) {
            Some((_, text)) => text.push_str(&delta.text),
            None => messages.push((&delta.id, delta.text.clone())),
        }
    }
    messages.into_iter().map(|(_, text)| text).collect()
}

fn lost(host: &Host<Acp>) -> Option<&str> {
    host.events().find_map(|event| match event {
        Event::SessionLost(cause) => Some(cause.as_str()),
        _ => None,
    })
}
