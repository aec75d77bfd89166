//! The behaviour that every client must have, on each emulator.

use std::sync::Arc;

use backends::terraform::{Client, LockInfo};
use state::StoreError;
use testsupport::backends::RemoteBackend;

use super::{Workstation, assert_error};

fn create_client(backend: &RemoteBackend, key: &str) -> Arc<dyn Client> {
    let mut workstation = Workstation::new(&backend.proxy);
    workstation.environment.extend(backend.list_variables());
    workstation.create_client(backend.kind, &backend.format_arguments(key)).unwrap()
}

fn check_contract(backend: &RemoteBackend) {
    let client = create_client(backend, "contract");
    let workspace = if client.supports_workspaces() { "a+b&c" } else { "default" };
    let [mut first, mut second] = [(); 2].map(|()| client.open_document(workspace));
    assert_eq!(first.read_bytes().unwrap(), None);

    // The lock excludes others before and after the first write.
    first.acquire_lock(&LockInfo::new("first")).unwrap();
    let mut holder = None;
    for content in ["{\"é\": 1}", "{}"] {
        let Err(StoreError::LockHeld { holder: reported, .. }) =
            second.acquire_lock(&LockInfo::new("second"))
        else {
            panic!("the lock is held")
        };
        holder = reported;
        first.write_bytes(content.as_bytes()).unwrap();
        assert_eq!(second.read_bytes().unwrap().unwrap(), content.as_bytes());
    }
    second.release_lock().unwrap();
    assert!(second.force_unlock("1").is_err());
    assert!(second.acquire_lock(&LockInfo::new("second")).is_err());

    match holder {
        // An advisory lock has no ID, and is described by its connection.
        Some(holder) if holder.id.is_empty() => {
            assert!(holder.who.contains('@') && holder.info.starts_with("PostgreSQL process"), "{holder}");
            first.release_lock().unwrap();
        }
        Some(holder) => {
            assert_eq!(holder.operation, "first");
            second.force_unlock(&holder.id).unwrap();
        }
        None => panic!("the lock names its holder"),
    }
    second.acquire_lock(&LockInfo::new("second")).unwrap();
    // The previous holder cannot release the new holder's lock.
    let _ = first.release_lock();
    assert!(client.open_document(workspace).acquire_lock(&LockInfo::new("third")).is_err());

    if client.supports_workspaces() {
        let mut other = client.open_document("default");
        other.acquire_lock(&LockInfo::new("other")).and_then(|()| other.release_lock()).unwrap();
        assert_eq!(client.list_workspaces().unwrap(), [workspace]);
        second.delete_document().unwrap();
        assert_eq!(client.list_workspaces().unwrap(), [""; 0]);
    }
    second.release_lock().unwrap();
    second.write_bytes(b"[]").unwrap();
    assert_eq!(second.read_bytes().unwrap().unwrap(), b"[]");
}

#[test]
fn http_meets_contract() {
    check_contract(&RemoteBackend::start_http());
}

#[test]
#[ignore = "needs moto"]
fn s3_meets_contract() {
    check_contract(&RemoteBackend::start_s3());
}

#[test]
#[ignore = "needs gcp-storage-emulator"]
fn gcs_meets_contract() {
    check_contract(&RemoteBackend::start_gcs());
}

#[test]
#[ignore = "needs Azurite"]
fn azurerm_meets_contract() {
    check_contract(&RemoteBackend::start_azurerm());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn pg_meets_contract_and_locks_again_after_reconnecting() {
    let backend = RemoteBackend::start_pg();
    check_contract(&backend);
    let (server, client) = (backend.get_postgres().unwrap(), create_client(&backend, "outage"));
    let [mut first, mut second] = [(); 2].map(|()| client.open_document("default"));
    first.acquire_lock(&LockInfo::new("first")).and_then(|()| first.read_bytes()).unwrap();

    backend.set_outage(true);
    assert!(matches!(first.write_bytes(b"1"), Err(StoreError::Unavailable { .. })));
    backend.set_outage(false);
    first.write_bytes(b"2").unwrap();
    assert!(second.acquire_lock(&LockInfo::new("second")).is_err());

    server.terminate_writers();
    second.acquire_lock(&LockInfo::new("second")).unwrap();
    assert_error(first.write_bytes(b"3"), "the lock was lost");
    second.write_bytes(b"4").and_then(|()| second.release_lock()).unwrap();
    assert_error(first.write_bytes(b"3"), "Another process wrote");
    assert_eq!(second.read_bytes().unwrap().unwrap(), b"4");
}
