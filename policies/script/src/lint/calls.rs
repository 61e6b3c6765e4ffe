//! Checks calls of functions, methods and operators.

use rhai::{ASTNode, Expr, FnCallExpr, Position, Stmt, SwitchCasesCollection};

use super::walk::Walker;
use super::{Shape, closest, is_answer, suggest};

/// Rhai's methods that change their receiver and return nothing.
const IN_PLACE: &str = "append chop clear crop dedup fill_with for_each insert make_lower \
    make_upper mixin order order_by order_desc pad push replace reverse set sort sort_by sort_desc \
    splice trim truncate";
/// Those that change it and return what they took out.
const REMOVING: &str = "drain pop remove retain shift";
/// The methods of a list that return a list of the same items, and those that return one item.
const SUBLIST: &str = "drain extract filter retain split";
const ITEM: &str = "find get pop remove shift";
/// The methods of a list whose closure takes two items.
const COMPARING: &str = "dedup order order_by sort sort_by";

fn is_in(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry == name)
}

impl Walker<'_> {
    pub fn call(&mut self, call: &FnCallExpr, at: Position) -> Shape {
        // Rhai writes a closure that captures variables as `curry(function, variables...)`.
        if let ("curry", [Expr::DynamicConstant(function, _), captured @ ..]) =
            (&*call.name, &call.args[..])
            && let Some(function) = function.read_lock::<rhai::FnPtr>()
        {
            let captured = captured.iter().map(|variable| self.value(variable)).collect();
            return self.closure(function.fn_name(), captured);
        }
        let arguments: Vec<Shape> = call.args.iter().map(|it| self.value(it)).collect();
        match (&*call.name, &arguments[..], &call.args[..]) {
            ("==" | "!=", [left, right], [left_expr, right_expr]) => {
                self.check_word(left, right_expr);
                self.check_word(right, left_expr);
            }
            ("contains", [of @ Shape::Record(_), _], [_, Expr::StringConstant(name, at)]) => {
                self.field(of, name, *at);
            }
            ("contains", [_, item], [list, _]) => self.check_words(item, list),
            ("Fn", _, [Expr::StringConstant(name, at)]) => {
                self.called.insert(name.clone());
                if self.program.arities(name).is_empty() {
                    self.is_defined(name, 0, *at);
                }
            }
            (name, [first, ..], [target, ..])
                if self.program.function(name, arguments.len()).is_none() =>
            {
                self.see_change(name, first, target);
            }
            _ => {}
        }
        if call.name.starts_with(char::is_alphabetic) || call.name.starts_with('_') {
            self.apply(call, arguments, at)
        } else {
            Shape::Unknown
        }
    }

    /// `root` is the expression that the chain of fields before the method begins with.
    pub fn method(
        &mut self,
        receiver: Shape,
        root: &Expr,
        call: &FnCallExpr,
        at: Position,
    ) -> Shape {
        let arguments: Vec<Shape> = call.args.iter().map(|it| self.value(it)).collect();
        // A method of the script's own takes its receiver as `this`.
        if let Some(function) = self.program.function(&call.name, arguments.len()) {
            self.called.insert(call.name.clone());
            return self.enter(function, [arguments, vec![receiver]].concat());
        }
        // A map's field can hold a function.
        let fields = [&self.program.map_keys, &self.program.assigned_fields];
        if fields.iter().any(|it| it.contains(&call.name))
            && self.program.arities(&call.name).is_empty()
        {
            return Shape::Unknown;
        }
        if let ("contains", [item]) = (&*call.name, &arguments[..]) {
            self.check_words(item, root);
        }
        if let (Shape::Record(_), "get" | "contains", [Expr::StringConstant(name, at)]) =
            (&receiver, &*call.name, &call.args[..])
        {
            let field = self.field(&receiver, name, *at);
            return if call.name == "get" { field } else { Shape::Unknown };
        }
        self.see_change(&call.name, &receiver, root);
        self.apply(call, [vec![receiver], arguments].concat(), at)
    }

    /// Follows a call of one of Rhai's methods, if it is one that changes its `receiver`.
    fn see_change(&mut self, method: &str, receiver: &Shape, target: &Expr) {
        if is_in(IN_PLACE, method) || is_in(REMOVING, method) {
            self.check_write(target);
            if matches!(receiver, Shape::Record(_) | Shape::Word(_)) {
                self.forget(target);
            }
        }
    }

    /// Checks a closure's body once, in case it is never called with arguments of a known shape.
    pub fn closure(&mut self, name: &str, captured: Vec<Shape>) -> Shape {
        self.called.insert(name.into());
        self.call_closure(name, &captured, &[], Shape::Unknown);
        Shape::Closure(name.into(), captured)
    }

    fn call_closure(
        &mut self,
        name: &str,
        captured: &[Shape],
        arguments: &[Shape],
        this: Shape,
    ) -> Shape {
        let Some(function) = self.program.functions.iter().find(|it| it.name == name) else {
            return Shape::Unknown;
        };
        let mut shapes = [captured, arguments].concat();
        shapes.resize(function.parameters.len(), Shape::Unknown);
        shapes.push(this);
        self.enter(function, shapes)
    }

    fn apply(&mut self, call: &FnCallExpr, arguments: Vec<Shape>, at: Position) -> Shape {
        let name = call.name.as_str();
        if let Some(function) = self.program.function(name, arguments.len()) {
            self.called.insert(call.name.clone());
            return self.enter(function, arguments);
        }
        if !self.is_defined(name, arguments.len(), at) {
            return Shape::Unknown;
        }
        let result = match &arguments[..] {
            [Shape::Closure(closure, captured), rest @ ..] if name == "call" => {
                return self.call_closure(closure, captured, rest, Shape::Unknown);
            }
            [list @ Shape::List(_), Shape::Closure(closure, captured), ..] => {
                let given = match name {
                    "reduce" | "reduce_rev" => vec![Shape::Unknown, list.item()],
                    _ if is_in(COMPARING, name) => vec![list.item(), list.item()],
                    // Its closure gets the item as `this`.
                    "for_each" => Vec::new(),
                    _ => vec![list.item()],
                };
                self.call_closure(closure, captured, &given, list.item())
            }
            _ => Shape::Unknown,
        };
        match arguments.first() {
            _ if is_answer(name) => Shape::Answer,
            // Its closure's answers go nowhere, like those of a `map` whose result is not used.
            _ if name == "for_each" && result == Shape::Answer => Shape::List(result.into()),
            Some(Shape::Text) if name == "remove" => Shape::Nothing(call.name.clone()),
            Some(Shape::Text) if name == "split" => Shape::List(Shape::Text.into()),
            _ if is_in(IN_PLACE, name) => Shape::Nothing(call.name.clone()),
            Some(Shape::List(_)) if name == "map" => Shape::List(result.into()),
            Some(list @ Shape::List(_)) if is_in(SUBLIST, name) => list.clone(),
            Some(list) if is_in(ITEM, name) => list.item(),
            _ => Shape::Unknown,
        }
    }

    fn is_defined(&mut self, name: &str, arity: usize, at: Position) -> bool {
        let arities = self.program.arities(name);
        if arities.contains(&arity) {
            return true;
        }
        let message = if arities.is_empty() {
            let cure = match closest(name, self.program.function_names()) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "define it with `fn`".into(),
            };
            format!("there is no function `{name}`: {cure}")
        } else {
            let counts: Vec<String> = arities.iter().map(usize::to_string).collect();
            format!("`{name}` takes {} argument(s), not {arity}", counts.join(" or "))
        };
        self.report(at, message);
        false
    }

    /// Reports a comparison of `value` with a text that it never is.
    fn check_word(&mut self, value: &Shape, other: &Expr) {
        let Expr::StringConstant(text, at) = self.resolved(other) else { return };
        let cure = match value {
            Shape::Word(words) if !words.contains(&text.as_str()) => {
                suggest(text, words.iter().copied())
            }
            Shape::List(_) => "it is a list, so use `in`".into(),
            _ => return,
        };
        self.report(*at, format!("this is never {:?}: {cure}", text.as_str()));
    }

    fn check_words(&mut self, value: &Shape, list: &Expr) {
        if let Expr::Array(items, _) = self.resolved(list) {
            items.iter().for_each(|item| self.check_word(value, item));
        }
    }

    /// Rhai keeps only the hashes of a switch's cases, so they are compared with those of a switch
    /// on every right word.
    pub fn check_cases(&mut self, subject: &Shape, given: &SwitchCasesCollection, at: Position) {
        let Shape::Word(words) = subject else { return };
        let arms: Vec<String> = words.iter().map(|word| format!("{word:?} => 1")).collect();
        let Ok(right) = self.engine.compile(format!("switch word {{ {} }}", arms.join(", ")))
        else {
            return;
        };
        let mut is_right = true;
        right.walk(&mut |path| {
            if let Some(ASTNode::Stmt(Stmt::Switch(right, _))) = path.last() {
                is_right = given.cases.keys().all(|hash| right.1.cases.contains_key(hash));
            }
            true
        });
        if !is_right {
            self.report(
                at,
                format!("a case of this switch never matches: use {}", words.join(", ")),
            );
        }
    }
}
