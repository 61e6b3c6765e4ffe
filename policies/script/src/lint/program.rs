//! What a script defines, and what the engine gives it.

use std::collections::{BTreeMap, BTreeSet};

use rhai::{AST, ASTNode, Engine, Expr, ImmutableString, Stmt};

/// Functions that Rhai's evaluator has without registering them.
const KEYWORDS: [&str; 10] = [
    "Fn",
    "call",
    "contains",
    "curry",
    "debug",
    "is_def_fn",
    "is_def_var",
    "is_shared",
    "print",
    "type_of",
];

pub struct Function {
    pub name: ImmutableString,
    pub parameters: Vec<ImmutableString>,
    pub body: Vec<Stmt>,
}

impl Function {
    pub fn is_closure(&self) -> bool {
        self.name.starts_with("anon$")
    }

    pub fn is_test(&self) -> bool {
        self.name.starts_with("test_")
    }
}

pub struct Program {
    pub top_level: Vec<Stmt>,
    pub functions: Vec<Function>,
    /// The numbers of arguments that each of the engine's functions takes.
    pub library: BTreeMap<String, BTreeSet<usize>>,
    /// The top-level variables, which every function can read, with their first values.
    pub globals: BTreeMap<ImmutableString, Expr>,
    /// The keys of the maps that the script writes out.
    pub map_keys: BTreeSet<ImmutableString>,
    /// The fields that it assigns to, in any map.
    pub assigned_fields: BTreeSet<ImmutableString>,
}

impl Program {
    pub fn new(engine: &Engine, ast: &AST) -> Self {
        let top_level = ast.statements().to_vec();
        let global = |statement: &Stmt| match statement {
            Stmt::Var(variable, ..) => Some((variable.0.name.clone(), variable.1.clone())),
            _ => None,
        };
        let mut library = BTreeMap::<_, BTreeSet<_>>::new();
        let signature =
            |it: rhai::FuncInfo| Some((it.metadata.name.to_string(), it.metadata.num_params));
        for (name, arity) in engine.collect_fn_metadata(None, signature, true) {
            library.entry(name).or_default().insert(arity);
        }
        library.extend(KEYWORDS.map(|name| (name.into(), (0..=16).collect())));
        let functions = ast.iter_fn_def().map(|it| Function {
            name: it.name.clone(),
            parameters: it.params.to_vec(),
            body: body(ast, &it.name, it.params.len()),
        });
        let (map_keys, assigned_fields) = own_fields(ast);
        Self {
            globals: top_level.iter().filter_map(global).collect(),
            top_level,
            functions: functions.collect(),
            library,
            map_keys,
            assigned_fields,
        }
    }

    pub fn function(&self, name: &str, arity: usize) -> Option<&Function> {
        self.functions.iter().find(|it| it.name == name && it.parameters.len() == arity)
    }

    /// The numbers of arguments that functions of this name take, if there are any.
    pub fn arities(&self, name: &str) -> BTreeSet<usize> {
        let own = self.functions.iter().filter(|it| it.name == name).map(|it| it.parameters.len());
        own.chain(self.library.get(name).into_iter().flatten().copied()).collect()
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        let own = self.functions.iter().map(|it| it.name.as_str());
        own.chain(self.library.keys().map(String::as_str))
    }
}

/// Rhai gives out a function's statements only through a walk.
fn body(ast: &AST, name: &str, arity: usize) -> Vec<Stmt> {
    let mut body = Vec::new();
    let mut alone = ast.clone_functions_only();
    alone.retain_functions(|_, _, it, count| (it, count) == (name, arity));
    alone.walk(&mut |path| {
        if let [ASTNode::Stmt(statement)] = path {
            body.push((*statement).clone());
        }
        true
    });
    body
}

fn own_fields(ast: &AST) -> (BTreeSet<ImmutableString>, BTreeSet<ImmutableString>) {
    let (mut keys, mut fields) = (BTreeSet::new(), BTreeSet::new());
    ast.walk(&mut |path| {
        match path.last() {
            Some(ASTNode::Expr(Expr::Map(map, _))) => {
                keys.extend(map.0.iter().map(|(key, _)| key.name.clone()));
            }
            Some(ASTNode::Stmt(Stmt::Assignment(assignment)))
                if !assignment.0.is_op_assignment() =>
            {
                let mut target = &assignment.1.lhs;
                while let Expr::Dot(link, ..) | Expr::Index(link, ..) = target {
                    target = &link.rhs;
                }
                match target {
                    Expr::Property(property, _) => fields.insert(property.2.clone()),
                    Expr::StringConstant(key, _) => fields.insert(key.clone()),
                    _ => false,
                };
            }
            _ => {}
        }
        true
    });
    (keys, fields)
}
