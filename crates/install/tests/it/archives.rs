//! Modules in archives at a URL.

use tar::EntryType::{Fifo, Link, Regular, Symlink};

use crate::support::{
    Project, Reply, Server, assert_error_contains, format_module, format_module_call, get_root_module,
    join_output_names, packing, write_file,
};

fn serve_module(server: &Server, output: &str) -> String {
    server.serve_path("/m.zip", Reply::ok(packing::build_zip(&[("main.tf", &format_module(output))])))
}

#[test]
fn wildcard_matches_single_directory_and_subdirectory_can_call_parent() {
    let server = Server::start_listener();
    let files =
        [("top-1/main.tf", &*format_module("parent")), ("top-1/sub/main.tf", &format_module_call("../", ""))];
    let url = server.serve_path("/m.tgz", Reply::ok(packing::build_tar_gz(&files)));
    assert_eq!(Project::with_module_call(&format!("{url}//*"), "").load_called_outputs().unwrap(), "parent");

    let configuration = Project::with_module_call(&format!("{url}//*/sub"), "").load_configuration().unwrap();
    assert_eq!(join_output_names(&get_root_module(&configuration).children["m"].children["m"]), "parent");

    let ambiguous_url =
        server.serve_path("/two.zip", Reply::ok(packing::build_zip(&[("a/main.tf", ""), ("b/main.tf", "")])));
    assert_error_contains(
        Project::with_module_call(&format!("{ambiguous_url}//*"), "").load_called_outputs(),
        "exactly one directory",
    );
}

#[test]
fn rejects_source_outside_package() {
    let url = Server::start_listener().serve_path(
        "/m.zip",
        Reply::ok(packing::build_zip(&[("main.tf", &format_module_call("../../../..", ""))])),
    );
    assert_error_contains(Project::with_module_call(&url, "").load_called_outputs(), "outside that package");
}

#[test]
fn follows_source_location_in_page() {
    let server = Server::start_listener();
    let archive = serve_module(&server, "pointed");
    let meta = format!("<html><meta name=\"terraform-get\" content=\"{archive}\"></html>");
    for reply in [Reply::ok("").with_header("X-Terraform-Get", "./m.zip"), Reply::ok(meta)] {
        assert_eq!(
            Project::with_module_call(&server.serve_path("/page", reply), "").load_called_outputs().unwrap(),
            "pointed"
        );
    }
    assert_eq!(server.find_requests("/page")[0].target, "/page?terraform-get=1");

    let cyclic_url = server.serve_path("/page", Reply::ok("").with_header("X-Terraform-Get", "./page"));
    assert_error_contains(Project::with_module_call(&cyclic_url, "").load_called_outputs(), "without end");
}

#[test]
fn verifies_checksum_in_source() {
    let server = Server::start_listener();
    let archive = packing::build_zip(&[("main.tf", &format_module("checked"))]);
    let url = server.serve_path("/m.zip", Reply::ok(archive.clone()));
    let calling = |contents: &[u8]| {
        Project::with_module_call(&format!("{url}?checksum=sha256:{}", packing::compute_sha256(contents)), "")
    };
    assert_eq!(calling(&archive).load_called_outputs().unwrap(), "checked");
    assert_error_contains(calling(b"other").load_called_outputs(), "does not match its published checksum");
}

#[test]
fn rejects_archive_entries_outside_destination() {
    let server = Server::start_listener();
    let project = Project::new(&[("keep", "kept")]);
    let (dir, outside_file) = (project.dir.to_str().unwrap(), project.dir.join("keep"));
    let escaping_path = "../../../../../keep";
    for (name, archive) in [
        ("up.zip", packing::build_zip(&[(escaping_path, "lost")])),
        ("backslash.zip", packing::build_zip(&[(&escaping_path.replace('/', "\\"), "lost")])),
        ("up.tar", packing::build_tar(&[(Regular, escaping_path, "lost")])),
        ("absolute.tar", packing::build_tar(&[(Regular, outside_file.to_str().unwrap(), "lost")])),
        ("through.tar", packing::build_tar(&[(Symlink, "out", dir), (Regular, "out/keep", "lost")])),
        ("link.tar", packing::build_tar(&[(Symlink, "main.tf", escaping_path)])),
        ("hard.tar", packing::build_tar(&[(Link, "same", escaping_path), (Regular, "same", "lost")])),
        ("pipe.tar", packing::build_tar(&[(Fifo, "main.tf", "")])),
    ] {
        project.write_file(
            "main.tf",
            &format_module_call(&server.serve_path(&format!("/{name}"), Reply::ok(archive)), ""),
        );
        assert_error_contains(project.load_called_outputs(), "The archive cannot be unpacked");
        assert_eq!(project.read_file("keep"), "kept", "{name}");
    }
}

#[test]
fn preserves_symlink_inside_archive() {
    let archive = packing::build_tar(&[
        (Regular, "real/text", &format_module("linked")),
        (Symlink, "main.tf", "real/text"),
    ]);
    assert_eq!(
        Project::with_module_call(&Server::start_listener().serve_path("/m.tar", Reply::ok(archive)), "")
            .load_called_outputs()
            .unwrap(),
        "linked"
    );
}

#[test]
fn retries_truncated_or_unavailable_download() {
    let server = Server::start_listener();
    let project = Project::with_module_call(&serve_module(&server, "whole"), "");
    server.serve_once("/m.zip", Reply::truncate_body);
    server.serve_once("/m.zip", |_| Reply::status(503));
    assert_eq!(project.load_called_outputs().unwrap(), "whole");
    assert_eq!(project.take_progress().matches("Trying again").count(), 2);
}

#[test]
fn missing_archive_is_not_retried_and_url_is_redacted() {
    let server = Server::start_listener();
    let project = Project::with_module_call(&format!("https://me:hush@{}/m.zip?token=hush", server.host), "");
    let error = assert_error_contains(project.load_called_outputs(), "404");
    assert!(!error.contains("hush") && !project.take_progress().contains("hush"));
    assert_eq!(server.find_requests("").len(), 1);
}

#[test]
fn sends_netrc_login_to_matching_host_only() {
    let server = Server::start_listener();
    let url = serve_module(&server, "private");
    let get_sent_login = |netrc: &str| {
        let project = Project::with_module_call(&url, "");
        write_file(&project.home.join(".netrc"), netrc);
        project.load_called_outputs().unwrap();
        server.find_requests("").pop().unwrap().authorization
    };
    let netrc = "machine other login a password b\nmachine 127.0.0.1\n  login me\n  password p@%41\n";
    assert_eq!(get_sent_login(netrc).unwrap(), "Basic bWU6cEAlNDE=");
    assert_eq!(get_sent_login("machine other login a password b\ndefault login c password d\n"), None);
}

#[test]
fn follows_redirect_except_to_plain_http() {
    let server = Server::start_listener();
    let moved = |location: &str| {
        Project::with_module_call(
            &server.serve_path("/old.zip", Reply::status(302).with_header("Location", location)),
            "",
        )
    };
    assert_eq!(moved(&serve_module(&server, "moved")).load_called_outputs().unwrap(), "moved");
    assert_error_contains(
        moved(&format!("http://{}/m.zip", server.host)).load_called_outputs(),
        "from HTTPS to plain HTTP",
    );
}

#[test]
fn moved_project_needs_no_download() {
    let server = Server::start_listener();
    let mut project = Project::with_module_call(&serve_module(&server, "kept"), "");
    let before = get_root_module(&project.load_configuration().unwrap()).children["m"].dir.clone();
    let moved = project.dir.with_file_name("elsewhere");
    std::fs::rename(std::mem::replace(&mut project.dir, moved.clone()), moved).unwrap();
    assert_eq!(get_root_module(&project.load_configuration().unwrap()).children["m"].dir, before);
    assert_eq!(server.find_requests("").len(), 1);
}
