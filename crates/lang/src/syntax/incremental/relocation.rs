//! Copies a tree to another version of its file.

use std::sync::Arc;

use crate::syntax::body::Form;
use crate::{
    Access, AccessKind, AccessStep, Attribute, Binary, Block, Body, Conditional, Diagnostic, Expr, ExprKind,
    For, FunctionCall, Items, JsonString, ObjectItem, Reference, SourceFile, Span, Variable,
};

/// Moves spans to `file`, in which their text starts `shift` bytes later.
pub(super) struct Relocation<'a> {
    file: &'a Arc<SourceFile>,
    shift: isize,
}

impl<'a> Relocation<'a> {
    pub fn new(file: &'a Arc<SourceFile>, shift: isize) -> Self {
        Self { file, shift }
    }

    pub fn relocate_blocks(&self, blocks: &[Block]) -> Vec<Block> {
        blocks.iter().map(|block| self.relocate_block(block)).collect()
    }

    pub fn relocate_block(&self, block: &Block) -> Block {
        let (attributes, blocks) = block.body.as_parts();
        let relocate_attribute = |attribute: &Attribute| Attribute {
            name: attribute.name.clone(),
            expr: self.relocate_expr(&attribute.expr),
            span: self.relocate_span(&attribute.span),
            name_span: self.relocate_span(&attribute.name_span),
        };
        let attributes = attributes.iter().map(relocate_attribute).collect();
        let form = Form::Native { attributes, blocks: self.relocate_blocks(blocks) };
        Block {
            kind: block.kind.clone(),
            labels: block.labels.clone(),
            label_spans: self.relocate_spans(&block.label_spans),
            body: Body::new(form, self.relocate_span(block.body.span())),
            span: self.relocate_span(&block.span),
        }
    }

    fn relocate_span(&self, span: &Span) -> Span {
        let range = span.range();
        let [start, end] = [range.start, range.end].map(|offset| offset.saturating_add_signed(self.shift));
        Span::new(self.file, start..end)
    }

    fn relocate_spans(&self, spans: &[Span]) -> Vec<Span> {
        spans.iter().map(|span| self.relocate_span(span)).collect()
    }

    fn relocate_exprs(&self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.relocate_expr(expr)).collect()
    }

    fn relocate_expr(&self, expr: &Expr) -> Expr {
        let relocate_inner = |inner: &Expr| Arc::new(self.relocate_expr(inner));
        let kind = match &expr.kind {
            ExprKind::Literal(_) | ExprKind::BareKey(_) | ExprKind::Bound { .. } => expr.kind.clone(),
            ExprKind::Variable(variable) => {
                let Reference { root, steps, span } = &variable.reference;
                let reference =
                    Reference { root: root.clone(), steps: steps.clone(), span: self.relocate_span(span) };
                let step_spans = self.relocate_spans(&variable.step_spans);
                ExprKind::Variable(Arc::new(Variable { reference, step_spans }))
            }
            ExprKind::Access(access) => ExprKind::Access(Arc::new(Access {
                source: self.relocate_expr(&access.source),
                steps: self.relocate_steps(&access.steps),
            })),
            ExprKind::Tuple(tuple) => ExprKind::Tuple(Arc::new(Items {
                items: self.relocate_exprs(&tuple.items),
                constant: tuple.constant.clone(),
            })),
            ExprKind::Object(object) => ExprKind::Object(self.relocate_object(object)),
            ExprKind::JsonObject(object) => ExprKind::JsonObject(self.relocate_object(object)),
            ExprKind::JsonString(string) => ExprKind::JsonString(Arc::new(JsonString {
                text: string.text.clone(),
                template: self.relocate_expr(&string.template),
            })),
            ExprKind::Call(call) => ExprKind::Call(Arc::new(FunctionCall {
                namespace: call.namespace.clone(),
                name: call.name.clone(),
                name_span: self.relocate_span(&call.name_span),
                args: self.relocate_exprs(&call.args),
                expand_final: call.expand_final,
            })),
            ExprKind::Unary(op, inner) => ExprKind::Unary(*op, relocate_inner(inner)),
            ExprKind::Binary(binary) => ExprKind::Binary(Arc::new(Binary {
                op: binary.op,
                left: self.relocate_expr(&binary.left),
                right: self.relocate_expr(&binary.right),
            })),
            ExprKind::Conditional(conditional) => ExprKind::Conditional(Arc::new(Conditional {
                condition: self.relocate_expr(&conditional.condition),
                then: self.relocate_expr(&conditional.then),
                otherwise: self.relocate_expr(&conditional.otherwise),
            })),
            ExprKind::For(for_expr) => ExprKind::For(Arc::new(For {
                key_name: for_expr.key_name.clone(),
                value_name: for_expr.value_name.clone(),
                collection: self.relocate_expr(&for_expr.collection),
                key: for_expr.key.as_ref().map(|key| self.relocate_expr(key)),
                value: self.relocate_expr(&for_expr.value),
                grouped: for_expr.grouped,
                condition: for_expr.condition.as_ref().map(|condition| self.relocate_expr(condition)),
            })),
            ExprKind::Template(parts) => ExprKind::Template(self.relocate_exprs(parts).into()),
            ExprKind::Join(inner) => ExprKind::Join(relocate_inner(inner)),
            ExprKind::Group(inner) => ExprKind::Group(relocate_inner(inner)),
            ExprKind::Invalid(error) => {
                let mut error = Diagnostic::clone(error);
                let spans = error.span.iter_mut().chain(error.labels.iter_mut().map(|(span, _)| span));
                spans.for_each(|span| *span = self.relocate_span(span));
                ExprKind::Invalid(Arc::new(error))
            }
        };
        Expr { kind, span: self.relocate_span(&expr.span) }
    }

    fn relocate_object(&self, object: &Items<ObjectItem>) -> Arc<Items<ObjectItem>> {
        let items = object.items.iter().map(|item| ObjectItem {
            key: self.relocate_expr(&item.key),
            value: self.relocate_expr(&item.value),
        });
        Arc::new(Items { items: items.collect(), constant: object.constant.clone() })
    }

    fn relocate_steps(&self, steps: &[AccessStep]) -> Vec<AccessStep> {
        let relocate_step = |step: &AccessStep| AccessStep {
            kind: match &step.kind {
                AccessKind::Attr(name) => AccessKind::Attr(name.clone()),
                AccessKind::Index(key) => AccessKind::Index(self.relocate_expr(key)),
                AccessKind::Splat(inner) => AccessKind::Splat(self.relocate_steps(inner)),
            },
            span: self.relocate_span(&step.span),
        };
        steps.iter().map(relocate_step).collect()
    }
}
