//! The cache that projects and concurrent runs share.

use std::sync::Barrier;
use std::thread;

use crate::support::{LOCK_FILE, Project, Registry, Release, Reply, format_module, packing, write_file};

fn create_project_with_cache(cache: &tempfile::TempDir, source: &str) -> Project {
    let mut project = Project::with_required_provider(source, "1.0.0");
    project.set_variable("TF_PLUGIN_CACHE_DIR", cache.path().to_str().unwrap());
    project
}

/// Runs `task` for all `projects` concurrently.
fn run_concurrently<T: Send>(projects: &[&Project], task: fn(&Project) -> T) -> Vec<T> {
    let start = &Barrier::new(projects.len());
    thread::scope(|scope| {
        let run = |project| scope.spawn(move || (start.wait(), task(project)).1);
        let handles: Vec<_> = projects.iter().copied().map(run).collect();
        handles.into_iter().map(|run| run.join().unwrap()).collect()
    })
}

#[test]
fn concurrent_projects_download_provider_once() {
    let (registry, cache) = (Registry::start_server(), tempfile::tempdir().unwrap());
    let source = registry.publish_provider("box", &["1.0.0"]);
    let [release, _] = Release::build_for_both_platforms("box", "1.0.0");
    // The first download is retried, so the other projects block on its lock.
    registry.serve_once(&release.format_url_path(), Reply::truncate_body);
    let projects = [(); 4].map(|()| create_project_with_cache(&cache, &source));
    for program in run_concurrently(&projects.each_ref(), Project::install_and_read_executable) {
        assert_eq!(program.unwrap(), release.program);
    }
    assert_eq!(registry.find_requests(".zip").len(), 2);
    assert!(projects.iter().all(|project| project.read_file(LOCK_FILE) == projects[0].read_file(LOCK_FILE)));
    assert!(cache.path().join(format!("{source}/1.0.0/{}/LICENSE", release.platform)).exists());
}

#[test]
fn concurrent_runs_download_module_once() {
    let registry = Registry::start_server();
    let archive = packing::build_zip(&[("main.tf", &format_module("once"))]);
    let project = Project::with_module_call(&registry.serve_path("/m.zip", Reply::ok(archive)), "");
    assert!(
        run_concurrently(&[&project; 4], Project::load_called_outputs)
            .into_iter()
            .all(|called| called.unwrap() == "once")
    );
    assert_eq!(registry.find_requests("").len(), 1);
}

#[test]
fn locked_and_cached_provider_needs_no_request() {
    let (registry, cache) = (Registry::start_server(), tempfile::tempdir().unwrap());
    let source = registry.publish_provider("box", &["1.0.0"]);
    let [first, second] = [(); 2].map(|()| create_project_with_cache(&cache, &source));
    let installed = first.install_providers().unwrap();
    second.write_file(LOCK_FILE, &first.read_file(LOCK_FILE));
    let requests = registry.find_requests("").len();
    first.take_progress();
    assert_eq!(
        [first.install_providers().unwrap(), second.install_providers().unwrap()],
        [installed.clone(), installed]
    );
    assert_eq!((registry.find_requests("").len(), first.take_progress()), (requests, String::new()));
}

#[test]
fn partial_directory_of_killed_run_is_removed() {
    let (registry, cache) = (Registry::start_server(), tempfile::tempdir().unwrap());
    let source = registry.publish_provider("box", &["1.0.0"]);
    let [release, _] = Release::build_for_both_platforms("box", "1.0.0");
    let partial = cache.path().join(format!("{source}/1.0.0/{}.partial", release.platform));
    write_file(&partial.join("finished/terraform-provider-box"), "half");
    assert_eq!(
        create_project_with_cache(&cache, &source).install_and_read_executable().unwrap(),
        release.program
    );
    assert!(!partial.exists());
}

#[test]
fn different_build_does_not_replace_cached_build() {
    let (registry, cache) = (Registry::start_server(), tempfile::tempdir().unwrap());
    let source = "example.test/acme/box";
    let installed = ["first", "second"].map(|build| {
        let (release, project) = (
            Release::new("box", "1.0.0", install::get_current_platform(), build),
            create_project_with_cache(&cache, source),
        );
        project.write_cli_config(&registry.publish_in_mirror(source, "1.0.0", &release, &[]));
        (project.install_providers().unwrap().remove(0).executable, release.program)
    });
    for (executable, program) in installed {
        assert_eq!(std::fs::read_to_string(executable).unwrap(), program);
    }
}

#[test]
fn moved_project_reuses_installed_providers() {
    let registry = Registry::start_server();
    let mut project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    project.install_providers().unwrap();
    let moved = project.dir.with_file_name("elsewhere");
    std::fs::rename(std::mem::replace(&mut project.dir, moved.clone()), &moved).unwrap();
    assert!(project.install_providers().unwrap()[0].executable.starts_with(moved));
    assert_eq!(registry.find_requests(".zip").len(), 1);
}

#[test]
fn corrupt_checksum_cache_entry_is_ignored() {
    let registry = Registry::start_server();
    let mut project = Project::with_required_provider(&registry.publish_provider("box", &["1.0.0"]), "1.0.0");
    project.options.cache_dir = Some(project.home.clone());
    let installed = project.install_providers().unwrap();
    project.install_until_checksum_is_cached();
    let cache_file = project.home.join("checksums").read_dir().unwrap().next().unwrap().unwrap().path();
    write_file(&cache_file, project.read_file(&cache_file).replacen("h1:", "h1:x", 1));
    std::fs::remove_dir_all(project.dir.join(".cairn")).unwrap();
    assert_eq!(project.install_providers().unwrap(), installed);
    assert_eq!(registry.find_requests(".zip").len(), 1);
}
