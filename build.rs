//! Links the binary at a fixed address on Linux, as Terraform is.
//!
//! A position-independent executable relocates 1.3 MB of tables at each start, which takes a quarter of a short command's
//! time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let has_target = |name, expected| std::env::var(name).is_ok_and(|value| value == expected);
    if has_target("CARGO_CFG_TARGET_OS", "linux") && has_target("CARGO_CFG_TARGET_ENV", "gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
