variable "environment" {
  type = string
}

variable "network_id" {
  type = string
}

resource "terraform_data" "server" {
  input = { name = "app-${var.environment}", network_id = var.network_id }
}

output "name" {
  value = terraform_data.server.output.name
}
