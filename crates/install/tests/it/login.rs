//! Obtaining and storing tokens.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use install::{Login, LoginMethod};
use serde_json::json;
use url::Url;

use crate::support::{Project, Reply, Server, write_file};

const DISCOVERY_PATH: &str = "/.well-known/terraform.json";

fn open_login(project: &Project, server: &Server) -> Login {
    Login::new(project.dir.clone(), project.options.clone(), &server.host).unwrap()
}

/// Sends a browser's request with `query` to the loopback `port`, and returns the response.
fn send_redirect(port: u16, query: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(stream, "GET /login?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn oauth_token_is_stored_in_private_file() {
    let (project, server) = (Project::new(&[]), Server::start_listener());
    let service = json!({"client": "terraform-cli", "authz": "/authorize", "token": "/token"});
    server.serve_path(DISCOVERY_PATH, Reply::json(json!({"login.v1": service})));
    server.serve_path("/token", Reply::json(json!({"access_token": "issued", "token_type": "bearer"})));
    let login = open_login(&project, &server);
    let LoginMethod::OAuth(authorization) = login.start_login().unwrap() else { panic!("expected OAuth") };
    let url = Url::parse(authorization.get_url()).unwrap();
    let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
    assert_eq!(
        [url.path(), &query["client_id"], &query["code_challenge_method"]],
        ["/authorize", "terraform-cli", "S256"]
    );

    let port = Url::parse(&query["redirect_uri"]).unwrap().port().unwrap();
    let browser = std::thread::spawn(move || {
        assert!(send_redirect(port, "code=forged&state=other").starts_with("HTTP/1.1 400"));
        assert!(
            send_redirect(port, &format!("code=granted&state={}", query["state"]))
                .starts_with("HTTP/1.1 200")
        );
    });
    login.store_token(&login.complete_authorization(&authorization).unwrap()).unwrap();
    browser.join().unwrap();
    assert_eq!(server.find_requests("/token").len(), 1);
    let path = project.home.join(".terraform.d/credentials.tfrc.json");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let stored: serde_json::Value = serde_json::from_str(&project.read_file(path)).unwrap();
    assert_eq!(stored["credentials"][&server.host]["token"], "issued");
}

#[test]
fn credentials_helper_stores_and_forgets() {
    let (project, server) = (Project::new(&[]), Server::start_listener());
    let helper = project.home.join(".terraform.d/plugins/terraform-credentials-log");
    write_file(&helper, "#!/bin/sh\necho \"$1 $2 $(cat)\" >> \"$HOME/helper.log\"\n");
    std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o755)).unwrap();
    project.write_cli_config("credentials_helper \"log\" {}");
    let login = open_login(&project, &server);
    login.store_token("issued").unwrap();
    login.remove_token().unwrap();
    let expected = format!("store {0} {{\"token\":\"issued\"}}\nforget {0} \n", server.host);
    assert_eq!(project.read_file(project.home.join("helper.log")), expected);
}
