use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use lang::Value;
use russh::server::{Auth, Response};

use super::sshd::Sshd;
use super::*;
use crate::provisioners::tests::{build_arguments, run_provisioner};
use crate::provisioners::{get_connection_schema, get_schema};

/// Builds a `connection` block. `@name@` in `members` is replaced with the content of the server's file `name`.
fn build_connection(server: &Sshd, members: &str) -> Value {
    let pieces = members.split('@').enumerate();
    let members: String = pieces
        .map(
            |(index, piece)| {
                if index % 2 == 0 { piece.into() } else { format!("{:?}", server.read_file(piece)) }
            },
        )
        .collect();
    let Sshd { port, user, .. } = server;
    let defaults =
        format!(r#"host = "127.0.0.1", port = {port}, user = "{user}", agent = false, timeout = "30s""#);
    build_arguments(get_connection_schema(), &format!("{defaults}, {members}"))
}

async fn run_on_server(server: &Sshd, kind: &str, members: &str) -> (Vec<String>, Option<String>) {
    let config =
        build_arguments(get_schema(kind).unwrap(), &members.replace("DIR", &server.dir().to_string_lossy()));
    let script_path = server.resolve_path("it's script_%RAND%.sh");
    let connection =
        build_connection(server, &format!("private_key = @ed25519@, script_path = {script_path:?}"));
    run_provisioner(kind, &config, &connection, server.dir()).await
}

/// Connects and authenticates once, without retries.
async fn connect_once(block: &Value, agent: Option<PathBuf>) -> Result<Session, String> {
    Session::connect_once(&Settings::new(block, agent.map(Into::into)).map_err(|error| error.to_string())?)
        .await
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn scripts_run_in_order_until_failure_and_are_truncated() {
    let server = Sshd::new_running();
    let (lines, error) =
        run_on_server(&server, "remote-exec", r#"inline = ["A=é", "test -t 0 && echo $A >&2"]"#).await;
    assert_eq!((&lines[1..], error), (&["é".to_owned()][..], None));

    server.run_shell(
        r"echo 'echo one' > 1; printf '#!/bin/bash\necho ${BASH:+two}; exit 7' > 2; echo 'echo three' > 3",
    );
    let (lines, error) = run_on_server(&server, "remote-exec", r#"scripts = ["1", "2", "3"]"#).await;
    assert_eq!(lines[1..], ["one", "two"]);
    assert!(error.unwrap().starts_with("The script 2 failed (exit status: 7)."));
    server.run_shell(r#"test "$(find . -name '*script_*' -empty -perm 700 | wc -l)" = 3"#);
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn uploads_content_files_and_directories() {
    let server = Sshd::new_running();
    server.run_shell("mkdir -p to/contents from/a/b from/empty; seq 500000 > from/a/b/big; echo x > 'from/z z'; ln -s a from/link");
    for members in [
        r#"content = "", destination = "DIR/to/$(a); 'b'""#,
        r#"content = "text", destination = "DIR/to""#,
        r#"source = "from/z z", destination = "DIR/to/renamed""#,
        r#"source = "from", destination = "DIR/to""#,
        r#"source = "from/", destination = "DIR/to/contents""#,
    ] {
        assert_eq!(run_on_server(&server, "file", members).await.1, None, "{members}");
    }
    let read = ["to/$(a); 'b'", "to/tf-file-content", "to/renamed"].map(|name| server.read_file(name));
    assert_eq!(read, ["", "text", "x\n"]);
    assert_eq!(server.resolve_path("to/renamed").metadata().unwrap().permissions().mode() & 0o700, 0o600);
    server.run_shell("diff -r from to/from; diff -r from to/contents");

    for members in
        [r#"content = "a", destination = "DIR/absent/a""#, r#"source = "from/", destination = "DIR/absent""#]
    {
        let error = run_on_server(&server, "file", members).await.1.unwrap();
        assert!(
            error.contains("No such file or directory") && !server.resolve_path("absent").exists(),
            "{error}"
        );
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn supports_keys_certificates_host_keys_and_bastions() {
    let server = Sshd::new_running();
    let (refused, wrong_host) =
        (Some("accepts no key or password"), Some("host key is not the expected one"));
    for (members, expected) in [
        ("private_key = @rsa@, host_key = @host_rsa.pub@", None),
        ("private_key = @ecdsa@, host_key = @host_ed25519.pub@", None),
        ("private_key = @stranger@, certificate = @stranger-cert.pub@, host_key = @ca.pub@", None),
        ("private_key = @stranger@", refused),
        (r#"password = "wrong""#, refused),
        ("private_key = @ed25519@, host_key = @stranger.pub@", wrong_host),
        (r#"private_key = @ed25519@, host_key = @ca.pub@, host = "localhost""#, wrong_host),
        (r#"private_key = @ed25519@, bastion_host = "localhost", bastion_host_key = @host_rsa.pub@"#, None),
        (r#"private_key = @ed25519@, bastion_host = "localhost", bastion_host_key = @rsa.pub@"#, wrong_host),
        (r#"private_key = @ed25519@, bastion_host = "localhost", bastion_private_key = @stranger@"#, refused),
    ] {
        match (connect_once(&build_connection(&server, members), None).await.err(), expected) {
            (Some(error), Some(expected)) => assert!(error.contains(expected), "{members}: {error}"),
            (error, expected) => assert_eq!(error.as_deref(), expected, "{members}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn agent_authenticates_and_is_forwarded_only_on_request() {
    let mut server = Sshd::new_running();
    let socket = server.start_agent("ca rsa");
    server.run_shell("echo 'test -n \"$SSH_AUTH_SOCK\" && ssh-add -l' > keys");
    assert!(connect_once(&build_connection(&server, "agent = false"), Some(socket.clone())).await.is_err());
    for (agent, is_forwarded) in [("null", false), ("true", true)] {
        let block = build_connection(&server, &format!("agent = {agent}, agent_identity = \"rsa\""));
        let session = connect_once(&block, Some(socket.clone())).await.unwrap();
        let failure = session
            .run_script(
                &server.resolve_path("keys").to_string_lossy(),
                &mut OutputBuffer::new(&|_| (), false),
            )
            .await;
        assert_eq!(failure.unwrap().is_none(), is_forwarded);
    }
}

#[tokio::test]
#[ignore = "needs sshd"]
async fn connecting_is_retried_until_the_timeout() {
    let mut server = Sshd::new();
    let (config, dir) =
        (build_arguments(get_schema("remote-exec").unwrap(), "inline = []"), server.dir().to_owned());
    let error =
        run_provisioner("remote-exec", &config, &build_connection(&server, r#"timeout = "300ms""#), &dir)
            .await
            .1
            .unwrap();
    assert!(error.contains("within 300ms") && error.contains("refused"), "{error}");

    let valid_connection = build_connection(&server, "private_key = @ed25519@");
    let start_later = async {
        tokio::time::sleep(INITIAL_RETRY_DELAY).await;
        server.start_server();
    };
    let ((_, error), ()) =
        tokio::join!(run_provisioner("remote-exec", &config, &valid_connection, &dir), start_later);
    assert_eq!(error, None);
}

/// A mock SSH server, since OpenSSH accepts passwords only for system accounts.
struct PasswordHost;

fn build_auth_result(is_valid: bool) -> Result<Auth, russh::Error> {
    Ok(if is_valid { Auth::Accept } else { Auth::reject() })
}

impl russh::server::Handler for PasswordHost {
    type Error = russh::Error;

    async fn auth_password(&mut self, user: &str, password: &str) -> Result<Auth, Self::Error> {
        build_auth_result((user, password) == ("root", "right"))
    }

    async fn auth_keyboard_interactive<'a>(
        &'a mut self,
        _: &str,
        _: &str,
        answers: Option<Response<'a>>,
    ) -> Result<Auth, Self::Error> {
        let prompts = vec![("Password: ".into(), false)].into();
        let prompt = Auth::Partial { name: "".into(), instructions: "".into(), prompts };
        answers.map_or(Ok(prompt), |mut answers| {
            build_auth_result(answers.next().is_some_and(|answer| answer == "right"))
        })
    }
}

#[tokio::test]
async fn authenticates_with_password_or_keyboard_interactive() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let keys = vec![russh::keys::ssh_key::private::Ed25519Keypair::from_seed(&[7; 32]).into()];
    let mut config = russh::server::Config::default();
    (config.keys, config.auth_rejection_time) = (keys, Duration::ZERO);
    let config = Arc::new(config);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(russh::server::run_stream(config.clone(), stream, PasswordHost).await.unwrap());
        }
    });
    for (user, password, is_accepted) in
        [("", "right", true), ("prompted", "right", true), ("", "wrong", false)]
    {
        let members =
            format!(r#"host = "127.0.0.1", port = {port}, user = "{user}", password = "{password}""#);
        assert_eq!(
            connect_once(&build_arguments(get_connection_schema(), &members), None).await.is_ok(),
            is_accepted,
            "{members}"
        );
    }
}

#[test]
fn rejects_invalid_or_unsupported_connection() {
    for (members, expected) in [
        (r#"host = """#, "needs a connection block"),
        (r#"type = "winrm""#, "does not support WinRM"),
        (r#"proxy_host = "proxy""#, "does not support SSH through a proxy"),
        ("port = 70000", "port must be"),
        (r#"target_platform = "vms""#, "target_platform must be"),
        (r#"private_key = "~/.ssh/id_rsa""#, "private_key must be the contents"),
        (r#"bastion_host = "b", bastion_host_key = "x""#, "bastion_host_key must be"),
    ] {
        let block = build_arguments(get_connection_schema(), &format!("host = \"a\", {members}"));
        let error = Settings::new(&block, None).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn remote_path_is_quoted_as_one_argument() {
    assert_eq!(Platform::Unix.quote_path("-r; x").unwrap(), "'./-r; x'");
    assert_eq!(Platform::Unix.quote_path("~/a").unwrap(), "./a");
    assert_eq!(Platform::Windows.quote_path(r"C:\a & b\").unwrap(), r#""C:/a & b/""#);
    assert!(Platform::Windows.quote_path("a\" & b").is_err());
}
