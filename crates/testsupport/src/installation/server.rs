//! An HTTPS server on loopback, with responses that a test configures.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Serves until the test process ends.
pub struct Server {
    /// The address, including the port.
    pub host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// A queue per path. The last response is repeated.
    replies: HashMap<String, Vec<Reply>>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    is_truncated: bool,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The path and query.
    pub target: String,
    pub authorization: Option<String>,
}

/// The CA certificate in PEM format, and a server configuration with a certificate that it signed.
pub static TLS: LazyLock<(String, Arc<ServerConfig>)> = LazyLock::new(|| {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate =
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
    (authority.pem(), Arc::new(config.unwrap()))
});

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: String::new(), body: body.into(), is_truncated: false }
    }

    pub fn json(body: serde_json::Value) -> Self {
        Self::ok(body.to_string()).with_header("Content-Type", "application/json")
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::ok("") }
    }

    pub fn with_header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Sets the member `name` of a body that is a JSON object.
    pub fn with_json_member(self, name: &str, value: serde_json::Value) -> Self {
        let mut body: serde_json::Value = serde_json::from_slice(&self.body).unwrap();
        body[name] = value;
        Self { body: body.to_string().into(), ..self }
    }

    /// Closes the connection after half of the body.
    pub fn truncate_body(self) -> Self {
        Self { is_truncated: true, ..self }
    }
}

impl Server {
    pub fn start_listener() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { host: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = Arc::clone(&server.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || handle_connection(stream, &state));
            }
        });
        server
    }

    pub fn format_url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host)
    }

    /// Sets the response for `path`, and returns its URL.
    pub fn serve_path(&self, path: &str, reply: Reply) -> String {
        self.state.lock().replies.insert(path.into(), vec![reply]);
        self.format_url(path)
    }

    /// Applies `change` to the response to the next request for `path` only.
    pub fn serve_once(&self, path: &str, change: impl FnOnce(Reply) -> Reply) {
        let mut state = self.state.lock();
        let replies = state.replies.get_mut(path).unwrap();
        replies.insert(0, change(replies.last().unwrap().clone()));
    }

    /// Returns the received requests whose target contains `substring`.
    pub fn find_requests(&self, substring: &str) -> Vec<Request> {
        self.state
            .lock()
            .requests
            .iter()
            .filter(|request| request.target.contains(substring))
            .cloned()
            .collect()
    }
}

fn handle_connection(stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&TLS.1)).unwrap(), stream);
    let head = BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<String> = head.collect();
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let authorization =
        headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization")).map(|header| header.1.into());
    let Reply { status, headers, body, is_truncated: is_cut } = {
        let mut state = state.lock();
        state.requests.push(Request { target: target.into(), authorization });
        match state.replies.get_mut(target.split('?').next().unwrap()) {
            Some(replies) if replies.len() > 1 => replies.remove(0),
            Some(replies) => replies[0].clone(),
            None => Reply::status(404),
        }
    };
    write!(
        stream,
        "HTTP/1.1 {status} \r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    )?;
    stream.write_all(if is_cut { &body[..body.len() / 2] } else { &body })?;
    stream.conn.send_close_notify();
    stream.flush()
}
