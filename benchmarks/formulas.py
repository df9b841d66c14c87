"""A formula for every bundled network given its leaves, and short fits of four.

Run as ``python benchmarks/formulas.py [NETWORK ...]``. Times are processor time.
"""

import sys
import time

import numpy as np
from bundled import NAMES, draw, load, target_of
from harness import Table, describe_machine, show_time
from scipy import special

import pgm_geometry as pg
from pgm_geometry.display import percentage
from pgm_geometry.report.low_degrees import LowDegrees
from pgm_geometry.surface.decision_surface import rule_of

FITTED = ("alarm", "hepar2", "win95pts", "hailfinder")


def surface_of(name):
    """The network's surface given its leaves, and the target's two likeliest states."""
    model = load(name)
    target = target_of(name, model)
    leaves = [node for node in model if not model.out_degree(node) and node != target]
    surface = pg.decision_surface(model, target, observed=leaves)
    drawn = rule_of(surface).distribution({}).sample([target], 10_000, np.random.default_rng(0))[target]
    return surface, [surface.options[code] for code in np.argsort(-np.bincount(drawn), kind="stable")[:2]]


def formulas(names):
    """What ``pgm-geometry inspect`` shows: the whole formula, or else its exact low terms."""
    table = Table("A formula given the leaves", "network", "target", "formula", "terms", "agreement", "time")
    for name in names:
        surface, options = surface_of(name)
        rule, start = rule_of(surface), time.process_time()
        try:
            if rule.has_formula:
                kind, polynomial, agreement = "whole", surface.polynomial(*options), "exact"
            else:
                low = LowDegrees(rule)
                found = low.exact_terms(rule.find_pair(*options))
                kind, polynomial = f"up to degree {low.degree}", found.polynomial
                agreement = f"{percentage(found.agreement)} of {low.cases.rows:,}"
            str(polynomial)
            seconds = show_time(time.process_time() - start)
            table.row(name, f"`{surface.target}`", kind, f"{len(polynomial.terms()):,}", agreement, seconds)
        except pg.TooLargeError as error:
            table.row(name, f"`{surface.target}`", f"refused: {str(error).partition(',')[0]}", "", "", "")


def fits(names):
    headings = ("extra terms", "variance explained", "agreement", "mean error in probability", "time")
    table = Table("A fit of degree 1 given the leaves", "network", "target", *headings)
    for name in names:
        surface, (prefer, over) = surface_of(name)
        data = draw(surface, 20_000)
        logs = surface.predict_log_proba(data)
        for extra_terms in (0, 20):
            start = time.process_time()
            fit = pg.explain.approximate(surface, prefer, over, extra_terms=extra_terms, random_state=1)
            seconds = show_time(time.process_time() - start)
            error = np.abs(special.expit(fit.polynomial.evaluate(data)) - special.expit(logs[prefer] - logs[over]))
            figures = f"{fit.explained:.4f}", f"{fit.agreement:.2%}", f"{error.mean():.4f}"
            table.row(name, f"`{surface.target}`", extra_terms, *figures, seconds)


if __name__ == "__main__":
    print(describe_machine("numpy", "scipy", "numba"))
    chosen = sys.argv[1:] or NAMES
    formulas(chosen)
    fits([name for name in FITTED if name in chosen])
