//! The declarations of the deployment language. A `span` is the block's header.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Expr, Span, Str};

use crate::Local;

/// The `*.tfdeploy.hcl` files of the root stack's directory. Names of groups and rules are validated here; the
/// evaluator validates references inside expressions.
#[derive(Debug, Default)]
pub struct Deployments {
    pub deployments: BTreeMap<Str, Deployment>,
    pub locals: BTreeMap<Str, Arc<Local>>,
    /// By type (`varset` or `tfvars`) and label.
    pub stores: BTreeMap<(Str, Str), Store>,
    pub identity_tokens: BTreeMap<Str, IdentityToken>,
    pub groups: BTreeMap<Str, Group>,
    /// `deployment_auto_approve` blocks.
    pub auto_approve: BTreeMap<Str, Rule>,
    /// `orchestrate "auto_approve"` blocks.
    pub orchestrate_approve: BTreeMap<Str, Rule>,
    /// `orchestrate "replan"` blocks.
    pub orchestrate_replan: BTreeMap<Str, Rule>,
    pub published: BTreeMap<Str, PublishOutput>,
    pub upstream: BTreeMap<Str, UpstreamInput>,
}

/// A `deployment` block.
#[derive(Debug)]
pub struct Deployment {
    pub name: Str,
    pub inputs: Option<Expr>,
    /// A key of [`Deployments::groups`]. `None` selects the group `NAME_default`, which has no rules.
    pub group: Option<Str>,
    pub destroy: Option<Expr>,
    /// `import`, or its older name `migrate`.
    pub import: Option<Expr>,
    pub span: Span,
}

/// A `store` block.
#[derive(Debug)]
pub struct Store {
    pub label: Str,
    pub kind: StoreKind,
    pub span: Span,
}

/// A store's type with its arguments.
#[derive(Debug)]
pub enum StoreKind {
    /// `set` is the `id` or `name` argument.
    Varset {
        set: Expr,
        category: Category,
    },
    Tfvars {
        path: Expr,
    },
}

/// The `category` of a variable set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Terraform,
    Env,
}

/// An `identity_token` block.
#[derive(Debug)]
pub struct IdentityToken {
    pub label: Str,
    pub audience: Expr,
    pub span: Span,
}

/// A `deployment_group` block.
#[derive(Debug)]
pub struct Group {
    pub name: Str,
    /// Keys of [`Deployments::auto_approve`].
    pub rules: Vec<Str>,
    pub failure_tolerance: Option<Expr>,
    pub eager_plan: Option<Expr>,
    pub span: Span,
}

/// A `deployment_auto_approve` or `orchestrate` block.
#[derive(Debug)]
pub struct Rule {
    pub name: Str,
    pub checks: Vec<RuleCheck>,
    pub span: Span,
}

/// A rule's `check` block.
#[derive(Debug)]
pub struct RuleCheck {
    pub condition: Expr,
    pub reason: Expr,
    pub span: Span,
}

/// A `publish_output` block.
#[derive(Debug)]
pub struct PublishOutput {
    pub name: Str,
    pub value: Expr,
    pub span: Span,
}

/// An `upstream_input` block.
#[derive(Debug)]
pub struct UpstreamInput {
    pub label: Str,
    pub source: Expr,
    pub span: Span,
}
