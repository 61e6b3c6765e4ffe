//! What a sandboxed agent can write, read and reach.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::{Confined, assert_confines, prompt};

#[test]
fn it_writes_only_to_its_own_folders_and_reads_nothing_hidden() {
    let settings = "sandbox_write = ['~/cache']\nsandbox_hide = ['~/vault', 'sub/key.log']";
    let Some(rouse) = Confined::start(settings) else { return };
    for secret in [".ssh/id", "vault/key", "work/sub/key.log", "notes"] {
        rouse.put(secret, "made up");
    }
    let outside = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let temporary = format!("{}-private", outside.path().display());
    let (see_temporary, make_temporary) =
        (format!("cat {}", outside.path().display()), format!("touch {temporary}"));
    let allowed =
        ["touch made", "touch ~/cache/made", &make_temporary, "cat ~/notes", "git status"];
    let refused = [
        "touch ~/made",
        "echo >>~/notes",
        "touch ~/bin/made",
        "touch ~/home/policies/made.rhai",
        "cat ~/.ssh/id",
        "cat ~/vault/key",
        "cat ~/work/sub/key.log",
        "mv ~/work/sub ~/work/moved",
        "cat ~/home/config.toml",
        "cat ~/home/state.redb",
        "touch ~/work/.git/hooks/pre-commit",
        "echo >>~/work/.git/config",
        "git -C ~/work branch other",
        "mv .git moved",
        &see_temporary,
    ];
    assert_confines(&rouse, "shared", "--sandbox", &allowed, &refused);
    let refused = [&refused[..], &["touch ~/work/other", "echo >.git"]].concat();
    assert_confines(&rouse, "own", "--sandbox --worktree", &allowed, &refused);
    assert!(rouse.has("cache/made") && rouse.folder("own").read("made").is_some());
    assert!(!std::path::Path::new(&temporary).exists());
}

#[test]
fn it_reaches_no_socket_and_sees_no_process_but_its_tools_work() {
    let Some(rouse) = Confined::start("sandbox_write = ['~/db']") else { return };
    rouse.put("db/data", "");
    let _sockets = ["draft.sock", "work/editor.sock", "db/sock"]
        .map(|name| UnixListener::bind(rouse.root().join(name)).unwrap());
    std::fs::rename(rouse.root().join("draft.sock"), rouse.root().join("agent.sock")).unwrap();
    // Some versions of Node pad an abstract name, so this one has the full length.
    let name = format!("{:-<107.107}", format!("{}/bus", rouse.root().display()));
    let _bus = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let network = format!(
        "node -e 'net.connect({}, \"127.0.0.1\", () => process.exit())'",
        port.local_addr().unwrap().port()
    );
    let bus = format!("$AGENT connect @{name}");
    let daemon = format!("grep -a serve /proc/{}/cmdline", rouse.pid());
    let status = r#"'{"jsonrpc":"2.0","id":1,"method":"server.status","params":{}}'"#;
    let widen = format!("$AGENT connect $ROUSE_SOCKET {status} | grep result");
    let direct = widen.replace("$ROUSE_SOCKET", "~/home/rouse.sock");
    let mut refused = vec![
        "$AGENT connect ~/agent.sock",
        "$AGENT connect editor.sock",
        "$AGENT connect ~/home/rouse.sock",
        &widen,
        &daemon,
    ];
    refused.extend(scopes_abstract_sockets().then_some(&*bus));
    let tool = "$AGENT tool capabilities {} | grep canDelegate";
    let allowed = ["$AGENT connect ~/db/sock", &network, tool];
    assert_confines(&rouse, "one", "--sandbox", &allowed, &refused);
    // Without the sandbox, the same commands do reach the test's sockets.
    refused.retain(|command| *command != widen);
    refused.push(&direct);
    assert_confines(&rouse, "free", "", &refused, &[]);
}

/// Whether the kernel is 6.12 or later, with Landlock on.
fn scopes_abstract_sockets() -> bool {
    use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.scope(Scope::AbstractUnixSocket).is_ok()
}

#[test]
fn a_folder_that_would_undo_the_sandbox_is_refused() {
    let Some(rouse) = Confined::start("sandbox = true\nsandbox_write = ['out']") else { return };
    let fails = |dir: &str, cause: &str| {
        let script = prompt("touch ~/vault/made");
        let output = rouse.cli(&["-C", dir, "run", &script, "--agent", "sh", "--sandbox"]);
        assert!(output.stderr.contains(cause), "{output:?}");
    };
    fails("..", "your whole home folder");
    fails("../home/policies", "among Rouse's files");
    rouse.put("vault/key", "");
    std::os::unix::fs::symlink("../vault", rouse.work().join("out")).unwrap();
    fails(".", "could point it anywhere");
    assert!(!rouse.has("vault/made"));
}

#[test]
fn without_a_working_bubblewrap_nothing_runs() {
    let rouse = Confined::without_bwrap("");
    let run = || rouse.cli(&["run", &prompt("touch ~/made"), "--sandbox"]).stderr;
    let missing = run();
    assert!(missing.contains("the package `bubblewrap`") && !missing.contains("127"), "{missing}");
    rouse.fake_program("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1");
    let blocked = run();
    assert!(blocked.contains("uid map") && blocked.contains("AppArmor"), "{blocked}");
    assert!(rouse.run("doctor").stdout.contains("AppArmor"));
    assert!(!rouse.has("made"));
}

#[test]
fn a_hidden_file_that_is_made_or_replaced_is_hidden_in_the_next_turn() {
    let Some(rouse) = Confined::start("sandbox = true\nsandbox_hide = ['key.log']") else { return };
    let script = "cat key.log ~/.ssh/id 2>/dev/null; echo end";
    rouse.put("work/key.log", "first");
    assert_eq!(rouse.first("one", "", script), "end");
    rouse.put("work/draft.log", "second");
    std::fs::rename(rouse.work().join("draft.log"), rouse.work().join("key.log")).unwrap();
    assert_eq!(rouse.next("one", script), "end");
    rouse.put(".ssh/id", "made up");
    assert_eq!(rouse.next("one", script), "end");
}
