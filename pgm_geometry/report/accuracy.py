"""What the page says of how often a rule is right: on real cases, on held-out rows, or by the model's own belief."""

from collections.abc import Iterator
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
from scipy.special import softmax

from pgm_geometry.audit.conflicts import contradicted, verdict
from pgm_geometry.audit.performance import Performance
from pgm_geometry.display import basis, counted, percentage
from pgm_geometry.labels.notes import Notes
from pgm_geometry.models.network import Network
from pgm_geometry.plot.performance_charts import calibration_picture, roc_picture
from pgm_geometry.report.data import Report
from pgm_geometry.report.markup import Content, figure, finding, joined, name, number_text, table, tag

_STATES_SHOWN = 12
_CURVES_SHOWN = 6
_TABLES_SHOWN = 10
_NARROW_COLUMNS = 6


def accuracy_summary(report: Report) -> Content:
    """A paragraph for the first screen. It opens by saying whether anyone has measured the accuracy."""
    performance = report.performance
    if report.rule.has_utilities:
        return None
    if performance is not None and performance.rows:
        measured = f"On {performance.rows:,} real cases it is right in {percentage(performance.accuracy)},"
        error = f" with a standard error of {100 * performance.error:.2g}%."
        return tag("p", tag("strong", measured), error, _details(report, performance), _training(report.notes))
    if report.notes.training_rows:
        return tag("p", _held_out(report))
    unchecked = tag("strong", "It has not been checked on real cases.")
    if performance is None:
        return tag("p", unchecked, f" What it expects is left out. {report.refusals['performance']}")
    expected = f" If the model is true, it expects to be right in {percentage(performance.accuracy)} of complete cases"
    return tag("p", unchecked, f"{expected} ({basis(performance.error)}).", _details(report, performance))


def _training(notes: Notes) -> str | None:
    if not notes.training_rows:
        return None
    return f" It was learnt from {counted(notes.training_rows, 'row')}. Any that are among these cases flatter it."


def _held_out(report: Report) -> Iterator[Content]:
    """Sentences on a learnt model's rows, and on its scores on rows that it was not learnt from."""
    rows, scores = counted(report.notes.training_rows, "row"), report.notes.held_out
    advice = " For its accuracy, give the report some other rows as data"
    if "accuracy" not in scores:
        yield tag("strong", f"It was learnt from {rows}, and has no scores on held-out rows."), advice
        yield ", or learn it with --cross-validate." if isinstance(report.model, Network) else "."
        return
    if not _is_as_scored(report):
        yield tag("strong", f"It was learnt from {rows}, and this rule has no scores on held-out rows.")
        yield f" Those that it has are for its own class, from every finding and with equal costs.{advice}."
        return
    yield tag(
        "strong", f"It was learnt from {rows}, and was right in {percentage(scores['accuracy'])} of held-out ones."
    )
    if "baseline" in scores:
        yield f" Always choosing the commonest class is right in {percentage(scores['baseline'])}."
    others = [
        f"{label} is {scores[key]:.3f}" for key, label in (("auc", "AUC"), ("log_loss", "log-loss")) if key in scores
    ]
    others += [f"{key} is {percentage(share)}" for key, share in scores.items() if key.startswith("recall")]
    if others:
        yield " Its ", joined(others[:_CURVES_SHOWN]), "."


def _is_as_scored(report: Report) -> bool:
    """Whether the rule is the one that was cross-validated: that of the class, from every finding, at equal costs."""
    rule = report.rule
    sees_all = report.model.state_names.keys() == {rule.target, *rule.observed}
    is_plain = not report.surface.groups and not np.ptp(rule.log_weights)
    return bool(report.notes[rule.target].objective) and sees_all and is_plain


def _details(report: Report, performance: Performance) -> Iterator[Content]:
    """Sentences on how often the commonest state is true, and with two states, how often each is found."""
    confusion, options = performance.confusion.to_numpy(), list(map(report.option, report.rule.options))
    totals = confusion.sum(axis=1)
    shares = totals if performance.rows else softmax(report.rule.log_probabilities({}, 1)[:, 0])
    if np.count_nonzero(confusion.sum(axis=0)) > 1:
        yield (
            " Always choosing ",
            name(options[int(shares.argmax())]),
            f" would be right in {percentage(shares.max())}.",
        )
    if np.ptp(report.rule.log_weights) > 0:
        yield " The costs allow more mistakes in all, where that makes fewer of the costly ones."
    if len(options) == 2:
        found = [(confusion[i, i] / totals[i], options[i]) for i in np.argsort(shares, kind="stable") if totals[i]]
        rates = [(f"{percentage(share)} of the cases that are truly ", name(option)) for share, option in found]
        yield " It finds " if performance.rows else " It expects to find ", joined(rates), "."


def accuracy_section(report: Report, performance: Performance) -> Iterator[Content]:
    """The confusion matrix, and the curves of the rarer of two states or of the commonest few."""
    options, totals = report.rule.options, performance.confusion.to_numpy().sum(axis=1)
    commonest = np.argsort(-totals, kind="stable").tolist()
    if performance.rows:
        source = f"the {performance.rows:,} real cases, blanks and all. Their log-loss is {performance.log_loss:.3f}."
    else:
        source = f"complete cases from the model itself ({basis(performance.error)}). Real cases may do far worse."
    yield tag(
        "p",
        f"Each cell is a share of {source} “Found” is the share of a true state's cases that are decided rightly.",
        f" These are the {_STATES_SHOWN} commonest of {len(options)} states." if len(options) > _STATES_SHOWN else None,
    )
    yield _confusion(report, performance.confusion.to_numpy(), sorted(commonest[:_STATES_SHOWN]))
    possible = [option for option in commonest if totals[option]]
    curves = [] if len(possible) < 2 else possible[1:] if len(options) == 2 else possible[:_CURVES_SHOWN]
    kinds = {"An ROC curve": roc_picture} | ({"A calibration curve": calibration_picture} if performance.rows else {})
    pictures = (
        figure(partial(picture, performance, report.rule, option), label)
        for option in curves
        for label, picture in kinds.items()
    )
    yield tag("div", pictures, class_="gallery")
    yield _contradicted_tables(report)


def _confusion(report: Report, confusion: np.ndarray, shown: list[int]) -> Element:
    options = list(map(report.option, report.rule.options))
    others = [option for option in range(len(options)) if option not in shown]
    rows = []
    for true in shown:
        cells = [*confusion[true, shown], *([confusion[true, others].sum()] if others else [])]
        found = percentage(confusion[true, true] / confusion[true].sum()) if confusion[true].any() else "–"
        texts: list[Content] = [percentage(cell) for cell in cells]
        texts[shown.index(true)] = tag("strong", texts[shown.index(true)])
        rows.append([name(options[true]), found, *texts])
    decided = [*(("Decided ", name(options[option])) for option in shown), *(["Decided otherwise"] if others else [])]
    kind = "wide" if len(decided) > _NARROW_COLUMNS else ""
    return table(["True state", "Found", *decided], rows, "The confusion matrix", numeric_from=1, kind=kind)


def _contradicted_tables(report: Report) -> Iterator[Content]:
    """The tables that the cases contradict, each with the entry that is most at odds."""
    conflicts, notes = report.conflicts, report.notes
    if conflicts is None:
        return
    wrong = contradicted(conflicts)
    yield tag("h3", "Tables that the cases contradict")
    yield tag("p", f"By a G test, the cases {verdict(conflicts)}")
    rows = []
    for node, entry in wrong.head(_TABLES_SHOWN).iterrows():
        given = joined([finding(parent, state, notes) for parent, state in entry["given"].items()])
        label = "The probability of ", finding(node, entry["state"], notes), (" if ", given) if given else None
        rows.append([label, number_text(entry["model"], 3), number_text(entry["data"], 3)])
    if rows:
        yield table(
            ["Most at odds, worst table first", "In the model", "In the cases"], rows, "Conflicts", numeric_from=1
        )
