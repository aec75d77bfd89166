variable "text" { default = "first" }

module "database" {
  source = "git::https://modules.invalid/repository"
  text   = var.text
}

resource "terraform_data" "location" {
  triggers_replace = path.cwd == abspath(path.root)
}
