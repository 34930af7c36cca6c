"""`lookalike evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.indexing import tell_problems
from lookalike.cli.options import AsJson, Labels, Method, Workers, with_options
from lookalike.cli.output import complain, print_json, print_table, progress_bar, say
from lookalike_types.options import TwoPhaseOptions

if TYPE_CHECKING:
    from lookalike.evaluation.retrieval import Evaluation, Scores


@with_options(TwoPhaseOptions)
def evaluate(
    folder: Annotated[Path, typer.Argument(help="Pictures with a sub-folder for each class.")],
    labels: Labels = None,
    method: Method = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curves and bars in this file.")
    ] = None,
    workers: Workers = None,
    data: Annotated[
        Path | None, typer.Option(help="Not used: the evaluation makes an index of its own.")
    ] = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Measure precision and recall on a labelled folder. Your own index is left alone."""
    from lookalike.evaluation import plots, retrieval

    if plot:
        plots.check_can_plot(plot)
    with (
        progress_bar() as advance,
        retrieval.scratch_index(folder, labels, method, workers, advance) as (library, report),
    ):
        evaluation = retrieval.evaluate(library, advance, method=method, **options)
    tell_problems(report)
    if json_output:
        print_json(evaluation)
    else:
        _print(evaluation)
    if plot:
        plots.plot(evaluation, plot)
        complain(f"Drew {plot}.")


def _print(evaluation: "Evaluation") -> None:
    def cells(scores: "Scores") -> list[str]:
        values = (
            *scores.precision.values(),
            scores.recall_at_100,
            scores.recall,
            scores.mean_average_precision,
        )
        return [f"{value:.3f}" for value in values]

    measures = [*(f"P@{cutoff}" for cutoff in evaluation.overall.precision), "R@100", "recall", "mAP"]
    say(f"{evaluation.method} on {evaluation.images:,} images, {evaluation.query_ms:.1f} ms a query")
    rows = [*evaluation.classes.items(), ("overall", evaluation.overall)]
    print_table(
        ["class", "queries", *measures], ([label, scores.queries, *cells(scores)] for label, scores in rows)
    )
    say(f"P@20 of each class's best query only: {evaluation.best_query_precision_at_20:.3f}")
    for note in evaluation.notes:
        say(note)
    if evaluation.thresholds:
        say()
        print_table(
            ["threshold", "results", "precision", "recall", "P@20"],
            (
                [
                    row.threshold,
                    row.results,
                    *(f"{value:.3f}" for value in (row.precision, row.recall, row.precision_at_20)),
                ]
                for row in evaluation.thresholds
            ),
        )
    if evaluation.paper_queries:
        say()
        print_table(
            ["query", "paper", *measures],
            ([query.path, f"{query.paper:.2f}", *cells(query.scores)] for query in evaluation.paper_queries),
        )
        say("The paper averages precision over recall levels that it does not list, on a few chosen queries.")
