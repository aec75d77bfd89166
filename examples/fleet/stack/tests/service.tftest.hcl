# The mocks write no file and do not wait.
mock_provider "local" {}
mock_provider "time" {}

test {
  deployment = deployment.d1
}

run "creates_one_object" {
  assert {
    condition     = startswith(component.service.local_file.object.filename, "world/d1.")
    error_message = "The file must be named after the deployment."
  }
}

run "is_idempotent" {
  command = plan

  assert {
    condition     = plan.changes.total == 0
    error_message = "A second rollout must not create the file again."
  }
}
