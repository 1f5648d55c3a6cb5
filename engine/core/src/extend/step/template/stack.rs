//! How much stack a source needs. MiniJinja's parser and compiler recurse once for each operator of a chain, and once
//! for each `elif`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::Mistake;
use super::program::Form;
use crate::base::limits;

/// Up to this many levels fit on the stack of any thread.
const SHALLOW: usize = 32;
/// Enough for MiniJinja's own limits on brackets, blocks and macro calls, in a debug build.
const BASE_BYTES: usize = 16 << 20;
const BYTES_PER_LEVEL: usize = 32 << 10;

/// What can be told of a source without recursion.
pub struct Survey {
    /// No part of it is nested more deeply.
    levels: usize,
    has_calls_of_its_own: bool,
    pub has_namespace: bool,
}

impl Survey {
    pub fn of(source: &str, form: Form) -> Result<Self, Mistake> {
        let mut survey = Self { levels: 0, has_calls_of_its_own: false, has_namespace: false };
        let mut in_this_tag = 0;
        let mut most_in_a_tag = 0;
        let mut branches = 0;
        let mut blocks = 0;
        // The parser stops at the first bad token too, and reports it.
        for (token, _) in tokenize(source, form == Form::Expression, SyntaxConfig::default()).map_while(Result::ok) {
            match token {
                Token::VariableStart => in_this_tag = 0,
                Token::BlockStart => {
                    in_this_tag = 0;
                    blocks += 1;
                }
                Token::Ident("elif") => branches += 1,
                Token::Ident("macro" | "block" | "call") => survey.has_calls_of_its_own = true,
                Token::Ident("namespace") => survey.has_namespace = true,
                token if is_operator(&token) => in_this_tag += 1,
                _ => {}
            }
            most_in_a_tag = in_this_tag.max(most_in_a_tag);
        }
        for (count, what) in [(most_in_a_tag, "operators in one expression"), (branches, "`elif`s in one template")] {
            if count > limits::TEMPLATE_CHAIN {
                return Err(Mistake {
                    message: format!("there are more than {} {what}", limits::TEMPLATE_CHAIN),
                    help: "test against a list, as in `name in ['a', 'b']`, or look the value up in a mapping".into(),
                });
            }
        }
        survey.levels = most_in_a_tag + branches + usize::min(blocks, SHALLOW);
        Ok(survey)
    }

    /// Does the work on a stack that is large enough for it. A panic in MiniJinja fails this template alone.
    pub fn with_enough_stack<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Mistake> {
        let broke = |message: String| Mistake { message, help: "simplify it, or use a `script` step".into() };
        let outcome = if self.levels < SHALLOW && !self.has_calls_of_its_own {
            catch_unwind(AssertUnwindSafe(work))
        } else {
            let thread = std::thread::Builder::new().stack_size(BASE_BYTES + self.levels * BYTES_PER_LEVEL);
            let joined = std::thread::scope(|scope| thread.spawn_scoped(scope, work).map(|thread| thread.join()));
            joined.map_err(|error| broke(format!("there is no room to read a template this large: {error}")))?
        };
        outcome.map_err(|_| broke("the template library failed on this template".into()))
    }
}

fn is_operator(token: &Token<'_>) -> bool {
    match token {
        Token::Ident(word) => ["and", "or", "not", "if", "is"].contains(word),
        Token::Plus | Token::Minus | Token::Mul | Token::Div | Token::FloorDiv | Token::Pow | Token::Mod => true,
        Token::Dot | Token::Tilde | Token::Pipe | Token::BracketOpen | Token::ParenOpen | Token::BraceOpen => true,
        _ => false,
    }
}
