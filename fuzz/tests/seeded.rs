//! Each check on seeded inputs, which needs no fuzzer. With `ROUSE_CORPUS=DIR`, some of them are
//! saved for one to start from.

use std::panic::{catch_unwind, resume_unwind};
use std::path::Path;

use rouse_fuzz::{backlog, link, providers, shell, text, wire};

fn try_many(name: &str, check: fn(&[u8]), pieces: &[&str], count: u32) {
    let mut rng = fastrand::Rng::with_seed(5);
    let corpus = std::env::var_os("ROUSE_CORPUS").map(|dir| Path::new(&dir).join(name));
    for number in 0..count {
        let chosen = (0..rng.usize(1..12)).flat_map(|_| rng.choice(pieces).unwrap().bytes());
        let mut input = Vec::from_iter(chosen);
        let at = rng.usize(..input.len());
        match rng.u8(..8) {
            0 => input[at] = rng.u8(..),
            1 => input.truncate(at),
            _ => {}
        }
        if let Err(panic) = catch_unwind(|| check(&input)) {
            eprintln!("the input was b\"{}\"", input.escape_ascii());
            resume_unwind(panic);
        }
        if let Some(corpus) = corpus.as_ref().filter(|_| number < 500) {
            std::fs::create_dir_all(corpus).unwrap();
            std::fs::write(corpus.join(number.to_string()), input).unwrap();
        }
    }
}

#[test]
fn any_bytes_on_the_wire_are_read_for_what_they_are() {
    try_many("wire", wire::check, wire::PIECES, 20_000);
}

#[test]
fn a_provider_speaks_its_protocol_whatever_its_agent_prints() {
    try_many("providers", providers::check, providers::PIECES, 1000);
}

#[test]
fn no_command_line_hides_a_command() {
    try_many("shell", shell::check, shell::PIECES, 5000);
}

#[test]
fn any_text_is_read_or_refused_and_shown_safely() {
    try_many("text", text::check, text::PIECES, 10_000);
}

#[test]
fn a_backlog_is_read_whole_or_refused_at_a_line() {
    try_many("backlog", backlog::check, backlog::PIECES, 20_000);
}

#[test]
fn a_link_refuses_what_it_can_not_read_and_loses_no_report() {
    try_many("link", link::check, link::PIECES, 10_000);
}
