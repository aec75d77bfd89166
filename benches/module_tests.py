#!/usr/bin/env python3
"""Times `cairn test` and `terraform test` on a suite that mocks the AWS provider.

    eval "$(tools/peers)"
    benches/module_tests.py [--files 4] [--runs-per-file 9] [--directory MODULE]

Each tool has installed its providers before it is timed. Cairn's empty cache has no schema and no validation.
"""

import argparse
import os
import random
import shutil
import tempfile
from pathlib import Path

from measure import Measurement, measure_command, select_median
from runners import REPOSITORY

MODULE = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

variable "name" {
  type = string
  validation {
    condition     = length(var.name) >= 3
    error_message = "The name must have at least 3 characters."
  }
}

variable "subnet_count" {
  type    = number
  default = 2
}

data "aws_caller_identity" "current" {}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = var.name, Account = data.aws_caller_identity.current.account_id }
}

resource "aws_subnet" "private" {
  count      = var.subnet_count
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}

resource "aws_security_group" "app" {
  name   = var.name
  vpc_id = aws_vpc.main.id
}

resource "aws_s3_bucket" "logs" {
  bucket = "${var.name}-logs"
}

resource "aws_s3_bucket_versioning" "logs" {
  bucket = aws_s3_bucket.logs.id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_iam_role" "app" {
  name               = var.name
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [] })
}

resource "aws_sqs_queue" "jobs" {
  name = "${var.name}-jobs"
}

output "subnet_ids" {
  value = aws_subnet.private[*].id
}
"""

RUN = """
run "case_{index}" {{
  command = {command}
  variables {{
    name         = "{name}"
    subnet_count = {subnet_count}
  }}
  assert {{
    condition     = length(output.subnet_ids) == {subnet_count} && aws_s3_bucket.logs.bucket == "{name}-logs"
    error_message = "The resources must follow the variables."
  }}
}}
"""

INVALID_RUN = """
run "short_name" {
  command = plan
  variables {
    name = "x"
  }
  expect_failures = [var.name]
}
"""


def write_suite(directory: Path, file_count: int, runs_per_file: int, generator: random.Random) -> None:
    """Writes a module and its tests, of which about a quarter apply."""
    (directory / "tests").mkdir(parents=True)
    (directory / "main.tf").write_text(MODULE)
    for file_index in range(file_count):
        runs = [
            RUN.format(
                index=index,
                command="apply" if index % 4 == 1 else "plan",
                name=f"app-{generator.randrange(10**6)}",
                subnet_count=generator.randint(1, 4),
            )
            for index in range(runs_per_file - 1)
        ]
        text = 'mock_provider "aws" {}\n' + "".join(runs) + INVALID_RUN
        (directory / "tests" / f"{file_index}.tftest.hcl").write_text(text)


def measure_cairn(command: list[str], directory: Path, cache: Path, *, is_empty: bool) -> Measurement:
    """Returns the median time of three executions, with the peak memory of a fourth."""

    def measure_once(*, sample_memory: bool) -> Measurement:
        if is_empty:
            shutil.rmtree(cache, ignore_errors=True)
        return measure_command(command, directory, sample_memory=sample_memory)

    measure_once(sample_memory=False)
    median = select_median(measure_once(sample_memory=False) for _ in range(3))
    median.mib = measure_once(sample_memory=True).mib
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cairn", type=Path, default=REPOSITORY / "target/release/cairn")
    parser.add_argument("--files", type=int, default=4)
    parser.add_argument("--runs-per-file", type=int, default=9)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--directory", type=Path, help="copy this module, whose tests must all be mocked")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        directory, cache = Path(scratch, "module"), Path(scratch, "cache")
        os.environ["CAIRN_CACHE_DIR"] = str(cache)
        if arguments.directory:
            shutil.copytree(arguments.directory, directory)
        else:
            write_suite(directory, arguments.files, arguments.runs_per_file, random.Random(arguments.seed))
        measure_command(["terraform", "init", "-backend=false"], directory, sample_memory=False)
        terraform = measure_command(["terraform", "test", "-no-color"], directory)
        summary = (directory / "log.txt").read_text().splitlines()[-1]
        print(f"{summary}\n\n| Tool | Time | Memory | Speed-up |\n| --- | --- | --- | --- |")
        print(f"| `terraform test` | {terraform.seconds:.1f} s | {terraform.mib:.0f} MiB | |")
        for label, is_empty in [("empty", True), ("warm", False)]:
            cairn = measure_cairn([str(arguments.cairn.resolve()), "test"], directory, cache, is_empty=is_empty)
            if summary not in (directory / "log.txt").read_text():
                raise SystemExit(f"Cairn's result differs from {summary!r}")
            speed_up = terraform.seconds / cairn.seconds
            print(f"| `cairn test`, {label} cache | {cairn.seconds:.2f} s | {cairn.mib:.0f} MiB | {speed_up:.0f}x |")


if __name__ == "__main__":
    main()
