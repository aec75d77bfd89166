//! Each kind of store as release 0.1.0 wrote it, encrypted and not, with a plan that was saved from it.
//!
//! Each holds six applies of `format-1/stack`, whose last two set `text` to "zeroth" and "first".

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use testsupport::object_server::ObjectServer;
use testsupport::servers::{AWS_CREDENTIALS, Postgres};
use testsupport::{Sandbox, assert_contains_unwrapped};

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const VARIANTS: [&str; 2] = ["plain", "encrypted"];

/// Copies the stack and the store fixture `{kind}-{variant}`, and writes a `state` block for `url`.
fn create_sandbox(kind: &str, variant: &str, url: Option<String>) -> Sandbox {
    let sandbox = Sandbox::from_directory("tests/safety/format-1/stack");
    fs::remove_file(sandbox.resolve_path("default.db")).unwrap();
    sandbox.copy_directory(&format!("tests/safety/format-1/stores/{kind}-{variant}"), ".");
    let is_encrypted = variant == "encrypted";
    let url = url.map(|url| format!("url = {url:?}")).unwrap_or_default();
    sandbox.write_files(&format!("#- cairn.hcl\nstate {{\n{url}\nencrypt = {is_encrypted}\n}}"));
    let key = is_encrypted.then_some(("CAIRN_STATE_KEY", KEY));
    AWS_CREDENTIALS
        .into_iter()
        .chain(key)
        .fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value))
}

#[track_caller]
fn assert_no_data_loss(sandbox: &Sandbox) {
    let get_texts = || sandbox.run_cairn("output --json texts").assert_success().parse_json();
    let get_history = || sandbox.run_cairn("state history --json").assert_success().parse_json();
    let addresses = sandbox.expect_success("state list");
    assert_eq!(addresses.lines().count(), 4);
    let state = sandbox.run_cairn("show --json --show-sensitive").assert_success().parse_json();
    let resources = &state["components"][r#"component.app["b"]"#]["values"]["root_module"]["resources"];
    assert_eq!([0, 1].map(|index| &resources[index]["values"]["input"]), ["hidden", "first"]);
    assert_eq!(get_texts(), json!({"a": "first", "b": "first"}));
    assert_eq!(sandbox.expect_success("output --raw secret"), "hidden");
    assert!(!sandbox.expect_success("show --json").contains("hidden"));
    let history = get_history();
    assert_eq!(history.as_array().unwrap().len(), 6);
    sandbox.expect_success("plan --detailed-exitcode --var text=first");

    assert_contains_unwrapped(&sandbox.expect_success("show second.plan"), &[r#""first" -> "second""#]);
    sandbox.expect_success("apply second.plan");
    assert_eq!(get_texts(), json!({"a": "second", "b": "second"}));
    sandbox.expect_success("apply --auto-approve --var text=third");
    sandbox.expect_success("plan --detailed-exitcode --var text=third");
    assert_eq!(get_history().as_array().unwrap()[..6], history.as_array().unwrap()[..]);

    sandbox.expect_success(&format!("state rollback {}", history[4]["serial"]));
    assert_eq!(get_texts(), json!({"a": "zeroth", "b": "zeroth"}));
    assert_eq!(sandbox.expect_success("state list"), addresses);
}

/// Applies an object with enough dependencies to require format 2, and reads it back.
#[track_caller]
fn upgrade_to_format_2(sandbox: &Sandbox) {
    let blocks: String =
        (0..17).map(|index| format!("resource \"terraform_data\" \"r{index}\" {{}}\n")).collect();
    sandbox.write_files(&format!(
        "#- app/large/main.tf\n{blocks}#- app/large.tf\nmodule \"large\" {{ source = \"./large\" }}\n\
         resource \"terraform_data\" \"reader\" {{ depends_on = [module.large] }}"
    ));
    sandbox.expect_success("apply --auto-approve --var text=fourth");
    let state = sandbox.run_cairn("show --json").assert_success().parse_json();
    let resources =
        state["components"][r#"component.app["b"]"#]["values"]["root_module"]["resources"].as_array();
    let reader = resources.unwrap().iter().find(|resource| resource["name"] == "reader").unwrap();
    assert_eq!(reader["depends_on"].as_array().unwrap().len(), 17);
}

#[test]
fn sqlite_stores_load_without_data_loss() {
    for variant in VARIANTS {
        let sandbox = create_sandbox("sqlite", variant, None);
        fs::create_dir(sandbox.resolve_path("cairn.state")).unwrap();
        fs::rename(sandbox.resolve_path("default.db"), sandbox.resolve_path("cairn.state/default.db"))
            .unwrap();
        assert_no_data_loss(&sandbox);
        // The last byte of SQLite's `user_version`.
        let read_format = || fs::read(sandbox.resolve_path("cairn.state/default.db")).unwrap()[63];
        assert_eq!(read_format(), 1);
        upgrade_to_format_2(&sandbox);
        assert_eq!(read_format(), 2);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_stores_load_without_data_loss() {
    let server = Postgres::start();
    for variant in VARIANTS {
        let sandbox = create_sandbox("postgres", variant, Some(server.get_url(variant)));
        server.restore_dump(&sandbox.read_file("dump.sql"));
        assert_no_data_loss(&sandbox);
        upgrade_to_format_2(&sandbox);
        assert_eq!(server.execute_sql(&format!("SELECT format FROM {variant}.cairn_format")).trim(), "2");
    }
}

#[test]
fn s3_stores_load_without_data_loss() {
    let server = ObjectServer::start();
    for variant in VARIANTS {
        let sandbox = create_sandbox("s3", variant, Some(server.get_s3_url(variant)));
        let objects: BTreeMap<String, String> =
            serde_json::from_str(&sandbox.read_file("objects.json")).unwrap();
        for (key, content) in objects {
            server.lock_bucket().objects.insert(key, (content.into(), jiff::Timestamp::UNIX_EPOCH));
        }
        assert_no_data_loss(&sandbox);
        let count_upgraded = || {
            server
                .lock_bucket()
                .objects
                .values()
                .filter(|(content, _)| content.starts_with(br#"{"format":2,"#))
                .count()
        };
        let initial_count = count_upgraded();
        upgrade_to_format_2(&sandbox);
        assert!(count_upgraded() > initial_count);
    }
}
