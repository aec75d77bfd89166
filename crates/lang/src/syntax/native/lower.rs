//! Lowers the `hcl::edit` tree of the masked text to [`Body`] and [`Expr`].

use std::ops::Range;
use std::sync::Arc;

use hcl::edit::expr::{self as hcl_expr, BinaryOperator, Expression, UnaryOperator};
use hcl::edit::structure::{self, Structure};
use hcl::edit::{Decorated, Ident};

use super::text::unescape_literal;
use crate::syntax::body::Form;
use crate::syntax::token::continues_name;
use crate::syntax::{Input, MAX_EXPRESSION_DEPTH, Parsed};
use crate::{
    Attribute, Binary, BinaryOp, Block, Body, Conditional, Diagnostic, Expr, ExprKind, For, FunctionCall,
    Items, Number, ObjectItem, Span, Str, Type, UnaryOp, Value,
};

/// The state of one traversal of a parsed tree.
pub(super) struct Lowering<'a> {
    pub input: &'a Input<'a>,
    /// The offset in `input` of the text that was passed to the parser.
    base_offset: usize,
    /// The name of each slot of the enclosing `for` expressions.
    pub slots: Vec<Option<Str>>,
    depth: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(input: &'a Input<'a>, shift: usize) -> Self {
        Self { input, base_offset: shift, slots: Vec::new(), depth: 0 }
    }

    pub fn get_range(&self, node: &impl hcl::edit::Span) -> Range<usize> {
        let range = node.span().unwrap_or_default();
        range.start + self.base_offset..range.end + self.base_offset
    }

    pub fn get_span(&self, node: &impl hcl::edit::Span) -> Span {
        self.input.to_span(self.get_range(node))
    }

    /// Runs `lower` with the depth increased by `levels`. Exceeding the limit is an error at `range`.
    pub fn with_nesting<T>(
        &mut self,
        levels: usize,
        range: Range<usize>,
        lower: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth + levels > MAX_EXPRESSION_DEPTH {
            return Err(self.input.build_nesting_error(range, MAX_EXPRESSION_DEPTH));
        }
        self.depth += levels;
        let lowered = lower(self);
        self.depth -= levels;
        lowered
    }

    pub fn lower_body(&mut self, body: &structure::Body, span: Span) -> Parsed<Body> {
        let (mut attributes, mut blocks) = (Vec::new(), Vec::new());
        for structure in body {
            match structure {
                Structure::Attribute(attribute) => {
                    let (name_span, expr) =
                        (self.get_span(&attribute.key), self.lower_expr(&attribute.value)?);
                    let span = name_span.extend_to(&expr.span);
                    attributes.push(Attribute { name: attribute.key.as_str().into(), expr, span, name_span });
                }
                Structure::Block(block) => blocks.push(self.lower_block(block)?),
            }
        }
        Ok(Body::new(Form::Native { attributes, blocks }, span))
    }

    fn lower_block(&mut self, block: &structure::Block) -> Parsed<Block> {
        let labels = block
            .labels
            .iter()
            .map(|label| self.lower_label(self.get_range(label)))
            .collect::<Parsed<_>>()?;
        let label_spans: Vec<Span> = block.labels.iter().map(|label| self.get_span(label)).collect();
        let kind_span = self.get_span(&block.ident);
        let span = kind_span.extend_to(label_spans.last().unwrap_or(&kind_span));
        let body = self.lower_body(&block.body, span.clone())?;
        Ok(Block { kind: block.ident.as_str().into(), labels, label_spans, body, span })
    }

    fn lower_label(&self, range: Range<usize>) -> Parsed<Str> {
        match self.input.slice(range.clone()) {
            text if text.starts_with('"') => {
                Ok((*unescape_literal(self.input, range.start + 1..range.end - 1)?).into())
            }
            name => Ok(name.into()),
        }
    }

    pub fn lower_expr(&mut self, expr: &Expression) -> Parsed<Expr> {
        let range = self.get_range(expr);
        let kind =
            self.with_nesting(1, range.clone(), |lowering| lowering.lower_expr_kind(expr, range.clone()))?;
        Ok(Expr { kind, span: self.input.to_span(range) })
    }

    fn lower_exprs<'e>(&mut self, exprs: impl Iterator<Item = &'e Expression>) -> Parsed<Vec<Expr>> {
        exprs.map(|expr| self.lower_expr(expr)).collect()
    }

    fn lower_expr_kind(&mut self, expr: &Expression, range: Range<usize>) -> Parsed<ExprKind> {
        Ok(match expr {
            Expression::Null(_) => ExprKind::Literal(Value::null(Type::Dynamic)),
            Expression::Bool(value) => ExprKind::Literal(Value::bool(*value.value())),
            Expression::Number(_) => ExprKind::Literal(self.lower_number(range)?),
            Expression::String(_) | Expression::HeredocTemplate(_) => self.lower_string(None, range)?,
            Expression::StringTemplate(template) => self.lower_string(Some(template), range)?,
            Expression::Array(array) if self.input.get_text_from(range.start).starts_with('{') => {
                self.lower_object(array)?
            }
            Expression::Array(array) => ExprKind::Tuple(Items::tuple(self.lower_exprs(array.iter())?)),
            Expression::Object(_) => {
                return Err(self.input.build_error(
                    range,
                    "Invalid expression",
                    "An object is not expected here.",
                ));
            }
            Expression::Parenthesis(group) => ExprKind::Group(Arc::new(self.lower_expr(group.inner())?)),
            Expression::Variable(name) => self.lower_variable(name, range, &mut Vec::new()),
            Expression::Traversal(traversal) => self.lower_traversal(traversal)?,
            Expression::FuncCall(call) => ExprKind::Call(Arc::new(self.lower_call(call)?)),
            Expression::UnaryOp(unary) => {
                let op = if *unary.operator == UnaryOperator::Neg { UnaryOp::Negate } else { UnaryOp::Not };
                ExprKind::Unary(op, Arc::new(self.lower_expr(&unary.expr)?))
            }
            Expression::BinaryOp(binary) => {
                let (left, right) = (self.lower_expr(&binary.lhs_expr)?, self.lower_expr(&binary.rhs_expr)?);
                ExprKind::Binary(Arc::new(Binary { op: to_binary_op(*binary.operator), left, right }))
            }
            Expression::Conditional(conditional) => ExprKind::Conditional(Arc::new(Conditional {
                condition: self.lower_expr(&conditional.cond_expr)?,
                then: self.lower_expr(&conditional.true_expr)?,
                otherwise: self.lower_expr(&conditional.false_expr)?,
            })),
            Expression::ForExpr(for_expr) => self.lower_for_expr(for_expr)?,
        })
    }

    /// Parses the number in `range`, which may start with a minus sign followed by whitespace or comments.
    pub fn lower_number(&self, range: Range<usize>) -> Parsed<Value> {
        let text = self.input.slice(range.clone());
        let unsigned = match text.strip_prefix('-') {
            Some(after) => after.rsplit([' ', '\t', '\n', '/']).next().unwrap_or(after),
            None => text,
        };
        let number = Number::parse(unsigned).ok().ok_or_else(|| {
            self.input.build_error(
                range,
                "Invalid number literal",
                "This is not a number, or it is out of range.",
            )
        })?;
        Ok(Value::number(if text.starts_with('-') { number.neg() } else { number }))
    }

    /// Lowers an object, which masking turned into a tuple of alternating keys and values.
    fn lower_object(&mut self, array: &hcl_expr::Array) -> Parsed<ExprKind> {
        let mut members = array.iter();
        let mut items = Vec::with_capacity(array.len() / 2);
        while let (Some(key), Some(value)) = (members.next(), members.next()) {
            items.push(ObjectItem { key: self.lower_key(key)?, value: self.lower_expr(value)? });
        }
        Ok(ExprKind::Object(Items::object(items)))
    }

    fn lower_key(&mut self, key: &Expression) -> Parsed<Expr> {
        if matches!(key, Expression::Variable(_) | Expression::Null(_) | Expression::Bool(_)) {
            let name = Value::string(self.input.slice(self.get_range(key)));
            return Ok(Expr { kind: ExprKind::BareKey(name), span: self.get_span(key) });
        }
        let key = self.lower_expr(key)?;
        if !key.is_traversal() {
            return Ok(key);
        }
        // The error is deferred: static analysis accepts such keys, as in `providers = { aws.east = aws }`.
        let detail = "To use a reference as a key, put it in parentheses. For a name with dots, use quotes.";
        let error = Diagnostic::error("Ambiguous attribute key", detail).at(&key.span);
        Ok(Expr { kind: ExprKind::Invalid(Arc::new(error)), span: key.span })
    }

    fn lower_call(&mut self, call: &hcl_expr::FuncCall) -> Parsed<FunctionCall> {
        let hcl_expr::FuncName { namespace, name } = &call.name;
        Ok(FunctionCall {
            namespace: namespace.iter().map(|part| part.as_str().into()).collect(),
            name: name.as_str().into(),
            name_span: self
                .input
                .to_span(self.get_range(namespace.first().unwrap_or(name)).start..self.get_range(name).end),
            args: self.lower_exprs(call.args.iter())?,
            expand_final: call.args.expand_final(),
        })
    }

    fn lower_for_expr(&mut self, for_expr: &hcl_expr::ForExpr) -> Parsed<ExprKind> {
        let intro = &for_expr.intro;
        self.lower_iteration(intro.key_var.as_ref(), &intro.value_var, &intro.collection_expr, |lowering| {
            let key = for_expr.key_expr.as_ref().map(|key| lowering.lower_expr(key)).transpose()?;
            let value = lowering.lower_expr(&for_expr.value_expr)?;
            let condition =
                for_expr.cond.as_ref().map(|cond| lowering.lower_after_keyword(&cond.expr)).transpose()?;
            Ok(Iteration { key, value, grouped: for_expr.grouping, condition })
        })
    }

    /// Lowers a `for` expression or directive. `lower_body` runs with `key_name` and `value_name` bound.
    pub fn lower_iteration(
        &mut self,
        key_name: Option<&Decorated<Ident>>,
        value_name: &Decorated<Ident>,
        collection: &Expression,
        lower_body: impl FnOnce(&mut Self) -> Parsed<Iteration>,
    ) -> Parsed<ExprKind> {
        let collection = self.lower_after_keyword(collection)?;
        let (key_name, value_name) =
            (key_name.map(|name| Str::from(name.as_str())), Str::from(value_name.as_str()));
        self.slots.extend([key_name.clone(), Some(value_name.clone())]);
        let Iteration { key, value, grouped, condition } = lower_body(self)?;
        self.slots.truncate(self.slots.len() - 2);
        Ok(ExprKind::For(Arc::new(For { key_name, value_name, collection, key, value, grouped, condition })))
    }

    /// Lowers the expression after `in` or `if`. The parser also matches these as prefixes of names such as
    /// `inner`.
    fn lower_after_keyword(&mut self, expr: &Expression) -> Parsed<Expr> {
        let range = self.get_range(expr);
        if self.input.slice(0..range.start).ends_with(continues_name)
            && self.input.get_text_from(range.start).starts_with(continues_name)
        {
            return Err(self.input.build_error(
                range,
                "Invalid 'for' expression",
                "Expected a space after the keyword.",
            ));
        }
        self.lower_expr(expr)
    }
}

/// The parts of a `for` in which its names are bound.
pub(super) struct Iteration {
    pub key: Option<Expr>,
    pub value: Expr,
    pub grouped: bool,
    pub condition: Option<Expr>,
}

fn to_binary_op(operator: BinaryOperator) -> BinaryOp {
    match operator {
        BinaryOperator::Or => BinaryOp::Or,
        BinaryOperator::And => BinaryOp::And,
        BinaryOperator::Eq => BinaryOp::Equal,
        BinaryOperator::NotEq => BinaryOp::NotEqual,
        BinaryOperator::Less => BinaryOp::Less,
        BinaryOperator::LessEq => BinaryOp::LessOrEqual,
        BinaryOperator::Greater => BinaryOp::Greater,
        BinaryOperator::GreaterEq => BinaryOp::GreaterOrEqual,
        BinaryOperator::Plus => BinaryOp::Add,
        BinaryOperator::Minus => BinaryOp::Subtract,
        BinaryOperator::Mul => BinaryOp::Multiply,
        BinaryOperator::Div => BinaryOp::Divide,
        BinaryOperator::Mod => BinaryOp::Modulo,
    }
}
