//! String templates.

use super::Evaluator;
use crate::limits::check_string;
use crate::value::{Kind, Refinements};
use crate::{Expr, Marks, Span, Type, Value};

/// The maximum length of the known prefix that refines an unknown string.
const MAX_PREFIX_BYTES: usize = 128;

/// Accumulates the parts of a template.
#[derive(Default)]
struct TemplateBuffer {
    /// Everything before the first unknown part.
    known_prefix: String,
    has_unknown_part: bool,
    marks: Marks,
}

impl Evaluator<'_> {
    pub(super) fn eval_template(&mut self, parts: &[Expr], span: &Span) -> Value {
        let mut text =
            TemplateBuffer { known_prefix: String::with_capacity(64), ..TemplateBuffer::default() };
        for part in parts {
            match part.as_constant() {
                Some(constant) => self.append_template_part(&mut text, constant, part, span),
                None => {
                    let value = self.eval_expr(part);
                    self.append_template_part(&mut text, &value, part, span);
                }
            }
        }
        let result = if text.has_unknown_part {
            let prefix = text.known_prefix.get(..text.known_prefix.floor_char_boundary(MAX_PREFIX_BYTES));
            Value::refined(Type::String, Refinements::with_prefix(prefix.unwrap_or_default()))
        } else {
            Value::string(text.known_prefix)
        };
        result.with_marks(text.marks)
    }

    /// Concatenates the iterations of a `%{ for }` directive.
    pub(super) fn eval_join(&mut self, for_expr: &Expr) -> Value {
        let tuple = self.eval_expr(for_expr);
        let mut text = TemplateBuffer {
            has_unknown_part: !tuple.is_known(),
            marks: tuple.marks(),
            ..TemplateBuffer::default()
        };
        for element in tuple.elements().unwrap_or_default() {
            self.append_template_part(&mut text, element, for_expr, &for_expr.span);
        }
        if text.has_unknown_part { Value::unknown(Type::String) } else { Value::string(text.known_prefix) }
            .with_marks(text.marks)
    }

    fn append_template_part(
        &mut self,
        text: &mut TemplateBuffer,
        value: &Value,
        part: &Expr,
        template: &Span,
    ) {
        const SUMMARY: &str = "Invalid template interpolation value";
        text.marks |= value.marks();
        match value.kind() {
            Kind::String(_) | Kind::Number(_) | Kind::Bool(_) if text.has_unknown_part => return,
            Kind::String(string) => match check_string(text.known_prefix.len() + string.len()) {
                Ok(()) => return text.known_prefix.push_str(string),
                Err(limit) => self.report_limit_error(limit, template),
            },
            Kind::Number(number) => return number.append_to(&mut text.known_prefix),
            Kind::Bool(value) => return text.known_prefix.push_str(if *value { "true" } else { "false" }),
            Kind::Unknown(_) => value.clone(),
            Kind::Null(_) => {
                self.report_invalid_value(part, value, SUMMARY, "A null value cannot be part of a string.")
            }
            _ => {
                let detail = format!(
                    "Only a string, number or bool can be part of a string, not {}.",
                    value.ty().to_name_with_article()
                );
                self.report_invalid_value(part, value, SUMMARY, detail)
            }
        };
        text.has_unknown_part = true;
    }
}
