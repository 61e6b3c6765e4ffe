//! Each way in which an editor or a tool puts a file in place.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rouse_api::method::ListProviders;

use super::script;
use crate::frozen_wit::fixtures::{await_version, install, listed};
use crate::harness::{Rouse, until};

/// Saves a script and the config with `save`, twice over, and sees each take effect. The second
/// time shows that the first did not cost the daemon its watch.
#[track_caller]
fn takes_effect(save: impl Fn(&Path, &str)) {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.rhai", script("old"));
    for version in ["one", "two"] {
        save(&rouse.files().policies().join("mine.rhai"), &script(version));
        await_version(&rouse, "mine", script(version));
        save(&rouse.files().config_file(), &rouse.agents.provider(version));
        until("the config to take effect", || offers(&rouse, version));
    }
}

fn offers(rouse: &Rouse, provider: &str) -> bool {
    rouse.call(&ListProviders { path: None }).providers.iter().any(|it| it.name == provider)
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    format!("{}{suffix}", path.display()).into()
}

fn replace_link(target: &Path, link: &Path) {
    symlink(target, beside(link, ".new")).unwrap();
    fs::rename(beside(link, ".new"), link).unwrap();
}

#[test]
fn in_place() {
    takes_effect(|path, text| fs::write(path, text).unwrap());
}

#[test]
fn by_renaming_a_draft() {
    takes_effect(|path, text| {
        fs::write(beside(path, ".tmp"), text).unwrap();
        fs::rename(beside(path, ".tmp"), path).unwrap();
    });
}

#[test]
fn by_moving_the_old_file_aside() {
    takes_effect(|path, text| {
        fs::rename(path, beside(path, "~")).unwrap();
        fs::write(path, text).unwrap();
        fs::remove_file(beside(path, "~")).unwrap();
    });
}

#[test]
fn by_deleting_it_and_making_it_again() {
    takes_effect(|path, text| {
        fs::remove_file(path).unwrap();
        fs::write(path, text).unwrap();
    });
}

#[test]
fn by_a_hard_link() {
    let elsewhere = tempfile::tempdir().unwrap();
    takes_effect(|path, text| {
        let draft = tempfile::NamedTempFile::new_in(elsewhere.path()).unwrap();
        fs::write(&draft, text).unwrap();
        fs::remove_file(path).unwrap();
        fs::hard_link(&draft, path).unwrap();
    });
}

#[test]
fn through_a_link_to_a_file_elsewhere() {
    let dotfiles = tempfile::tempdir().unwrap();
    takes_effect(|path, text| {
        let target = dotfiles.path().join(path.file_name().unwrap());
        fs::write(&target, text).unwrap();
        if !path.is_symlink() {
            replace_link(&target, path);
        }
    });
}

#[test]
fn by_switching_a_link_to_a_folder_on_the_way() {
    let releases = tempfile::tempdir().unwrap();
    takes_effect(|path, text| {
        let name = path.file_name().unwrap();
        let release = tempfile::tempdir_in(releases.path()).unwrap().keep();
        fs::write(release.join(name), text).unwrap();
        let current = releases.path().join(name).with_extension("current");
        replace_link(&release, &current);
        if !path.is_symlink() {
            replace_link(&current.join(name), path);
        }
    });
}

#[test]
fn in_a_folder_that_was_removed_and_made_again_as_a_link() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.rhai", script("old"));
    fs::remove_dir_all(rouse.files().policies()).unwrap();
    until("the policy to go", || listed(&rouse, "mine").is_none());
    symlink(rouse.work(), rouse.files().policies()).unwrap();
    for version in ["one", "two"] {
        fs::write(rouse.work().join("mine.rhai"), script(version)).unwrap();
        await_version(&rouse, "mine", script(version));
    }
}

#[test]
fn a_half_written_file_is_not_read_even_when_another_is_saved() {
    let rouse = Rouse::start();
    install(&rouse, "policies/mine.rhai", script("old"));
    let text = script("new");
    let (start, rest) = text.split_at(text.len() / 2);
    let mut half = File::create(rouse.files().policies().join("mine.rhai")).unwrap();
    half.write_all(start.as_bytes()).unwrap();
    // An empty config would be a valid one.
    let mut empty = File::create(rouse.files().config_file()).unwrap();

    install(&rouse, "policies/other.rhai", script("other"));
    install(&rouse, "policies/other.rhai", script("other, once more"));
    await_version(&rouse, "mine", script("old"));
    assert!(offers(&rouse, crate::harness::FAKE));

    half.write_all(rest.as_bytes()).unwrap();
    empty.write_all(rouse.agents.provider("new").as_bytes()).unwrap();
    drop((half, empty));
    await_version(&rouse, "mine", text);
    until("the config to take effect", || offers(&rouse, "new"));
}

#[test]
fn an_editors_own_files_are_no_plugins() {
    let rouse = Rouse::start();
    for name in [".#mine.rhai", ".mine.rhai.swp", "mine.rhai~", "#mine.rhai#", "README.md"] {
        rouse.save(&format!("policies/{name}"), "junk");
    }
    install(&rouse, "policies/mine.rhai", script("new"));
    let plugins = rouse.call(&rouse_api::method::ListPlugins {}).plugins;
    assert_eq!(plugins.iter().filter(|plugin| plugin.path.is_some()).count(), 1);
}

#[test]
fn commits_and_log_lines_do_not_wake_the_watcher() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    thread.send("warm").await_answer();
    let wake_ups = || -> u64 {
        let tasks = fs::read_dir(format!("/proc/{}/task", rouse.pid())).unwrap().flatten();
        let watchers: Vec<u32> = tasks
            .filter(|task| {
                let name = fs::read_to_string(task.path().join("comm")).unwrap_or_default();
                name.starts_with("notify-rs") || name.starts_with("plugin-watch")
            })
            .map(|task| task.file_name().to_str().unwrap().parse().unwrap())
            .collect();
        assert_eq!(watchers.len(), 2);
        watchers.iter().map(|id| crate::harness::status_field(*id, "voluntary_ctxt_switches")).sum()
    };
    let before = wake_ups();
    for _ in 0..20 {
        thread.send("hello").await_answer();
    }
    assert_eq!(wake_ups(), before);
}
