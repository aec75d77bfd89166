//! Lowers quoted strings, heredocs and template files.
//!
//! Strip markers and indentation apply across directives, so a template is flattened first.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use hcl::edit::expr::Expression;
use hcl::edit::template::{Directive, Element, ForTemplateExpr, StringTemplate, Strip, Template};

use super::lower::{Iteration, Lowering};
use super::text::{dedent_lines, replace_with_substring, split_lines, unescape_literal, unescape_markers};
use crate::syntax::Parsed;
use crate::{Conditional, Expr, ExprKind, Value};

enum Segment<'t> {
    /// Outside quotes, at most one line.
    Text(Cow<'t, str>),
    Interpolation(&'t Expression),
    If(&'t Expression),
    For(&'t ForTemplateExpr),
    Else,
    End,
}

/// A template's segments, each with its byte range.
struct FlatTemplate<'t> {
    segments: Vec<(Segment<'t>, Range<usize>)>,
    /// The bytes between the quotes or a heredoc's marker lines.
    content: Range<usize>,
    quoted: bool,
    strip_next: bool,
}

type Segments<'t> = std::vec::IntoIter<(Segment<'t>, Range<usize>)>;

impl<'t> FlatTemplate<'t> {
    fn new(content: Range<usize>, quoted: bool) -> Self {
        Self { segments: Vec::new(), content, quoted, strip_next: false }
    }

    fn push_text(&mut self, mut text: Cow<'t, str>, range: Range<usize>) {
        if std::mem::take(&mut self.strip_next) {
            replace_with_substring(&mut text, str::trim_start);
        }
        self.segments.push((Segment::Text(text), range));
    }

    fn push_sequence(&mut self, segment: Segment<'t>, strip: Strip, range: &Range<usize>) {
        if let (true, Some((Segment::Text(text), _))) = (strip.strip_start(), self.segments.last_mut()) {
            replace_with_substring(text, str::trim_end);
        }
        self.strip_next = strip.strip_end();
        self.segments.push((segment, range.clone()));
    }
}

impl<'a> Lowering<'a> {
    pub fn lower_bare_template(&mut self, template: &Template) -> Parsed<Expr> {
        let range = 0..self.input.text.len();
        let mut flat = FlatTemplate::new(range.clone(), false);
        self.flatten_elements(template.iter(), &mut flat)?;
        Ok(Expr { kind: self.assemble_template(flat)?, span: self.input.to_span(range) })
    }

    /// Lowers the quoted string or heredoc in `range`. `template` is `None` if it is one literal.
    pub fn lower_string(
        &mut self,
        template: Option<&StringTemplate>,
        range: Range<usize>,
    ) -> Parsed<ExprKind> {
        let source = self.input.slice(range.clone());
        let after = |line_feed: Option<usize>| range.start + line_feed.map_or(0, |offset| offset + 1);
        let mut flat = match source.starts_with('"') {
            true => FlatTemplate::new(range.start + 1..range.end - 1, true),
            false => FlatTemplate::new(after(source.find('\n'))..after(source.rfind('\n')), false),
        };
        match template {
            Some(template) => self.flatten_elements(template.iter(), &mut flat)?,
            None if flat.quoted => {
                return Ok(ExprKind::Literal(Value::string(&*unescape_literal(self.input, flat.content)?)));
            }
            None => self.flatten_text(range, &mut flat)?,
        }
        if source.starts_with("<<-") {
            dedent_lines(flat.segments.iter_mut().map(|(segment, _)| match segment {
                Segment::Text(text) => Some(text),
                _ => None,
            }));
        }
        self.assemble_template(flat)
    }

    fn flatten_elements<'t>(
        &self,
        elements: impl Iterator<Item = &'t Element>,
        flat: &mut FlatTemplate<'t>,
    ) -> Parsed<()>
    where
        'a: 't,
    {
        for element in elements {
            let range = self.get_range(element);
            match element {
                Element::Literal(_) => self.flatten_text(range, flat)?,
                Element::Interpolation(inner) => {
                    flat.push_sequence(Segment::Interpolation(&inner.expr), inner.strip, &range)
                }
                Element::Directive(directive) => match &**directive {
                    Directive::If(if_directive) => {
                        flat.push_sequence(
                            Segment::If(&if_directive.if_expr.cond_expr),
                            if_directive.if_expr.strip,
                            &range,
                        );
                        self.flatten_elements(if_directive.if_expr.template.iter(), flat)?;
                        if let Some(otherwise) = &if_directive.else_expr {
                            flat.push_sequence(Segment::Else, otherwise.strip, &range);
                            self.flatten_elements(otherwise.template.iter(), flat)?;
                        }
                        flat.push_sequence(Segment::End, if_directive.endif_expr.strip, &range);
                    }
                    Directive::For(for_directive) => {
                        flat.push_sequence(
                            Segment::For(&for_directive.for_expr),
                            for_directive.for_expr.strip,
                            &range,
                        );
                        self.flatten_elements(for_directive.for_expr.template.iter(), flat)?;
                        flat.push_sequence(Segment::End, for_directive.endfor_expr.strip, &range);
                    }
                },
            }
        }
        Ok(())
    }

    fn flatten_text<'t>(&self, range: Range<usize>, flat: &mut FlatTemplate<'t>) -> Parsed<()>
    where
        'a: 't,
    {
        // Masking turned a heredoc's marker lines into literal text, so exclude them.
        let range = range.start.max(flat.content.start)..range.end.min(flat.content.end);
        if flat.quoted {
            flat.push_text(unescape_literal(self.input, range.clone())?, range);
        } else {
            for line in split_lines(self.input.slice(range.clone())) {
                flat.push_text(unescape_markers(line), range.clone());
            }
        }
        Ok(())
    }

    fn assemble_template(&mut self, flat: FlatTemplate<'_>) -> Parsed<ExprKind> {
        if let [(Segment::Interpolation(expr), _)] = flat.segments.as_slice() {
            return Ok(ExprKind::Group(Arc::new(self.lower_expr(expr)?)));
        }
        Ok(self.lower_segments(&mut flat.segments.into_iter(), flat.content)?.0.kind)
    }

    /// Lowers `segments` up to the end of the enclosing directive. The flag is true if an `else` ended them.
    fn lower_segments(
        &mut self,
        segments: &mut Segments<'_>,
        full_range: Range<usize>,
    ) -> Parsed<(Expr, bool)> {
        let literal = |text: &str, span| Expr::literal(Value::string(text), span);
        let span = self.input.to_span(full_range);
        let (mut parts, mut text, mut at_else) = (Vec::new(), String::new(), false);
        while let Some((segment, range)) = segments.next() {
            let part = match segment {
                Segment::Text(literal_text) => {
                    text.push_str(&literal_text);
                    continue;
                }
                Segment::Interpolation(expr) => self.lower_expr(expr)?,
                Segment::If(condition) => self.with_nesting(2, range.clone(), |lowering| {
                    lowering.lower_if_directive(condition, segments, range)
                })?,
                Segment::For(for_directive) => self.with_nesting(3, range.clone(), |lowering| {
                    lowering.lower_for_directive(for_directive, segments, range)
                })?,
                Segment::Else | Segment::End => {
                    at_else = matches!(segment, Segment::Else);
                    break;
                }
            };
            if !text.is_empty() {
                parts.push(literal(&std::mem::take(&mut text), span.clone()));
            }
            parts.push(part);
        }
        if parts.is_empty() {
            return Ok((literal(&text, span), at_else));
        }
        parts.extend((!text.is_empty()).then(|| literal(&text, span.clone())));
        Ok((Expr { kind: ExprKind::Template(parts.into()), span }, at_else))
    }

    fn lower_if_directive(
        &mut self,
        condition: &Expression,
        segments: &mut Segments<'_>,
        range: Range<usize>,
    ) -> Parsed<Expr> {
        let (condition, span) = (self.lower_expr(condition)?, self.input.to_span(range.clone()));
        let (then, has_else) = self.lower_segments(segments, range.clone())?;
        let otherwise = if has_else {
            self.lower_segments(segments, range)?.0
        } else {
            Expr::literal(Value::string(""), span.clone())
        };
        Ok(Expr { kind: ExprKind::Conditional(Arc::new(Conditional { condition, then, otherwise })), span })
    }

    fn lower_for_directive(
        &mut self,
        for_directive: &ForTemplateExpr,
        segments: &mut Segments<'_>,
        range: Range<usize>,
    ) -> Parsed<Expr> {
        let span = self.input.to_span(range.clone());
        let kind = self.lower_iteration(
            for_directive.key_var.as_ref(),
            &for_directive.value_var,
            &for_directive.collection_expr,
            |lowering| {
                Ok(Iteration {
                    key: None,
                    value: lowering.lower_segments(segments, range)?.0,
                    grouped: false,
                    condition: None,
                })
            },
        )?;
        Ok(Expr { kind: ExprKind::Join(Arc::new(Expr { kind, span: span.clone() })), span })
    }
}
