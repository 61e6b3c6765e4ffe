//! A candidate's message and author.

use std::collections::HashMap;
use std::path::Path;

use crate::Result;
use crate::git::Git;
use crate::listing::fields;

const TRAILER: &str = "Rouse-Job";
const MAX_SUMMARY_BYTES: usize = 8_000;

pub fn message(name: &str, title: &str, summary: &str) -> String {
    let words = printable(title).split_whitespace().collect::<Vec<_>>().join(" ");
    let mut message = as_prose(if words.is_empty() { name } else { &words }) + "\n";
    let summary = printable(rouse_core::model::head(summary.trim(), MAX_SUMMARY_BYTES));
    if !summary.is_empty() {
        message.extend(summary.lines().map(as_prose));
        message.push('\n');
    }
    message + &format!("{TRAILER}: {name}\n")
}

fn printable(text: &str) -> String {
    text.chars().filter(|&c| !c.is_control() || matches!(c, '\n' | '\t')).collect()
}

/// Indents a line that git would take for a job's trailer, or for the end of the message.
fn as_prose(line: &str) -> String {
    let is_trailer = line.get(..TRAILER.len()).is_some_and(|it| it.eq_ignore_ascii_case(TRAILER));
    let is_special = is_trailer || line.starts_with("---") || line.contains("- >8 -");
    format!("{}{}\n", if is_special { " " } else { "" }, line.trim_end())
}

/// The variables that give a commit the user's identity. Git keeps Rouse's for a role that lacks a
/// name or an address.
pub struct Identity(Vec<(String, String)>);

impl Identity {
    pub async fn of(git: &Git, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let args = ["config", "-z", "--get-regexp", r"^(user|author|committer)\.(name|email)$"];
        let listing = git.command(&args).output().await?.stdout;
        let pairs = fields(&listing).filter_map(|pair| str::from_utf8(pair).ok()?.split_once('\n'));
        let config: HashMap<_, _> = pairs.collect();
        let mut variables = Vec::new();
        for role in ["author", "committer"] {
            let find = |part: &str| {
                let name = format!("GIT_{role}_{part}").to_uppercase();
                let set = |section| config.get(&*format!("{section}.{part}")).map(|&it| it.into());
                let fallback = || variable("EMAIL").filter(|_| part == "email");
                let value = variable(&name).or_else(|| set(role)).or_else(|| set("user"));
                let value = value.or_else(fallback).filter(|it: &String| !it.trim().is_empty());
                Some((name, value?))
            };
            if let (Some(name), Some(email)) = (find("name"), find("email")) {
                variables.extend([name, email]);
            }
        }
        Ok(Self(variables))
    }

    pub async fn commit(&self, git: &Git, tree: &str, parent: &str, text: &str) -> Result<String> {
        // Signing could wait all night for a passphrase.
        let mut command = git.command(&["commit-tree", "--no-gpg-sign", "-p", parent, tree]);
        for (name, value) in &self.0 {
            command = command.env(name, Path::new(value));
        }
        command.input(text).line().await
    }
}
