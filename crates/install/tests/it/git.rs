//! Modules in Git repositories.

use std::path::{Path, PathBuf};

use crate::support::{
    Project, Reply, Server, assert_error_contains, format_module, format_module_call, write_file,
};

/// A repository whose commits each have one output, in `main.tf` and in `sub/main.tf`.
struct Remote<'a> {
    project: &'a Project,
    dir: PathBuf,
}

impl<'a> Remote<'a> {
    fn new(project: &'a Project, name: &str) -> Self {
        let dir = project.home.join(name);
        project.run_program(&project.home, "git", &["init", "--quiet", "--initial-branch=main", name]);
        Self { project, dir }
    }

    fn run_git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"];
        self.project.run_program(&self.dir, "git", &[&identity, arguments].concat()).trim().to_owned()
    }

    fn commit_module(&self, output: &str) -> String {
        write_file(&self.dir.join("main.tf"), format_module(output));
        write_file(&self.dir.join("sub/main.tf"), format_module(&format!("sub_{output}")));
        self.run_git(&["add", "."]);
        self.run_git(&["commit", "--quiet", "--message", output]);
        self.run_git(&["rev-parse", "HEAD"])
    }

    fn load_outputs(&self, suffix: &str) -> Result<String, String> {
        self.project.write_file(
            "main.tf",
            &format_module_call(&format!("git::file://{}{suffix}", self.dir.display()), ""),
        );
        self.project.load_called_outputs()
    }
}

#[test]
fn resolves_ref_as_tag_branch_or_commit() {
    let project = Project::new(&[]);
    let remote = Remote::new(&project, "remote");
    let first = remote.commit_module("first");
    remote.run_git(&["tag", "--annotate", "--message=tag", "v1"]);
    remote.commit_module("second");
    remote.run_git(&["branch", "feature/x"]);
    remote.commit_module("third");
    for (suffix, expected) in [
        ("", "third"),
        ("?ref=v1", "first"),
        ("?ref=feature/x&depth=1", "second"),
        (&format!("?ref={first}"), "first"),
        (&format!("?ref={}", &first[..8]), "first"),
        ("//sub?ref=v1", "sub_first"),
    ] {
        assert_eq!(remote.load_outputs(suffix).unwrap(), expected, "{suffix}");
    }
    assert_error_contains(remote.load_outputs("?ref=absent"), "absent");
}

#[test]
fn branch_commit_is_pinned_until_upgrade() {
    let mut project = Project::new(&[]);
    let remote = Remote::new(&project, "remote");
    remote.commit_module("old");
    remote.load_outputs("").unwrap();
    let saved_snapshot = project.load_configuration().unwrap().snapshot;
    remote.commit_module("new");
    assert_eq!(remote.load_outputs("").unwrap(), "old");
    project.options.upgrade = true;
    let upgraded = project.load_configuration().unwrap();
    let file = Path::new(&*crate::support::get_root_module(&upgraded).children["m"].dir).join("main.tf");
    assert_eq!(project.read_file(&file), format_module("new"));

    // Loading a snapshot restores the commit that it recorded.
    crate::support::block_on(project.create_installer().load_snapshot(&saved_snapshot))
        .into_result()
        .unwrap();
    assert_eq!(project.read_file(&file), format_module("old"));
}

#[test]
fn github_shorthand_resolves_to_https_remote() {
    let mut project = Project::with_module_call("github.com/acme/net//sub?ref=main", "");
    Remote::new(&project, "acme/net.git").commit_module("hub");
    write_file(
        &project.home.join(".gitconfig"),
        format!("[url \"file://{}/\"]\n  insteadOf = https://github.com/\n", project.home.display()),
    );
    project.set_variable("GIT_ALLOW_PROTOCOL", "file");
    assert_eq!(project.load_called_outputs().unwrap(), "sub_hub");
}

#[test]
fn falls_back_to_full_clone_for_dumb_http_remote() {
    let server = Server::start_listener();
    let mut project =
        Project::with_module_call(&format!("git::{}?ref=old", server.format_url("/net.git")), "");
    project.set_variable("GIT_SSL_CAINFO", project.home.join("authority.pem").to_str().unwrap());
    let remote = Remote::new(&project, "remote");
    remote.commit_module("branched");
    remote.run_git(&["branch", "old"]);
    remote.commit_module("newest");
    remote.run_git(&["update-server-info"]);
    let git_directory = remote.dir.join(".git");
    for entry in walkdir::WalkDir::new(&git_directory)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let path = format!("/net.git/{}", entry.path().strip_prefix(&git_directory).unwrap().display());
        server.serve_path(&path, Reply::ok(std::fs::read(entry.path()).unwrap()));
    }
    assert_eq!(project.load_called_outputs().unwrap(), "branched");
}

#[test]
fn denied_fetch_is_not_retried_as_full_clone() {
    let server = Server::start_listener();
    server.serve_path("/net.git/info/refs", Reply::status(403));
    let mut project = Project::with_module_call(&format!("git::{}", server.format_url("/net.git")), "");
    project.set_variable("GIT_SSL_CAINFO", project.home.join("authority.pem").to_str().unwrap());
    assert_error_contains(project.load_called_outputs(), "403");
    assert_eq!(server.find_requests("/info/refs").len(), 1);
}

#[test]
fn submodules_are_fetched() {
    let mut project = Project::new(&[]);
    project.set_variable("GIT_ALLOW_PROTOCOL", "file");
    Remote::new(&project, "inner").commit_module("inner");
    let outer = Remote::new(&project, "outer");
    outer.run_git(&["submodule", "--quiet", "add", "../inner", "vendored"]);
    outer.commit_module("outer");
    assert_eq!(outer.load_outputs("//vendored").unwrap(), "inner");
}
