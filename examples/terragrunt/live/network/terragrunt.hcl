include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "../../modules//network"
}

feature "cidr" {
  default = "10.0.0.0/16"
}

inputs = {
  cidr = feature.cidr.value
}
