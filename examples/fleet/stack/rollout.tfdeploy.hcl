deployment_auto_approve "nothing_destroyed" {
  check {
    condition = context.plan.changes.remove == 0
    reason    = "The plan destroys ${context.plan.changes.remove} objects."
  }
}

deployment_group "canary" {
  auto_approve_checks = [deployment_auto_approve.nothing_destroyed]
  failure_tolerance   = 0
}

deployment_group "everyone" {
  auto_approve_checks = [deployment_auto_approve.nothing_destroyed]
  failure_tolerance   = 20
}
