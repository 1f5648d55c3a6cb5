//! A source, compiled with the guards that `rewrite` adds.

use std::collections::BTreeMap;

use minijinja::machinery::{self, CodeGenerator, Instructions};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, Value};

use super::Mistake;
use super::explain::explain;
use super::reads::Reads;
use super::rewrite::Rewriter;
use super::stack::Survey;

const NAME: &str = "<template>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Template,
    /// With no `{{` and `}}` around it.
    Expression,
}

pub struct Program<'s> {
    pub source: &'s str,
    pub reads: Reads,
    instructions: Instructions<'s>,
    blocks: BTreeMap<&'s str, Instructions<'s>>,
}

impl<'s> Program<'s> {
    /// A program lives only inside `work`, since that may be on a thread with a larger stack.
    pub fn with<T: Send, E: From<Mistake> + Send>(
        source: &'s str,
        form: Form,
        work: impl FnOnce(&Self) -> Result<T, E> + Send,
    ) -> Result<T, E> {
        let help = match form {
            Form::Template => "to keep `{{`, `{%` or `{#` as text, write it like `{{ '{{' }}`",
            Form::Expression => "write it like `steps.check.stdout | trim == 'yes' and not dry_run`",
        };
        let survey = Survey::of(source, form)?;
        survey.with_enough_stack(|| match Self::compile(source, form, &survey) {
            Ok(program) => work(&program),
            Err(error) => Err(Mistake { message: explain(&error, source), help: help.into() }.into()),
        })?
    }

    fn compile(source: &'s str, form: Form, survey: &Survey) -> Result<Self, Error> {
        let mut rewriter = Rewriter::new(survey.has_namespace);
        let mut generator = CodeGenerator::new(NAME, source);
        match form {
            Form::Expression => generator.compile_expr(&rewriter.expression(&machinery::parse_expr(source)?)),
            Form::Template => {
                let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build()?;
                generator.compile_stmt(&rewriter.statement(&machinery::parse(source, NAME, syntax)?)?);
            }
        }
        let (instructions, blocks) = generator.finish();
        Ok(Self { source, reads: rewriter.into_reads(), instructions, blocks })
    }

    /// Gives an expression's value, or a template's text.
    pub fn run(&self, environment: &Environment<'static>, context: Value) -> Result<Value, Error> {
        let mut text = String::new();
        let mut output = machinery::make_string_output(&mut text);
        let (value, _) =
            machinery::eval(environment, &self.instructions, context, &self.blocks, &mut output, AutoEscape::None)?;
        drop(output);
        Ok(value.unwrap_or_else(|| text.into()))
    }
}
