//! No child process inherits Cairn's key and URL variables.

use std::os::unix::fs::PermissionsExt;

use testsupport::Sandbox;

use super::routes::STATE_KEY;

#[test]
fn no_child_process_inherits_a_key_or_url() {
    let sandbox = Sandbox::new(&format!(
        r#"
        #- main.tf
        variable "token" {{ ephemeral = true }}
        resource "terraform_data" "a" {{
          provisioner "local-exec" {{ command = "env >provisioner.env" }}
        }}
        #- main.tfdeploy.hcl
        identity_token "cloud" {{ audience = ["cloud"] }}
        deployment "default" {{
          inputs = {{ token = identity_token.cloud.jwt }}
        }}
        #- cairn.hcl
        state {{
          url         = "sqlite:store"
          key_command = ["sh", "-c", "env >key.env; echo {STATE_KEY}"]
        }}
        identity_token "cloud" {{ command = ["sh", "-c", "env >token.env; echo token"] }}
        #- fetching/main.tf
        module "a" {{ source = "git::file:///absent" }}
        #- bin/git
        #!/bin/sh
        env >"$DUMP_DIRECTORY/git.env"; exit 1"#
    ));
    std::fs::set_permissions(sandbox.resolve_path("bin/git"), PermissionsExt::from_mode(0o755)).unwrap();
    let directory = sandbox.get_project_dir().display().to_string();
    let sandbox = sandbox
        .with_env("PATH", &format!("{directory}/bin:{}", std::env::var("PATH").unwrap()))
        .with_env("DUMP_DIRECTORY", &directory)
        .with_env("CAIRN_STATE_KEY", STATE_KEY)
        .with_env("CAIRN_STATE_URL", "sqlite:store");
    sandbox.run_apply();
    sandbox.expect_failure("-C fetching init");
    for name in ["provisioner.env", "key.env", "token.env", "git.env"] {
        let text = sandbox.read_file(name);
        assert!(
            text.contains("DUMP_DIRECTORY=") && !text.contains("CAIRN_STATE_"),
            "{name} has the wrong variables"
        );
    }
}
