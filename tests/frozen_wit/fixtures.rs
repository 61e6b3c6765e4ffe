//! The two test plugins, built when a test first needs one, and ways to watch a plugin load.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rouse_api::PolicyChoice;
use rouse_api::method::{ListPlugins, Plugin};
use rouse_wasm::toolchain::{self, TARGET, Toolchain};

use crate::harness::{Rouse, Thread, until_eq, until_some};

pub static POLICY: LazyLock<Vec<u8>> = LazyLock::new(|| wrapped("policy"));
pub static PROVIDER: LazyLock<Vec<u8>> = LazyLock::new(|| wrapped("provider"));

static MODULES: LazyLock<PathBuf> = LazyLock::new(|| build_modules("rouse-frozen-*"));

/// Builds the workspace's packages that match a glob, and returns the folder of their core modules.
/// They share a target folder, and so most dependencies, with the bundled plugins.
pub fn build_modules(packages: &str) -> PathBuf {
    let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("plugins");
    let mut cargo = Toolchain::find().unwrap().cargo();
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).env("CARGO_ENCODED_RUSTFLAGS", "");
    cargo.args(["build", "--locked", "--profile", "plugin", "--target", TARGET]);
    cargo.args(["--package", packages]);
    let built = cargo.arg("--target-dir").arg(&target_dir).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    target_dir.join(TARGET).join("plugin")
}

pub fn core_module(sort: &str) -> Vec<u8> {
    fs::read(MODULES.join(format!("rouse_frozen_{sort}.wasm"))).unwrap()
}

fn wrapped(sort: &str) -> Vec<u8> {
    toolchain::wrap(&core_module(sort)).unwrap()
}

/// `wasm` with each `old` replaced. The lengths are equal, so that it stays well formed.
#[track_caller]
pub fn patched(wasm: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut patched = wasm.to_vec();
    for at in (0..wasm.len()).filter(|at| wasm[*at..].starts_with(old.as_bytes())) {
        patched[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    assert!(patched != wasm, "the plugin has no {old:?}");
    patched
}

/// The first entry of that name in `plugin.list`.
#[track_caller]
pub fn listed(rouse: &Rouse, name: &str) -> Option<Plugin> {
    rouse.call(&ListPlugins {}).plugins.into_iter().find(|plugin| plugin.name == name)
}

/// Waits until `file` is the version of `name` that is in use.
#[track_caller]
pub fn await_version(rouse: &Rouse, name: &str, file: impl AsRef<[u8]>) {
    let wanted = Some((Some(toolchain::hash(file.as_ref())), None::<String>));
    until_eq(name, wanted, || listed(rouse, name).map(|plugin| (plugin.hash, plugin.error)));
}

/// Saves a file such as `policies/mine.rhai`, and waits until it is in use.
#[track_caller]
pub fn install(rouse: &Rouse, path: &str, file: impl AsRef<[u8]>) {
    rouse.save(path, &file);
    await_version(rouse, Path::new(path).file_stem().unwrap().to_str().unwrap(), file);
}

#[track_caller]
pub fn await_error(rouse: &Rouse, name: &str) -> String {
    until_some(&format!("{name} to be refused"), || listed(rouse, name)?.error)
}

/// A thread on Replay's `echo` that `policy` orders, held with `texts` in its queue.
#[track_caller]
pub fn held_queue<'a>(rouse: &'a Rouse, policy: &str, texts: &[&str]) -> Thread<'a> {
    let thread = rouse.replay("echo");
    let choice = PolicyChoice { ordering: Some(policy.into()), ..PolicyChoice::default() };
    thread.update(|thread| thread.policies = Some(choice)).unwrap();
    thread.hold();
    for text in texts {
        thread.send(text);
    }
    thread
}

/// The texts in a thread's queue, in delivery order.
#[track_caller]
pub fn queued(thread: &Thread) -> Vec<String> {
    thread.queue().iter().map(|run| run.prompt().text).collect()
}

/// A thread with a fake agent, for which `policy` times wakes and answers requests.
#[track_caller]
pub fn governed_by<'a>(rouse: &'a Rouse, policy: &str) -> Thread<'a> {
    let (delivery, approval) = (Some(policy.into()), Some(policy.into()));
    rouse.thread_with(|it| {
        it.policies = Some(PolicyChoice { delivery, approval, ..Default::default() })
    })
}

/// The reason of each `policy.failed` event after `sequence`.
#[track_caller]
pub fn policy_failures(rouse: &Rouse, sequence: u64) -> Vec<String> {
    let events = rouse.events_after(sequence).into_iter();
    let failures = events.filter(|event| event.r#type == "policy.failed");
    failures.map(|event| event.payload["reason"].as_str().unwrap().into()).collect()
}
