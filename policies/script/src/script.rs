//! Compiles a script and calls its functions. Every error starts with the file and the line.

use rhai::{AST, CallFnOptions, Dynamic, Engine, EvalAltResult, FnPtr, FuncArgs, Module};
use rhai::{ASTNode, OptimizationLevel, ParseError, Position, Scope, Stmt, Token};

use crate::error::{AnswerError, Error};
use crate::{explain, library, lint};

/// The functions that the daemon calls: name, parameters, and the policy kind that each implements.
const FUNCTIONS: [(&str, &[&str], Option<&str>); 10] = [
    ("order", &["queue", "ctx"], Some("ordering")),
    ("deliver", &["cohort", "ctx"], Some("delivery")),
    ("approve", &["request", "ctx"], Some("approval")),
    ("schedule", &["waiting", "running", "ctx"], Some("scheduling")),
    ("gate", &["change", "ctx"], Some("gate")),
    ("recover", &["failure", "ctx"], Some("recovery")),
    ("approve_tool", &["call", "ctx"], Some("tool-approval")),
    ("check_move", &["proposed", "moved", "ctx"], None),
    ("on_cancel", &["siblings", "ctx"], None),
    ("check", &["settings"], None),
];

/// With other parameters, a function of one of these names is the author's own. Scripts were
/// written before the last four had a meaning.
const FREE_NAMES: [&str; 5] = ["check", "schedule", "gate", "recover", "approve_tool"];

/// A plain endless loop reaches this limit before the sandbox's fuel runs out, so the error has a
/// line and the instance survives.
const MAX_OPERATIONS: u64 = 400_000;
const OPERATIONS_PER_ITEM: u64 = 4_000;
/// A test gets the budget of this many items, since it may make many calls.
const ITEMS_PER_TEST: usize = 900;

pub struct Script {
    engine: Engine,
    ast: AST,
    source: Source,
}

struct Source {
    name: String,
    text: String,
}

fn engine() -> Engine {
    let mut engine = Engine::new();
    engine.set_max_operations(MAX_OPERATIONS).set_max_call_levels(32).set_max_expr_depths(64, 64);
    engine.disable_symbol("eval");
    // Rhai reserves `call`, the natural name for `approve_tool`'s parameter. `f.call()` is found by
    // its name at run time, and so still works.
    #[allow(deprecated, reason = "Rhai marks what is unstable in this way")]
    engine.on_parse_token(|token, _, _| match token {
        Token::Reserved(word) if word.as_str() == "call" => Token::Identifier(word),
        other => other,
    });
    library::register(&mut engine);
    engine
}

impl Script {
    pub fn compile(name: String, source: String) -> Result<Self, Error> {
        // With one kind of line end, line numbers are right and no string holds a carriage return.
        let text = source.replace("\r\n", "\n").replace('\r', "\n");
        let source = Source { name, text };
        let engine = engine();
        let ast = engine.compile(&source.text).map_err(|error| source.parse_error(&error))?;
        let mut script = Self { engine, ast, source };
        script.check_parameters()?;
        script.define_constants()?;
        Ok(script)
    }

    fn check_parameters(&self) -> Result<(), Error> {
        let tests = self.tests();
        let known = FUNCTIONS.iter().map(|&(name, parameters, _)| (name, parameters));
        for (name, parameters) in known.chain(tests.iter().map(|name| (&**name, &[][..]))) {
            let mut overloads = self.ast.iter_functions().filter(|it| it.name == name);
            if self.defines_any(name)
                && !FREE_NAMES.contains(&name)
                && !overloads.any(|it| it.params.len() == parameters.len())
            {
                let message = format!("write it as `fn {name}({})`", parameters.join(", "));
                return Err(self.source.error_at(self.source.definition_of(name), &message));
            }
        }
        Ok(())
    }

    /// Runs the top level once. Rhai's functions can't see its variables, so they become globals.
    fn define_constants(&mut self) -> Result<(), Error> {
        let mut scope = Scope::new();
        let ran = self.engine.run_ast_with_scope(&mut scope, &self.ast);
        ran.map_err(|error| self.source.runtime_error(*error, Position::NONE))?;
        let mut constants = Module::new();
        for (name, _, mut value) in scope.iter() {
            let mut captures = false;
            value.deep_scan(|it| captures |= it.read_lock().is_some_and(|f| FnPtr::is_curried(&f)));
            if captures {
                let message = format!("`{name}` could keep state between calls: make it a `fn`");
                return Err(self.source.error_at(self.source.definition_of(name), &message));
            }
            constants.set_var(name, value);
        }
        self.let_closures_capture(&constants);
        self.engine.register_global_module(constants.into());
        Ok(())
    }

    /// A closure looks for what it captures among the local variables only. The resolver makes a
    /// value read-only, so it is used for no other name.
    fn let_closures_capture(&mut self, constants: &Module) {
        let mut captured = rhai::Map::new();
        self.ast.walk(&mut |path| {
            if let Some(ASTNode::Stmt(Stmt::Share(variables))) = path.last() {
                let names = variables.iter().map(|(variable, _)| variable.name.as_str());
                captured.extend(names.filter_map(|it| Some((it.into(), constants.get_var(it)?))));
            }
            true
        });
        if !captured.is_empty() {
            #[allow(deprecated, reason = "Rhai marks what is unstable in this way")]
            self.engine.on_var(move |name, _, context| {
                Ok(captured.get(name).filter(|_| !context.scope().contains(name)).cloned())
            });
        }
    }

    fn defines_any(&self, name: &str) -> bool {
        self.ast.iter_functions().any(|function| function.name == name)
    }

    /// Whether the script defines `name` with the parameters that the daemon passes.
    pub fn defines(&self, name: &str) -> bool {
        let mut known = FUNCTIONS.iter().filter(|(known, ..)| *known == name);
        known.any(|(_, parameters, _)| {
            self.ast
                .iter_functions()
                .any(|it| it.name == name && it.params.len() == parameters.len())
        })
    }

    pub fn kinds(&self) -> Vec<String> {
        let defined = FUNCTIONS.iter().filter(|(name, ..)| self.defines(name));
        defined.filter_map(|(.., kind)| kind.map(String::from)).collect()
    }

    /// The names of the tests, in source order.
    pub fn tests(&self) -> Vec<String> {
        let names = self.ast.iter_functions().map(|function| function.name);
        let mut tests: Vec<_> =
            names.filter(|name| name.starts_with("test_")).map(String::from).collect();
        tests.sort_by_cached_key(|name| (self.source.definition_of(name), name.clone()));
        tests.dedup();
        tests
    }

    /// The script's likely mistakes, in source order.
    pub fn warnings(&self) -> Vec<String> {
        // Another engine, because this one has the script's constants and optimises with them.
        let mut engine = engine();
        engine.set_optimization_level(OptimizationLevel::None);
        let Ok(ast) = engine.compile(&self.source.text) else { return Vec::new() };
        let hooks = FUNCTIONS.iter().map(|&(name, parameters, _)| (name, parameters));
        let mistakes = lint::lint(&engine, &ast, hooks, |name| self.source.definition_of(name));
        let message =
            |it: lint::Mistake| self.source.error_at(it.position, &it.message).to_string();
        mistakes.into_iter().map(message).collect()
    }

    pub fn run_test(&mut self, name: &str) -> Result<(), Error> {
        self.call(name, (), ITEMS_PER_TEST, crate::answers::parse_unit)
    }

    /// Calls a function, with a budget for `items` input items, and parses its answer with `read`.
    pub fn call<T>(
        &mut self,
        name: &str,
        arguments: impl FuncArgs,
        items: usize,
        read: impl FnOnce(Dynamic) -> Result<T, AnswerError>,
    ) -> Result<T, Error> {
        self.engine.set_max_operations(MAX_OPERATIONS + OPERATIONS_PER_ITEM * items as u64);
        let options = CallFnOptions::new().eval_ast(false);
        let answer: Dynamic = self
            .engine
            .call_fn_with_options(options, &mut Scope::new(), &self.ast, name, arguments)
            .map_err(|error| self.source.runtime_error(*error, self.source.definition_of(name)))?;
        read(answer.flatten()).map_err(|error| {
            self.source.error_at(self.source.definition_of(name), &format!("`{name}` {error}"))
        })
    }
}

impl Source {
    fn error_at(&self, position: Position, message: &str) -> Error {
        // An error at the end of the input has no position.
        let line = position.line().unwrap_or_else(|| self.text.lines().count().max(1));
        Error::Script { file: self.name.clone(), line, message: message.into() }
    }

    fn parse_error(&self, ParseError(cause, position): &ParseError) -> Error {
        let line = position.line().and_then(|line| self.text.lines().nth(line - 1));
        self.error_at(*position, &explain::parse_error(cause, line.unwrap_or_default()))
    }

    /// The line that defines `name`, which Rhai doesn't record.
    fn definition_of(&self, name: &str) -> Position {
        let defines = |line: &str| {
            let code = line.split("//").next().unwrap_or_default();
            let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
            words
                .windows(2)
                .any(|pair| matches!(pair[0], "fn" | "let" | "const") && pair[1] == name)
        };
        let line = self.text.lines().position(defines).map_or(1, |index| index + 1);
        Position::new(line.try_into().unwrap_or(u16::MAX), 1)
    }

    /// Reports the innermost error, at the innermost known position.
    fn runtime_error(&self, mut error: EvalAltResult, outer: Position) -> Error {
        let position = Some(error.take_position()).filter(|at| !at.is_none()).unwrap_or(outer);
        if let EvalAltResult::ErrorInFunctionCall(.., inner, _) = error {
            return self.runtime_error(*inner, position);
        }
        let message = explain::runtime_error(error);
        self.error_at(position, &message)
    }
}
