variable "text" {}

resource "terraform_data" "schema" {
  input            = var.text
  triggers_replace = md5("${path.module}/schema.sql")
}
