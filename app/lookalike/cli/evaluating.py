"""`lookalike evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.indexing import print_problems
from lookalike.cli.options import AsJson, Labels, Method, Workers, with_options
from lookalike.cli.output import ProgressBar, complain, print_json, print_table, say
from lookalike_types.options import TwoPhaseOptions

if TYPE_CHECKING:
    from lookalike.evaluation.photos import PhotoEvaluation
    from lookalike.evaluation.retrieval import Evaluation, Scores


@with_options(TwoPhaseOptions)
def evaluate(
    folder: Annotated[Path, typer.Argument(help="Reference pictures, or a sub-folder for each class.")],
    queries: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Search by these photos. A-17@2.jpg should find A-17.jpg."),
    ] = None,
    truth: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table with the columns query and reference, in place of names."),
    ] = None,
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
    """Measure how well searches do on your own pictures. Your own index is left alone."""
    if truth and not queries:
        raise typer.BadParameter("it needs --queries", param_hint="--truth")
    if queries:
        if plot:
            raise typer.BadParameter("it draws labelled classes, so leave out --queries", param_hint="--plot")
        _evaluate_photos(folder, queries, truth, workers, json_output, {"method": method, **options})
        return
    from lookalike.evaluation import plots, retrieval

    if plot:
        plots.check_can_plot(plot)
    with (
        ProgressBar() as on_progress,
        retrieval.scratch_index(folder, labels, method, workers, on_progress) as (library, report),
    ):
        evaluation = retrieval.evaluate(library, on_progress, method=method, **options)
    print_problems(report)
    if json_output:
        print_json(evaluation)
    else:
        _print_classes(evaluation)
    if plot:
        plots.plot(evaluation, plot)
        complain(f"Drew {plot}.")


def _evaluate_photos(
    folder: Path,
    queries: Path,
    truth: Path | None,
    workers: int | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    from lookalike.evaluation import photos, retrieval

    found, table = photos.query_photos(queries), photos.read_truth(truth) if truth else None
    with (
        ProgressBar() as on_progress,
        retrieval.scratch_index(folder, "none", options["method"], workers, on_progress, queries) as (
            library,
            report,
        ),
    ):
        evaluation = photos.evaluate_photos(library, found, table, on_progress, **options)
    report.failures += evaluation.failures
    report.failed += len(evaluation.failures)
    report.notes += evaluation.notes
    print_problems(report)
    if as_json:
        print_json(evaluation)
    else:
        _print_photos(evaluation)


def _print_photos(found: "PhotoEvaluation") -> None:
    say(f"{found.method} on {found.images:,} images, {found.query_ms:.1f} ms a query")
    measures = (
        ("right one first", found.present, found.top1),
        ("in the first five", found.present, found.top5),
        ("mean reciprocal rank", found.present, found.mean_reciprocal_rank),
        ("right one first, verified", found.present, found.verified),
        ("wrong one first, verified", found.present, found.verified_wrong),
        ("absent, yet verified", found.absent, found.absent_verified),
    )
    print_table(
        ["measure", "queries", "value"],
        ([name, count, f"{value:.3f}"] for name, count, value in measures if value is not None),
    )
    if found.misses:
        say()
        print_table(
            ["missed query", "rank", "expected", "first", "match"],
            (
                [miss.query, miss.rank, ", ".join(miss.expected) or "nothing", miss.first, miss.match]
                for miss in found.misses
            ),
        )


def _print_classes(evaluation: "Evaluation") -> None:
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
