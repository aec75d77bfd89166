use config::lock::LockFile;

const TEXT: &str = r#"# This file is maintained automatically by "terraform init".
# Manual edits may be lost in future updates.

provider "example.com/acme/bag" {
  version = "0.1.0-rc1"
}

provider "registry.terraform.io/acme/box" {
  version     = "1.2.3"
  constraints = ">= 1.0.0, ~> 1.2"
  hashes = [
    "h1:a+b/c=",
    "h9:from-a-later-scheme",
    "zh:00ff",
  ]
}
"#;

#[test]
fn round_trips_with_bom_and_crlf() {
    for text in [TEXT.to_owned(), format!("\u{feff}{}", TEXT.trim_end().replace('\n', "\r\n"))] {
        assert_eq!(LockFile::parse(&text).unwrap().to_string(), TEXT);
    }
}

#[test]
fn every_error_is_reported() {
    let invalid_text = TEXT.replace("0.1.0-rc1", "newest").replace("zh:00ff", "00ff")
        + "provider \"acme/short\" { version = \"1.0.0\" }\n\
           provider \"registry.terraform.io/acme/box\" { version = \"1.0.0\" }\n";
    assert_eq!(
        crate::list_summaries(&LockFile::parse(&invalid_text).unwrap_err()),
        [
            "Invalid provider version",
            "Invalid provider checksum",
            "Invalid provider source",
            "Duplicate provider lock"
        ]
    );
}
