locals {
  environment = get_env("ENVIRONMENT", "dev")
}

remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config   = { path = "${get_parent_terragrunt_dir()}/state/${local.environment}/${path_relative_to_include()}.tfstate" }
}

inputs = {
  environment = local.environment
}
