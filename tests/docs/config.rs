//! The examples in `docs/config.md`.

use std::fs;

use rouse_wasm::Plugins;

use crate::harness::Rouse;

#[test]
fn each_example_in_the_manual_is_accepted() {
    let page = include_str!("../../docs/config.md");
    let examples: Vec<_> = page.split("```toml\n").skip(1).collect();
    assert!(!examples.is_empty());
    let rouse = Rouse::unstarted();
    let home = rouse.files();
    for example in examples {
        fs::write(home.config_file(), example.split_once("```").unwrap().0).unwrap();
        assert_eq!(Plugins::check_config(&home), Ok(()));
    }
}
