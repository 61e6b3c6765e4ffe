//! Parses a count with a unit.

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("give a number such as 20000, 500k or 1.5M")]
pub struct ParseCountError;

/// Parses `20000`, `500k` or `1.5M`.
pub fn count(word: &str) -> Result<u64, ParseCountError> {
    let (number, places) = match word.char_indices().last() {
        Some((at, 'k' | 'K')) => (&word[..at], 3),
        Some((at, 'm' | 'M')) => (&word[..at], 6),
        Some((at, 'g' | 'G')) => (&word[..at], 9),
        _ => (word, 0),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{whole}{fraction:0<places$}");
    let is_valid = !whole.is_empty()
        && fraction.len() <= places
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    let count = digits.parse().ok().filter(|_| is_valid);
    count.ok_or(ParseCountError)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_take_a_unit() {
        assert_eq!(["0", "500k", "1.5M"].map(count), [Ok(0), Ok(500_000), Ok(1_500_000)]);
        for bad in ["", "k", "1.5", "1.2345k", "-1", "+1", "1e3", "99999999999G", "5 k"] {
            assert!(count(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn any_word_is_refused_or_counts_for_what_it_says() {
        let pieces = ["0", "1", "25", "999", ".", "k", "M", "G", "-", "+", "é", " "];
        let mut random = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let length = random.usize(..5);
            let word: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let Ok(count) = count(&word) else { continue };
            let float = word.replace('k', "e3").replace('M', "e6").replace('G', "e9");
            assert_eq!(float.parse(), Ok(count as f64), "{word}");
            accepted += 1;
        }
        assert!(accepted > 1_000);
    }
}
