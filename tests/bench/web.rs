//! The web page, in Chromium: its weight, how soon it has an agent's words, and its large screens.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rouse_api::method::Subscribe;
use serde_json::json;

use crate::Options;
use crate::drive::{SLOTS, daemon, thread_with_history};
use crate::harness::{Output, Rouse, Running, until_some};
use crate::measure::{Times, interleave};
use crate::report::{Figure, Finding, Goal, grouped};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
/// The turns of a small thread, and the jobs of a small board.
const SMALL: usize = 20;

pub fn all(options: &Options) -> Vec<Finding> {
    let browser = Browser::start();
    let mut findings = vec![first_load(&browser), words(&browser, options)];
    findings.extend([long_thread(&browser, options), full_board(&browser, options)]);
    findings
}

fn first_load(browser: &Browser) -> Finding {
    let rouse = daemon(SLOTS);
    let thread = rouse.replay("echo");
    thread.send("```rust\nfn main() {}\n```").await_answer();
    let bytes = browser.pair(&rouse).call("weigh", &format!("/threads/{}", thread.id));
    Finding::new("The first load, then a transcript with code, in KB", Figure::Count(bytes / 1e3))
        .goal(Goal::AtMost(200.0))
}

fn words(browser: &Browser, options: &Options) -> Finding {
    let rouse = daemon(SLOTS);
    let thread = rouse.thread();
    let (_, turn) = thread.begin("talk");
    let page = browser.pair(&rouse);
    page.call("open", &format!("/threads/{}", thread.id));
    let mut events = rouse.client();
    events.call(&Subscribe { thread_id: Some(thread.id()), after_sequence: None }).unwrap();
    let mut times = Times::default();
    for n in 0..options.size(300, 10) {
        let word = format!("word{n}.");
        page.call("watch", &word);
        turn.say(&format!("A sentence that ends with {word} "));
        let mut all = std::iter::repeat_with(|| events.next_event().unwrap());
        // An event's time is that of its decision, which is just before its commit.
        let decided = all.find(|it| it.payload.to_string().contains(&word)).unwrap().occurred_at;
        times.add(Duration::from_millis((page.call("seen", "") as u64).saturating_sub(decided.0)));
    }
    Finding::new("An agent's words, from their commit to the page, p99", times.p99())
        .goal(Goal::AtMost(100.0))
}

fn long_thread(browser: &Browser, options: &Options) -> Finding {
    let (rouse, turns) = (daemon(SLOTS), options.size(10_000, 200));
    let [long, short] = [turns, SMALL].map(|turns| thread_with_history(&rouse, turns).id);
    let page = browser.pair(&rouse);
    let [mut long, mut short] = [long, short].map(|id| page.opener(format!("/threads/{id}")));
    let [long, short] = interleave(options.size(10, 1), 5, [&mut long, &mut short]);
    Finding::new(format!("Opening a thread of {} turns, p50", grouped(turns)), long.p50())
        .against(format!("of {SMALL}"), short.p50())
        .goal(Goal::AtMost(2.0))
}

fn full_board(browser: &Browser, options: &Options) -> Finding {
    let jobs = options.size(1_000, 100);
    let daemons = [jobs, SMALL].map(|count| {
        let rouse = daemon(SLOTS);
        rouse.repo(&[("README", "")]);
        // A job that never ends keeps all the others open.
        rouse.run("job add Stall --name stall --agent fake").ok();
        let list: String = (1..count).map(|n| format!("- Later {n}\n")).collect();
        rouse.cli_with_input(&["job", "import", "-", "--after=stall", "--agent=fake"], list).ok();
        rouse
    });
    let pages = daemons.each_ref().map(|rouse| browser.pair(rouse));
    let [mut full, mut small] = pages.each_ref().map(|page| page.opener("/jobs".into()));
    let [full, small] = interleave(options.size(10, 1), 5, [&mut full, &mut small]);
    Finding::new(format!("Opening a board of {} jobs, p50", grouped(jobs)), full.p50())
        .against(format!("of {SMALL}"), small.p50())
        .goal(Goal::AtMost(2.0))
}

/// `tests/web/browser/bench.js`.
struct Browser(RefCell<(Child, BufReader<ChildStdout>)>);

/// A browser's tab, and the server that it shows.
struct Page<'a> {
    browser: &'a Browser,
    number: usize,
    _server: Running,
}

impl Browser {
    fn start() -> Self {
        let script = |name| Output::of(&mut Command::new(format!("{ROOT}/scripts/{name}"))).ok();
        let chromium = script("install-chromium");
        assert!(!chromium.is_empty(), "put chromium on the PATH, or name it in ROUSE_CHROMIUM");
        script("install-web-tools");
        let mut node = Command::new("node");
        node.arg(format!("{ROOT}/tests/web/browser/bench.js"))
            .env("ROUSE_CHROMIUM", chromium.trim());
        let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let results = BufReader::new(node.stdout.take().unwrap());
        Self((node, results).into())
    }

    fn pair(&self, rouse: &Rouse) -> Page<'_> {
        let server = rouse.run_in_background("web --listen 127.0.0.1:0");
        let link = until_some("the link", || Some(server.stdout().split_once('\n')?.0.to_owned()));
        Page { browser: self, number: self.call("pair", None, &link) as usize, _server: server }
    }

    fn call(&self, call: &str, page: Option<usize>, text: &str) -> f64 {
        let (node, results) = &mut *self.0.borrow_mut();
        let request = json!({"call": call, "page": page, "text": text});
        writeln!(node.stdin.as_mut().unwrap(), "{request}").unwrap();
        results.lines().next().expect("the browser to answer").unwrap().parse().unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes its input, at the end of which it closes Chromium.
        let _ = self.0.get_mut().0.wait();
    }
}

impl Page<'_> {
    fn call(&self, call: &str, text: &str) -> f64 {
        self.browser.call(call, Some(self.number), text)
    }

    fn opener(&self, address: String) -> impl FnMut() -> Duration {
        move || Duration::from_secs_f64(self.call("open", &address) / 1e3)
    }
}
