//! Copies a parsed template, notes what it reads, and puts in two functions of ours:
//!
//! - [`BOUND`] around whatever can make a list or a mapping;
//! - [`TEXT`] around whatever MiniJinja would otherwise turn into text in its own way.
//!
//! The copy keeps each part's place in the source, so errors point at what the author wrote.

use std::collections::HashSet;

use minijinja::machinery::ast::{self, BinOpKind, CallArg, Expr, Spanned, Stmt, UnaryOpKind};
use minijinja::{Error, ErrorKind};

use super::environment::STRICT;
use super::reads::Reads;

/// No template can spell these names, so none can shadow them.
pub const BOUND: &str = "<bound>";
pub const TEXT: &str = "<text>";

/// The filters that take any value as text, and give text.
const TEXT_FILTERS: [&str; 10] =
    ["capitalize", "e", "escape", "indent", "lower", "replace", "safe", "title", "trim", "upper"];

pub struct Rewriter<'s> {
    reads: Reads,
    /// The names that the template gives itself, innermost scope last.
    scopes: Vec<HashSet<&'s str>>,
    /// A namespace can change after it is measured, and so could come to hold itself. It is copied wherever it is
    /// used as a whole, and any name may hold one.
    has_namespace: bool,
}

impl<'s> Rewriter<'s> {
    pub fn new(has_namespace: bool) -> Self {
        Self { reads: Reads::default(), scopes: vec![HashSet::new()], has_namespace }
    }

    pub fn into_reads(self) -> Reads {
        self.reads
    }

    pub fn statement(&mut self, statement: &Stmt<'s>) -> Result<Stmt<'s>, Error> {
        Ok(match statement {
            Stmt::Template(it) => {
                Stmt::Template(like(it, ast::Template { children: self.body(&["self"], &it.children)? }))
            }
            Stmt::EmitRaw(it) => Stmt::EmitRaw(like(it, ast::EmitRaw { raw: it.raw })),
            Stmt::EmitExpr(it) => Stmt::EmitExpr(like(it, ast::EmitExpr { expr: self.expression(&it.expr) })),
            Stmt::ForLoop(it) => Stmt::ForLoop(like(it, self.for_loop(it)?)),
            Stmt::IfCond(it) => {
                let expr = self.expression(&it.expr);
                let true_body = self.body(&[], &it.true_body)?;
                Stmt::IfCond(like(it, ast::IfCond { expr, true_body, false_body: self.body(&[], &it.false_body)? }))
            }
            Stmt::WithBlock(it) => Stmt::WithBlock(like(it, self.with_block(it)?)),
            Stmt::Set(it) => {
                let expr = self.assigned(&it.target, &it.expr);
                Stmt::Set(like(it, ast::Set { target: self.target(&it.target), expr }))
            }
            Stmt::SetBlock(it) => {
                let body = self.body(&[], &it.body)?;
                let filter = self.optional(&it.filter);
                Stmt::SetBlock(like(it, ast::SetBlock { target: self.target(&it.target), filter, body }))
            }
            Stmt::AutoEscape(it) => {
                let enabled = self.expression(&it.enabled);
                Stmt::AutoEscape(like(it, ast::AutoEscape { enabled, body: self.body(&[], &it.body)? }))
            }
            Stmt::FilterBlock(it) => {
                let filter = self.expression(&it.filter);
                let body = self.body(&[], &it.body)?;
                Stmt::FilterBlock(like(it, ast::FilterBlock { filter, filter_span: it.filter_span, body }))
            }
            Stmt::Block(it) => {
                let body = self.body(&["super"], &it.body)?;
                Stmt::Block(like(it, ast::Block { name: it.name, required: it.required, body }))
            }
            Stmt::Macro(it) => Stmt::Macro(self.macro_of(it)?),
            Stmt::CallBlock(it) => {
                let call = self.call(&it.call);
                let macro_decl = self.macro_of(&it.macro_decl)?;
                Stmt::CallBlock(like(it, ast::CallBlock { call, call_expr_span: it.call_expr_span, macro_decl }))
            }
            Stmt::Do(it) => Stmt::Do(like(it, ast::Do { call: self.call(&it.call) })),
            Stmt::Import(_) | Stmt::FromImport(_) | Stmt::Extends(_) | Stmt::Include(_) => {
                return Err(Error::new(ErrorKind::SyntaxError, "a template cannot include, import or extend another"));
            }
        })
    }

    /// Statements in a scope of their own, which begins with `names`.
    fn body(&mut self, names: &[&'s str], statements: &[Stmt<'s>]) -> Result<Vec<Stmt<'s>>, Error> {
        self.scopes.push(names.iter().copied().collect());
        let body = statements.iter().map(|statement| self.statement(statement)).collect();
        self.scopes.pop();
        body
    }

    fn for_loop(&mut self, it: &ast::ForLoop<'s>) -> Result<ast::ForLoop<'s>, Error> {
        let iter = self.expression(&it.iter);
        self.scopes.push(["loop"].into());
        let target = self.target(&it.target);
        let filter_expr = self.optional(&it.filter_expr);
        let body = self.body(&[], &it.body)?;
        self.scopes.pop();
        let else_body = self.body(&[], &it.else_body)?;
        Ok(ast::ForLoop { target, iter, filter_expr, recursive: it.recursive, body, else_body })
    }

    fn with_block(&mut self, it: &ast::WithBlock<'s>) -> Result<ast::WithBlock<'s>, Error> {
        self.scopes.push(HashSet::new());
        let mut assignments = Vec::new();
        for (target, value) in &it.assignments {
            let value = self.assigned(target, value);
            assignments.push((self.target(target), value));
        }
        let body = self.body(&[], &it.body)?;
        self.scopes.pop();
        Ok(ast::WithBlock { assignments, body })
    }

    fn macro_of(&mut self, it: &Spanned<ast::Macro<'s>>) -> Result<Spanned<ast::Macro<'s>>, Error> {
        self.declare(it.name);
        self.scopes.push(["caller"].into());
        let args = it.args.iter().map(|argument| self.target(argument)).collect();
        let defaults = self.all(&it.defaults);
        let body = self.body(&[], &it.body)?;
        self.scopes.pop();
        Ok(like(it, ast::Macro { name: it.name, args, defaults, body }))
    }

    fn declare(&mut self, name: &'s str) {
        self.scopes.last_mut().expect("the outermost scope stays").insert(name);
    }

    /// What is assigned to.
    fn target(&mut self, target: &Expr<'s>) -> Expr<'s> {
        match target {
            Expr::Var(it) => {
                self.declare(it.id);
                variable(it)
            }
            Expr::List(it) => {
                Expr::List(like(it, ast::List { items: it.items.iter().map(|item| self.target(item)).collect() }))
            }
            attribute => self.looked_into(attribute, Vec::new()),
        }
    }

    /// A new namespace that gets a name is the one thing that is not copied.
    fn assigned(&mut self, target: &Expr<'s>, value: &Expr<'s>) -> Expr<'s> {
        match (target, value) {
            (Expr::Var(_), Expr::Call(call)) if matches!(&call.expr, Expr::Var(it) if it.id == "namespace") => {
                Expr::Call(self.call(call))
            }
            _ => self.expression(value),
        }
    }

    pub fn expression(&mut self, expression: &Expr<'s>) -> Expr<'s> {
        match expression {
            Expr::Const(it) => Expr::Const(like(it, ast::Const { value: it.value.clone() })),
            Expr::Var(_) if self.has_namespace => wrap(BOUND, self.looked_into(expression, Vec::new())),
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => self.looked_into(expression, Vec::new()),
            Expr::Slice(it) => wrap(BOUND, self.slice(it)),
            Expr::UnaryOp(it) => {
                let op = if matches!(it.op, UnaryOpKind::Not) { UnaryOpKind::Not } else { UnaryOpKind::Neg };
                Expr::UnaryOp(like(it, ast::UnaryOp { op, expr: self.expression(&it.expr) }))
            }
            Expr::BinOp(it) => self.binary(it),
            Expr::Compare(it) => self.comparison(it),
            Expr::IfExpr(it) => self.conditional(it),
            Expr::Filter(it) => self.filter(it),
            Expr::Test(it) => self.test(it),
            Expr::Call(it) => wrap(BOUND, Expr::Call(self.call(it))),
            Expr::List(it) => wrap(BOUND, Expr::List(like(it, ast::List { items: self.all(&it.items) }))),
            Expr::Tuple(it) => wrap(BOUND, Expr::Tuple(like(it, ast::Tuple { items: self.all(&it.items) }))),
            Expr::Map(it) => {
                wrap(BOUND, Expr::Map(like(it, ast::Map { keys: self.all(&it.keys), values: self.all(&it.values) })))
            }
        }
    }

    fn all(&mut self, expressions: &[Expr<'s>]) -> Vec<Expr<'s>> {
        expressions.iter().map(|expression| self.expression(expression)).collect()
    }

    fn optional(&mut self, expression: &Option<Expr<'s>>) -> Option<Expr<'s>> {
        expression.as_ref().map(|expression| self.expression(expression))
    }

    /// A value of which only a part is used. `path` leads to that part, last attribute first.
    fn looked_into(&mut self, expression: &Expr<'s>, mut path: Vec<String>) -> Expr<'s> {
        match expression {
            Expr::Var(it) => {
                if !self.scopes.iter().any(|scope| scope.contains(it.id)) {
                    path.push(it.id.into());
                    path.reverse();
                    self.reads.names.insert(path.join("."));
                }
                variable(it)
            }
            Expr::GetAttr(it) => {
                path.push(it.name.into());
                Expr::GetAttr(like(it, ast::GetAttr { expr: self.looked_into(&it.expr, path), name: it.name }))
            }
            Expr::GetItem(it) => {
                match step_or_secret(it) {
                    Some(name) => path.push(name.into()),
                    None => path.clear(),
                }
                let expr = self.looked_into(&it.expr, path);
                Expr::GetItem(like(it, ast::GetItem { expr, subscript_expr: self.expression(&it.subscript_expr) }))
            }
            other => self.expression(other),
        }
    }

    fn slice(&mut self, it: &Spanned<ast::Slice<'s>>) -> Expr<'s> {
        let [start, stop, step] = [&it.start, &it.stop, &it.step].map(|bound| self.optional(bound));
        Expr::Slice(like(it, ast::Slice { expr: self.expression(&it.expr), start, stop, step }))
    }

    fn binary(&mut self, it: &Spanned<ast::BinOp<'s>>) -> Expr<'s> {
        let left = self.expression(&it.left);
        let right = self.expression(&it.right);
        let operation = |left, right| Expr::BinOp(like(it, ast::BinOp { op: it.op, left, right }));
        match it.op {
            BinOpKind::Concat => operation(as_text(left), as_text(right)),
            BinOpKind::Add | BinOpKind::Mul => wrap(BOUND, operation(left, right)),
            _ => operation(left, right),
        }
    }

    fn comparison(&mut self, it: &Spanned<ast::Compare<'s>>) -> Expr<'s> {
        let ops = it.ops.iter().map(|next| ast::CompareOp { op: next.op, expr: self.expression(&next.expr) }).collect();
        Expr::Compare(like(it, ast::Compare { expr: self.expression(&it.expr), ops }))
    }

    fn conditional(&mut self, it: &Spanned<ast::IfExpr<'s>>) -> Expr<'s> {
        let test_expr = self.expression(&it.test_expr);
        let true_expr = self.expression(&it.true_expr);
        Expr::IfExpr(like(it, ast::IfExpr { test_expr, true_expr, false_expr: self.optional(&it.false_expr) }))
    }

    fn filter(&mut self, it: &Spanned<ast::Filter<'s>>) -> Expr<'s> {
        self.reads.filters.insert(it.name.into());
        let mut expr = self.optional(&it.expr);
        let mut args = self.arguments(&it.args);
        let is_of_text = TEXT_FILTERS.contains(&it.name);
        if is_of_text {
            expr = expr.map(as_text);
        }
        if it.name == "replace" {
            // Its third argument is a count.
            let text_first = |(place, argument)| match argument {
                CallArg::Pos(value) if place < 2 => CallArg::Pos(as_text(value)),
                other => other,
            };
            args = args.into_iter().enumerate().map(text_first).collect();
        }
        let filter = Expr::Filter(like(it, ast::Filter { name: it.name, expr, args }));
        if is_of_text { filter } else { wrap(BOUND, filter) }
    }

    fn test(&mut self, it: &Spanned<ast::Test<'s>>) -> Expr<'s> {
        self.reads.tests.insert(it.name.into());
        let expr = self.expression(&it.expr);
        let args = self.arguments(&it.args);
        Expr::Test(like(it, ast::Test { name: it.name, expr, args }))
    }

    fn call(&mut self, it: &Spanned<ast::Call<'s>>) -> Spanned<ast::Call<'s>> {
        let expr = match &it.expr {
            // A variable may have the name of a function, which this does not read.
            Expr::Var(function) if STRICT.globals().any(|(name, _)| name == function.id) => variable(function),
            // A method's name is no part of the path.
            Expr::GetAttr(method) => {
                let expr = self.looked_into(&method.expr, Vec::new());
                Expr::GetAttr(like(method, ast::GetAttr { expr, name: method.name }))
            }
            other => self.looked_into(other, Vec::new()),
        };
        like(it, ast::Call { expr, args: self.arguments(&it.args) })
    }

    fn arguments(&mut self, arguments: &[CallArg<'s>]) -> Vec<CallArg<'s>> {
        let copy = |argument: &CallArg<'s>| match argument {
            CallArg::Pos(value) => CallArg::Pos(self.expression(value)),
            CallArg::Kwarg(name, value) => CallArg::Kwarg(name, self.expression(value)),
            CallArg::PosSplat(values) => CallArg::PosSplat(self.expression(values)),
            CallArg::KwargSplat(values) => CallArg::KwargSplat(self.expression(values)),
        };
        arguments.iter().map(copy).collect()
    }
}

/// The name in `steps['fetch-page']`. One with a dot cannot be part of a path.
fn step_or_secret<'a>(item: &'a ast::GetItem<'_>) -> Option<&'a str> {
    let (Expr::Var(root), Expr::Const(key)) = (&item.expr, &item.subscript_expr) else { return None };
    key.value.as_str().filter(|key| ["steps", "secrets"].contains(&root.id) && !key.contains('.'))
}

/// A new node in the place of an old one.
fn like<Old, New>(old: &Spanned<Old>, new: New) -> Spanned<New> {
    Spanned::new(new, old.span())
}

fn variable<'s>(it: &Spanned<ast::Var<'s>>) -> Expr<'s> {
    Expr::Var(like(it, ast::Var { id: it.id }))
}

fn as_text(expression: Expr<'_>) -> Expr<'_> {
    let is_text_already = match &expression {
        Expr::Const(it) => it.value.as_str().is_some(),
        Expr::BinOp(it) => matches!(it.op, BinOpKind::Concat),
        _ => false,
    };
    if is_text_already { expression } else { wrap(TEXT, expression) }
}

fn wrap<'s>(function: &'static str, argument: Expr<'s>) -> Expr<'s> {
    let span = argument.span();
    let expr = Expr::Var(Spanned::new(ast::Var { id: function }, span));
    Expr::Call(Spanned::new(ast::Call { expr, args: vec![CallArg::Pos(argument)] }, span))
}
