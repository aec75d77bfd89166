//! Request requirements and failure modes of object storage services, tested on a mock server.

use std::time::Duration;

use base64::prelude::*;
use sha2::{Digest, Sha256};
use state::{LockOptions, StoreError};
use testsupport::object_server::{ObjectServer, Response};
use testsupport::state_fixture::{list_objects, put_object};

use crate::test_stack::TestStack;

const CHECKSUM_HEADER: &str = "x-amz-checksum-sha256";

fn build_retry_response(status: u16, retry_after: &str) -> Response {
    Response { headers: vec![("Retry-After", retry_after.into())], ..Response::new(status, "SlowDown") }
}

#[tokio::test]
async fn every_s3_put_has_checksum_unless_disabled() {
    let server = ObjectServer::start();
    let take_puts = || {
        let mut requests = std::mem::take(&mut server.lock_bucket().requests);
        requests.retain(|request| request.method == "PUT");
        assert!(!requests.is_empty());
        requests
    };
    TestStack::from_url(&server.get_s3_url("a")).commit_writes(vec![put_object("a.b", "1")]).await;
    for request in take_puts() {
        assert_eq!(request.headers[CHECKSUM_HEADER], BASE64_STANDARD.encode(Sha256::digest(&request.body)));
    }
    TestStack::from_url(&(server.get_s3_url("b") + "&checksum_algorithm=none"))
        .commit_writes(vec![put_object("a.b", "1")])
        .await;
    assert!(take_puts().iter().all(|request| !request.headers.contains_key(CHECKSUM_HEADER)));
}

#[tokio::test]
async fn waits_for_retry_after() {
    for status in [429, 503] {
        let server = ObjectServer::start();
        let mut response = Some(build_retry_response(status, "2"));
        server.set_interceptor(move |_| response.take());
        TestStack::from_url(&server.get_s3_url("a")).read_state().await;
        let requests = server.lock_bucket().requests.clone();
        let retry = requests[1..].iter().find(|request| request.target == requests[0].target).unwrap();
        assert!(retry.received_at - requests[0].received_at >= Duration::from_secs(2));
    }
}

#[tokio::test]
async fn reports_excessive_retry_after() {
    let server = ObjectServer::start();
    server.set_interceptor(|_| Some(build_retry_response(503, "3600")));
    assert!(
        TestStack::from_url(&server.get_s3_url("a"))
            .get_read_error()
            .await
            .contains("Retry-After of 3600 seconds")
    );
}

#[tokio::test]
async fn commits_through_outage() {
    let server = ObjectServer::start();
    let stack = TestStack::from_url(&server.get_s3_url("a"));
    let writer = stack.lock_store("apply").await;
    let mut outage_start = None;
    server.set_interceptor(move |request| {
        let elapsed = request.received_at - *outage_start.get_or_insert(request.received_at);
        (elapsed < Duration::from_secs(10)).then(|| Response::new(503, "ServiceUnavailable"))
    });
    writer.commit_writes(vec![put_object("a.b", "1")]).await.unwrap();
    writer.close().await.unwrap();
    assert_eq!(list_objects(&stack.read_state().await), ["a.b"]);
}

#[tokio::test]
async fn takes_over_expired_lease_on_cloud_storage_without_overwrite_permission() {
    let server = ObjectServer::start();
    server.lock_bucket().forbids_overwrite = true;
    let stack = TestStack::from_url(&format!("gs://state/a?base_url={}&bearer_token=test", server.endpoint));
    for name in ["a.first", "a.second", "a.third"] {
        stack.commit_writes(vec![put_object(name, "1")]).await;
        // Simulates a killed run with an expired lease: the last journal entry is not an unlock.
        let mut bucket = server.lock_bucket();
        let last_entry = bucket.objects.keys().rfind(|key| key.contains("/journal/")).unwrap().clone();
        let (content, modified) = bucket.objects.get_mut(&last_entry).unwrap();
        let text = String::from_utf8(content.clone()).unwrap();
        assert!(text.contains("\"unlock\""));
        (*content, *modified) = (text.replace("\"unlock\"", "\"renew\"").into(), jiff::Timestamp::UNIX_EPOCH);
    }
    assert_eq!(list_objects(&stack.read_state().await), ["a.first", "a.second", "a.third"]);
}

/// Removes each prefix and each suffix of the journal, with and without a snapshot.
#[tokio::test]
async fn expired_journal_is_never_read_as_older_state() {
    for run_count in [1, 12] {
        let server = ObjectServer::start();
        let stack = TestStack::from_url(&server.get_s3_url("a"));
        for index in 0..run_count {
            stack.commit_writes(vec![put_object("a.b", &index.to_string())]).await;
        }
        let (store, expected) = (stack.open_store(), stack.read_state().await);
        let objects = server.lock_bucket().objects.clone();
        assert_eq!(objects.keys().any(|key| key.contains("/snapshots/")), run_count > 1);
        let entries: Vec<_> = objects.keys().filter(|key| key.contains("/journal/")).collect();
        let halves = (0..entries.len()).flat_map(|index| <[_; 2]>::from(entries.split_at(index)));
        for expired in halves {
            let mut remaining = objects.clone();
            remaining.retain(|key, _| !expired.contains(&key));
            server.lock_bucket().objects = remaining;
            match store.read_state().await {
                Ok(state) => assert_eq!(state, expected, "without {expired:?}"),
                Err(error) => {
                    assert!(matches!(error, StoreError::Damaged { .. }), "{error}");
                    let locked = store.acquire_writer(LockOptions::default()).await;
                    assert!(matches!(locked, Err(StoreError::Damaged { .. })));
                }
            }
        }
    }
}

#[tokio::test]
async fn snapshot_without_journal_or_markers_is_reported_as_damaged() {
    let server = ObjectServer::start();
    let stack = TestStack::from_url(&server.get_s3_url("a"));
    for index in 0..12 {
        stack.commit_writes(vec![put_object("a.b", &index.to_string())]).await;
    }
    server.lock_bucket().objects.retain(|key, _| !key.contains("/journal/") && !key.contains("/markers/"));
    assert!(stack.get_read_error().await.contains("of its journal is missing"));
}

#[tokio::test]
async fn azure_token_comes_from_identity_endpoint() {
    let server = ObjectServer::start();
    server.set_interceptor(|request| {
        let token = r#"{"access_token": "from-endpoint", "expires_on": "99999999999"}"#;
        Some(if request.target.contains("/token?") {
            Response::new(200, token)
        } else {
            Response::new(400, "")
        })
    });
    // With the mock as the proxy, no request can reach a real metadata service.
    let url = format!("az://state/a?account_name=test&endpoint={0}&proxy_url={0}", server.endpoint);
    TestStack::from_url(&url)
        .with_variable("IDENTITY_ENDPOINT", &format!("{}/token", server.endpoint))
        .get_read_error()
        .await;
    let requests = server.lock_bucket().requests.clone();
    assert!(requests[0].target.starts_with(&format!("{}/token?", server.endpoint)), "{requests:?}");
    assert_eq!(requests.last().unwrap().headers["authorization"], "Bearer from-endpoint");
}
