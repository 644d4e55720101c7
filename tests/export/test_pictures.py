"""plot_tree, export_graphviz and export_svg, judged by matplotlib, Graphviz and an XML parser."""

import inspect
import io
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from sklearn.datasets import load_digits, load_iris

import sapwood as sw
from sapwood.export import export_graphviz, export_svg, export_text, plot_tree

HOSTILE = ['"]; x [label="', "<b>&amp;</b>", r"\N $\frac{$ \\", "</svg><script>"]


@pytest.fixture(scope="module")
def iris():
    X, y = load_iris(return_X_y=True, as_frame=True)
    return sw.DecisionTreeClassifier().fit(X, np.array(["setosa", "versicolor", "virginica"])[y])


def axes():
    return FigureCanvasAgg(Figure(figsize=(12, 8), dpi=200)).figure.subplots()


def svg_texts(svg):
    return [text.text.strip() for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def dot_texts(tree, **options):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    source = export_graphviz(tree, **options).encode()
    done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True)
    return svg_texts(done.stdout)


def plot_texts(tree, **options):
    ax = axes()
    labels = plot_tree(tree, ax=ax, **options)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=50)
    return [label.get_text() for label in labels]


@pytest.fixture(params=["svg", "dot", "plot"])
def texts(request):
    """The text that a picture shows, as whatever draws it has understood it."""
    return {
        "svg": lambda tree, **options: svg_texts(export_svg(tree, **options)),
        "dot": lambda tree, **options: dot_texts(tree, special_characters=True, **options),
        "plot": plot_texts,
    }[request.param]


@pytest.mark.parametrize("function", [export_text, export_graphviz, plot_tree])
def test_every_parameter_of_scikit_learn_is_taken(function):
    theirs = inspect.signature(getattr(sklearn.tree, function.__name__)).parameters
    ours = inspect.signature(function).parameters
    assert all(ours[name].kind == parameter.kind for name, parameter in theirs.items())


@pytest.mark.parametrize("function", [export_graphviz, plot_tree])
def test_a_call_that_scikit_learn_takes_is_taken(function, iris):
    theirs = sklearn.tree.DecisionTreeClassifier().fit(*load_iris(return_X_y=True))
    options = {"max_depth": np.int64(1), "feature_names": pd.Index(list("ABCD")), "precision": 0}
    options |= {"filled": np.True_} | ({"ax": axes()} if function is plot_tree else {})
    for names in True, np.array(["u", "v", "w"]):
        getattr(sklearn.tree, function.__name__)(theirs, class_names=names, **options)
        shown = str(function(iris, class_names=names, **options))
        assert "C?" in shown
        assert ("setosa: 50" if names is True else "u: 50") in shown


def test_a_tree_5000_deep_is_plotted_with_a_cut():
    tree = sw.DecisionTreeClassifier().fit(np.arange(5000)[:, None], np.arange(5000) % 2)
    assert "of 4999. The whole tree has 5000 leaves." in " ".join(plot_texts(tree))
    with pytest.raises(ValueError, match="fontsize"):
        plot_tree(tree, fontsize="large")


def test_a_picture_shows_categories_shares_and_missing_values(texts):
    X = pd.DataFrame({"colour": ["red"] * 4 + ["green", "green", None] + ["blue"] * 2})
    tree = sw.DecisionTreeClassifier(categorical_split="multiway").fit(X, list("aaabcccbb"))
    shown = texts(tree)
    assert {"colour?", "= red", "= green", "= blue", "rows = 9"} <= set(shown)
    assert {"a: 75%", "b: 25%"} <= set(texts(tree, proportion=True))
    assert shown[shown.index("= green") + 1] == "or missing"


def test_names_and_categories_stay_text(texts):
    X = pd.DataFrame({HOSTILE[0]: [HOSTILE[1]] * 2 + [HOSTILE[3]] * 2 + ["\x00\n"] * 2})
    shown = texts(sw.ID3Classifier().fit(X, np.repeat(HOSTILE[1:], 2)))
    expected = {HOSTILE[0] + "?", f"= {HOSTILE[1]}", f"= {HOSTILE[3]}", r"= \x00\n", *HOSTILE[1:]}
    assert expected <= set(shown)


def test_a_cut_is_marked(texts, iris):
    assert {"... 8 leaves", "≤ 2.45"} <= set(shown := texts(iris, max_depth=1))
    assert "Cut at depth 1 of 5. The whole tree has 9 leaves." in " ".join(shown)
    assert "leaves" not in " ".join(texts(iris))


def test_options_change_the_figures(texts, iris):
    shown = texts(iris, max_depth=1, impurity=True, node_ids=True, proportion=True, precision=4)
    assert {"gini = 0.6667", "node = #2", "rows = 33.3%", "≤ 2.4500"} <= set(shown)


def test_regression_and_several_outputs(texts):
    X, y = [[0], [0], [1], [1]], np.array([[1, 10], [1, 10], [4, 30], [4, 30]])
    assert {"value = 2.5", "1", "4"} <= set(texts(sw.DecisionTreeRegressor().fit(X, y[:, 0])))
    assert {"value = 2.5, 20", "4, 30"} <= set(texts(sw.DecisionTreeRegressor().fit(X, y)))
    assert {"1, 10", "4, 30"} <= set(texts(sw.DecisionTreeClassifier().fit(X, y)))
    assert "7" in texts(sw.DecisionTreeRegressor().fit(X, [7] * 4))


def test_a_long_list_of_categories_is_shortened_and_kept_whole_in_the_tooltip():
    code = np.repeat(np.arange(200), 3)
    X = pd.DataFrame({"town": [f"town {i}" for i in code]})
    svg = export_svg(sw.DecisionTreeClassifier().fit(X, code % 2))
    assert sum(text.endswith("…") for text in svg_texts(svg)) == 2
    assert "town 98}" in svg
    assert float(ElementTree.fromstring(svg).get("width")) < 400
    assert "town 98}" in export_graphviz(sw.DecisionTreeClassifier().fit(X, code % 2))


def test_graphviz_reads_a_split_of_thousands_of_categories():
    code = np.repeat(np.arange(6000), 3)
    X = pd.DataFrame({"town": [f"town {i}" for i in code]})
    assert "town?" in dot_texts(sw.DecisionTreeClassifier().fit(X, code % 2))


def test_a_split_too_wide_to_read_shows_its_largest_branches():
    code = np.repeat(np.arange(60), np.arange(60) + 1)
    tree = sw.ID3Classifier().fit(pd.DataFrame({"town": [f"t{i:02}" for i in code]}), code % 2)
    for shown in svg_texts(export_svg(tree)), plot_texts(tree):
        branches = [text for text in shown if text.startswith("= ")]
        n_hidden = 60 - len(branches)
        assert 5 < len(branches) < 20
        assert branches == [f"= t{i}" for i in range(n_hidden, 60)]
        assert {f"{n_hidden} more branches", f"rows = {(code < n_hidden).sum()}"} <= set(shown)
        assert f"Cut to the {len(branches)} largest of 60 branches." in " ".join(shown)
    assert sum(text.startswith("= ") for text in svg_texts(export_svg(tree, max_depth=1))) == 60


def test_a_notebook_shows_a_fitted_tree_as_its_picture(iris):
    assert "petal" in " ".join(svg_texts(iris._repr_mimebundle_()["text/html"]))


@pytest.mark.parametrize(("label", "n_named"), [("all", 17), ("root", 1), ("none", 0)])
def test_label_says_which_nodes_name_their_figures(iris, label, n_named):
    assert export_graphviz(iris, label=label).count("gini = ") == n_named


def test_classes_are_counted_unless_proportion_is_set(iris):
    assert "setosa: 50 (33.3%)" in export_graphviz(iris)
    assert "setosa: 50 (33.3%)" in plot_texts(iris, max_depth=0)


def test_dot_options_and_files(iris, tmp_path):
    options = {"rotate": True, "leaves_parallel": True, "rounded": True, "fontname": 'a"b'}
    source = export_graphviz(iris, filled=True, **options)
    for part in "rankdir=LR", "rank=same", '"filled,rounded"', r'fontname="a\"b"':
        assert part in source
        assert part not in export_graphviz(iris)
    assert export_graphviz(iris, str(tmp_path / "tree.dot")) is None
    export_graphviz(iris, stream := io.StringIO())
    assert (tmp_path / "tree.dot").read_text("utf-8") == stream.getvalue() == export_graphviz(iris)
    assert "<= 2.45" in dot_texts(iris, **options | {"fontname": "Times New Roman"})


def test_fill_colors(iris):
    plot_tree(iris, ax=(ax := axes()), filled=True, fill_colors=["red", (0, 1, 0), "#00f"])
    assert {"#ff0000", "#00ff00", "#0000ff"} <= {to_hex(p.get_facecolor()) for p in ax.patches}
    with pytest.raises(ValueError, match="fill_colors must hold 3"):
        plot_tree(iris, ax=ax, filled=True, fill_colors=["red"])


@pytest.mark.parametrize("options", [{}, {"max_depth": 4}, {"fontsize": 9}])
def test_plotted_labels_fit_the_axes_and_do_not_overlap(options):
    tree = sw.DecisionTreeClassifier().fit(*load_digits(return_X_y=True))
    ax = axes()
    labels = plot_tree(tree, ax=ax, **options)
    renderer = ax.figure.canvas.get_renderer()
    boxes = [label.get_window_extent(renderer) for label in labels]
    assert len(boxes) > 30
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert labels[0].get_fontsize() == pytest.approx(options.get("fontsize", 5), abs=3)


@pytest.mark.filterwarnings("error")
def test_chinese_is_plotted_with_a_font_that_has_it():
    if not any("Noto Sans CJK" in name for name in get_font_names()):
        pytest.skip("the Noto CJK fonts are not installed")
    tree = sw.ID3Classifier().fit(pd.DataFrame({"纹理": ["清晰", "模糊"] * 2}), ["是", "否"] * 2)
    assert {"纹理?", "= 清晰", "是"} <= set(plot_texts(tree))


def test_only_plot_tree_needs_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = None
import sapwood as sw
tree = sw.DecisionTreeClassifier().fit([[0], [1]], [0, 1])
print(sw.export_svg(tree)[:4])
sw.plot_tree(tree)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "<svg\n"
    assert "plot_tree needs matplotlib" in done.stderr
