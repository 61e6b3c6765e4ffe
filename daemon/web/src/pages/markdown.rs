//! Agents' Markdown. HTML in it stays text, an image becomes a link, and a link goes only to the
//! web or to mail.

use maud::{Markup, PreEscaped, Render, html};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::text::visible;

/// Deeper tags are dropped, since a browser's parser rearranges very deep ones.
const MAX_DEPTH: usize = 32;

pub fn render(text: &str) -> Markup {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut out = String::from(r#"<div class="markdown">"#);
    let mut closers: Vec<&str> = Vec::new();
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Start(_) if closers.len() >= MAX_DEPTH => closers.push(""),
            Event::Start(tag) => {
                let closer = open(&tag, &closers, &mut out);
                closers.push(closer);
            }
            Event::End(_) => out += closers.pop().unwrap_or_default(),
            Event::Code(code) => html! { code { (visible(&code)) } }.render_to(&mut out),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                visible(&text).render_to(&mut out);
            }
            Event::SoftBreak | Event::HardBreak => out += "<br>",
            Event::Rule => out += "<hr>",
            Event::TaskListMarker(is_done) => out += if is_done { "☑ " } else { "☐ " },
            _ => {}
        }
    }
    PreEscaped(out + "</div>")
}

/// Writes the start of `tag`, and returns its end. `outer` has the ends of the tags around it.
fn open(tag: &Tag, outer: &[&str], out: &mut String) -> &'static str {
    const HEAD_END: &str = "</tr></thead>";
    let escaped = |text: &str| text.render().into_string();
    let (start, end): (&str, _) = match tag {
        Tag::Paragraph | Tag::HtmlBlock => ("<p>", "</p>"),
        // A message's headings are no part of the page's outline.
        Tag::Heading { .. } => (r#"<p class="title">"#, "</p>"),
        Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
        Tag::CodeBlock(kind) => {
            let language = match kind {
                CodeBlockKind::Fenced(info) => info.split([' ', ',']).next().unwrap_or_default(),
                CodeBlockKind::Indented => "",
            };
            (&format!(r#"<pre data-lang="{}"><code>"#, escaped(language)), "</code></pre>")
        }
        Tag::List(Some(first)) => (&format!(r#"<ol start="{first}">"#), "</ol>"),
        Tag::List(None) => ("<ul>", "</ul>"),
        Tag::Item => ("<li>", "</li>"),
        Tag::Table(_) => (r#"<div class="scroll" tabindex="0"><table>"#, "</table></div>"),
        Tag::TableHead => ("<thead><tr>", HEAD_END),
        Tag::TableRow => ("<tr>", "</tr>"),
        Tag::TableCell if outer.last() == Some(&HEAD_END) => ("<th>", "</th>"),
        Tag::TableCell => ("<td>", "</td>"),
        Tag::Emphasis => ("<em>", "</em>"),
        Tag::Strong => ("<strong>", "</strong>"),
        Tag::Strikethrough => ("<s>", "</s>"),
        Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }
            if is_safe(dest_url) && !outer.contains(&"</a>") =>
        {
            let url = escaped(dest_url);
            (&format!(r#"<a href="{url}" title="{url}" target="_blank" rel="noreferrer">"#), "</a>")
        }
        _ => ("", ""),
    };
    *out += start;
    end
}

fn is_safe(url: &str) -> bool {
    ["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme))
}

#[cfg(test)]
mod tests {
    fn inner(text: &str) -> String {
        let html = super::render(text).into_string();
        html[r#"<div class="markdown">"#.len()..html.len() - "</div>".len()].into()
    }

    #[test]
    fn nothing_in_a_message_runs_or_loads() {
        assert_eq!(inner("a <img src=x>"), "<p>a &lt;img src=x&gt;</p>");
        assert_eq!(inner("<script>1</script>"), "<p>&lt;script&gt;1&lt;/script&gt;</p>");
        for url in ["javascript:x", "JaVa&#83;cript:x", "data:text/html,x", "/jobs", "//host"] {
            assert_eq!(inner(&format!("[a]({url}) ![b]({url})")), "<p>a b</p>");
        }
        assert!(
            inner("![b](https://host/b.png)").starts_with(r#"<p><a href="https://host/b.png""#)
        );
        assert!(inner("```\"><b>\n```").starts_with(r#"<pre data-lang="&quot;&gt;&lt;b&gt;">"#));
    }

    #[test]
    fn deep_nesting_is_flattened() {
        let html = inner(&format!("{} deep", ">".repeat(5_000)));
        assert_eq!((html.matches("<blockquote>").count(), html.contains("deep")), (32, true));
    }
}
