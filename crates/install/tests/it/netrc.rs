//! Logins from `.netrc`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::{Project, Registry, write_file};

/// Installs a provider with `netrc`. Returns the login that its archive's request had, and the progress messages.
fn get_sent_login(netrc: &str) -> (Option<String>, String) {
    let registry = Registry::start_server();
    let project = Project::with_required_provider(&registry.publish_provider("sample", &["1.0.0"]), "1.0.0");
    write_file(&project.home.join(".netrc"), netrc);
    project.install_and_read_executable().unwrap();
    let authorization = registry.find_requests(".zip").pop().unwrap().authorization;
    assert!(
        registry.find_requests("SHA256SUMS").iter().all(|request| request.authorization == authorization)
    );
    let decode = |header: String| BASE64_STANDARD.decode(header.strip_prefix("Basic ").unwrap()).unwrap();
    (authorization.map(|header| String::from_utf8(decode(header)).unwrap()), project.take_progress())
}

#[test]
fn provider_download_sends_login_as_curl_reads_it() {
    for (netrc, expected) in [
        (r#"machine 127.0.0.1 login "a b" password "two \"words\" \\""#, r#"a b:two "words" \"#),
        (r"machine 127.0.0.1 login DOMAIN\user password p#1", r"DOMAIN\user:p#1"),
        (
            "\n# a comment\nmachine 127.0.0.1\r\n\n  # another one\n  login a\r\n  password machine\r\n",
            "a:machine",
        ),
        ("machine 127.0.0.1 login a password first\nmachine 127.0.0.1 login a password second", "a:first"),
        ("machine mail login a password b port 587\nmachine 127.0.0.1 login c password d", "c:d"),
    ] {
        assert_eq!(get_sent_login(netrc).0.as_deref(), Some(expected), "{netrc}");
    }
}

#[test]
fn provider_download_ignores_default_entry() {
    assert_eq!(get_sent_login("default login a password b").0, None);
}

#[test]
fn invalid_entry_is_reported_without_its_text() {
    let (login, messages) = get_sent_login("machine 127.0.0.1 login a password two canary");
    assert_eq!(login, None);
    assert!(
        messages.contains(".netrc entry for 127.0.0.1 is invalid") && !messages.contains("canary"),
        "{messages}"
    );
}
