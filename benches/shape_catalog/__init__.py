"""The configurations that `shapes.py` scales."""

import random

from . import errors, expressions, modules, pairs, projects, refactoring, stacks, terragrunt
from .model import Shape


def list_shapes(pair_count: int, generator: random.Random) -> list[Shape]:
    """Returns every single construct, and `pair_count` random pairs."""
    groups = (modules, expressions, stacks, refactoring, errors, projects, terragrunt)
    singles = [shape for group in groups for shape in group.SHAPES]
    return singles + pairs.sample_pairs(pair_count, generator)
