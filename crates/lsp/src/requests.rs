//! Dispatches each request to its feature.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use lsp_server::{ErrorCode, Request, Response};
use serde_json::{Value as Json, json};

use crate::analysis::Resolver;
use crate::analysis::Scheduler;
use crate::cursor::Cursor;
use crate::features::rename::RenameError;
use crate::features::{
    completion, fixes, formatting, hover, navigation, outline, rename, semantic_tokens, signature,
};
use crate::language::Language;
use crate::protocol::{Parameters, parse_uri};
use crate::workspace::Workspace;

/// How long a request that has no answer waits for the analysis of the latest edit.
const ANALYSIS_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a request that shows values or diagnostics waits for them to be current.
const FRESHNESS_TIMEOUT: Duration = Duration::from_millis(300);

/// How long a request for diagnostics waits for validation to finish.
const DIAGNOSTICS_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
enum RequestError {
    #[error("the method is not supported")]
    UnknownMethod,
    #[error(transparent)]
    Parameters(#[from] serde_json::Error),
    #[error(transparent)]
    Rename(#[from] RenameError),
    #[error("the request failed because of a bug in Cairn")]
    Panic,
}

pub(crate) fn answer_request(
    request: Request,
    workspace: &Workspace,
    scheduler: &Scheduler,
    supports_snippets: bool,
) -> Response {
    let Request { id, method, params } = request;
    let compute = || {
        let parameters: Parameters = serde_json::from_value::<Option<_>>(params)?.unwrap_or_default();
        scheduler.wait_until_current(match &*method {
            "textDocument/hover" | "textDocument/codeAction" => FRESHNESS_TIMEOUT,
            "textDocument/diagnostic" => DIAGNOSTICS_TIMEOUT,
            _ => Duration::ZERO,
        });
        let dispatch = || dispatch_request(&method, &parameters, workspace, scheduler, supports_snippets);
        match dispatch()? {
            None if scheduler.wait_until_current(ANALYSIS_TIMEOUT) => dispatch(),
            result => Ok(result),
        }
    };
    match catch_unwind(AssertUnwindSafe(compute)).unwrap_or(Err(RequestError::Panic)) {
        Ok(result) => Response::new_ok(id, result),
        Err(error) => {
            let code = match error {
                RequestError::UnknownMethod => ErrorCode::MethodNotFound,
                RequestError::Parameters(_) => ErrorCode::InvalidParams,
                RequestError::Rename(_) => ErrorCode::RequestFailed,
                RequestError::Panic => ErrorCode::InternalError,
            };
            Response::new_err(id, code as i32, error.to_string())
        }
    }
}

/// Returns `None` if there is no answer, which a newer analysis might have.
fn dispatch_request(
    method: &str,
    parameters: &Parameters,
    workspace: &Workspace,
    scheduler: &Scheduler,
    supports_snippets: bool,
) -> Result<Option<Json>, RequestError> {
    let analyses = scheduler.list_analyses();
    let resolver = &Resolver::new(workspace, &analyses);
    if method == "workspace/symbol" {
        return Ok(Some(outline::search_symbols(workspace, &parameters.query)));
    }
    let method = method.strip_prefix("textDocument/").ok_or(RequestError::UnknownMethod)?;
    let document = parse_uri(&parameters.text_document.uri).and_then(|path| workspace.get_document(&path));
    let Some(document) = document else { return Ok(Some(Json::Null)) };
    let cursor = &Cursor::new(&document, document.to_offset(parameters.position));
    let is_terragrunt = document.language == Language::Terragrunt;
    Ok(match method {
        "definition" | "declaration" if is_terragrunt => {
            crate::terragrunt_files::find_definition(workspace, &document, cursor.offset)
                .or_else(|| navigation::find_definition(resolver, cursor))
        }
        "prepareRename" | "rename" if is_terragrunt => return Err(RenameError::Terragrunt.into()),
        "completion" => completion::complete_at_cursor(resolver, cursor, supports_snippets),
        "hover" => hover::describe_at_cursor(resolver, cursor),
        "signatureHelp" => Some(signature::describe_call(resolver, cursor).into()),
        "definition" | "declaration" => navigation::find_definition(resolver, cursor),
        "references" => {
            Some(navigation::find_references(resolver, cursor, parameters.context.include_declaration).into())
        }
        "documentHighlight" => Some(navigation::find_highlights(cursor).into()),
        "documentSymbol" => Some(outline::list_symbols(&document, document.get_items())),
        "foldingRange" => Some(outline::list_folding_ranges(&document)),
        "semanticTokens/full" => Some(semantic_tokens::encode_tokens(&document)),
        "formatting" => Some(formatting::format_document(&document).into()),
        "prepareRename" => Some(rename::prepare_rename(resolver, cursor)?),
        "rename" => Some(rename::rename_symbol(resolver, cursor, &parameters.new_name)?),
        // Not advertised: a client would show these beside the published diagnostics.
        "diagnostic" => Some(json!({"kind": "full", "items": scheduler.get_diagnostics(&document.path)})),
        "codeAction" => {
            let diagnostics = scheduler.get_diagnostics(&document.path);
            Some(fixes::list_fixes(resolver, &document, parameters.range, diagnostics))
        }
        _ => return Err(RequestError::UnknownMethod),
    })
}
