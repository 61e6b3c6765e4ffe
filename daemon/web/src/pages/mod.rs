//! The screens. The browser loads one static shell, then asks here for the HTML of each address.
//!
//! Every text goes through `maud`, which escapes it. Only `markdown` and `ui::icon` write markup
//! by hand.

mod actions;
mod board;
mod changes;
mod charts;
mod context;
mod diff;
mod error;
mod forms;
mod inbox;
mod job;
mod markdown;
mod new;
mod patch;
mod policies;
mod report;
mod requests;
mod schedules;
mod subject;
mod submission;
mod text;
mod thread;
mod threads;
mod transcript;
mod ui;

use maud::Markup;
use percent_encoding::percent_decode_str;
use rouse_client::{Connection, Home};
use serde_json::json;

use self::context::Context;
use self::error::{Error, Result};
use crate::Reply;

const HTML: &str = "text/html; charset=utf-8";
const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// The first part of each address that the shell is served for.
const SCREENS: [&str; 9] =
    ["", "changes", "jobs", "new", "pair", "policies", "report", "schedules", "threads"];

macro_rules! assets {
    ($($content_type:expr => [$($name:literal),*],)*) => {
        &[$($((
            concat!("/assets/", $name),
            $content_type,
            include_bytes!(concat!("../../assets/", $name)),
        ),)*)*]
    };
}

const ASSETS: &[(&str, &str, &[u8])] = assets! {
    SCRIPT => [
        "api.js", "comments.js", "dom.js", "drafts.js", "forms.js", "highlight.js", "keys.js",
        "main.js", "morph.js", "screen.js", "vendor/prism.js"
    ],
    STYLE => ["base.css", "code.css", "screens.css"],
    "image/svg+xml" => ["icon.svg"],
    "image/png" => ["icon.png"],
    "application/manifest+json" => ["app.webmanifest"],
};

/// A file that holds no data, with its content type.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    if SCREENS.contains(&path.split('/').nth(1)?) {
        return Some((HTML, include_bytes!("../../assets/index.html")));
    }
    let &(_, content_type, content) = ASSETS.iter().find(|(name, ..)| *name == path)?;
    Some((content_type, content))
}

/// Renders the screen at `target`, which is a path and a query.
pub fn get(daemon: &mut Connection, target: &str) -> Reply {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let parts = path.split('/').filter(|part| !part.is_empty());
    let parts = Vec::from_iter(parts.map(|part| percent_decode_str(part).decode_utf8_lossy()));
    let parts = Vec::from_iter(parts.iter().map(|part| &**part));
    let (status, screen) = match route(&mut Context::new(daemon, query), &parts) {
        Ok(screen) => (200, screen),
        Err(error) => (error.status, error.screen()),
    };
    Reply { status, content_type: HTML, body: screen.into_string() }
}

fn route(cx: &mut Context, parts: &[&str]) -> Result<Markup> {
    match *parts {
        [] => inbox::screen(cx),
        ["inbox", "count"] => inbox::count(cx),
        ["jobs"] => board::screen(cx),
        ["jobs", job] => job::screen(cx, job),
        ["schedules"] => schedules::screen(cx),
        ["threads"] => threads::screen(cx),
        ["threads", thread] => thread::screen(cx, thread),
        ["threads", thread, "live"] => thread::live_turn(cx, thread),
        ["threads", thread, "settings"] => forms::thread_settings(cx, thread),
        ["threads", thread, "turns", turn] => thread::one_turn(cx, thread, turn),
        ["changes"] => changes::index(cx),
        ["changes", thread] => changes::screen(cx, thread),
        ["report"] => report::screen(cx),
        ["policies"] => policies::screen(cx),
        ["new", "job"] => forms::new_job(cx),
        ["new", "import"] => forms::import(cx),
        ["new", "thread"] => forms::new_thread(cx),
        ["new", "schedule"] => forms::new_schedule(cx),
        _ => Err(Error::not_found()),
    }
}

/// Carries out a form. The reply is `{message, location}`, or `{message, hint}` if it failed.
pub fn post(daemon: &mut Connection, home: &Home, target: &str, body: &[u8]) -> Reply {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let outcome = path.strip_prefix("/do/").ok_or_else(Error::not_found).and_then(|action| {
        let form = submission::Submission::parse(body)?;
        actions::perform(&mut Context::new(daemon, query), home, action, &form)
    });
    let (status, body) = match outcome {
        Ok(done) => (200, json!({"message": done.message, "location": done.location})),
        Err(error) => (error.status, json!({"message": error.message, "hint": error.hint})),
    };
    Reply { status, content_type: JSON, body: body.to_string() }
}
