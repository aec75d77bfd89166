//! The PostgreSQL provider, against a real server.

use base64::prelude::*;
use testsupport::servers::Postgres;
use testsupport::{Outcome, Sandbox};

const MODULE: &str = r#"
    terraform {
      required_providers {
        postgresql = { source = "hashicorp/postgresql" }
      }
    }
    variable "port" { type = number }
    variable "revision" { type = string }
    variable "password" { ephemeral = true }
    provider "postgresql" {
      host     = "127.0.0.1"
      port     = var.port
      username = "cairn"
      sslmode  = "disable"
    }
    resource "postgresql_role" "app" {
      name                = "app"
      login               = true
      password_wo         = var.password
      password_wo_version = var.revision
    }"#;

#[test]
#[ignore = "needs the PostgreSQL provider and a server to start"]
fn write_only_password_is_sent_only_to_server() {
    let server = Postgres::start();
    // This hash can be checked in SQL.
    server.execute_sql("ALTER ROLE cairn SET password_encryption = 'md5'");
    let module =
        Sandbox::with_real_providers(MODULE).with_env("TF_LOG", "trace").with_env("TF_LOG_PATH", "log.txt");
    let port = server.execute_sql("SHOW port");
    let run = |command: &str, revision: &str, password: &str| -> Outcome {
        let mut command = module
            .build_cairn_command(&format!("{command} --var port={} --var revision={revision}", port.trim()));
        Outcome::from_command(command.env("TF_VAR_password", password)).assert_success()
    };
    let has_password = |password: &str| {
        server.execute_sql(&format!(
            "SELECT rolpassword = 'md5' || md5('{password}app') FROM pg_authid WHERE rolname = 'app'"
        ))
    };

    let mut printed =
        vec![run("plan --out first.plan", "1", "canary-one"), run("apply first.plan", "1", "canary-one")];
    assert_eq!(has_password("canary-one"), "t\n");
    printed.push(run("plan --detailed-exitcode", "1", "canary-two"));
    printed.extend([
        run("plan --out second.plan", "2", "canary-two"),
        run("apply second.plan", "2", "canary-two"),
    ]);
    assert_eq!(has_password("canary-two"), "t\n");
    for command in ["show first.plan", "show second.plan --json", "show --json"] {
        printed.push(module.run_cairn(&format!("{command} --show-sensitive")).assert_success());
    }
    printed.push(run("destroy --auto-approve", "2", "canary-two"));
    assert_eq!(has_password("canary-two"), "");

    let files = walkdir::WalkDir::new(module.get_project_dir()).into_iter().map(Result::unwrap);
    let mut texts = vec![("the output".to_owned(), format!("{printed:?}"))];
    texts.extend(files.filter(|entry| entry.file_type().is_file()).map(|entry| {
        let bytes = std::fs::read(entry.path()).unwrap();
        (entry.path().display().to_string(), String::from_utf8_lossy(&bytes).into_owned())
    }));
    assert!(module.read_file("log.txt").contains("postgresql_role"));
    for (source, text) in texts {
        assert!(!text.contains("canary") && !text.contains(&BASE64_STANDARD.encode("canary")), "{source}");
    }
}
