use std::fs;

use clap::{Arg, Command, CommandFactory};
use roused::Cli;

use super::assert_has;
use crate::harness::Rouse;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");
const MARK: &str = "<!-- The rest is generated from the code: `ROUSE_BLESS=1 make test`. -->\n";

#[test]
fn the_reference_is_that_of_the_code() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let page = fs::read_to_string(PAGE).unwrap();
    let (by_hand, _) = page.split_once(MARK).expect("the mark in docs/cli.md");
    let fresh = format!("{by_hand}{MARK}{}", sections(&mut cli));
    if std::env::var_os("ROUSE_BLESS").is_some() {
        fs::write(PAGE, &fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/cli.md is out of date: run the tests with ROUSE_BLESS=1");
    }
}

fn sections(parent: &mut Command) -> String {
    let shown = parent.get_subcommands_mut().filter(|command| !command.is_hide_set());
    shown.map(|command| section(command) + &sections(command)).collect()
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ").replace(" [OPTIONS]", "");
    let about = command.get_about().expect("every command says what it does");
    let mut text = format!("\n### `{usage}`\n\n{about}.");
    text.extend(command.get_after_help().map(|more| format!(" {more}")));
    let is_own = |arg: &&Arg| !arg.is_global_set() && !arg.is_hide_set() && arg.get_id() != "help";
    let mut args: Vec<_> = command.get_arguments().filter(is_own).collect();
    args.sort_by_key(|arg| !arg.is_positional());
    if !args.is_empty() {
        text += "\n\n| Argument | Meaning |\n|---|---|";
    }
    text + &args.into_iter().map(row).collect::<String>() + "\n"
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut help = format!("{}.", arg.get_help().expect("every argument says what it means"));
    if arg.get_action().takes_values() {
        let values: Vec<_> =
            arg.get_possible_values().iter().map(|v| format!("`{}`", v.get_name())).collect();
        help.extend((!values.is_empty()).then(|| format!(" One of {}.", values.join(", "))));
        help.extend(
            arg.get_default_values().iter().map(|v| format!(" Default: `{}`.", v.display())),
        );
        help.extend(arg.get_env().map(|name| format!(" Default: `${}`.", name.display())));
    }
    let [name, help] = [format!("{short}{arg}"), help].map(|cell| cell.replace('|', "\\|"));
    format!("\n| `{name}` | {help} |")
}

#[test]
fn completions_and_man_pages_need_no_daemon() {
    let rouse = Rouse::unstarted();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&rouse.typed(&format!("completions {shell}")).ok(), &["rollback", "worktree"]);
    }
    rouse.typed("man pages").ok();
    for page in ["rouse.1", "rouse-run.1", "rouse-daemon-install.1"] {
        assert_has(
            &fs::read_to_string(rouse.work().join("pages").join(page)).unwrap(),
            &["SYNOPSIS"],
        );
    }
    assert!(!rouse.files().store().exists());
}
