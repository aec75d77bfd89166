# The demo replaces this file with one that has many deployments.

deployment "d1" {
  inputs           = { name = "d1" }
  deployment_group = deployment_group.canary
}
