//! Lowers variables, and the parser's flat list of attribute, index and splat steps.

use std::iter::Peekable;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use hcl::edit::Decorated;
use hcl::edit::expr::{Expression, Traversal, TraversalOperator};

use super::lower::Lowering;
use crate::syntax::Parsed;
use crate::{Access, AccessKind, AccessStep, Expr, ExprKind, Reference, Span, Step, UnaryOp, Variable};

type Operators<'t> = Peekable<slice::Iter<'t, Decorated<TraversalOperator>>>;

impl Lowering<'_> {
    /// Lowers the variable `name`. For a free variable, the leading literal `steps` move into its reference.
    pub fn lower_variable(&self, name: &str, range: Range<usize>, steps: &mut Vec<AccessStep>) -> ExprKind {
        if let Some(slot) = self.slots.iter().rposition(|bound| bound.as_deref() == Some(name)) {
            return ExprKind::Bound { name: name.into(), slot };
        }
        let leading: Vec<Step> = steps.iter().map_while(to_literal_step).collect();
        let step_spans: Vec<Span> = steps.drain(..leading.len()).map(|step| step.span).collect();
        let root_span = self.input.to_span(range);
        let span = root_span.extend_to(step_spans.last().unwrap_or(&root_span));
        let reference = Reference { root: name.into(), steps: leading, span };
        ExprKind::Variable(Arc::new(Variable { reference, step_spans }))
    }

    pub fn lower_traversal(&mut self, traversal: &Traversal) -> Parsed<ExprKind> {
        let range = self.get_range(&traversal.expr);
        let mut steps = self.lower_steps(&mut traversal.operators.iter().peekable())?;
        let source = match &traversal.expr {
            Expression::Variable(name) => {
                let kind = self.lower_variable(name, range.clone(), &mut steps);
                let span = match &kind {
                    ExprKind::Variable(variable) => variable.reference.span.clone(),
                    _ => self.input.to_span(range),
                };
                Expr { kind, span }
            }
            // The parser binds a minus sign to its number, but steps bind tighter: `-1[*]` is `-(1[*])`.
            Expression::Number(_) if self.input.get_text_from(range.start).starts_with('-') => {
                let source = Expr::literal(self.lower_number(range.clone())?, self.input.to_span(range));
                let operand =
                    Expr { span: source.span.clone(), kind: build_access(build_negation(source), steps) };
                return Ok(build_negation(operand).kind);
            }
            source => self.lower_expr(source)?,
        };
        Ok(build_access(source, steps))
    }

    /// Lowers all the remaining operators. `[*]` applies every later one to each element.
    fn lower_steps(&mut self, operators: &mut Operators<'_>) -> Parsed<Vec<AccessStep>> {
        let mut steps = Vec::new();
        while let Some(operator) = operators.next() {
            let range = self.get_range(operator);
            let kind = match operator.value() {
                TraversalOperator::Index(key) => AccessKind::Index(self.lower_expr(key)?),
                TraversalOperator::FullSplat(_) => {
                    AccessKind::Splat(
                        self.with_nesting(1, range.clone(), |lowering| lowering.lower_steps(operators))?,
                    )
                }
                TraversalOperator::AttrSplat(_) => AccessKind::Splat(self.lower_dotted_steps(operators)?),
                dotted => self.lower_dotted_step(dotted)?,
            };
            steps.push(AccessStep { kind, span: self.input.to_span(range) });
        }
        Ok(steps)
    }

    /// Lowers the `.name` and `.0` steps that `.*` applies to each element.
    fn lower_dotted_steps(&self, operators: &mut Operators<'_>) -> Parsed<Vec<AccessStep>> {
        let in_brackets = |operator: &TraversalOperator| {
            matches!(operator, TraversalOperator::Index(_) | TraversalOperator::FullSplat(_))
        };
        let mut steps = Vec::new();
        while let Some(operator) = operators.next_if(|operator| !in_brackets(operator)) {
            steps.push(AccessStep { kind: self.lower_dotted_step(operator)?, span: self.get_span(operator) });
        }
        Ok(steps)
    }

    fn lower_dotted_step(&self, operator: &TraversalOperator) -> Parsed<AccessKind> {
        let range = self.get_range(operator);
        let TraversalOperator::GetAttr(_) = operator else {
            let detail = "A .* cannot follow another .* directly. Use [*] for both.";
            return Err(self.input.build_error(range, "Nested splat expression not allowed", detail));
        };
        let text = self.input.slice(range.clone());
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return Ok(AccessKind::Attr(text.into()));
        }
        if text.contains('.') {
            let detail = "Two indexes in a row cannot both be written with dots. Use brackets, as in [0][1].";
            return Err(self.input.build_error(range, "Invalid legacy index syntax", detail));
        }
        Ok(AccessKind::Index(Expr::literal(self.lower_number(range.clone())?, self.input.to_span(range))))
    }
}

impl Expr {
    /// Whether this is a free or bound variable with only literal steps.
    pub(super) fn is_traversal(&self) -> bool {
        match &self.kind {
            ExprKind::Variable(_) | ExprKind::Bound { .. } => true,
            ExprKind::Access(access) => {
                access.source.is_traversal()
                    && access.steps.iter().all(|step| to_literal_step(step).is_some())
            }
            _ => false,
        }
    }
}

fn build_access(source: Expr, steps: Vec<AccessStep>) -> ExprKind {
    if steps.is_empty() { source.kind } else { ExprKind::Access(Arc::new(Access { source, steps })) }
}

fn build_negation(operand: Expr) -> Expr {
    Expr { span: operand.span.clone(), kind: ExprKind::Unary(UnaryOp::Negate, Arc::new(operand)) }
}

fn to_literal_step(step: &AccessStep) -> Option<Step> {
    match &step.kind {
        AccessKind::Attr(name) => Some(Step::Attr(name.clone())),
        AccessKind::Index(Expr { kind: ExprKind::Literal(key), .. }) => match key.as_str() {
            Some(text) => Some(Step::Key(text.into())),
            None => key.as_number()?.to_usize().map(Step::Index),
        },
        _ => None,
    }
}
