//! Authenticates with the configured key, then the password, then each key of the agent.

use russh::client::{Handle, KeyboardInteractiveAuthResponse as InteractiveResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey};

use super::host::HostHandler;
use super::settings::{Agent, Hop};

/// The maximum number of keyboard-interactive rounds. A password prompt needs fewer.
const MAX_PROMPT_ROUNDS: usize = 4;

/// Returns whether the host accepted any authentication method.
pub(super) async fn authenticate_user(
    host: &mut Handle<HostHandler>,
    hop: &Hop<'_>,
    agent: Option<&Agent<'_>>,
) -> Result<bool, russh::Error> {
    Ok(authenticate_with_key(host, hop).await?
        || authenticate_with_password(host, hop).await?
        || authenticate_with_agent(host, hop.user, agent).await?
        || host.authenticate_none(hop.user).await?.success())
}

async fn authenticate_with_key(host: &mut Handle<HostHandler>, hop: &Hop<'_>) -> Result<bool, russh::Error> {
    let Some(key) = &hop.key else { return Ok(false) };
    let key = PrivateKeyWithHashAlg::new(key.clone(), negotiate_hash(host, key.algorithm()).await?);
    let response = match &hop.certificate {
        Some(certificate) => host.authenticate_openssh_cert(hop.user, key, certificate.clone()).await,
        None => host.authenticate_publickey(hop.user, key).await,
    };
    Ok(response?.success())
}

/// Falls back to keyboard-interactive authentication, which some hosts require.
async fn authenticate_with_password(
    host: &mut Handle<HostHandler>,
    hop: &Hop<'_>,
) -> Result<bool, russh::Error> {
    let Some(password) = hop.password else { return Ok(false) };
    if host.authenticate_password(hop.user, password).await?.success() {
        return Ok(true);
    }
    let mut exchange = host.authenticate_keyboard_interactive_start(hop.user, None).await?;
    for _ in 0..MAX_PROMPT_ROUNDS {
        let InteractiveResponse::InfoRequest { prompts, .. } = exchange else { break };
        exchange =
            host.authenticate_keyboard_interactive_respond(vec![password.into(); prompts.len()]).await?;
    }
    Ok(matches!(exchange, InteractiveResponse::Success))
}

/// An unreachable agent, or one that refuses to sign, counts as a failed method and not as an error.
async fn authenticate_with_agent(
    host: &mut Handle<HostHandler>,
    user: &str,
    agent: Option<&Agent<'_>>,
) -> Result<bool, russh::Error> {
    let Some(agent) = agent else { return Ok(false) };
    let Ok(mut signer) = AgentClient::connect_uds(&agent.socket).await else { return Ok(false) };
    let mut identities = signer.request_identities().await.unwrap_or_default();
    if let Some(preferred) = agent.identity {
        identities.sort_by_cached_key(|identity| !is_named(identity, preferred));
    }
    for identity in identities {
        let hash = negotiate_hash(host, identity.public_key().algorithm()).await?;
        let response = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                host.authenticate_publickey_with(user, key, hash, &mut signer).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                host.authenticate_certificate_with(user, certificate, hash, &mut signer).await
            }
        };
        if response.is_ok_and(|response| response.success()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `name` is the key's comment, or the path of either of its files.
fn is_named(identity: &AgentIdentity, name: &str) -> bool {
    let public_file = format!("{}.pub", name.trim_end_matches(".pub"));
    identity.comment().ends_with(name)
        || PublicKey::read_openssh_file(public_file)
            .is_ok_and(|key| key.key_data() == identity.public_key().key_data())
}

/// Negotiates the signature hash for an RSA key. Other algorithms have none.
async fn negotiate_hash(
    host: &Handle<HostHandler>,
    algorithm: Algorithm,
) -> Result<Option<HashAlg>, russh::Error> {
    Ok(if algorithm.is_rsa() { host.best_supported_rsa_hash().await?.flatten() } else { None })
}
