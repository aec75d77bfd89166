//! OpenSSH's server and agent on loopback, with temporary keys and configuration.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

/// A test server. Its directory contains the authorized keys `ed25519`, `rsa` and `ecdsa`; `stranger`, which is
/// authorized only with its certificate from `ca`; and the host keys `host_ed25519` (certified) and `host_rsa`.
pub struct Sshd {
    dir: TempDir,
    pub port: u16,
    pub user: String,
    children: Vec<Child>,
}

impl Sshd {
    pub fn new_running() -> Self {
        let mut server = Self::new();
        server.start_server();
        server
    }

    pub fn new() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        let server =
            Sshd { dir: tempfile::tempdir().unwrap(), port, user: user.trim().into(), children: Vec::new() };
        server.run_shell(
            r#"key() { name=$1; shift; ssh-keygen -q -N '' -C "$name" -f "$name" "$@"; }
            for name in ed25519 stranger ca host_ed25519; do key $name -t ed25519; done
            key rsa -t rsa -b 2048 -m PEM; key host_rsa -t rsa -b 2048; key ecdsa -t ecdsa -m PKCS8
            cat ed25519.pub rsa.pub ecdsa.pub > authorized_keys
            ssh-keygen -q -s ca -I user -n "$(id -un)" stranger.pub
            ssh-keygen -q -s ca -I host -h -n 127.0.0.1 host_ed25519.pub
            [ "$(id -u)" != 0 ] || mkdir -p /run/sshd"#,
        );
        server
    }

    pub fn start_server(&mut self) {
        let (dir, port) = (self.dir().display(), self.port);
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {dir}/host_ed25519\nHostKey {dir}/host_rsa\n\
             HostCertificate {dir}/host_ed25519-cert.pub\nAuthorizedKeysFile {dir}/authorized_keys\n\
             TrustedUserCAKeys {dir}/ca.pub\nPidFile none\nStrictModes no\nUsePAM no\nPermitRootLogin yes\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitOpen 127.0.0.1:{port}\n\
             SetEnv HOME={dir}\n"
        );
        fs::write(self.resolve_path("config"), config).unwrap();
        let mut command = Command::new("/usr/sbin/sshd");
        command.args(["-D", "-f"]).arg(self.resolve_path("config")).arg("-E").arg(self.resolve_path("log"));
        self.spawn_child(command, || TcpStream::connect(("127.0.0.1", port)).is_ok());
    }

    /// Starts an agent with `keys` loaded, and returns its socket path.
    pub fn start_agent(&mut self, keys: &str) -> PathBuf {
        let socket = self.resolve_path("agent");
        let mut command = Command::new("ssh-agent");
        command.args(["-D", "-a"]).arg(&socket);
        self.spawn_child(command, || UnixStream::connect(&socket).is_ok());
        self.run_shell(&format!("SSH_AUTH_SOCK=$PWD/agent ssh-add -q {keys}"));
        socket
    }

    fn spawn_child(&mut self, mut command: Command, is_ready: impl Fn() -> bool) {
        let mut child =
            command.stdout(Stdio::null()).spawn().expect("OpenSSH's server and client are installed");
        while !is_ready() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.children.push(child);
        assert!(is_ready(), "{command:?} ended: {:?}", fs::read_to_string(self.resolve_path("log")));
    }

    pub fn run_shell(&self, script: &str) {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(self.dir()).status().unwrap().success());
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.resolve_path(name)).unwrap()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
