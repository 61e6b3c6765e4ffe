//! Puts Rhai's commonest errors into plain words.

use rhai::{EvalAltResult, LexError, ParseErrorType};

/// Words of other languages that Rhai reserves, and what it has in their place.
const REPLACEMENTS: [(&str, &str); 11] = [
    ("async", "fn"),
    ("case", "switch"),
    ("match", "switch"),
    ("nil", "()"),
    ("null", "()"),
    ("var", "let"),
    ("void", "()"),
    ("thread", "thread_name"),
    ("===", "=="),
    ("!==", "!="),
    ("++", "+= 1"),
];

/// `line` is the text of the line that the error is on.
pub fn parse_error(error: &ParseErrorType, line: &str) -> String {
    let first = line.split_whitespace().next().unwrap_or_default();
    match error {
        _ if matches!(first, "def" | "function" | "func") => {
            format!("a function begins with `fn`, not `{first}`")
        }
        _ if first.starts_with('#') && !first.starts_with("#{") => {
            "a comment begins with `//`, not `#`".into()
        }
        ParseErrorType::BadInput(LexError::MalformedChar(_)) => {
            "text goes in double quotes: single quotes hold one character".into()
        }
        ParseErrorType::BadInput(LexError::UnterminatedString) => {
            "this text has no closing quote".into()
        }
        ParseErrorType::BadInput(LexError::MalformedEscapeSequence(sequence)) => {
            format!("`{sequence}` is no escape: in text, write a backslash as `\\\\`")
        }
        ParseErrorType::BadInput(LexError::UnexpectedInput(found))
            if found.contains(['“', '”', '‘', '’']) =>
        {
            format!("`{found}` is a curly quote: type `\"` in its place")
        }
        ParseErrorType::Reserved(word)
        | ParseErrorType::BadInput(LexError::ImproperSymbol(word, _)) => reserved(word, error),
        ParseErrorType::MissingToken(token, _) if token == ";" => {
            "a `;` is missing before this: each statement but the last ends with one".into()
        }
        ParseErrorType::MissingToken(token, purpose) => format!("a `{token}` is missing {purpose}"),
        ParseErrorType::UnexpectedEOF => "the script ends early: a `}` or `)` is missing".into(),
        other => other.to_string(),
    }
}

fn reserved(word: &str, error: &ParseErrorType) -> String {
    match REPLACEMENTS.iter().find(|(foreign, _)| *foreign == word) {
        Some((_, own)) => format!("Rhai has no `{word}`: use `{own}`"),
        None if matches!(error, ParseErrorType::Reserved(_)) => {
            format!("Rhai reserves `{word}`: choose another name")
        }
        None => error.to_string(),
    }
}

pub fn runtime_error(error: EvalAltResult) -> String {
    match error {
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => thrown.to_string(),
        EvalAltResult::ErrorTooManyOperations(_) => {
            "it ran out of fuel: check for an endless loop".into()
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            "its calls nest too deeply: check for a function that calls itself".into()
        }
        EvalAltResult::ErrorVariableNotFound(name, _) => {
            format!("there is no variable `{name}`: check its spelling, or define it with `let`")
        }
        EvalAltResult::ErrorFunctionNotFound(signature, _) => no_function(&signature),
        EvalAltResult::ErrorDotExpr(cause, _) if cause.contains("'()'") => {
            let field = cause.split('\'').nth(1).unwrap_or_default();
            format!("`.{field}` was asked of nothing: {NOTHING}")
        }
        EvalAltResult::ErrorMismatchDataType(wanted, found, _) => {
            format!("{} is needed here, not {}", type_name(&wanted), type_name(&found))
        }
        EvalAltResult::ErrorArrayBounds(length, index, _) => {
            format!("there is no item {index} in a list of {length}: check `.len()` first")
        }
        EvalAltResult::ErrorFor(_) => "`for` needs a list or a range to go through".into(),
        other => other.to_string(),
    }
}

const NOTHING: &str = "check for a misspelt field, or give a setting a default with `??`";

/// Rhai writes the signature as `name (type, type)`.
fn no_function(signature: &str) -> String {
    let (name, types) = signature.split_once(" (").unwrap_or((signature, ")"));
    let types = types.strip_suffix(')').unwrap_or(types);
    let types: Vec<&str> = types.split(", ").filter(|it| !it.is_empty()).collect();
    let cure = if types.contains(&"()") { NOTHING } else { "check its name and its arguments" };
    let given = match types.iter().map(|it| type_name(it)).collect::<Vec<_>>().join(" and ") {
        given if given.is_empty() => "no arguments".into(),
        given => given,
    };
    format!("there is no function `{name}` for {given}: {cure}")
}

fn type_name(rhai: &str) -> &str {
    match rhai {
        "()" => "nothing",
        "i64" | "f64" => "a number",
        "bool" => "true or false",
        "array" => "a list",
        "map" => "a map",
        "Fn" => "a function",
        _ if rhai.contains("str") || rhai.contains("String") => "text",
        _ => rhai,
    }
}
