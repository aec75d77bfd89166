//! The language server, through its protocol.

mod client;
mod diagnostics;
mod features;
mod neovim;
mod random_edits;
mod refactoring;
mod terragrunt;

/// A module with a required and an optional variable, and two outputs.
const NETWORK_MODULE: &str = r#"
#- network/main.tf
variable "cidr" {
  type        = string
  description = "The address range."
}
variable "options" {
  type    = object({ zones = number, labels = object({ team = string }) })
  default = null
}
resource "terraform_data" "vpc" { input = var.cidr }
output "id" { value = terraform_data.vpc.id }
output "subnets" { value = [{ zone = "a", size = 8 }] }
"#;

/// The start of a stack whose components can use [`NETWORK_MODULE`].
const STACK_PROVIDERS: &str = r#"
#- providers.tfcomponent.hcl
required_providers {
  terraform = { source = "terraform.io/builtin/terraform" }
}
provider "terraform" "main" {}
"#;
