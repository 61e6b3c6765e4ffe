//! Draws the lines of a diff. The script adds the syntax colours.

use std::ops::Range;

use maud::{Markup, html};

use super::patch::{self, Kind, Line};
use super::text::visible;

/// A whole diff that takes no comments, as in a request or a tool call.
pub fn plain(diff: &str) -> Markup {
    let files = patch::parse(diff);
    html! {
        div.inset {
            @for file in &files {
                @if files.len() > 1 { p.path { (visible(&file.path)) } }
                (lines(&file.path, &file.lines, false))
            }
        }
    }
}

pub fn lines(path: &str, lines: &[Line], takes_comments: bool) -> Markup {
    let changed = changed_parts(lines);
    let first = lines.iter().position(|line| line.kind != Kind::Remark);
    let rows = html! {
        @for (index, (line, changed)) in lines.iter().zip(changed).enumerate() {
            (row(line, changed, takes_comments.then_some(Some(index) == first)))
        }
    };
    let hash = blake3::hash(rows.0.as_bytes()).to_hex();
    html! {
        div.diff data-lang=[path.rsplit(['.', '/']).next()] data-hash=(&hash[..16])
            data-path=[takes_comments.then_some(path)] { (rows) }
    }
}

/// `is_tab_stop` is set if the line takes comments. The arrow keys reach the lines that Tab skips.
fn row(line: &Line, changed: Range<usize>, is_tab_stop: Option<bool>) -> Markup {
    let (class, sign, place) = match line.kind {
        Kind::Remark => return html! { div.remark { (visible(line.text)) } },
        Kind::Same => ("line", " ", format!("line {}", line.new)),
        Kind::Added => ("line added", "+", format!("line {}", line.new)),
        Kind::Removed => ("line removed", "−", format!("removed line {}", line.old)),
    };
    let numbers = html! {
        @for number in [line.old, line.new] { span data-n=[(number > 0).then_some(number)] {} }
    };
    html! {
        div class=(class) {
            @if let Some(is_tab_stop) = is_tab_stop {
                button.numbers type="button" data-place=(place) aria-label={ "Comment on " (place) }
                    tabindex=[(!is_tab_stop).then_some(-1)] { (numbers) }
            } @else { span.numbers { (numbers) } }
            span.sign { (sign) }
            code {
                (visible(&line.text[..changed.start]))
                @if !changed.is_empty() { mark { (visible(&line.text[changed.clone()])) } }
                (visible(&line.text[changed.end..]))
            }
        }
    }
}

/// For each line, the bytes in which it differs from its partner. Lines have partners where some
/// are replaced by as many.
fn changed_parts(lines: &[Line]) -> Vec<Range<usize>> {
    let mut parts = vec![0..0; lines.len()];
    let (mut start, mut before): (usize, &[Line]) = (0, &[]);
    for run in lines.chunk_by(|a, b| a.kind == b.kind) {
        if run[0].kind == Kind::Added
            && before.len() == run.len()
            && before[0].kind == Kind::Removed
        {
            for (index, (old, new)) in (start..).zip(before.iter().zip(run)) {
                [parts[index - run.len()], parts[index]] = difference(old.text, new.text);
            }
        }
        (start, before) = (start + run.len(), run);
    }
    parts
}

fn difference(old: &str, new: &str) -> [Range<usize>; 2] {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
    }
    let head = shared(old.chars().zip(new.chars()));
    // A mark begins and ends between words.
    let is_word = char::is_alphanumeric;
    let splits = [old, new].iter().any(|text| text[head..].starts_with(is_word));
    let head = if splits { old[..head].trim_end_matches(is_word).len() } else { head };
    let tail = shared(old[head..].chars().rev().zip(new[head..].chars().rev()));
    let splits = [old, new].iter().any(|text| text[..text.len() - tail].ends_with(is_word));
    let tail =
        if splits { old[old.len() - tail..].trim_start_matches(is_word).len() } else { tail };
    // Marking most of a line says nothing.
    let is_similar = (head + tail) * 3 >= old.len().max(new.len());
    [old, new].map(|text| if is_similar { head..text.len() - tail } else { 0..0 })
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_mix_of_a_diffs_lines_is_drawn() {
        const LINES: [&str; 9] = [
            "diff --git é",
            "--- é",
            "+++ é",
            "@@ -4294967295,2 +0,9 @@",
            "-aé é",
            "+aé éè é",
            "+",
            "é",
            "",
        ];
        for mix in 0..LINES.len().pow(4) {
            let line = |place| LINES[mix / LINES.len().pow(place) % LINES.len()];
            let diff = [0, 1, 2, 3].map(line).join("\n") + "\n@@\n+last";
            assert!(super::plain(&diff).into_string().contains("last"), "{diff}");
        }
    }

    #[test]
    fn whole_words_are_marked_in_lines_that_are_alike() {
        let html =
            super::plain("-let größe = 100;\n+let größe = 150;\n x\n-ab\n+cd\n").into_string();
        let marks = html.split("<mark>").skip(1).filter_map(|it| it.split('<').next());
        assert_eq!(Vec::from_iter(marks), ["100", "150"]);
        assert!(
            super::plain("-f(a, c)\n+f(a, b, c)").into_string().contains("a, <mark>b, </mark>c")
        );
    }
}
