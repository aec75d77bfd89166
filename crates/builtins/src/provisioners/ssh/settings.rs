//! A validated `connection` block, with defaults applied.

use std::sync::Arc;
use std::time::Duration;

use lang::Value;
use russh::keys::{Certificate, PrivateKey, PublicKey};

use crate::provisioners::{ProvisionerError, get_string};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub struct Settings<'v> {
    pub target: Hop<'v>,
    pub bastion: Option<Hop<'v>>,
    pub agent: Option<Agent<'v>>,
    /// The connection timeout. `Err` holds a value that is not a valid duration.
    timeout: Result<Duration, &'v str>,
    pub platform: Platform,
    pub script_path: &'v str,
}

/// The address and credentials of the target host or the bastion.
pub struct Hop<'v> {
    pub host: &'v str,
    pub port: u16,
    pub user: &'v str,
    pub password: Option<&'v str>,
    pub key: Option<Arc<PrivateKey>>,
    pub certificate: Option<Certificate>,
    /// The host key, or the key of the CA that signed it. With `None`, any host is accepted.
    pub host_key: Option<PublicKey>,
}

/// The user's `ssh-agent`.
pub struct Agent<'v> {
    pub socket: std::path::PathBuf,
    /// The file or comment of the key to offer first.
    pub identity: Option<&'v str>,
    /// Whether the agent is forwarded. That exposes its keys to the host, so it requires an explicit `agent =
    /// true`.
    pub is_forwarded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Unix,
    Windows,
}

impl<'v> Settings<'v> {
    /// `agent_socket` is the value of `SSH_AUTH_SOCK`.
    pub fn new(block: &'v Value, agent_socket: Option<std::ffi::OsString>) -> Result<Self, ProvisionerError> {
        check_connection_supported(block)?;
        let host = get_string(block, "host").ok_or_else(|| {
            build_argument_error("This provisioner needs a connection block whose host is not empty.")
        })?;
        let (platform, script_path) = match get_string(block, "target_platform") {
            None | Some("unix") => (Platform::Unix, "/tmp/terraform_%RAND%.sh"),
            Some("windows") => (Platform::Windows, "C:/windows/temp/terraform_%RAND%.cmd"),
            Some(_) => return Err(build_argument_error("target_platform must be \"unix\" or \"windows\".")),
        };
        let agent_setting = block.get("agent").and_then(Value::as_bool);
        let agent_socket = agent_socket.filter(|socket| !socket.is_empty() && agent_setting != Some(false));
        let agent = agent_socket.map(|socket| Agent {
            socket: socket.into(),
            identity: get_string(block, "agent_identity"),
            is_forwarded: agent_setting == Some(true),
        });
        let duration = |text: &'v str| humantime::parse_duration(text).map_err(|_| text);
        Ok(Settings {
            target: Hop::new(block, "", host)?,
            bastion: get_string(block, "bastion_host")
                .map(|host| Hop::new(block, "bastion_", host))
                .transpose()?,
            agent,
            timeout: get_string(block, "timeout").map_or(Ok(DEFAULT_TIMEOUT), duration),
            platform,
            script_path: get_string(block, "script_path").unwrap_or(script_path),
        })
    }

    /// Returns the timeout. An invalid value is only a warning, because Terraform silently uses the default and
    /// existing modules rely on that.
    pub fn get_timeout(&self, warn: impl FnOnce(&str)) -> Duration {
        self.timeout.unwrap_or_else(|_| {
            warn("timeout is not a duration such as \"30s\" or \"5m\", so the default applies.");
            DEFAULT_TIMEOUT
        })
    }
}

/// Rejects unsupported connection types. Unknown arguments are accepted, so that this can run during a plan.
pub fn check_connection_supported(block: &Value) -> Result<(), ProvisionerError> {
    match (get_string(block, "type"), get_string(block, "proxy_host")) {
        (Some("winrm"), _) => Err(build_argument_error(
            "Cairn does not support WinRM. Connect to Windows with type = \"ssh\" and target_platform = \"windows\".",
        )),
        (None | Some("ssh"), None) => Ok(()),
        (None | Some("ssh"), Some(_)) => Err(build_argument_error(
            "Cairn does not support SSH through a proxy (proxy_host). Use bastion_host.",
        )),
        (Some(_), _) => Err(build_argument_error("The connection's type must be \"ssh\".")),
    }
}

impl<'v> Hop<'v> {
    /// Reads the arguments that start with `prefix`. A bastion inherits all but the host key.
    fn new(block: &'v Value, prefix: &str, host: &'v str) -> Result<Self, ProvisionerError> {
        let own = |name: &str| get_string(block, &format!("{prefix}{name}"));
        let inherited = |name: &str| own(name).or_else(|| get_string(block, name));
        let invalid_argument =
            |name: &str, expected: &str| build_argument_error(format!("{prefix}{name} must be {expected}."));

        let number =
            |name: &str| block.get(name).and_then(Value::as_number).filter(|port| port.to_u64() != Some(0));
        let port = number(&format!("{prefix}port")).or_else(|| number("port"));
        let port = port.map_or(Some(22), |port| port.to_u64()?.try_into().ok());
        let key =
            inherited("private_key").map(|key| russh::keys::decode_secret_key(key.trim(), None)).transpose();
        let key = key.map_err(|_| {
            invalid_argument("private_key", "the contents of a private key that has no passphrase")
        })?;
        let certificate =
            if own("private_key").is_some() { own("certificate") } else { inherited("certificate") };
        let certificate = certificate.map(|text| Certificate::from_openssh(text.trim())).transpose();
        let certificate = certificate
            .map_err(|_| invalid_argument("certificate", "the contents of an OpenSSH certificate"))?;
        if certificate.is_some() && key.is_none() {
            return Err(invalid_argument("certificate", "given with its private key"));
        }
        let host_key = own("host_key").map(|key| PublicKey::from_openssh(key.trim())).transpose();
        Ok(Hop {
            host: host.trim_start_matches('[').trim_end_matches(']'),
            port: port.ok_or_else(|| invalid_argument("port", "a whole number up to 65535"))?,
            user: inherited("user").unwrap_or("root"),
            password: inherited("password"),
            key: key.map(Arc::new),
            certificate,
            host_key: host_key
                .map_err(|_| invalid_argument("host_key", "a public key, such as \"ssh-ed25519 AAAA...\""))?,
        })
    }
}

impl Platform {
    /// Quotes `path` as one argument of a remote command. A relative path starts at the user's home directory.
    pub fn quote_path(self, path: &str) -> Result<String, ProvisionerError> {
        let path = if path == "~" { "" } else { path.strip_prefix("~/").unwrap_or(path) };
        let quoted = match self {
            Platform::Unix => {
                let anchored = if path.starts_with('/') { path.to_owned() } else { format!("./{path}") };
                shlex::try_quote(&anchored).ok().map(String::from)
            }
            // cmd.exe cannot escape these characters inside quotes.
            Platform::Windows if path.contains(['"', '%', '\r', '\n']) || path.starts_with('-') => None,
            Platform::Windows => Some(format!("\"{}\"", path.replace('\\', "/"))),
        };
        quoted.ok_or_else(|| {
            build_argument_error(format!("The remote path {path:?} has a character that cannot be quoted."))
        })
    }
}

fn build_argument_error(detail: impl Into<String>) -> ProvisionerError {
    ProvisionerError::Invalid(detail.into())
}
