"""Results as Markdown. They are by table, then by model, as `measure` gives them."""

import numpy as np

LOSSES = {"log loss": 1, "Brier score": 1, "squared error": 0.5}  # with the power that is shown
#: A table is worse beyond noise if its rows' losses are higher by this many standard errors.
NOISE = 2


def ratios(results, figure, ours, theirs):
    """By table, for those on which both have the figure."""

    def value(result):
        rows = result["rows"].get(figure)
        return np.mean(rows) ** LOSSES[figure] if rows else result.get(figure)

    pairs = {
        name: (value(by_model[ours]), value(by_model[theirs]))
        for name, by_model in results.items()
        if by_model.get(ours) and by_model.get(theirs)
    }
    return {name: a / b for name, (a, b) in pairs.items() if a is not None and b is not None}


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def standard_errors_worse(by_model):
    """How far the tuned forest is behind the default one, by the loss on which it does worst."""
    ours, theirs = by_model["tuned"]["rows"], by_model["default"]["rows"]
    differences = [np.subtract(ours[loss], theirs[loss]) for loss in ours]
    return max(rows.mean() / rows.std(ddof=1) * len(rows) ** 0.5 for rows in differences)


def _table(rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _summary(found):
    if not found:
        return ""
    values = list(found.values())
    wins = sum(value < 1 for value in values)
    return f"{geometric_mean(values):.3f} ({np.median(values):.3f}; {wins} of {len(values)})"


def markdown(results):
    others = [model for model in next(iter(results.values())) if model != "tuned"]
    losses = [["tuned forest over", "log loss", "Brier score", "RMSE", "CPU time to fit"]]
    for model in others:
        figures = [*LOSSES, "fit"]
        losses.append([model, *(_summary(ratios(results, f, "tuned", model)) for f in figures)])
    costs = [["tuned forest", "geometric mean", "highest", "tables above the bound"]]
    for words, figure, model, bound in [
        ("CPU time to fit, over scikit-learn's", "fit", "scikit-learn", 1),
        ("time to predict, over the default forest's", "predict", "default", 2),
        ("file size, over the default forest's", "size", "default", 2),
    ]:
        if found := ratios(results, figure, "tuned", model):
            worst, above = max(found, key=found.get), sum(r > bound for r in found.values())
            mean = geometric_mean(found.values())
            costs.append([words, f"{mean:.2f}", f"{found[worst]:.2f} ({worst})", str(above)])
    behind = {name: standard_errors_worse(by_model) for name, by_model in results.items()}
    worst = max(behind, key=behind.get)
    return (
        "Each cell has the geometric mean of the ratios; then their median, and the tables on "
        f"which the tuned forest is lower.\n\n{_table(losses)}\n{_table(costs)}\n"
        f"Worse than the default forest by over {NOISE} standard errors: "
        f"{sum(z > NOISE for z in behind.values())} of {len(behind)} tables. "
        f"The highest is {behind[worst]:+.1f} ({worst}).\n"
    )
