//! Breaks a line into rows. Nothing is dropped, since it may be a command that awaits approval.

use unicode_width::UnicodeWidthStr;

/// Rows of at most `columns`, broken after a space where there is one. All but the first hang
/// under the line's bullet or margin.
pub fn wrap(line: &str, columns: usize) -> Vec<String> {
    let line = line.replace('\t', "    ");
    let hanging = if columns > 8 && has_margin(&line) { "  " } else { "" };
    let (mut rows, mut rest, mut margin) = (Vec::new(), line.as_str(), "");
    loop {
        let (row, after) = rest.split_at(break_at(rest, columns - margin.len()));
        rows.push([margin, row].concat());
        if after.is_empty() {
            return rows;
        }
        (rest, margin) = (after, hanging);
    }
}

fn has_margin(line: &str) -> bool {
    let mut chars = line.chars();
    chars.next().is_some_and(|c| !c.is_alphanumeric()) && chars.next() == Some(' ')
}

/// How many bytes go in the first row: at least one character's, so that wrapping always ends.
fn break_at(text: &str, columns: usize) -> usize {
    let (mut used, mut after_space, mut in_words) = (0, None, false);
    let mut previous = 0;
    for (at, c) in text.char_indices() {
        // Measured with the character before, which a variation selector makes wider.
        let pair = &text[previous..at + c.len_utf8()];
        used += pair.width().saturating_sub(text[previous..at].width());
        if used > columns && at > 0 {
            // A word that would leave most of the row empty is split instead.
            return after_space.filter(|&end| end > at / 3).unwrap_or(at);
        }
        if c == ' ' && in_words {
            after_space = Some(at + 1);
        }
        in_words |= c != ' ';
        previous = at;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_break_between_words_and_hang_under_a_bullet() {
        assert_eq!(wrap("› one two three", 10), ["› one two ", "  three"]);
        assert_eq!(wrap("a 0123456789ab", 10), ["a 01234567", "89ab"]);
        assert_eq!(wrap("", 10), [""]);
    }

    #[test]
    fn any_line_fits_and_loses_nothing() {
        let pieces = ["a", "word", " ", "  ", "漢", "é", "e\u{301}", "❤\u{fe0f}", "; "];
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..5_000 {
            let pieces = (0..random.usize(..30)).map(|_| pieces[random.usize(..pieces.len())]);
            let line = format!("x{}", pieces.collect::<String>());
            let columns = random.usize(2..20);
            let rows = wrap(&line, columns);
            assert_eq!(rows.concat(), line);
            assert!(rows.iter().all(|row| row.width() <= columns), "{columns}: {rows:?}");
            assert_eq!(wrap(&line, 0).concat(), line);
        }
    }
}
