use config::{Constraints, parse_version};

const VERSIONS: [&str; 7] = ["0.9.0", "1.0.0", "1.2.3", "1.2.9", "1.3.0-rc1", "1.10.0", "2.0.0"];

fn list_allowed_versions(constraints: &Constraints) -> String {
    let is_allowed = |text: &&str| constraints.allows_version(&parse_version(text).unwrap());
    VERSIONS.into_iter().filter(is_allowed).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_operator_allows_its_range() {
    for (text, expected) in [
        ("1", "1.0.0"),
        ("= 1.2.3", "1.2.3"),
        (">1.2.3,<=1.10", "1.2.9 1.10.0"),
        (">= 1.2, < 2, != 1.2.9", "1.2.3 1.10.0"),
        ("~> 1.2.3", "1.2.3 1.2.9"),
        ("~> 1.2", "1.2.3 1.2.9 1.10.0"),
        ("~> 1", "1.0.0 1.2.3 1.2.9 1.10.0"),
        ("1.3.0-rc1", "1.3.0-rc1"),
        (">= 1.3.0-rc1", "1.10.0 2.0.0"),
    ] {
        assert_eq!(
            list_allowed_versions(&Constraints::parse_for_provider(text).unwrap()),
            expected,
            "{text}"
        );
    }
}

#[test]
fn module_constraints_allow_v_prefix_and_unbounded_major() {
    assert_eq!(
        list_allowed_versions(&Constraints::parse_for_module("~> 1, >= v1.10").unwrap()),
        "1.10.0 2.0.0"
    );
    assert!(Constraints::parse_for_provider("v1.0.0").is_err());
}

#[test]
fn invalid_constraints_are_rejected() {
    for text in ["", "latest", "1.x", "^1.2", "=> 1", "1.2.3.4", "1,", ">= 1 < 2", "99999999999999999999"] {
        assert!(Constraints::parse_for_provider(text).is_err(), "{text}");
    }
}

#[test]
fn constraints_display_in_lock_file_format() {
    let printed = Constraints::parse_for_provider("<2, ~>1.2, >= 1.2.0,>=1.2, = 1.5").unwrap().to_string();
    assert_eq!(printed, ">= 1.2.0, ~> 1.2, 1.5.0, < 2.0.0");
    assert_eq!(Constraints::parse_for_provider(&printed).unwrap().to_string(), printed);
}
