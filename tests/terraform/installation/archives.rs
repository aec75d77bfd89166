//! The formats of module archives.

use tar::EntryType::Regular;

use super::{Project, Reply, Server, assert_error_contains, format_module, packing};

#[test]
fn detects_format_from_extension_or_archive_option() {
    let (server, text) = (Server::start_listener(), format_module("found"));
    let files = [("main.tf", &*text)];
    let tar = packing::build_tar(&[(Regular, "./main.tf", &text)]);
    for (path, query, archive) in [
        ("/a.zip", "", packing::build_zip(&files)),
        ("/a.tar.gz", "", packing::build_tar_gz(&files)),
        ("/a.tgz", "", packing::build_tar_gz(&files)),
        ("/a.tar", "", tar.clone()),
        ("/a.tar.bz2", "", packing::compress_bzip2(&tar)),
        ("/a.txz", "", packing::compress_xz(&tar)),
        ("/plain", "?signed=a%2Fb&archive=zip", packing::build_zip(&files)),
    ] {
        let url = server.serve_path(path, Reply::ok(archive));
        assert_eq!(
            Project::with_module_call(&format!("{url}{query}"), "").load_called_outputs().unwrap(),
            "found",
            "{path}"
        );
    }
    assert_eq!(server.find_requests("/plain")[0].target, "/plain?signed=a%2Fb");
    assert_error_contains(
        Project::with_module_call(&server.format_url("/a.tar.zst"), "").load_called_outputs(),
        "does not support this kind of archive",
    );
}
