//! Compiles a script and calls its functions. Every error starts with the file and the line.

use rhai::{AST, CallFnOptions, Dynamic, Engine, EvalAltResult, FnPtr, FuncArgs, Module};
use rhai::{Position, Scope};

use crate::library;

/// What the daemon calls: each function's name, its parameters, and the kind that it makes.
const FUNCTIONS: [(&str, &[&str], Option<&str>); 6] = [
    ("order", &["queue", "ctx"], Some("ordering")),
    ("deliver", &["cohort", "ctx"], Some("delivery")),
    ("approve", &["request", "ctx"], Some("approval")),
    ("check_move", &["proposed", "moved", "ctx"], None),
    ("on_cancel", &["siblings", "ctx"], None),
    ("check", &["settings"], None),
];

/// A plain endless loop meets this before the sandbox's fuel is gone, so the error has a place and
/// the instance survives.
const STEPS: u64 = 400_000;
const STEPS_AN_ITEM: u64 = 4_000;
/// A test may make many calls.
const ITEMS_A_TEST: usize = 900;

pub struct Script {
    engine: Engine,
    ast: AST,
    file: File,
}

struct File {
    name: String,
    source: String,
}

impl Script {
    pub fn compile(name: String, source: String) -> Result<Self, String> {
        // So that lines are counted alike, and no string holds a carriage return.
        let source =
            source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let file = File { name, source };
        let mut engine = Engine::new();
        engine.set_max_operations(STEPS).set_max_call_levels(32).set_max_expr_depths(64, 64);
        engine.disable_symbol("eval");
        library::register(&mut engine);
        let ast =
            engine.compile(&file.source).map_err(|error| file.at(error.1, &error.0.to_string()))?;
        let mut script = Self { engine, ast, file };
        script.check_parameters()?;
        script.define_constants()?;
        Ok(script)
    }

    fn check_parameters(&self) -> Result<(), String> {
        let tests = self.tests();
        let known = FUNCTIONS.iter().map(|&(name, parameters, _)| (name, parameters));
        for (name, parameters) in known.chain(tests.iter().map(|name| (&**name, &[][..]))) {
            let mut overloads = self.ast.iter_functions().filter(|it| it.name == name);
            // `check` is a likely name for a function of the author's own.
            if self.defines_any(name)
                && name != "check"
                && !overloads.any(|it| it.params.len() == parameters.len())
            {
                let wanted = format!("write it as `fn {name}({})`", parameters.join(", "));
                return Err(self.file.at(self.file.find(name), &wanted));
            }
        }
        Ok(())
    }

    /// Runs the top level once. Rhai's functions can't see its variables, so they become globals.
    fn define_constants(&mut self) -> Result<(), String> {
        let mut scope = Scope::new();
        let ran = self.engine.run_ast_with_scope(&mut scope, &self.ast);
        ran.map_err(|error| self.file.explain(*error, Position::NONE))?;
        let mut constants = Module::new();
        for (name, _, mut value) in scope.iter() {
            let mut captures = false;
            value.deep_scan(|it| captures |= it.read_lock().is_some_and(|f| FnPtr::is_curried(&f)));
            if captures {
                let fault = format!("`{name}` could keep state between calls: make it a `fn`");
                return Err(self.file.at(self.file.find(name), &fault));
            }
            constants.set_var(name, value);
        }
        self.engine.register_global_module(constants.into());
        Ok(())
    }

    fn defines_any(&self, name: &str) -> bool {
        self.ast.iter_functions().any(|function| function.name == name)
    }

    /// Whether it has one of the functions that the daemon calls.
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

    /// In the order in which they were written.
    pub fn tests(&self) -> Vec<String> {
        let names = self.ast.iter_functions().map(|function| function.name);
        let mut tests: Vec<_> =
            names.filter(|name| name.starts_with("test_")).map(String::from).collect();
        tests.sort_by_cached_key(|name| (self.file.find(name), name.clone()));
        tests.dedup();
        tests
    }

    pub fn run_test(&mut self, name: &str) -> Result<(), String> {
        self.call(name, (), ITEMS_A_TEST, crate::answers::nothing)
    }

    /// Calls a function on an input of so many `items`, and has `read` make sense of its answer.
    pub fn call<T>(
        &mut self,
        name: &str,
        arguments: impl FuncArgs,
        items: usize,
        read: impl FnOnce(Dynamic) -> Result<T, String>,
    ) -> Result<T, String> {
        self.engine.set_max_operations(STEPS + STEPS_AN_ITEM * items as u64);
        let options = CallFnOptions::new().eval_ast(false);
        let answer: Dynamic = self
            .engine
            .call_fn_with_options(options, &mut Scope::new(), &self.ast, name, arguments)
            .map_err(|error| self.file.explain(*error, self.file.find(name)))?;
        read(answer.flatten())
            .map_err(|fault| self.file.at(self.file.find(name), &format!("`{name}` {fault}")))
    }
}

impl File {
    fn at(&self, position: Position, message: &str) -> String {
        // An error at the end of the input has no position.
        let line = position.line().unwrap_or_else(|| self.source.lines().count().max(1));
        format!("{}:{line}: {message}", self.name)
    }

    /// The line that defines `name`, which Rhai doesn't tell.
    fn find(&self, name: &str) -> Position {
        let defines = |line: &str| {
            let code = line.split("//").next().unwrap_or_default();
            let words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
            let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
            words
                .windows(2)
                .any(|pair| matches!(pair[0], "fn" | "let" | "const") && pair[1] == name)
        };
        let line = self.source.lines().position(defines).map_or(1, |index| index + 1);
        Position::new(line.try_into().unwrap_or(u16::MAX), 1)
    }

    /// The innermost error, at the innermost place that is known.
    fn explain(&self, mut error: EvalAltResult, outer: Position) -> String {
        let position = Some(error.take_position()).filter(|at| !at.is_none()).unwrap_or(outer);
        let message = match error {
            EvalAltResult::ErrorInFunctionCall(.., inner, _) => {
                return self.explain(*inner, position);
            }
            EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => thrown.to_string(),
            EvalAltResult::ErrorTooManyOperations(_) => {
                "it ran out of fuel, as an endless loop does".into()
            }
            other => other.to_string(),
        };
        self.at(position, &message)
    }
}
