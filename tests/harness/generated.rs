//! Pages in `docs/` that end in a part which is generated from the code.

use std::fs;
use std::path::Path;

const MARK: &str = "<!-- The rest is generated from the code: `ROUSE_BLESS=1 make test`. -->\n";

/// Asserts that `generated` follows the mark in `docs/NAME`. With `ROUSE_BLESS` set, writes it there.
#[track_caller]
pub fn assert_generated(name: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    let page = fs::read_to_string(&path).unwrap();
    let Some((by_hand, old)) = page.split_once(MARK) else { panic!("docs/{name} lacks {MARK}") };
    if std::env::var_os("ROUSE_BLESS").is_some() {
        fs::write(&path, [by_hand, MARK, generated].concat()).unwrap();
    } else {
        assert!(old == generated, "docs/{name} is out of date: run the tests with ROUSE_BLESS=1");
    }
}
