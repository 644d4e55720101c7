"""A tree drawn with matplotlib."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any

from ._cards import RULE, Style
from ._layout import FONT_SIZE, Depth, Scene, compose
from ._reading import Names, ShowMissing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.font_manager import FontProperties
    from matplotlib.text import Annotation

SMALLEST_FONT = 5  # in points, under max_depth="auto"
# matplotlib's own font has no Chinese, Japanese or Korean. These come with the common systems.
CJK_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC"),
    *("WenQuanYi Zen Hei", "PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: Depth = "auto",
    feature_names: Names = None,
    class_names: Names = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int | None = None,
    ax: Axes | None = None,
    fontsize: float | None = None,
    fill_colors: Sequence[Any] | None = None,
    show_missing: ShowMissing = True,
) -> list[Annotation]:
    """Draw a fitted tree with matplotlib, and return an annotation per line of text.

    Parameters
    ----------
    decision_tree : fitted tree estimator
    max_depth : int, None or "auto"
        The deepest nodes to draw. None draws all, and "auto" as many levels as stay legible.
    feature_names, class_names : sequence of str, optional
        Names to use in place of the model's own, in the order of its columns and `classes_`.
    label : "all", "root" or "none"
        The nodes whose figures are named.
    filled : bool
        Colour a node by its class, by its value or, with several outputs, by its purity.
    impurity, node_ids : bool
        Show each node's impurity, and its number as `apply` gives it.
    proportion : bool
        Show a node's rows as a percentage of all, and its classes by their shares alone.
    rounded : bool
        Round the corners of the nodes.
    precision : int, optional
        As `decimals` of `export_text`.
    ax : matplotlib Axes, optional
        The axes to clear and draw on. By default the current ones.
    fontsize : float, optional
        In points; the whole drawing scales with it. By default the drawing fits the axes.
    fill_colors : sequence of matplotlib colours, optional
        One per class, for `filled`.
    show_missing : bool or "all"
        As in `export_text`.
    """
    if fontsize is not None and not (isinstance(fontsize, Real) and float(fontsize) >= 0):
        raise ValueError(f"fontsize must be a size in points, not {fontsize!r}.")
    try:
        from matplotlib.textpath import text_to_path
    except ImportError as error:
        raise ImportError(
            "plot_tree needs matplotlib, which is sapwood's 'plot' extra. export_svg needs nothing."
        ) from error
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    fonts = _Fonts()

    @cache
    def measure(text: str, bold: bool) -> float:
        font = fonts.of(text, bold, FONT_SIZE)
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])

    width, height = (side * 72 / ax.figure.dpi for side in ax.bbox.size)
    least = (fontsize or SMALLEST_FONT) / FONT_SIZE
    scene = compose(
        decision_tree,
        max_depth,
        feature_names,
        class_names,
        precision,
        show_missing,
        Style(label, filled, impurity, node_ids, proportion, fill_colors, amounts=True),
        measure,
        room=(width / least, height / least),
    )
    scale = least if fontsize else min(width / scene.width, height / scene.height, 1.5)
    # matplotlib draws no text under 1 point.
    return _draw(scene, ax, max(scale, 1 / FONT_SIZE), rounded, fonts)


class _Fonts:
    """The user's font, and for other text than ASCII the installed CJK fonts behind it."""

    def __init__(self) -> None:
        from matplotlib import rcParams
        from matplotlib.font_manager import get_font_names

        installed = set(get_font_names())
        self.own = list(rcParams["font.family"])
        self.fallbacks = [name for name in CJK_FONTS if name in installed]

    def of(self, text: str, bold: bool, size: float) -> FontProperties:
        from matplotlib.font_manager import FontProperties

        family = self.own if text.isascii() else self.own + self.fallbacks
        return FontProperties(family=family, weight="bold" if bold else "normal", size=size)


def _draw(scene: Scene, ax: Axes, scale: float, rounded: bool, fonts: _Fonts) -> list[Annotation]:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import FancyBboxPatch
    from matplotlib.transforms import Affine2D, ScaledTranslation

    ax.clear()
    ax.set_axis_off()
    # Shapes are sized in points, as text is, so they still fit it if the axes change size.
    place = (
        Affine2D().translate(-scene.width / 2, -scene.height / 2).scale(scale / 72, -scale / 72)
        + ax.figure.dpi_scale_trans
        + ScaledTranslation(0.5, 0.5, ax.transAxes)  # type: ignore[arg-type]
    )
    shared: dict[str, Any] = {"transform": place, "clip_on": False, "linewidth": scale}
    ax.add_collection(LineCollection(scene.wires, colors=RULE, **shared), autolim=False)
    for box in scene.boxes:
        is_card = box.outline != "none"
        patch = FancyBboxPatch(
            (box.x, box.y),
            box.width,
            box.height,
            "round,pad=0,rounding_size=5" if rounded and is_card else "square,pad=0",
            facecolor=box.fill,
            edgecolor=RULE if is_card else "none",
            linestyle="--" if box.outline == "dashed" else "-",
            **shared,
        )
        ax.add_artist(patch)
    return [
        ax.annotate(
            label.line.text,
            (label.x, label.baseline),
            xycoords=place,
            color=label.line.ink,
            fontproperties=fonts.of(label.line.text, label.line.bold, FONT_SIZE * scale),
            horizontalalignment="center" if label.centred else "left",
            parse_math=False,
            usetex=False,
        )
        for label in scene.labels
    ]
