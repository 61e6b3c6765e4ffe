//! The policies that are loaded, and their latest decisions.

use maud::{Markup, html};
use rouse_api::PluginKind;
use rouse_api::method::{GetPluginLog, ListPlugins, Plugin, PolicyDecision};
use serde_json::Value;

use super::context::Context;
use super::error::Result;
use super::text::{capitalized, clip, encode, prose, visible};
use super::ui::{self, Screen, icon};

const DECISIONS: u32 = 50;
const MAX_JSON_BYTES: usize = 4 << 10;

pub fn screen(cx: &mut Context) -> Result<Markup> {
    let name = cx.param::<String>("name");
    let mut plugins = cx.call(&ListPlugins {})?.plugins;
    plugins.sort_by_key(|it| (it.kind == Some(PluginKind::Provider), it.kind, !it.is_default));
    let log = cx.call(&GetPluginLog { name: name.clone(), limit: Some(DECISIONS) })?.decisions;
    let decisions = html! {
        @if let Some(name) = &name { p.muted { "Only those of " code { (name) } ". " a href="/policies" { "Show all" } } }
        @if log.is_empty() {
            (ui::empty("policies", "No decisions yet", html! {
                p { "Policies decide what may run, what starts next and what may land. Each decision appears here with its reason. "
                    code { "rouse plugin new" } " starts one of your own." }
            }))
        } @else { div.rows { @for it in log.iter().rev() { (decision(cx, it)) } } }
    };
    let loaded = html! { div.rows { @for kind in plugins.chunk_by(|a, b| a.kind == b.kind) { (of_kind(kind)) } } };
    let mut screen = Screen::new("policies", "Policies");
    screen.actions = html! { button.button.quiet type="button" data-sign-out { "Sign out" } };
    (screen.pace_ms, screen.poll_ms) = (500, 3_000);
    Ok(screen.render(html! {
        div.page.roomy {
            div.pair.uneven { (ui::section("Loaded", None, loaded)) (ui::section("Latest decisions", None, decisions)) }
        }
    }))
}

fn of_kind(plugins: &[Plugin]) -> Markup {
    let kind = plugins[0].kind;
    html! {
        div.row.kind {
            strong { (kind.map_or_else(|| "Not loaded".into(), |kind| capitalized(kind.as_str()))) }
            div.actions {
                @for plugin in plugins {
                    @let has_log = kind.is_some_and(|kind| kind != PluginKind::Provider);
                    a.pill.violet[plugin.is_default].grey[!plugin.is_default] title=(plugin.path.as_deref().unwrap_or("Bundled"))
                        href=[has_log.then(|| format!("/policies?name={}", encode(&plugin.name)))] {
                        @if plugin.is_default { (icon("check")) span.unseen { "In use: " } }
                        (plugin.name)
                    }
                }
            }
            @for plugin in plugins {
                @for error in plugin.error.iter().chain(&plugin.failure) { p.bad { (plugin.name) ": " (prose(error)) } }
                @for warning in &plugin.warnings { p.muted { (plugin.name) ": " (prose(warning)) } }
            }
        }
    }
}

fn decision(cx: &Context, decision: &PolicyDecision) -> Markup {
    let json = |value: &Value| {
        let text = format!("{value:#}");
        let (start, is_cut) = clip(&text, MAX_JSON_BYTES);
        html! { pre.output tabindex="0" data-lang="json" { code { (visible(start)) @if is_cut { "…" } } } }
    };
    html! {
        details.decision data-key={ (decision.at) (decision.policy) (decision.thread) } {
            summary.row data-row {
                span.grow {
                    span.bad[decision.answer.is_null()] { (prose(&decision.reason)) }
                    @if let Some(limit) = &decision.overruled { span.why { "Overruled: " (prose(limit)) } }
                    span.meta {
                        @if let Some((ruling, tone)) = ruling(&decision.answer) { span class={ "pill " (tone) } { (ruling) } }
                        span.tag { (decision.policy) }
                        span { (decision.kind) }
                        @if !decision.thread.is_empty() { span { (decision.thread) } }
                        @if decision.shadow { span.tag { "shadow" } }
                    }
                }
                (cx.relative(decision.at))
            }
            div.stack {
                p.muted { "Its answer" } (json(&decision.answer))
                p.muted { "What it was given" } (json(&decision.input))
            }
        }
    }
}

/// An answer that is one word, and its colour.
fn ruling(answer: &Value) -> Option<(String, &'static str)> {
    let word = if answer.is_null() { "failed" } else { answer.as_str()? };
    let tone = match word {
        "allow" | "land" => "green",
        "deny" | "interrupt" | "failed" => "red",
        "ask" | "require_person" | "send_back" => "amber",
        _ => "grey",
    };
    Some((capitalized(&word.replace('_', " ")), tone))
}
