use serde_json::Value;

/// Reads an agent's JSON, in which any field may be missing or of another type in the next version.
///
/// ```
/// # use rouse_sdk::provider::Lenient;
/// let item = serde_json::json!({"id": "a", "tokens": 7});
/// assert_eq!((item["id"].text(), item["tokens"].count()), ("a", 7));
/// assert_eq!((item["title"].text(), item["changes"].list().len()), ("", 0));
/// ```
pub trait Lenient {
    /// The string, or an empty one.
    fn text(&self) -> &str;

    /// The array, or an empty one.
    fn list(&self) -> &[Value];

    /// The natural number, or 0.
    fn count(&self) -> u64;
}

impl Lenient for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }
}
