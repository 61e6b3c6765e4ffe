//! Tells a repeat of a command from another command under the same id.

use rouse_core::IdempotencyKey;
use serde_json::Value;

/// The key for a command with this `id` and `content`. Its digest does not depend on the order of
/// the fields, or on whether nulls are spelled out. Receipts store it, so it must never change.
pub fn idempotency_key(id: String, content: &Value) -> IdempotencyKey {
    let mut hasher = blake3::Hasher::new();
    hash(&mut hasher, content);
    IdempotencyKey { id, digest: hasher.finalize().to_hex()[..32].into() }
}

fn hash(hasher: &mut blake3::Hasher, value: &Value) {
    let mut write = |kind: u8, length: usize, bytes: &[u8]| {
        hasher.update(&[kind]).update(&(length as u64).to_le_bytes()).update(bytes);
    };
    match value {
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(_, value)| !value.is_null()).collect();
            fields.sort_unstable_by_key(|(name, _)| *name);
            write(b'{', fields.len(), b"");
            for (name, value) in fields {
                hasher.update(&(name.len() as u64).to_le_bytes()).update(name.as_bytes());
                hash(hasher, value);
            }
        }
        Value::Array(values) => {
            write(b'[', values.len(), b"");
            values.iter().for_each(|value| hash(hasher, value));
        }
        Value::String(text) => write(b'"', text.len(), text.as_bytes()),
        other => write(b'0', 0, other.to_string().as_bytes()),
    }
}
