//! Follows shapes through statements and expressions.

use std::collections::BTreeSet;

use rhai::{ASTFlags, Engine, Expr, FlowControl, FnPtr, ImmutableString, Position, Stmt};

use super::program::{Function, Program};
use super::{Mistake, Shape, closest, suggest};

/// The script's own calls are followed this deep, which also ends recursion.
const MAX_DEPTH: usize = 12;
/// No variable can have this name.
const THIS: &str = "this";
/// What a string or a list has for fields.
const PROPERTIES: [&str; 5] = ["bytes", "chars", "is_empty", "len", "tag"];

pub struct Walker<'a> {
    pub engine: &'a Engine,
    pub program: &'a Program,
    pub mistakes: BTreeSet<Mistake>,
    /// The script's functions that it calls or names itself.
    pub called: BTreeSet<ImmutableString>,
    /// The result of each function for the arguments that it has been entered with.
    results: Vec<(ImmutableString, Vec<Shape>, Shape)>,
    frames: Vec<Frame>,
}

#[derive(Default)]
struct Frame {
    /// Innermost last.
    variables: Vec<(ImmutableString, Shape)>,
    /// What its `return`s give.
    returned: Option<Shape>,
    /// A test may call a hook only to see that it throws.
    is_test: bool,
}

impl<'a> Walker<'a> {
    pub fn new(engine: &'a Engine, program: &'a Program) -> Self {
        let (mistakes, called, results, frames) = Default::default();
        Self { engine, program, mistakes, called, results, frames }
    }

    pub fn report(&mut self, position: Position, message: String) {
        self.mistakes.insert(Mistake { position, message });
    }

    pub fn top_level(&mut self) {
        self.frames.push(Frame::default());
        self.block(&self.program.top_level, true);
        self.frames.pop();
    }

    /// Checks `function` for arguments of these shapes, and returns the shape of its result. One
    /// more argument than it has parameters is its `this`.
    pub fn enter(&mut self, function: &Function, arguments: Vec<Shape>) -> Shape {
        let known = self.results.iter().find(|it| it.0 == function.name && it.1 == arguments);
        if let Some((.., result)) = known {
            return result.clone();
        }
        if self.frames.len() >= MAX_DEPTH {
            return Shape::Unknown;
        }
        let index = self.results.len();
        self.results.push((function.name.clone(), arguments.clone(), Shape::Unknown));
        self.frames.push(Frame {
            variables: function
                .parameters
                .iter()
                .cloned()
                .chain([THIS.into()])
                .zip(arguments)
                .collect(),
            returned: None,
            is_test: function.is_test(),
        });
        let last = self.block(&function.body, true);
        let returned = self.frames.pop().and_then(|frame| frame.returned);
        self.results[index].2 = returned.into_iter().fold(last, Shape::or);
        self.results[index].2.clone()
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a function or the top level is being walked")
    }

    fn local(&mut self, name: &str) -> Option<&mut Shape> {
        self.frame().variables.iter_mut().rfind(|(known, _)| known == name).map(|(_, shape)| shape)
    }

    /// A block's value is its last statement's. `is_used` says whether anything takes it.
    fn block(&mut self, statements: &[Stmt], is_used: bool) -> Shape {
        let outer = self.frame().variables.len();
        let mut last = Shape::Unknown;
        for (number, statement) in (1..).zip(statements) {
            last = self.statement(statement, is_used && number == statements.len());
        }
        self.frame().variables.truncate(outer);
        last
    }

    fn statement(&mut self, statement: &Stmt, is_used: bool) -> Shape {
        match statement {
            Stmt::Block(block) => return self.block(block.statements(), is_used),
            Stmt::Expr(expr) => return self.result(expr, is_used),
            Stmt::FnCall(call, at) => {
                return self.result(&Expr::FnCall(call.clone(), *at), is_used);
            }
            Stmt::If(flow, _) => {
                self.value(&flow.expr);
                let then = self.block(flow.body.statements(), is_used);
                return match (then, self.block(flow.branch.statements(), is_used)) {
                    (nothing @ Shape::Nothing(_), other) | (other, nothing @ Shape::Nothing(_))
                        if other != Shape::Answer =>
                    {
                        nothing
                    }
                    (then, otherwise) => then.or(otherwise),
                };
            }
            Stmt::Switch(switch, at) => {
                let (subject, cases) = (self.value(&switch.0), &switch.1);
                self.check_cases(&subject, cases, *at);
                let arms = cases.expressions.iter().map(|arm| {
                    self.value(&arm.lhs);
                    self.result(&arm.rhs, is_used)
                });
                return arms.reduce(Shape::or).unwrap_or(Shape::Unknown);
            }
            Stmt::While(flow, _) | Stmt::Do(flow, ..) => {
                self.value(&flow.expr);
                self.block(flow.body.statements(), false);
            }
            Stmt::For(each, _) => {
                let (variable, counter, FlowControl { expr, body, .. }) = &**each;
                let item = (variable.name.clone(), self.value(expr).item());
                let counter = counter.iter().map(|it| (it.name.clone(), Shape::Unknown));
                self.block_with(counter.chain([item]), body.statements(), false);
            }
            Stmt::TryCatch(flow, _) => {
                self.block(flow.body.statements(), is_used);
                let error = variable_name(&flow.expr).map(|name| (name.clone(), Shape::Unknown));
                self.block_with(error, flow.branch.statements(), is_used);
            }
            Stmt::Var(variable, ..) => {
                let shape = self.value(&variable.1);
                self.frame().variables.push((variable.0.name.clone(), shape));
            }
            Stmt::Assignment(assignment) => self.assign(&assignment.1.lhs, &assignment.1.rhs),
            Stmt::Return(Some(expr), flags, _) => {
                let shape = self.value(expr);
                // With this flag the statement is a `throw`.
                if !flags.contains(ASTFlags::BREAK) {
                    let returned = &mut self.frame().returned;
                    *returned = Some(returned.take().into_iter().fold(shape, Shape::or));
                }
                return Shape::Never;
            }
            Stmt::BreakLoop(Some(expr), ..) => drop(self.value(expr)),
            _ => {}
        }
        Shape::Unknown
    }

    fn block_with(
        &mut self,
        variables: impl IntoIterator<Item = (ImmutableString, Shape)>,
        statements: &[Stmt],
        is_used: bool,
    ) {
        let outer = self.frame().variables.len();
        self.frame().variables.extend(variables);
        self.block(statements, is_used);
        self.frame().variables.truncate(outer);
    }

    fn assign(&mut self, target: &Expr, value: &Expr) {
        let shape = self.value(value);
        self.value(target);
        self.check_write(target);
        if let Some(known) = variable_name(target).and_then(|name| self.local(name)) {
            *known = known.clone().or(shape);
        }
    }

    /// Reports a change to `target` if it is, or is part of, a top-level variable.
    pub fn check_write(&mut self, target: &Expr) {
        let target = root_of(target);
        if let Some(name) = variable_name(target)
            && self.local(name).is_none()
            && self.program.globals.contains_key(name)
        {
            let cure = "a script keeps nothing between calls, so work it out from the inputs";
            self.report(target.position(), format!("this change to `{name}` is lost: {cure}"));
        }
    }

    /// Drops what is known of the variable that `target` is part of.
    pub fn forget(&mut self, target: &Expr) {
        if let Some(known) = variable_name(root_of(target)).and_then(|name| self.local(name)) {
            *known = Shape::Unknown;
        }
    }

    /// `expr`, or the value of the top-level variable that it names.
    pub fn resolved<'e>(&mut self, expr: &'e Expr) -> &'e Expr
    where
        'a: 'e,
    {
        let global = variable_name(expr).filter(|name| self.local(name).is_none());
        global.and_then(|name| self.program.globals.get(name)).unwrap_or(expr)
    }

    /// An expression that stands as a statement.
    fn result(&mut self, expr: &Expr, is_used: bool) -> Shape {
        if let Expr::Stmt(block) = expr {
            return self.block(block.statements(), is_used);
        }
        let shape = self.expr(expr);
        let cure = match &shape {
            _ if is_used || self.frame().is_test => return shape,
            Shape::Answer => "write `return` before it",
            Shape::List(item) if **item == Shape::Answer => {
                "a `return` in a closure leaves only that, so use a `for` loop"
            }
            _ => return shape,
        };
        self.report(expr.start_position(), format!("this answer is thrown away: {cure}"));
        shape
    }

    /// An expression whose value is taken.
    pub fn value(&mut self, expr: &Expr) -> Shape {
        let shape = self.expr(expr);
        self.taken(shape, expr.start_position())
    }

    fn taken(&mut self, shape: Shape, at: Position) -> Shape {
        let ((Shape::Nothing(method), _) | (_, Shape::Nothing(method))) = (&shape, &shape.item())
        else {
            return shape;
        };
        let cure = format!("call it by itself, as in `value.{method}(…);`, then use the value");
        self.report(
            at,
            format!("`{method}` changes its value in place and returns nothing: {cure}"),
        );
        Shape::Unknown
    }

    fn expr(&mut self, expr: &Expr) -> Shape {
        match expr {
            Expr::Variable(variable, _, at) => return self.variable(&variable.1, *at),
            Expr::FnCall(call, at) => return self.call(call, *at),
            Expr::Stmt(block) => return self.block(block.statements(), true),
            Expr::Dot(link, flags, _) | Expr::Index(link, flags, _) => {
                let receiver = self.value(&link.lhs);
                let is_index = matches!(expr, Expr::Index(..));
                return self.chain(receiver, &link.lhs, &link.rhs, is_index, *flags);
            }
            Expr::DynamicConstant(constant, _) => {
                if let Some(closure) = constant.read_lock::<FnPtr>() {
                    return self.closure(closure.fn_name(), Vec::new());
                }
            }
            Expr::Array(items, _) | Expr::InterpolatedString(items, _) => self.values(items),
            Expr::And(items, _) | Expr::Or(items, _) => self.values(items.iter()),
            Expr::Coalesce(items, _) => {
                return items.iter().fold(Shape::Never, |shape, item| shape.or(self.value(item)));
            }
            Expr::ThisPtr(_) => return self.local(THIS).map_or(Shape::Unknown, |it| it.clone()),
            Expr::Map(map, _) => self.values(map.0.iter().map(|(_, value)| value)),
            _ => {}
        }
        Shape::Unknown
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| drop(self.value(expr)));
    }

    fn variable(&mut self, name: &ImmutableString, at: Position) -> Shape {
        if let Some(shape) = self.local(name) {
            return shape.clone();
        }
        let Program { functions, globals, .. } = self.program;
        if functions.iter().any(|function| function.name == *name) {
            self.called.insert(name.clone());
        } else if !globals.contains_key(name) {
            let locals = self.frame().variables.iter().map(|(name, _)| name.as_str());
            let cure = match closest(name, locals.chain(globals.keys().map(|it| it.as_str()))) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "define it with `let`, or put text in quotes".into(),
            };
            self.report(at, format!("there is no variable `{name}`: {cure}"));
        }
        Shape::Unknown
    }

    /// Follows `rest`, which Rhai nests to the right: `a.b[c].d` is `a . (b [c . d])`.
    fn chain(
        &mut self,
        of: Shape,
        root: &Expr,
        rest: &Expr,
        is_index: bool,
        flags: ASTFlags,
    ) -> Shape {
        // With this flag an index ends the chain, so `rest` is all inside the brackets.
        let (step, more) = match rest {
            Expr::Dot(link, more, _) | Expr::Index(link, more, _)
                if !(is_index && flags.contains(ASTFlags::BREAK)) =>
            {
                (&link.lhs, Some((&link.rhs, *more)))
            }
            _ => (rest, None),
        };
        let shape = match step {
            Expr::StringConstant(name, at) if is_index => self.field(&of, name, *at),
            index if is_index => {
                self.value(index);
                of.item()
            }
            Expr::Property(property, at) => self.field(&of, &property.2, *at),
            Expr::MethodCall(call, at) => self.method(of, root, call, *at),
            _ => Shape::Unknown,
        };
        let Some((more, flags)) = more else { return shape };
        let shape = self.taken(shape, step.position());
        // What a method returns is a copy, so a change to it is no change to the root.
        let root = if matches!(step, Expr::MethodCall(..)) { step } else { root };
        self.chain(shape, root, more, matches!(rest, Expr::Index(..)), flags)
    }

    pub fn field(&mut self, of: &Shape, name: &str, at: Position) -> Shape {
        if matches!(of, Shape::Text | Shape::Word(_) | Shape::List(_))
            && !PROPERTIES.contains(&name)
        {
            let message = format!("a text or a list has no field `{name}`: its length is `len`");
            self.report(at, message);
        }
        let Shape::Record(record) = of else { return Shape::Unknown };
        if let Some(shape) = record.fields.get(name) {
            return shape.clone();
        }
        if !self.program.assigned_fields.contains(name) {
            let cure = suggest(name, record.fields.keys().map(String::as_str));
            self.report(at, format!("this input has no field `{name}`: {cure}"));
        }
        Shape::Unknown
    }
}

fn root_of(mut target: &Expr) -> &Expr {
    while let Expr::Dot(link, ..) | Expr::Index(link, ..) = target {
        target = &link.lhs;
    }
    target
}

fn variable_name(expr: &Expr) -> Option<&ImmutableString> {
    match expr {
        Expr::Variable(variable, ..) => Some(&variable.1),
        _ => None,
    }
}
