//! `--changed` with providers that derive changes from the clock or from files.

use testsupport::Sandbox;

#[test]
#[ignore = "needs the tls provider"]
fn plans_certificate_renewal() {
    let module = Sandbox::with_real_providers(
        r#"
        resource "tls_private_key" "a" { algorithm = "ED25519" }
        resource "tls_self_signed_cert" "a" {
          private_key_pem       = tls_private_key.a.private_key_pem
          validity_period_hours = 1
          early_renewal_hours   = 1
          allowed_uses          = ["server_auth"]
        }"#,
    );
    module.run_apply();
    module.run_cairn("plan --changed --detailed-exitcode").assert_exit_code(2);
}

/// This provider reports the expiry when the object is read, not when it is planned.
#[test]
#[ignore = "needs the time provider"]
fn plans_expired_rotation() {
    let module = Sandbox::with_real_providers(
        r#"
        resource "time_rotating" "a" {
          rfc3339       = "2020-01-01T00:00:00Z"
          rotation_days = 1
        }"#,
    );
    module.run_apply();
    module.run_cairn("plan --changed --detailed-exitcode").assert_exit_code(2);
}

#[test]
#[ignore = "needs the local provider"]
fn skips_local_file_only_while_it_is_unmodified() {
    let module = Sandbox::with_real_providers(
        r#"
        resource "local_file" "a" {
          filename = "a.txt"
          content  = "expected"
        }"#,
    );
    module.run_apply();
    assert!(module.expect_success("plan --changed --detailed-exitcode").contains("Skipped by --changed"));
    module.write_files("#- a.txt\nmodified");
    module.run_cairn("plan --changed --detailed-exitcode").assert_exit_code(2);
}
