//! Signature help for built-in and provider functions.

use lang::functions::{NamedParameter, find_signature};
use lang::{Delimiter, TokenKind, Type};
use serde_json::{Value as Json, json};

use crate::analysis::Resolver;
use crate::cursor::Cursor;

/// A function's signature as text.
pub(super) struct SignatureText {
    pub label: String,
    /// Substrings of `label`.
    parameters: Vec<String>,
}

impl SignatureText {
    fn new<'a>(
        name: &str,
        parameters: impl Iterator<Item = (&'a str, &'a Type)>,
        variadic: Option<(&str, &Type)>,
        result_type: &Type,
    ) -> Self {
        let mut parameters: Vec<_> = parameters.map(|(name, ty)| format!("{name} {ty}")).collect();
        parameters.extend(variadic.map(|(name, ty)| format!("...{name} {ty}")));
        Self { label: format!("{name}({}) {result_type}", parameters.join(", ")), parameters }
    }
}

pub(crate) fn describe_call(resolver: &Resolver<'_>, cursor: &Cursor<'_>) -> Option<Json> {
    let is_call = |opener: &usize| {
        cursor.get_kind(*opener) == Some(TokenKind::Open(Delimiter::Paren))
            && cursor.get_kind(opener - 1) == Some(TokenKind::Name)
    };
    let opener = cursor.list_openers().into_iter().rfind(is_call)?;
    let SignatureText { label, parameters } = format_signature(resolver, cursor, opener - 1)?;
    let earlier_tokens = cursor.structure.iter_siblings(opener + 1..cursor.count_earlier_tokens());
    let comma_count =
        earlier_tokens.filter(|index| cursor.get_kind(*index) == Some(TokenKind::Comma)).count();
    Some(json!({
        "activeSignature": 0,
        "activeParameter": comma_count.min(parameters.len().saturating_sub(1)),
        "signatures": [{
            "label": label,
            "parameters": parameters.iter().map(|label| json!({"label": label})).collect::<Vec<_>>(),
        }],
    }))
}

/// Returns the signature of the function whose name ends with the token at `name_index`.
pub(super) fn format_signature(
    resolver: &Resolver<'_>,
    cursor: &Cursor<'_>,
    name_index: usize,
) -> Option<SignatureText> {
    let name = &cursor.document.text()[cursor.find_traversal(name_index)?];
    let Some((local_name, function)) = name.strip_prefix("provider::").and_then(|rest| rest.split_once("::"))
    else {
        return format_built_in_signature(name.strip_prefix("core::").unwrap_or(name));
    };
    let namespace = resolver.get_namespace(cursor.document);
    let schema =
        resolver.find_analysis(&namespace)?.find_provider(&namespace, local_name)?.get_function(function)?;
    let parameters = schema.parameters.iter().map(|parameter| (parameter.name.as_str(), &parameter.ty));
    let variadic = schema.variadic.as_ref().map(|parameter| (parameter.name.as_str(), &parameter.ty));
    Some(SignatureText::new(name, parameters, variadic, &schema.returns))
}

pub(super) fn format_built_in_signature(name: &str) -> Option<SignatureText> {
    fn split_parameter(parameter: &NamedParameter) -> (&str, &Type) {
        (parameter.name, &parameter.ty)
    }
    let signature = find_signature(name)?;
    let variadic = signature.variadic_parameter.as_ref().map(split_parameter);
    Some(SignatureText::new(
        name,
        signature.parameters.iter().map(split_parameter),
        variadic,
        &signature.result_type,
    ))
}
