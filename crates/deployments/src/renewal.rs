//! Renews an identity token until its phase ends. GitHub's tokens expire after five minutes, and a provider
//! may first be configured much later.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use lang::{Diagnostic, Diagnostics, Phase, Str, Type, Value};
use parking_lot::Mutex;
use providers::CredentialSource;

use crate::ProjectHost;
use crate::evaluation::Evaluation;
use crate::token::{TokenFile, TokenRequest};

/// The interval between renewals of a token without an `exp` claim.
const DEFAULT_RENEWAL_INTERVAL: Duration = Duration::from_secs(60);

/// The minimum interval between renewals of a token file, which limits the load on a failing source.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// A shorter token may occur in a string by coincidence, so it is replaced only where it is the whole string.
const MIN_EMBEDDED_LENGTH: usize = 16;

/// The token of one `identity_token` block, for one deployment and phase.
pub(crate) struct RenewableToken {
    project: Arc<dyn ProjectHost>,
    label: Str,
    deployment: String,
    phase: Phase,
    audience: Vec<String>,
    /// The token that the phase's values contain.
    original: Str,
    current: tokio::sync::Mutex<IssuedToken>,
}

#[derive(Clone)]
struct IssuedToken {
    text: Str,
    expires_at: Option<SystemTime>,
    renew_at: SystemTime,
}

impl IssuedToken {
    /// The token is due for renewal after half of its remaining lifetime.
    fn new(text: Str) -> Self {
        let (now, expires_at) = (SystemTime::now(), parse_expiry(&text));
        let interval = expires_at
            .map_or(DEFAULT_RENEWAL_INTERVAL, |time| time.duration_since(now).unwrap_or_default() / 2);
        Self { text, expires_at, renew_at: now + interval }
    }
}

/// Returns the `exp` claim of a JWT, without verifying the signature.
fn parse_expiry(token: &str) -> Option<SystemTime> {
    let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: serde_json::Value = serde_json::from_slice(&payload).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)
}

impl TokenRequest<'_> {
    /// Fetches the phase's first token. Returns `None` if an earlier failure left the audience unknown.
    pub async fn fetch_token(
        &self,
        evaluation: &Evaluation<'_>,
    ) -> Result<Option<Arc<RenewableToken>>, Diagnostics> {
        let Some(audience) = evaluation.evaluate_argument(&self.decl.audience, &Type::set(Type::String))?
        else {
            return Ok(None);
        };
        let audience: Vec<String> =
            audience.children().filter_map(|(_, element)| Some(element.as_str()?.to_owned())).collect();
        let token = self.fetch_text(&audience).await?;
        Ok(Some(RenewableToken::register_token(self, audience, token)))
    }
}

impl RenewableToken {
    /// Renews `token` in the configuration of each provider that is configured until the result is dropped.
    fn register_token(request: &TokenRequest<'_>, audience: Vec<String>, token: Str) -> Arc<Self> {
        let renewable = Arc::new(Self {
            project: request.project.clone_handle(),
            label: request.decl.label.clone(),
            deployment: request.deployment.to_owned(),
            phase: request.phase,
            audience,
            current: IssuedToken::new(token.clone()).into(),
            original: token,
        });
        request.project.get_plugins().add_credential_source(&renewable);
        renewable
    }

    pub fn get_original_token(&self) -> &Str {
        &self.original
    }

    /// Fetches a new token if the current one is due. A failure is an error only if the current one has expired.
    async fn get_current_token(&self) -> Result<IssuedToken, Box<Diagnostic>> {
        let mut current = self.current.lock().await;
        let files = self.project.get_deployment_files();
        let decl = files.and_then(|files| files.identity_tokens.get(&self.label));
        if let Some(decl) = decl.filter(|_| SystemTime::now() >= current.renew_at) {
            let request = TokenRequest {
                project: &*self.project,
                decl,
                deployment: &self.deployment,
                phase: self.phase,
            };
            match request.fetch_text(&self.audience).await.map_err(|errors| errors.into_iter().next()) {
                Ok(text) => *current = IssuedToken::new(text),
                Err(Some(error)) if current.expires_at.is_some_and(|time| time <= SystemTime::now()) => {
                    return Err(error.with_note("The previous token has expired.").into());
                }
                Err(_) => *current = IssuedToken::new(current.text.clone()),
            }
        }
        Ok(current.clone())
    }

    fn is_contained_in(&self, value: &Value) -> bool {
        match value.as_str() {
            Some(text) if self.original.len() < MIN_EMBEDDED_LENGTH => text == &*self.original,
            Some(text) => text.contains(&*self.original),
            None => value.children().any(|(_, child)| self.is_contained_in(child)),
        }
    }

    fn replace_original_token(&self, value: &Value, token: &str) -> Value {
        match value.as_str() {
            _ if !self.is_contained_in(value) => value.clone(),
            Some(text) => Value::string(text.replace(&*self.original, token)).with_marks(value.marks()),
            None => value.map_children(|_, child| self.replace_original_token(child, token)),
        }
    }
}

#[async_trait]
impl CredentialSource for RenewableToken {
    async fn renew_credential(&self, config: Value) -> Result<Value, Box<Diagnostic>> {
        if !self.is_contained_in(&config) {
            return Ok(config);
        }
        Ok(self.replace_original_token(&config, &self.get_current_token().await?.text))
    }
}

/// Keeps a token file current, since a provider reads it again whenever its own session expires. Dropping this
/// removes the file.
pub(crate) struct RenewedFile {
    file: Arc<Mutex<Option<TokenFile>>>,
    task: tokio::task::AbortHandle,
}

impl RenewedFile {
    pub fn start_renewal(token: Arc<RenewableToken>, file: TokenFile) -> Self {
        let file = Arc::new(Mutex::new(Some(file)));
        Self { task: tokio::spawn(renew_file(token, file.clone())).abort_handle(), file }
    }
}

async fn renew_file(token: Arc<RenewableToken>, file: Arc<Mutex<Option<TokenFile>>>) {
    let mut written = token.original.clone();
    loop {
        let renew_at = token.current.lock().await.renew_at;
        let delay = renew_at.duration_since(SystemTime::now()).unwrap_or_default();
        tokio::time::sleep(delay.max(MIN_RENEWAL_INTERVAL)).await;
        let result = match token.get_current_token().await {
            Ok(current) if current.text == written => Ok(()),
            Ok(current) => {
                let result = file.lock().as_ref().map_or(Ok(()), |file| file.replace_token(&current.text));
                result.map(|()| written = current.text).map_err(|error| error.to_string())
            }
            Err(error) => Err(error.detail),
        };
        if let Err(reason) = result {
            let summary = format!("Cannot renew identity token {:?}", &*token.label);
            token.project.report_warning(Diagnostic::warning(summary, reason));
        }
    }
}

impl Drop for RenewedFile {
    fn drop(&mut self) {
        self.task.abort();
        // The task ends asynchronously, but the next phase needs the file lock immediately.
        self.file.lock().take();
    }
}
