"""The kinds of tree that are tried."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from .study import Study


class Candidate(NamedTuple):
    """The fields are settings of the core."""

    random_cuts: bool
    max_features: int
    min_leaf_size: int
    max_depth: int


def bagged_candidates(study: Study, fixed: Iterable[str]) -> list[Candidate]:
    """The first is the default forest's. `fixed` names the settings that the user chose."""
    if study.target.classes:
        few = math.isqrt(study.n_features)
        many = min(3 * few, study.n_features)
        best, random = [(few, 1), (many, 1), (many, 4), (few, 16)], [(many, n) for n in (1, 4, 16)]
    else:
        few, many = math.ceil(study.n_features / 3), study.n_features
        best, random = [(many, 1), (few, 1), (few, 5), (few, 20)], [(many, 1), (many, 5)]
    depth = study.builder.settings["max_depth"]
    candidates = [Candidate(False, *kind, depth) for kind in best]
    candidates += [Candidate(True, *kind, depth) for kind in random]
    return _keeping(study, fixed, candidates)


def boosted_candidates(study: Study, fixed: Iterable[str]) -> list[Candidate]:
    """Shallow trees with the best cuts find sharp effects of few features. Deeper ones with random
    cuts find smooth effects of many. Both go a level deeper for twice the rows, up to
    about 130,000."""
    if not study.can_boost:
        return []
    many = min(round(3 * math.sqrt(study.n_features)), study.n_features)
    few = min(max(round(study.n_features / 3), 2), many)
    levels = min(int(math.log2(study.n_rows)), 17)
    # Classes tell less for each row than numbers do, and a leaf for many of them takes more room.
    shallow = max(levels - (8 if study.target.classes else 7), 3)
    deep = max(levels - 5, 7) - (2 if study.target.width > 2 else 0)
    limit = study.builder.settings["max_depth"]
    candidates = [
        Candidate(False, few, 3, min(shallow, limit)),
        Candidate(True, many, 2, min(deep, limit)),
    ]
    return _keeping(study, fixed, candidates)


def _keeping(study: Study, fixed: Iterable[str], candidates: list[Candidate]) -> list[Candidate]:
    chosen = {name: study.builder.settings[name] for name in fixed}
    return list(dict.fromkeys(candidate._replace(**chosen) for candidate in candidates))
