//! `regex`, `regexall` and `replace`.

mod class;
mod substitute;
mod translate;

use std::rc::Rc;

use regex::{Captures, Regex, RegexBuilder};

use super::cache::CompileCache;
use super::error::CallResult;
use super::table::{Arg, FunctionTable, OrUnknown};
use super::text::replace_substrings;
use crate::{Str, Type, Value, limits};

/// The size limit of one compiled expression. `\pL{1,1000}` needs about a fifth of it.
const MAX_COMPILED_BYTES: usize = 256 << 20;

/// A compiled regular expression.
struct Pattern {
    regex: Regex,
    /// The name of each group. Unlike the `regex` crate, Terraform allows duplicate names and a leading digit.
    names: Vec<Option<Str>>,
}

thread_local! {
    static PATTERNS: CompileCache<Pattern> = CompileCache::new();
}

pub(super) fn register_functions(table: &mut FunctionTable) {
    table.add_function("regex", find_first_match);
    table.add_function("regexall", find_all_matches).with_result_type(Type::list(Type::Dynamic));
    table.add_function("replace", replace_text);
}

fn find_first_match(source: Arg<&str>, text: OrUnknown<Arg<&str>>) -> CallResult<Value> {
    let pattern = Pattern::get_for_extraction(source)?;
    let Some(text) = text.into_known() else {
        return Ok(Value::unknown(pattern.build_match_value(None).ty()));
    };
    let captures = pattern
        .regex
        .captures(&text)
        .ok_or_else(|| text.build_error("the pattern does not match this string"))?;
    Ok(pattern.build_match_value(Some(&captures)))
}

fn find_all_matches(source: Arg<&str>, text: OrUnknown<&str>) -> CallResult<Value> {
    let pattern = Pattern::get_for_extraction(source)?;
    let element_type = pattern.build_match_value(None).ty();
    let Some(text) = text.into_known() else { return Ok(Value::unknown(Type::list(element_type))) };
    let mut matches = Vec::new();
    for captures in pattern.regex.captures_iter(text) {
        limits::check_collection((matches.len() + 1) * pattern.names.len().max(1))?;
        matches.push(pattern.build_match_value(Some(&captures)));
    }
    Ok(Value::list(element_type, matches))
}

/// `old` is a regular expression if it is between slashes.
fn replace_text(text: &str, old: Arg<&str>, new: &str) -> CallResult<String> {
    match old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(source) => Pattern::get_or_compile(old.with_value(source))?.substitute_matches(text, new),
        None => replace_substrings(text, &old, new),
    }
}

/// Compiles a regular expression in Go's syntax. The error is a lowercase clause.
pub fn compile_regex(source: &str) -> Result<Regex, &'static str> {
    Pattern::compile_source(source).map(|pattern| pattern.regex)
}

impl Pattern {
    fn get_or_compile(source: Arg<&str>) -> CallResult<Rc<Self>> {
        PATTERNS.with(|patterns| patterns.get_or_compile(&source, Self::compile_source)).map_err(|message| {
            source.build_error(format!("this is not a valid regular expression: {message}"))
        })
    }

    fn compile_source(source: &str) -> Result<Self, &'static str> {
        let (translated, names) = translate::translate_regex(source)?;
        let regex = RegexBuilder::new(&translated).size_limit(MAX_COMPILED_BYTES).build();
        Ok(Self { regex: regex.map_err(|_| "it is too large, or nested too deeply")?, names })
    }

    fn get_for_extraction(source: Arg<&str>) -> CallResult<Rc<Self>> {
        let pattern = Self::get_or_compile(source)?;
        if pattern.names.iter().any(Option::is_some) && pattern.names.iter().any(Option::is_none) {
            return Err(source.build_error("a pattern cannot have both named and unnamed groups"));
        }
        Ok(pattern)
    }

    /// Returns the matched text, or a tuple or object of the capture groups. An unmatched group is null.
    fn build_match_value(&self, captures: Option<&Captures>) -> Value {
        let group = |index| {
            let group_match = captures.and_then(|captures| captures.get(index));
            group_match.map_or(Value::null(Type::String), |group_match| Value::string(group_match.as_str()))
        };
        let groups = (1..=self.names.len()).map(group);
        match self.names.first() {
            None => group(0),
            Some(None) => Value::tuple(groups.collect()),
            Some(Some(_)) => Value::object(self.names.iter().flatten().cloned().zip(groups)),
        }
    }
}
