//! The reference in `docs/cli.md`, the man pages and the completions.

use std::fs;

use clap::{Arg, Command, CommandFactory};
use roused::Cli;

use crate::harness::{Rouse, assert_generated};

#[test]
fn the_reference_is_that_of_the_code() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    assert_generated("cli.md", &sections(&mut cli));
}

fn sections(parent: &mut Command) -> String {
    let shown = parent.get_subcommands_mut().filter(|command| !command.is_hide_set());
    shown.map(|command| section(command) + &sections(command)).collect()
}

fn section(command: &mut Command) -> String {
    let usage = command.render_usage().to_string();
    let usage = usage.trim_start_matches("Usage: ").replace(" [OPTIONS]", "");
    let usage = usage.lines().next().expect("a usage has a line");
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
        let script = rouse.cli(&["completions", shell]).ok();
        assert!(script.contains("rollback") && script.contains("worktree"), "{script}");
    }
    rouse.run("man pages").ok();
    for name in ["rouse.1", "rouse-run.1", "rouse-daemon-install.1"] {
        let page = fs::read_to_string(rouse.work().join("pages").join(name)).unwrap();
        assert!(page.contains("SYNOPSIS"), "{page}");
    }
    assert!(!rouse.files().store().exists());
}
