//! Text that a person must see as it is, before allowing anything.

use std::borrow::Cow;

/// Spells out the characters that could hide or reorder a part of a command, a path or code.
pub fn visible(text: &str) -> Cow<'_, str> {
    let hides = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
    };
    if !text.contains(hides) {
        return text.into();
    }
    let spell = |c| if hides(c) { format!("‹U+{:04X}›", c as u32) } else { c.into() };
    text.chars().map(spell).collect()
}
