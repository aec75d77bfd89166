use config::deploy::Deployments;

use crate::{build_files, list_summaries};

const RULE: &str = "deployment_auto_approve \"r\" {\n check {\n condition = true\n reason = \"\"\n }\n}\n";

#[test]
fn group_reference_may_be_bare_or_quoted_across_files() {
    let group =
        format!("deployment_group \"g\" {{ auto_approve_checks = [deployment_auto_approve.r] }}\n{RULE}");
    for name in ["deployment_group.g", "\"deployment_group.g\"", "\"g\""] {
        let deployment = format!("deployment \"d\" {{ deployment_group = {name} }}");
        let (decoded, diagnostics) =
            Deployments::parse(&build_files(&[("a.tfdeploy.hcl", &deployment), ("b.tfdeploy.hcl", &group)]));
        assert_eq!(diagnostics, []);
        assert_eq!(
            (decoded.deployments["d"].group.as_deref(), &*decoded.groups["g"].rules[0]),
            (Some("g"), "r")
        );
    }
}

#[test]
fn every_error_is_reported() {
    let text = r#"
        store "varset" "both" {
          id       = "a"
          name     = "b"
          category = "env"
        }
        store "vault" "other" {}
        deployment_auto_approve "empty" {}
        deployment "d" { deployment_group = deployment_group.absent }
        deployment "d" {}
    "#;
    assert_eq!(
        list_summaries(&Deployments::parse(&build_files(&[("a.tfdeploy.hcl", text)])).1),
        [
            "Invalid store",
            "Invalid value \"vault\"",
            "Missing check block",
            "Undeclared deployment_group",
            "Duplicate deployment"
        ]
    );
    assert_eq!(
        list_summaries(&Deployments::parse(&build_files(&[("a.tfdeploy.hcl", RULE)])).1),
        ["No deployments"]
    );
}

#[test]
fn variables_is_a_deprecated_alias_of_inputs() {
    let parse = |body| {
        Deployments::parse(&build_files(&[("a.tfdeploy.hcl", &format!("deployment \"d\" {{\n{body}\n}}"))]))
    };
    let (decoded, diagnostics) = parse("variables = {}");
    assert!(decoded.deployments["d"].inputs.is_some());
    assert_eq!(list_summaries(&diagnostics), ["variables is deprecated"]);
    assert_eq!(list_summaries(&parse("variables = {}\ninputs = {}").1), ["Duplicate inputs"]);
}
