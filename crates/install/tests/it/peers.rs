//! Terraform and OpenTofu install from the same test servers, and share lock files with Cairn.

use crate::support::{
    LOCK_FILE, OTHER_PLATFORM, Project, Registry, Release, Reply, format_module, format_module_call,
    format_requirement, packing,
};

/// Creates a project with two providers and a module, and constraints of every form.
fn create_project(registry: &Registry) -> Project {
    let [first, second] =
        ["box", "bag"].map(|name| registry.publish_provider(name, &["1.2.3", "1.4.0", "2.0.0"]));
    let inner = format_requirement(&first, "!= 1.3.0, <= 1.9, > 1.0.1, ~> 1") + &format_module("inner");
    let archive =
        registry.serve_path("/net.tgz", Reply::ok(packing::build_tar_gz(&[("top/main.tf", &inner)])));
    let net = registry.publish_module("net", &[("1.0.0", &format!("{archive}//top"))]);
    let mut project = Project::new(&[
        (
            "main.tf",
            &(format_requirement(&first, ">= 1.2, < 2, ~> 1.2")
                + &format_module_call(&net, "version = \"~> 1.0\"")),
        ),
        ("call.tf", "module \"child\" { source = \"./child\" }"),
        ("child/main.tf", &format_requirement(&second, "~> 1.2.0, = 1.2.3")),
    ]);
    project.set_variable("CHECKPOINT_DISABLE", "1");
    project
}

fn run_peer(project: &Project, peer: &str, arguments: &[&str]) -> String {
    project.run_program(&project.dir, peer, &[arguments, &["-no-color"]].concat())
}

#[test]
#[ignore = "needs terraform"]
fn terraform_and_cairn_write_identical_lock_files() {
    let registry = Registry::start_server();
    let [cairn_project, terraform_project] = [(); 2].map(|()| create_project(&registry));
    cairn_project.install_providers().unwrap();
    assert!(run_peer(&terraform_project, "terraform", &["init"]).contains("self-signed"));
    let lock = terraform_project.read_file(LOCK_FILE);
    assert_eq!(cairn_project.read_file(LOCK_FILE), lock);

    run_peer(&cairn_project, "terraform", &["init"]);
    terraform_project.install_providers().unwrap();
    assert_eq!([cairn_project.read_file(LOCK_FILE), terraform_project.read_file(LOCK_FILE)], [&*lock; 2]);

    cairn_project.lock_platforms(&[OTHER_PLATFORM]).unwrap();
    run_peer(&terraform_project, "terraform", &["providers", "lock", &format!("-platform={OTHER_PLATFORM}")]);
    assert_ne!(terraform_project.read_file(LOCK_FILE), lock);
    assert_eq!(cairn_project.read_file(LOCK_FILE), terraform_project.read_file(LOCK_FILE));
}

#[test]
#[ignore = "needs tofu"]
fn opentofu_accepts_cairn_lock_file() {
    let project = create_project(&Registry::start_server());
    project.install_providers().unwrap();
    let lock = project.read_file(LOCK_FILE);
    run_peer(&project, "tofu", &["init", "-lockfile=readonly"]);
    assert_eq!(project.read_file(LOCK_FILE), lock);
}

#[test]
#[ignore = "needs terraform"]
fn terraform_shares_a_network_mirror_and_a_plugin_cache_with_cairn() {
    let (registry, cache) = (Registry::start_server(), tempfile::tempdir().unwrap());
    let source = "example.test/acme/box";
    let [cairn_project, terraform_project] = [(); 2].map(|()| {
        let mut project = Project::with_required_provider(source, "1.0.0");
        project.write_cli_config(&registry.publish_in_mirror(
            source,
            "1.0.0",
            &Release::build_for_both_platforms("box", "1.0.0")[0],
            &[],
        ));
        project.set_variable("CHECKPOINT_DISABLE", "1");
        project
    });
    run_peer(&terraform_project, "terraform", &["init"]);
    let mut cairn_project = cairn_project;
    cairn_project.set_variable("TF_PLUGIN_CACHE_DIR", cache.path().to_str().unwrap());
    cairn_project.install_providers().unwrap();
    assert_eq!(cairn_project.read_file(LOCK_FILE), terraform_project.read_file(LOCK_FILE));
    assert!(run_peer(&cairn_project, "terraform", &["init"]).contains("from the shared cache"));
}

#[test]
#[ignore = "needs gpg"]
fn accepts_gnupg_signature_by_rsa_subkey() {
    let (registry, signer) = (Registry::start_server(), Project::new(&[]));
    let gpg = |arguments: &[&str]| {
        signer.run_program(&signer.home, "gpg", &[&["--batch", "--yes", "--passphrase="], arguments].concat())
    };
    gpg(&["--quick-generate-key", "acme", "rsa2048", "cert"]);
    let listing = gpg(&["--list-keys", "--with-colons"]);
    let fingerprint = listing.lines().find_map(|line| line.strip_prefix("fpr")).unwrap().trim_matches(':');
    gpg(&["--quick-add-key", fingerprint, "rsa2048", "sign"]);
    let source =
        registry.publish_signed_provider("box", &["1.0.0"], &gpg(&["--export", "--armor"]), |sums| {
            crate::support::write_file(&signer.home.join("sums"), sums);
            gpg(&["--detach-sign", "sums"]);
            std::fs::read(signer.home.join("sums.sig")).unwrap()
        });
    signer.run_program(&signer.home, "gpgconf", &["--kill", "gpg-agent"]);
    assert!(
        Project::with_required_provider(&source, "1.0.0")
            .install_and_read_executable()
            .unwrap()
            .starts_with("box 1.0.0")
    );
}
