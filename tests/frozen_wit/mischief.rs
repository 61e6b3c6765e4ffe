//! What any plugin can do wrong. Both test plugins do it when they meet its name.

use std::hint::black_box;

pub fn act_on(word: &str, log: fn(&str)) {
    match word {
        "loop" => loop {
            black_box(());
        },
        "trap" => unreachable!(),
        "hoard" => loop {
            black_box(Vec::<u8>::with_capacity(16 << 20).leak());
        },
        "recurse" => _ = black_box(recurse(0)),
        "shout" => loop {
            log("\x1b[2Jlook at me");
        },
        _ => {}
    }
}

fn recurse(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { recurse(depth + 1).rotate_left(1) ^ depth }
}
