//! Connections to PostgreSQL: TLS, keepalives and poolers.

use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use state::{LockOptions, StoreError};
use testsupport::servers::{PgBouncer, Postgres};
use testsupport::state_fixture::{list_objects, put_object};

use crate::suite;
use crate::test_stack::TestStack;

fn create_authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn verify_ca_checks_authority_but_not_host_name() {
    let (server, authority, key) = (Postgres::start(), create_authority(), KeyPair::generate().unwrap());
    let parameters = CertificateParams::new(["other.example".to_owned()]).unwrap();
    server.enable_tls(&parameters.signed_by(&key, &authority).unwrap().pem(), &key.serialize_pem());
    let create_stack = |mode: &str, root_certificate: String| {
        let stack =
            TestStack::from_url(&format!("{}&sslmode={mode}&sslrootcert=root.pem", server.get_url("tls")));
        std::fs::write(stack.dir().join("root.pem"), root_certificate).unwrap();
        stack
    };
    create_stack("verify-ca", authority.pem()).commit_writes(vec![put_object("a.b", "1")]).await;
    assert!(
        create_stack("verify-ca", create_authority().pem()).get_read_error().await.contains("certificate")
    );
    for mode in ["verify-full", "require"] {
        assert!(create_stack(mode, authority.pem()).get_read_error().await.contains("not valid for name"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn server_uses_keepalive_settings_of_url() {
    let server = Postgres::start();
    TestStack::from_url(&server.get_url("probe")).commit_writes(vec![put_object("a.b", "1")]).await;
    server.execute_sql(
        "ALTER TABLE probe.cairn_commits ADD settings text DEFAULT concat_ws(' ',
             current_setting('tcp_keepalives_idle'), current_setting('tcp_keepalives_interval'),
             current_setting('tcp_keepalives_count'), current_setting('tcp_user_timeout'))",
    );
    for (query, expected) in [
        ("", "15 5 3 30000"),
        ("&keepalives_idle=100&keepalives_interval=20&keepalives_count=7", "100 20 7 240000"),
        ("&tcp_user_timeout=9000&options=-c%20tcp_keepalives_idle%3D77", "77 5 3 9000"),
    ] {
        TestStack::from_url(&(server.get_url("probe") + query))
            .commit_writes(vec![put_object("a.b", expected)])
            .await;
        let actual =
            server.execute_sql("SELECT settings FROM probe.cairn_commits ORDER BY serial DESC LIMIT 1");
        assert_eq!(actual.trim(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn lock_holds_through_transaction_pooler() {
    let server = Postgres::start();
    let pooler = PgBouncer::start(&server, "pool_mode = transaction");
    let stack = TestStack::from_url(&pooler.get_url("pooled"));
    let writer = stack.lock_store("apply").await;
    for name in ["a.b", "a.c"] {
        let second_writer = stack.open_store().acquire_writer(LockOptions::default()).await;
        assert!(matches!(second_writer, Err(StoreError::Locked { .. })));
        writer.commit_writes(vec![put_object(name, "1")]).await.unwrap();
    }
    assert_eq!(list_objects(&stack.read_state().await), ["a.b", "a.c"]);
    writer.close().await.unwrap();
    assert_eq!(server.execute_sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'").trim(), "0");
    suite::run_all_checks(|name| TestStack::from_url(&pooler.get_url(name))).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn statement_pooler_is_an_error() {
    let server = Postgres::start();
    let pooler = PgBouncer::start(&server, "pool_mode = statement");
    let locked = TestStack::from_url(&pooler.get_url("pooled"))
        .open_store()
        .acquire_writer(LockOptions::default())
        .await;
    assert!(matches!(locked, Err(StoreError::Unavailable { .. })));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn idle_writer_keeps_lock_beyond_pooler_idle_timeout() {
    let server = Postgres::start();
    let pooler = PgBouncer::start(&server, "client_idle_timeout = 10\nidle_transaction_timeout = 10");
    let stack = TestStack::from_url(&pooler.get_url("idle"));
    let writer = stack.lock_store("apply").await;
    tokio::time::sleep(Duration::from_secs(12)).await;
    writer.commit_writes(vec![put_object("a.b", "1")]).await.unwrap();
}
