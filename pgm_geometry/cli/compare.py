"""``pgm-geometry compare``: whose decision differs between two models."""

import argparse
from collections.abc import Hashable, Iterable

from pgm_geometry.audit import Comparison, compare
from pgm_geometry.audit.compare import headline
from pgm_geometry.cli.options import add_surface_arguments, read_surface
from pgm_geometry.cli.printing import findings_text, nested, print_joint, print_json, print_paragraph, print_wrapped
from pgm_geometry.cli.tables import add_table_arguments, rows_for
from pgm_geometry.display import name_text
from pgm_geometry.labels.matching import is_blank

EXAMPLE = """\
pgm-geometry compare before.bif after.bif --target lung --leaves --data cases.csv
pgm-geometry compare asia asia --target lung --observed smoke xray --new-observed smoke xray dysp --json"""

_FINDINGS_SHOWN = 80  # As many examples are printed as fit in this, but at least one.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_surface_arguments(parser, reads_table=True, metavar="OLD")
    add_table_arguments(parser, "--data")
    add = parser.add_argument
    add(
        "new",
        metavar="NEW",
        help="the model to compare it with; the flags apply to both, and cases come from --data or OLD",
    )
    add("--new-observed", metavar="V", nargs="*", action="extend", help="what NEW knows, in place of --observed")
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    observed = arguments.observed if arguments.new_observed is None else arguments.new_observed
    old = read_surface(arguments)
    new = read_surface(argparse.Namespace(**vars(arguments) | {"model": arguments.new, "observed": observed}))
    comparison = compare(old, new, data=rows_for(arguments, old, new))
    variables = comparison.examples.columns[:-3]
    examples = [
        {"case": _filled(variables, states), "old": before, "new": after, "probability": probability}
        for *states, before, after, probability in comparison.examples.itertuples(index=False, name=None)
    ]
    if arguments.json:
        figures = {"disagreement": comparison.disagreement, "error": comparison.error, "rows": comparison.rows}
        print_json({"target": old.target, **figures, "confusion": nested(comparison.confusion), "examples": examples})
    else:
        _show(comparison, examples)


def _filled(variables: Iterable[Hashable], states: Iterable[Hashable]) -> dict[Hashable, Hashable]:
    return {variable: state for variable, state in zip(variables, states, strict=True) if not is_blank(state)}


def _show(comparison: Comparison, examples: list[dict]) -> None:
    print_wrapped(headline(comparison))
    if not examples:
        return
    print_paragraph("Shares of all cases, with the old decision down and the new one across:")
    confusion = comparison.confusion
    print_joint(confusion.set_axis([*confusion.index, "(impossible)"][: confusion.shape[1]], axis=1))
    likeliest = f"likeliest of the {'sampled ' if comparison.error else ''}cases"
    print_paragraph(f"The {'commonest rows' if comparison.rows else likeliest} that differ:")
    measure = "share" if comparison.rows else "probability"
    for example in examples[: max(1, _FINDINGS_SHOWN // max(1, len(examples[0]["case"])))]:
        after = "(impossible)" if example["new"] is None else name_text(example["new"])
        change = f"{name_text(example['old'])} becomes {after} ({measure} {example['probability']:.3g})"
        print_wrapped(f"  {change}: {findings_text(example['case']) or 'nothing is known'}", indent=4)
