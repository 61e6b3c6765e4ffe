//! The trait that each function of a policy implements.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// One function of a policy. A value of the type holds the arguments of one call.
///
/// The JSON of the arguments and of the answer is public: it is what `plugin.log` returns.
pub trait Hook: Clone + Serialize + DeserializeOwned {
    type Answer: Serialize + DeserializeOwned;

    /// Rejects an answer that has the right type but makes no sense for these arguments.
    fn check(&self, _answer: &Self::Answer) -> Result<(), InvalidAnswer> {
        Ok(())
    }

    /// The verdict to use when the policy fails.
    fn fallback(&self) -> Verdict<Self::Answer>;

    /// The size of the arguments, by which the host budgets fuel and memory.
    fn size(&self) -> InputSize;
}

/// A policy's answer, with its reason.
#[derive(Debug, Clone, PartialEq)]
pub struct Verdict<A> {
    pub answer: A,
    pub reason: String,
}

impl<A> Verdict<A> {
    pub fn new(answer: A, reason: impl Into<String>) -> Self {
        Self { answer, reason: reason.into() }
    }

    pub fn map<B>(self, convert: impl FnOnce(A) -> B) -> Verdict<B> {
        Verdict { answer: convert(self.answer), reason: self.reason }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct InputSize {
    /// List elements, such as queue entries or paths.
    pub items: usize,
    pub text_bytes: usize,
}

/// Why an answer was rejected, as a clause about the policy: "its order lacks run r1".
#[derive(Debug, Clone, PartialEq)]
pub struct InvalidAnswer(pub String);

impl fmt::Display for InvalidAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidAnswer {}
