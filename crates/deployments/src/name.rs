//! Resolves the references in deployment files to names.

use std::collections::BTreeMap;
use std::fmt;

use config::deploy::{Deployments, StoreKind};
use lang::{Diagnostic, Expr, Reference, Step, Str};

/// A declared object that has one value per evaluation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    Local(Str),
    Store(StoreKey),
    Token(Str),
    /// The path of a file that holds the token.
    TokenFile(Str),
    Upstream(Str),
    /// A `deployment` block itself.
    Deployment(Str),
    Output {
        deployment: Str,
        name: Str,
    },
    /// A group or a rule, by its address.
    Block(Str),
    Context,
}

/// One value of a store or, without a key, all of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StoreKey {
    /// The store's type and label.
    pub store: (Str, Str),
    pub key: Option<Str>,
    pub is_stable: bool,
}

/// The only attribute of a deployment that is not one of its outputs.
pub(crate) const DEPLOYMENT_NAME: &str = "deployment_name";

const ROOTS: [&str; 8] = [
    "local",
    "store",
    "identity_token",
    "upstream_input",
    "deployment",
    "deployment_group",
    "deployment_auto_approve",
    "context",
];

impl Name {
    /// Returns the name that `reference` starts with, and the number of steps that it consumes.
    pub fn from_reference(
        reference: &Reference,
        files: &Deployments,
    ) -> Result<(Self, usize), Box<Diagnostic>> {
        let root = &*reference.root;
        let block = |label| (Self::Block(format!("{root}.{label}").into()), 1);
        Ok(match root {
            "context" => (Self::Context, 0),
            "local" => (Self::Local(parse_label(reference, &files.locals)?), 1),
            "upstream_input" => (Self::Upstream(parse_label(reference, &files.upstream)?), 1),
            "deployment_group" => block(parse_label(reference, &files.groups)?),
            "deployment_auto_approve" => block(parse_label(reference, &files.auto_approve)?),
            "store" => parse_store_reference(reference, files)?,
            "identity_token" => {
                match (parse_label(reference, &files.identity_tokens)?, get_step_name(reference, 1)) {
                    (label, Some(name)) if name == "jwt" => (Self::Token(label), 2),
                    (label, Some(name)) if name == "jwt_filename" => (Self::TokenFile(label), 2),
                    _ => {
                        return Err(build_reference_error(
                            reference,
                            "A token is read as .jwt or .jwt_filename.",
                        )
                        .into());
                    }
                }
            }
            "deployment" => {
                match (parse_label(reference, &files.deployments)?, get_step_name(reference, 1)) {
                    (deployment, Some(name)) if name != DEPLOYMENT_NAME => {
                        (Self::Output { deployment, name: name.clone() }, 2)
                    }
                    (deployment, _) => (Self::Deployment(deployment), 1),
                }
            }
            _ => {
                let detail =
                    format!("In a deployment file a reference starts with one of: {}.", ROOTS.join(", "));
                return Err(build_reference_error(reference, detail).with_suggestion(root, ROOTS).into());
            }
        })
    }

    /// Returns the expression in the name's declaration.
    pub fn find_expression<'a>(&self, files: &'a Deployments) -> Option<&'a Expr> {
        match self {
            Self::Local(name) => Some(&files.locals.get(name)?.expr),
            Self::Token(label) => Some(&files.identity_tokens.get(label)?.audience),
            Self::Upstream(label) => Some(&files.upstream.get(label)?.source),
            Self::Store(read) => match &files.stores.get(&read.store)?.kind {
                StoreKind::Varset { set: expr, .. } | StoreKind::Tfvars { path: expr } => Some(expr),
            },
            _ => None,
        }
    }
}

fn get_step_name(reference: &Reference, index: usize) -> Option<&Str> {
    reference.steps.get(index).and_then(Step::name)
}

fn parse_label<T>(reference: &Reference, declared: &BTreeMap<Str, T>) -> Result<Str, Box<Diagnostic>> {
    let root = &reference.root;
    let label = get_step_name(reference, 0)
        .ok_or_else(|| build_reference_error(reference, format!("Write {root}.NAME.")))?;
    if declared.contains_key(label) {
        return Ok(label.clone());
    }
    let error = build_reference_error(reference, format!("{root}.{label} is not declared."));
    Err(error.with_suggestion(label, declared.keys().map(|name| &**name)).into())
}

fn parse_store_reference(
    reference: &Reference,
    files: &Deployments,
) -> Result<(Name, usize), Box<Diagnostic>> {
    let (Some(kind), Some(label)) = (get_step_name(reference, 0), get_step_name(reference, 1)) else {
        return Err(build_reference_error(reference, "Write store.TYPE.NAME.KEY.").into());
    };
    let store = (kind.clone(), label.clone());
    if !files.stores.contains_key(&store) {
        let error = build_reference_error(reference, format!("store.{kind}.{label} is not declared."));
        return Err(error.with_suggestion(label, files.stores.keys().map(|(_, label)| &**label)).into());
    }
    let is_stable = kind == "varset" && get_step_name(reference, 2).is_some_and(|name| name == "stable");
    let before_key = 2 + usize::from(is_stable);
    let key = get_step_name(reference, before_key).cloned();
    let step_count = before_key + usize::from(key.is_some());
    Ok((Name::Store(StoreKey { store, key, is_stable }), step_count))
}

fn build_reference_error(reference: &Reference, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Invalid reference", detail).at(&reference.span)
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Store(StoreKey { store: (kind, label), key, is_stable }) => {
                write!(f, "store.{kind}.{label}{}", if *is_stable { ".stable" } else { "" })?;
                key.iter().try_for_each(|key| write!(f, ".{key}"))
            }
            Self::Token(label) => write!(f, "identity_token.{label}.jwt"),
            Self::TokenFile(label) => write!(f, "identity_token.{label}.jwt_filename"),
            Self::Upstream(label) => write!(f, "upstream_input.{label}"),
            Self::Deployment(label) => write!(f, "deployment.{label}"),
            Self::Output { deployment, name } => write!(f, "deployment.{deployment}.{name}"),
            Self::Block(address) => f.write_str(address),
            Self::Context => f.write_str("context"),
        }
    }
}
