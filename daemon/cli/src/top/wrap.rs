//! Breaks a line into rows. Nothing is dropped, since it may be a command that awaits approval.

use textwrap::core::Fragment;
use textwrap::wrap_algorithms::wrap_first_fit;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Returns rows of at most `columns`, broken after spaces. A word that fits no row is split. Rows
/// after the first are indented under the line's bullet or margin.
pub fn wrap(line: &str, columns: usize) -> Vec<String> {
    let line = line.replace('\t', "    ");
    let hanging = if columns > 8 && has_margin(&line) { "  " } else { "" };
    let indent = line.len() - line.trim_start_matches(' ').len();
    let widest_word = columns.saturating_sub(indent.max(hanging.len()));
    let mut pieces = Vec::new();
    for word in line.split_inclusive(' ') {
        match Piece(word).width() <= widest_word as f64 {
            true => pieces.push(Piece(word)),
            false => pieces.extend(word.graphemes(true).map(Piece)),
        }
    }
    let widths = [columns, columns - hanging.len()].map(|width| width as f64);
    let margins = std::iter::once("").chain(std::iter::repeat(hanging));
    let rows = wrap_first_fit(&pieces, &widths).into_iter().zip(margins);
    rows.map(|(row, margin)| row.iter().fold(margin.to_owned(), |text, piece| text + piece.0))
        .collect()
}

fn has_margin(line: &str) -> bool {
    let mut chars = line.chars();
    chars.next().is_some_and(|c| !c.is_alphanumeric()) && chars.next() == Some(' ')
}

/// Text that stays on one row. Textwrap's own `Word` drops the spaces at a break, and measures
/// emoji narrower than ratatui draws them, which would hide the end of a row.
#[derive(Debug)]
struct Piece<'a>(&'a str);

impl Fragment for Piece<'_> {
    fn width(&self) -> f64 {
        self.0.graphemes(true).map(UnicodeWidthStr::width).sum::<usize>() as f64
    }

    fn whitespace_width(&self) -> f64 {
        0.0
    }

    fn penalty_width(&self) -> f64 {
        0.0
    }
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
