"""`sapwood splits`: each column's score as a split, and which one wins."""

from __future__ import annotations

from argparse import Namespace

import sapwood
from sapwood.cli.reading.training import read_training

from ._models import print_result, wrong_task


def run(options: Namespace) -> None:
    table = read_training(options)
    criterion = options.criterion or ("squared_error" if table.task == "regression" else "entropy")
    if (criterion == "squared_error") != (table.task == "regression"):
        raise wrong_task(f"--criterion {criterion}", table)
    shape = {"categorical_split": options.categorical_split} if options.categorical_split else {}
    scores = sapwood.split_scores(
        table.X,
        table.y,
        criterion=criterion,
        categorical_features=table.categorical,
        all_nodes=options.all_nodes,
        **shape,
    )
    print_result(scores, options.json)
