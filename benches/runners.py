"""The tools that are compared, and the equivalent command lines for each."""

import re
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path

from measure import Command

REPOSITORY = Path(__file__).resolve().parent.parent
PHASES = ("validate", "plan", "apply", "replan")


@dataclass
class Tool:
    """`cairn`, `stacks` (Terraform's Stacks runtime), `terraform`, `tofu` or `tuned`."""

    name: str
    cairn: Path

    @property
    def runs_stacks(self) -> bool:
        return self.name in ("cairn", "stacks")

    @property
    def program(self) -> Command:
        programs = {
            "cairn": [str(self.cairn)],
            "stacks": [str(REPOSITORY / "tools/tfstacks")],
            "tuned": ["env", "TF_LOG_SDK=error", "terraform"],
        }
        return programs.get(self.name, [self.name])

    def build_init_command(self, plugins: Path) -> Command:
        return [*self.program, "init", f"--plugin-dir={plugins}"]

    def build_phase_commands(self, has_deployments: bool = False) -> dict[str, Command]:
        """`replan` fails unless the plan is empty."""
        flags = ["-parallelism=32"] if self.name == "tuned" else []
        saved = [] if has_deployments else ["--out=saved"]
        plan = [*self.program, "plan", *flags, *saved]
        return {
            "validate": [*self.program, "validate"],
            "plan": plan,
            "apply": [*self.program, "apply", *flags, *(["--all", "--auto-approve"] if has_deployments else ["saved"])],
            "replan": plan if self.name == "stacks" else [*plan, "--detailed-exitcode"],
        }

    def summarize_state(self, directory: Path, flags: Command) -> str:
        """Returns the object count and a checksum of the computed digests, which must match across tools."""
        show = [*self.program, "show", "--json", *flags]
        state_json = subprocess.run(show, cwd=directory, capture_output=True, text=True, check=True).stdout
        kinds = "null_resource|random_id|terraform_data|test_resource"
        objects = re.findall(rf'"address":\s*"(?:module\.\w+\.)?(?:{kinds})\.', state_json)
        digests = sorted(set(re.findall(r'"input":\s*"([0-9a-f]{64})"', state_json)))
        return f"{len(objects)} objects, digest {zlib.crc32(''.join(digests).encode()):x}"
