//! What one request has to work with: the daemon, the query and the reader's clock.

use std::collections::HashMap;
use std::str::FromStr;

use jiff::tz::TimeZone;
use maud::{Markup, html};
use rouse_api::Timestamp;
use rouse_api::method::{ListThreads, Method, ResolveThread, ThreadSummary};
use rouse_client::Connection;

use super::error::Result;
use super::text::duration;

pub struct Context<'a> {
    pub daemon: &'a mut Connection,
    query: HashMap<String, String>,
    pub now: Timestamp,
    /// The browser's, which the script adds to each query.
    pub zone: TimeZone,
}

impl<'a> Context<'a> {
    pub fn new(daemon: &'a mut Connection, query: &str) -> Self {
        let query: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let zone = query.get("tz").and_then(|name| TimeZone::get(name).ok());
        Self { daemon, query, now: Timestamp::now(), zone: zone.unwrap_or(TimeZone::UTC) }
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        Ok(self.daemon.call_once(params)?)
    }

    pub fn thread(&mut self, reference: &str) -> Result<rouse_api::Thread> {
        self.call(&ResolveThread { reference: reference.into() })
    }

    pub fn threads(&mut self, filter: ListThreads) -> Result<Vec<ThreadSummary>> {
        Ok(self.daemon.threads_once(filter)?.threads)
    }

    /// A value of the query. One that is empty or malformed counts as left out.
    pub fn param<T: FromStr>(&self, name: &str) -> Option<T> {
        self.query.get(name).filter(|value| !value.is_empty())?.parse().ok()
    }

    /// The number of the page that was asked for, from 0.
    pub fn page(&self) -> usize {
        self.param::<u16>("page").map_or(0, |page| page.saturating_sub(1).into())
    }

    pub fn local(&self, at: Timestamp) -> jiff::ZonedDateTime {
        jiff::Timestamp::from(at).to_zoned_datetime(self.zone.clone())
    }

    /// The time of day, with the date unless that is today's.
    pub fn clock(&self, at: Timestamp) -> String {
        let at = self.local(at);
        let is_today = at.date() == self.local(self.now).date();
        at.strftime(if is_today { "%H:%M" } else { "%b %-d, %H:%M" }).to_string()
    }

    /// Such as `5m ago` or `in 2h`.
    pub fn relative(&self, at: Timestamp) -> Markup {
        let gap = self.now.0.abs_diff(at.0);
        html! {
            time datetime=(at) title=(self.clock(at)) {
                @if at > self.now && gap > 1_000 { "in " (duration(gap)) }
                @else if gap < 60_000 { "just now" }
                @else { (duration(gap)) " ago" }
            }
        }
    }
}
