//! Numbers, addresses and other people's text, in the form in which the page shows them.

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rouse_api::Usd;
pub use rouse_client::text::visible;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// One part of a path, or one value of a query.
pub fn encode(part: &str) -> String {
    utf8_percent_encode(part, RESERVED).to_string()
}

/// The address of a job or a thread on one of the screens.
pub fn address(screen: &str, id: &str) -> String {
    format!("/{screen}/{}", encode(id))
}

/// The start of `text`, and whether anything was cut.
pub fn clip(text: &str, bytes: usize) -> (&str, bool) {
    (&text[..text.floor_char_boundary(bytes)], text.len() > bytes)
}

/// One of the daemon's sentences, in which backticks mark code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in visible(text).split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (visible(text)) }
    }
}

/// A summary without its subject, for a place that shows the name already.
pub fn standing(name: &str, summary: &str) -> Markup {
    // The page has a link where the terminal needs a command.
    let summary = summary.replace(&format!(" `rouse diff {name}` shows its work."), "");
    match summary.strip_prefix(name).and_then(|rest| rest.strip_prefix(' ')) {
        Some(rest) => prose(&capitalized(rest.strip_prefix("is ").unwrap_or(rest))),
        None => prose(&summary),
    }
}

pub fn capitalized(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// The last part of a folder's path.
pub fn folder_name(path: &str) -> &str {
    path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path)
}

pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `950`, `12.4k` or `3.1M`.
pub fn compact(count: u64) -> String {
    match count {
        ..1_000 => count.to_string(),
        1_000..999_950 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

/// Money where it is known, and else tokens. A `+` says that some tokens have no price.
pub fn spend(cost: Option<Usd>, tokens: u64, unpriced_tokens: u64) -> Option<String> {
    match cost {
        Some(cost) => Some(format!("{cost}{}", if unpriced_tokens > 0 { "+" } else { "" })),
        None => (tokens > 0).then(|| format!("{} tokens", compact(tokens))),
    }
}

/// In the largest unit that fits.
pub fn duration(ms: u64) -> String {
    match ms / 1_000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3_600 => format!("{}m", seconds / 60),
        seconds @ 3_600..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_hide_or_reorder_text_are_spelled_out() {
        assert_eq!(
            visible("rm \u{202e}txt\r\x1b[2K\tok\n"),
            "rm ‹U+202E›txt‹U+000D›‹U+001B›[2K\tok\n"
        );
    }

    #[test]
    fn a_summary_loses_its_subject_and_stays_text() {
        let shown = |summary| standing("fix", summary).into_string();
        assert_eq!(shown("fix is held: `<b>`."), "Held: <code>&lt;b&gt;</code>.");
        assert_eq!(shown("fix-2 needs a ` mark"), "fix-2 needs a ` mark");
    }
}
