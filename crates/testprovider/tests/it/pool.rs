//! Routing of calls to processes, and process lifetimes.

use std::num::NonZeroUsize;
use std::time::Duration;

use futures::future::join_all;
use providers::{Limits, Parallelism};
use testprovider::Options;

use crate::support::*;

#[tokio::test]
async fn one_process_returns_the_schema_validates_and_is_then_configured() {
    let fixture = Fixture::new();
    fixture.plugin.start_in_background();
    let instance = fixture.create_instance(&[]).await;
    unwrap_reply(fixture.create_resource(&instance.acquire_lease().await.unwrap(), &[]).await);
    assert!(instance.wait_for_validation().await.is_empty());
    assert_eq!((fixture.count_calls("launch"), fixture.count_calls("validate")), (1, 1));
}

#[tokio::test]
async fn process_is_replaced_after_large_schema_unless_schema_request_is_required() {
    for (old, launches) in [(false, 2), (true, 1)] {
        let fixture =
            Fixture::with_options(Options { large: true, old, ..Options::default() }, Limits::default());
        unwrap_reply(fixture.create_resource(&fixture.acquire_lease().await, &[]).await);
        assert_eq!((fixture.count_calls("launch"), fixture.count_calls("schema")), (launches, 1));
        assert_eq!(is_running(fixture.list_pids("schema")[0]), old);
    }
}

#[tokio::test]
async fn a_large_executable_is_replaced_after_a_large_schema_only_if_an_instance_is_expected() {
    for (large, instance_count, is_replaced) in [(true, 1, true), (true, 0, false), (false, 1, false)] {
        let fixture = Fixture::with_options(Options { large, ..Options::default() }, Limits::default());
        let script = std::fs::File::options().write(true).open(&fixture.installed.executable);
        script.unwrap().set_len(200 << 20).unwrap();
        fixture.plugin.expect_instances(instance_count);
        fixture.plugin.get_schema().await.unwrap();
        let count_running = || fixture.list_pids("launch").into_iter().filter(|pid| is_running(*pid)).count();
        wait_until(|| count_running() == 1).await;
        let _lease = fixture.acquire_lease().await;
        assert_eq!((count_running(), is_running(fixture.list_pids("schema")[0])), (1, !is_replaced));
    }
}

#[tokio::test]
async fn an_unused_instance_launches_nothing() {
    let mut fixture = Fixture::new();
    fixture.plugin.get_schema().await.unwrap();
    fixture.restart_plugins(|_| ()).await;
    let instance = fixture.create_instance(&[]).await;
    fixture.plugins.shut_down_processes().await;
    assert!(!instance.is_used());
    assert_eq!(fixture.count_calls("launch"), 1);
}

#[tokio::test]
async fn only_empty_configurations_share_a_process() {
    for (arguments, processes) in [(vec![], 1), (vec![("role", to_string_value("same"))], 2)] {
        let fixture = Fixture::new();
        let config = fixture.build_provider_config(&arguments).await;
        let instances =
            [fixture.plugin.create_instance(config.clone()), fixture.plugin.create_instance(config)];
        for instance in &instances {
            instance.acquire_lease().await.unwrap();
        }
        assert_eq!((fixture.count_calls("launch"), fixture.count_calls("configure")), (processes, processes));
    }
}

#[tokio::test]
async fn a_process_ends_with_its_instance_and_last_lease() {
    let fixture = Fixture::new();
    let lease = fixture.acquire_lease().await;
    unwrap_reply(fixture.create_resource(&lease, &[]).await);
    drop(lease);
    wait_until(|| !is_running(fixture.list_pids("launch")[0])).await;
    assert_eq!(fixture.count_calls("shutdown"), 1);
}

#[tokio::test]
async fn a_released_instance_finishes_its_calls_and_starts_again_on_demand() {
    let fixture = Fixture::new();
    let instance = fixture.create_instance(&[]).await;
    let lease = instance.acquire_lease().await.unwrap();
    instance.release_process();
    unwrap_reply(fixture.create_resource(&lease, &[]).await);
    drop(lease);
    wait_until(|| fixture.count_calls("shutdown") == 1).await;
    unwrap_reply(fixture.create_resource(&instance.acquire_lease().await.unwrap(), &[]).await);
    assert_eq!(fixture.count_calls("configure"), 2);
}

#[tokio::test]
async fn idle_processes_are_evicted_and_restarted_but_leased_ones_keep_running() {
    let fixture = Fixture::with_options(
        Options::default(),
        Limits { idle_processes: 0, idle_timeout: Duration::ZERO, ..Limits::default() },
    );
    let (busy, idle) = (fixture.create_instance(&[]).await, fixture.create_instance(&[]).await);
    let lease = busy.acquire_lease().await.unwrap();
    idle.acquire_lease().await.unwrap();
    wait_until(|| fixture.count_calls("shutdown") == 1).await;
    unwrap_reply(fixture.create_resource(&lease, &[]).await);
    unwrap_reply(fixture.create_resource(&idle.acquire_lease().await.unwrap(), &[]).await);
    assert_eq!(fixture.count_calls("configure"), 3);
}

#[tokio::test]
async fn shutdown_leaves_no_process_of_any_kind() {
    let fixture = Fixture::new();
    fixture.plugin.get_schema().await.unwrap();
    fixture.plugins.shut_down_processes().await;
    assert!(!is_running(fixture.list_pids("launch")[0]));
    let _lease = fixture.acquire_lease().await;
    fixture.plugins.shut_down_processes().await;
    assert_eq!(fixture.list_pids("launch").into_iter().map(is_running).collect::<Vec<_>>(), [false, false]);
}

/// Starts twenty calls and returns how many are in flight concurrently.
async fn count_concurrent_calls(limits: Limits, expected: usize) -> usize {
    let fixture = Fixture::with_options(Options::default(), limits);
    let lease = fixture.acquire_lease().await;
    let blocking = fixture.build_resource_config(&[("block_on", to_string_value("plan"))]).await;
    let calls = join_all((0..20).map(|_| plan_create(&lease, "test_resource", &blocking)));
    let observe = async {
        wait_until(|| fixture.count_calls("plan") >= expected).await;
        // Calls are served in order, so any that exceeded the limit are logged before this stop request.
        lease.stop().await;
        fixture
            .installed
            .read_calls()
            .iter()
            .take_while(|call| call.step != "stop")
            .filter(|call| call.step == "plan")
            .count()
    };
    tokio::select! {
        _ = calls => panic!("the calls ended"),
        count = observe => count,
    }
}

#[tokio::test]
async fn reads_are_bounded_for_each_instance() {
    assert_eq!(count_concurrent_calls(Limits { reads_per_instance: 3, ..Limits::default() }, 3).await, 3);
}

#[tokio::test]
async fn instance_serves_ten_reads_at_once_unless_parallelism_is_given() {
    assert_eq!(count_concurrent_calls(Limits::default(), 10).await, 10);
    let parallelism = Parallelism::new(NonZeroUsize::new(12));
    assert_eq!(count_concurrent_calls(Limits { parallelism, ..Limits::default() }, 12).await, 12);
}

#[tokio::test]
async fn validation_without_instance_runs_on_unconfigured_process() {
    let fixture = Fixture::new();
    let _lease =
        fixture.create_instance(&[("role", to_string_value("other"))]).await.acquire_lease().await.unwrap();
    let (mode, config) = (stackaddrs::Mode::Managed, fixture.build_resource_config(&[]).await);
    let request = providers::ValidateRequest { mode, type_name: "test_resource".into(), config };
    unwrap_reply(fixture.plugin.validate_declaration(request).await);
    let validation =
        fixture.installed.read_calls().into_iter().find(|call| call.type_name == "test_resource");
    assert!(!fixture.list_pids("configure").contains(&validation.unwrap().pid));
}

#[tokio::test]
async fn parallelism_bounds_every_call() {
    let parallelism = Parallelism::new(NonZeroUsize::new(2));
    assert_eq!(count_concurrent_calls(Limits { parallelism, ..Limits::default() }, 2).await, 2);
}

#[tokio::test]
async fn stop_makes_a_change_reply_early() {
    let fixture = Fixture::new();
    let lease = fixture.acquire_lease().await;
    let blocking = [("block_on", to_string_value("create")), ("late", lang::Value::bool(true))];
    let stop = async {
        wait_until(|| fixture.count_calls("created") == 1).await;
        fixture.plugins.request_stop().await;
    };
    let (reply, ()) = tokio::join!(fixture.create_resource(&lease, &blocking), stop);
    assert_contains(&format_errors(&reply.diagnostics), "Stopped");
    assert!(!reply.value.unwrap().object.value.is_null());
}

#[tokio::test]
async fn each_process_of_old_provider_receives_schema_request() {
    let fixture = Fixture::with_options(Options { old: true, ..Options::default() }, Limits::default());
    let leases = [fixture.acquire_lease().await, fixture.acquire_lease().await];
    assert_eq!(fixture.list_pids("schema"), fixture.list_pids("configure"));
    assert!(unwrap_reply(fixture.create_resource(&leases[1], &[]).await).object.identity.is_none());
}

/// The test re-executes itself as the host process to kill.
#[tokio::test]
async fn providers_exit_when_host_is_killed() {
    const HOST_DIR: &str = "TEST_HOST_DIR";
    if let Some(dir) = std::env::var_os(HOST_DIR) {
        let installed = testprovider::install_provider(dir.as_ref(), Options::default());
        let (_plugins, plugin) =
            create_pool(build_plugin_binary(&installed, dir.as_ref()), Limits::default());
        let config = build_block_value(
            plugin.get_schema().await.unwrap().provider(),
            &[("dir", to_string_value("world"))],
        );
        let _lease = plugin.create_instance(config).acquire_lease().await.unwrap();
        std::future::pending::<()>().await;
    }
    for uses_watchdog in [false, true] {
        let fixture = Fixture::new();
        let mut host = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "pool::providers_exit_when_host_is_killed"])
            .envs([(HOST_DIR, fixture.dir.path()), ("TMPDIR", fixture.dir.path())])
            .envs(uses_watchdog.then_some(("CAIRN_PROVIDER_WATCHDOG", "1")))
            .stdout(std::process::Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        wait_until(|| !fixture.get_object_directory().read_calls().is_empty()).await;
        let provider = fixture.get_object_directory().read_calls()[0].pid;
        assert!(is_running(provider));
        host.kill().await.unwrap();
        wait_until(|| !is_running(provider)).await;
    }
}
