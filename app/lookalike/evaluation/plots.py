"""The two-phase paper's figures: precision against recall, and a bar for each class."""

from pathlib import Path

from lookalike.evaluation.retrieval import RECALL_LEVELS, Evaluation
from lookalike_types.errors import InvalidRequest

MAX_CURVES = 10
MAX_NAMED_BARS = 40


def check_can_plot(target: Path) -> None:
    """Raise now if the plot could not be drawn, so that the evaluation's minutes are not wasted."""
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError as error:
        raise InvalidRequest("Plots need matplotlib. Install Lookalike's `plots` extra.") from error
    if (
        target.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes()
        or not target.parent.is_dir()
    ):
        raise InvalidRequest(
            f"A plot cannot be saved as {target}. Name a .png, .svg or .pdf in a folder that exists."
        )


def plot(evaluation: Evaluation, target: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):  # labels are users' text
        figure = Figure(figsize=(18 if evaluation.thresholds else 12, 5), layout="constrained")
        figure.suptitle(f"{evaluation.method} on {evaluation.images:,} images")
        curves, bars, *sweep = figure.subplots(1, 3 if evaluation.thresholds else 2)
        classes = evaluation.classes

        shown = classes if len(classes) <= MAX_CURVES else {}
        lines = [curves.plot(RECALL_LEVELS, scores.curve, linewidth=1)[0] for scores in shown.values()]
        lines += curves.plot(RECALL_LEVELS, evaluation.overall.curve, "k-o", linewidth=2.5)
        curves.legend(lines, [*shown, "all"], fontsize="small", ncols=2)
        curves.set(xlabel="Recall", ylabel="Precision", ylim=(0, 1.02))

        bars.bar(range(len(classes)), [scores.precision[20] for scores in classes.values()])
        bars.axhline(evaluation.overall.precision[20], color="black", linestyle="--")
        if len(classes) <= MAX_NAMED_BARS:
            bars.set_xticks(range(len(classes)), list(classes), rotation=45, ha="right")
        bars.set(ylabel="P@20 (dashed: all classes)", ylim=(0, 1.02))

        for axes in sweep:
            thresholds = [row.threshold for row in evaluation.thresholds]
            axes.plot(thresholds, [row.precision for row in evaluation.thresholds], "-o", label="Precision")
            axes.plot(thresholds, [row.recall for row in evaluation.thresholds], "-o", label="Recall")
            axes.set(xlabel="Phase one's threshold", ylim=(0, 1.02))
            axes.legend()
        figure.savefig(target, dpi=110)
