//! The first line that a plugin prints.

use std::path::PathBuf;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::protocol::Protocol;

/// The maximum number of characters of a malformed line that an error quotes.
const QUOTED_CHARACTERS: usize = 200;

/// A plugin's handshake line: `1|PROTOCOL|unix|SOCKET|grpc|CERTIFICATE`.
#[derive(Debug, PartialEq)]
pub(crate) struct Handshake {
    pub(crate) protocol: Protocol,
    pub(crate) socket: PathBuf,
    /// In DER. Empty without TLS.
    pub(crate) certificate: Vec<u8>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum HandshakeError {
    #[error("it does not look like a provider, as it printed {0:?}")]
    Malformed(String),
    #[error("it uses plugin protocol {0}, and Cairn supports 5 and 6")]
    Protocol(String),
    #[error("it offers {0}, and Cairn needs gRPC on a Unix socket")]
    Transport(String),
}

impl FromStr for Handshake {
    type Err = HandshakeError;

    fn from_str(line: &str) -> Result<Self, HandshakeError> {
        let malformed = || HandshakeError::Malformed(line.chars().take(QUOTED_CHARACTERS).collect());
        let fields: Vec<&str> = line.trim().split('|').collect();
        let ["1", version, network, address, transport, rest @ ..] = fields.as_slice() else {
            return Err(malformed());
        };
        let protocol = version.parse().ok().and_then(Protocol::from_version);
        let protocol = protocol.ok_or_else(|| HandshakeError::Protocol((*version).to_owned()))?;
        if (*transport, *network) != ("grpc", "unix") {
            return Err(HandshakeError::Transport(format!("{transport} on {network}")));
        }
        let certificate = STANDARD_NO_PAD.decode(rest.first().unwrap_or(&"").trim_end_matches('='));
        Ok(Self { protocol, socket: address.into(), certificate: certificate.map_err(|_| malformed())? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extra_fields_are_accepted() {
        let expected =
            Handshake { protocol: Protocol::V6, socket: "/a b/s".into(), certificate: b"hi".to_vec() };
        assert_eq!("1|6|unix|/a b/s|grpc|aGk|true\r\n".parse(), Ok(expected));
    }

    #[test]
    fn error_names_unsupported_protocol_or_transport() {
        let error = |line: &str| line.parse::<Handshake>().unwrap_err();
        assert_eq!(error("1|4|unix|/s|netrpc"), HandshakeError::Protocol("4".into()));
        assert_eq!(error("1|5|unix|/s|netrpc|"), HandshakeError::Transport("netrpc on unix".into()));
        assert_eq!(error("hello"), HandshakeError::Malformed("hello".into()));
    }
}
