//! Charts in SVG. Their coordinates are percentages, so they fit any width and their text stays
//! the same size.

use maud::{Markup, html};

/// One value of a chart.
pub struct Datum {
    pub label: String,
    pub value: f64,
    /// The value in words.
    pub text: String,
}

/// A stretch of a timeline, as shares of its length.
pub struct Span {
    pub from: f64,
    pub to: f64,
    pub tone: &'static str,
    pub title: String,
}

fn percent(share: f64) -> String {
    format!("{:.2}%", if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) * 100.0 })
}

pub fn largest(data: &[Datum]) -> f64 {
    data.iter().map(|it| it.value).fold(0.0, f64::max)
}

pub fn columns(title: &str, data: &[Datum]) -> Markup {
    let (top, step) = (largest(data), 1.0 / data.len() as f64);
    let described =
        data.iter().filter(|it| it.value > 0.0).map(|it| format!("{}: {}", it.label, it.text));
    let peak = data.iter().rposition(|it| it.value >= top);
    html! {
        svg.columns role="img" aria-label={ (title) ". " (Vec::from_iter(described).join(", ")) } {
            @for (index, datum) in data.iter().enumerate() {
                @let (left, height) = (index as f64 * step, (0.72 * datum.value / top).max(0.012));
                rect.nil[datum.value <= 0.0] x=(percent(left + 0.15 * step)) width=(percent(0.7 * step))
                    y=(percent(0.85 - height)) height=(percent(height)) rx="3" {
                    title { (datum.label) ": " (datum.text) }
                }
                @if Some(index) == peak {
                    text.value x=(percent(left + 0.5 * step)) y=(percent(0.09)) { (datum.text) }
                }
                @if (data.len() - 1 - index).is_multiple_of(3) {
                    text x=(percent(left + 0.5 * step)) y="98%" { (datum.label) }
                }
            }
        }
    }
}

/// One labelled bar, which is `share` full.
pub fn bar(label: &str, text: Markup, share: f64, tone: &'static str) -> Markup {
    html! {
        div.bar {
            span.grow { (label) } span.muted { (text) }
            (track(&[Span { from: 0.0, to: share, tone, title: String::new() }]))
        }
    }
}

pub fn track(spans: &[Span]) -> Markup {
    html! {
        svg.track aria-hidden="true" {
            @for span in spans {
                @let width = (span.to - span.from).max(0.004);
                rect class=(span.tone) x=(percent(span.from.min(1.0 - width))) width=(percent(width)) height="100%" rx="3" {
                    @if !span.title.is_empty() { title { (span.title) } }
                }
            }
        }
    }
}
