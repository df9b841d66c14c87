"""One of each public value, and the answers that it gives.

Run as ``python -m tests.pickles.values FOLDER``, it writes each value's pickle and all the answers.
``first_release/`` was written that way by commit bbc8746, and must never be written again.
"""

import json
import pickle
import sys
import warnings
from functools import cache
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from pgmpy.factors.discrete import DiscreteFactor
from scipy import sparse

import pgm_geometry as pg
from pgm_geometry.polynomial.polynomial import tables_of

FINDINGS = ["asia", "smoke", "xray", "dysp"]
CASE = {"asia": "no", "smoke": "yes", "xray": "yes", "dysp": "yes"}
PATIENTS = pd.DataFrame(
    [["no", "yes", "yes", "yes"], ["yes", None, "yes", "no"], ["no", "no", "no", None], [None, None, None, None]],
    columns=FINDINGS,
)
WELLS = pd.DataFrame({"test": ["yes", "yes", "no", None], "result": ["closed", "diffuse", "untested", "open"]})


@cache
def ward():
    """Text, numbers and blanks, from a fixed formula so that no random generator's version matters."""
    row = np.arange(120)
    ill = np.array(["no", "mild", "severe"])[row * row // 7 % 3]
    features = pd.DataFrame(
        {
            "temperature": 36.5 + (ill != "no") * 1.2 + row * 7 % 11 / 8,
            "cough": np.where((ill == "severe") | (row % 5 == 0), "yes", "no"),
            "bed": np.where(row % 13 == 0, None, np.array(["east", "west", "größe"])[(row + (ill == "mild")) % 3]),
            "visits": row * 5 % 7 % 3,
        }
    )
    return features, pd.Series(ill, name="ill")


def words():
    rows, columns = np.indices((120, 6))
    return sparse.csr_matrix((rows * (columns + 2) // 3 % 4 == 0).astype(float))


def clinic(**observes):
    utilities = {"outcome": DiscreteFactor(["treat", "lung"], [2, 2], [[-20, -5], [-100, 0]])}
    decisions = {"treat": ["yes", "no"]}
    if "isolate" in observes:
        decisions["isolate"] = ["yes", "no"]
        utilities["ward"] = DiscreteFactor(["isolate", "treat", "tub"], [2, 2, 2], [-3, -4, -9, -1, -80, 0, -90, 0])
    return pg.InfluenceDiagram(pg.example("asia"), decisions=decisions, observes=observes, utilities=utilities)


def values():
    asia, oil = pg.example("asia"), pg.example("oil")
    surface = pg.decision_surface(asia, "lung", observed=FINDINGS)
    forced = pg.decision_polynomial(asia, "lung", "yes")
    dichotomy = pg.dichotomy.Dichotomy([[-1, 1], [1, -1]], {"rain": ["no", "yes"], ("wind", 2): [0, 1]})
    team = clinic(treat=["smoke"], isolate=["xray"])
    made = {
        "network_surface": surface,
        "network_surface_with_options": pg.decision_surface(
            asia, "lung", observed=FINDINGS[1:], evidence={"asia": "yes"}, weights={"yes": 9}, max_cells=64
        ),
        "utility_surface": pg.decision_surface(oil, "drill"),
        "utility_surface_with_options": pg.decision_surface(
            team, "treat", observed=["smoke", "dysp"], evidence={"asia": "yes"}, order=["isolate", "treat"]
        ),
        "log_surface": pg.decision_surface(clinic(treat=FINDINGS), "treat", scale="log"),
        "limid_surface": pg.decision_surface(team, "treat", no_forgetting=False),
        "polynomial": 2 * forced - surface.polynomial("no") + 0.25,
        "diagram": oil,
        "solution": pg.solve(oil),
        "limid_solution": pg.solve(team, no_forgetting=False),
        "dichotomy": dichotomy,
        "approximation": pg.explain.approximate(surface, "yes"),
        "contributions": pg.explain.contributions(about_first_states(surface.polynomial("yes")), CASE),
        "scorecard": pg.export.to_scorecard(about_first_states(forced), max_points=20),
        "minimal_network": pg.dichotomy.minimal_network(dichotomy),
        "tree_bounds": pg.dichotomy.decision_tree_bounds(dichotomy),
        "unfitted_classifier": pg.BayesNetClassifier("naive", alpha=0.5, bins={"temperature": 3}),
    }
    for structure in ("naive", "tan", "multinet"):
        made[f"{structure}_classifier"] = pg.BayesNetClassifier(structure, bins=3, objective="joint").fit(*ward())
        made[f"sparse_{structure}_classifier"] = pg.BayesNetClassifier(
            structure, bins=5, objective="joint", sparse="presence"
        ).fit(words(), ward()[1])
    made["multinet_surface"] = pg.BayesNetClassifier("multinet", bins=3).fit(*ward()).surface_
    return made | added_in_0_2_0() | added_in_0_3_0()


def added_in_0_2_0():
    asia, (features, ill) = pg.example("asia"), ward()
    surface = pg.decision_surface(asia, "lung", observed=FINDINGS, weights={"yes": 3})
    mixture = pg.TreeMixture(2, bins=3).fit(features.assign(ill=ill))
    groups = {"no": ["no"], "some": ["mild", "severe"]}
    tan = pg.learn_tan(features.assign(ill=ill), "ill", bins=3)
    return {
        "grouped_surface": pg.decision_surface(tan, "ill", groups=groups, weights={"some": 0.7}),
        "mixture_surface": pg.decision_surface(mixture, "ill", groups=groups, weights={"no": 3}),
        "mixture": mixture,
        "conditional_classifier": pg.BayesNetClassifier(objective="conditional", bins=3).fit(features, ill),
        "case_result": surface(CASE),
        "weights_of_evidence": pg.explain.weights_of_evidence(surface, CASE),
        "estimate": pg.explain.same_decision_probability(surface, {"xray": "yes"}),
        "rules": pg.audit.rules(surface),
        "performance": pg.audit.performance(surface),
        "comparison": pg.audit.compare(surface, pg.decision_surface(asia, "lung", observed=FINDINGS)),
    }


def added_in_0_3_0():
    asia, (features, ill) = pg.example("asia"), ward()
    asia.nodes["smoke"].update(caption="Smoker", missing=["?"])
    surface = pg.decision_surface(asia, "lung", observed=FINDINGS)
    soft = {"asia": {"yes": 0.8, "no": 0.2}}
    return {
        "surface_with_notes": pg.decision_surface(asia, "lung", observed=FINDINGS[1:], evidence=soft),
        "default_classifier": pg.BayesNetClassifier(class_weight="balanced").fit(features, ill),
        "conflicts": pg.audit.conflicts(asia, PATIENTS),
        "simplification": pg.audit.simplify(surface),
        "uncertainty": pg.explain.uncertainty(surface, CASE, experience=50),
    }


def answers(name, value):
    """What a value says of itself, in JSON's types."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pg.ImpossibleEvidenceWarning)
        return plain(ASKERS[type(value).__name__](name, value))


def plain(value):
    if isinstance(value, pd.DataFrame):
        return plain([list(value.index), list(value.columns), value.to_numpy(dtype=object)])
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Series):
        return [plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    if pd.isna(value):
        return None
    return value if isinstance(value, int | float) and np.isfinite(value) else str(value)


def about_first_states(polynomial):
    """The polynomial without its reference case, as the releases that wrote the answers had it."""
    return pg.Polynomial(tables_of(polynomial), polynomial.state_names)


def of_polynomial(_, polynomial):
    polynomial = about_first_states(polynomial)
    terms = polynomial.terms().drop(columns="hidden")
    return {"states": polynomial.state_names, "text": str(polynomial), "terms": terms}


def of_surface(name, surface):
    data = {"ill": ward()[0].head(14), "drill": WELLS}.get(surface.target, PATIENTS)
    data = data[[column for column in data if column in surface.observed]]
    scores = surface.expected_utility if surface.target in ("drill", "treat") else surface.predict_proba
    facts = ("target", "options", "observed", "variables", "degree", "degree_bound", "cells")
    return {fact: getattr(surface, fact) for fact in facts} | {
        "polynomial": of_polynomial(name, surface.polynomial(*surface.options[:2])),
        "decisions": surface.predict(data),
        "scores": scores(data),
    }


def of_network(model):
    return {cpd.variable: [cpd.variables, cpd.state_names, cpd.values.ravel()] for cpd in model.cpds}


def of_classifier(name, classifier):
    found = {"parameters": {key: classifier.get_params()[key] for key in ("structure", "alpha", "bins", "edge_score")}}
    if name.startswith("unfitted"):
        return found
    data = words()[:14] if name.startswith("sparse") else ward()[0].head(14)
    return found | {
        "classes": classifier.classes_,
        "features": [classifier.n_features_in_, getattr(classifier, "feature_names_in_", None)],
        "decisions": classifier.predict(data),
        "probabilities": classifier.predict_proba(data),
        "formula": str(about_first_states(classifier.surface_.polynomial("no", "severe"))),
        "model": of_network(classifier.model_) if hasattr(classifier, "model_") else None,
    }


def of_solution(name, solution):
    decisions = ["treat", "isolate"] if name.startswith("limid") else ["test", "drill"]
    return [solution.expected_utility, repr(solution), *map(solution.policy, decisions)]


ASKERS = {
    "DecisionSurface": of_surface,
    "Polynomial": of_polynomial,
    "BayesNetClassifier": of_classifier,
    "Solution": of_solution,
    "InfluenceDiagram": lambda _, diagram: [repr(diagram), diagram.observes, pg.solve(diagram).expected_utility],
    "Dichotomy": lambda _, rule: [rule.signs, rule.state_names, pg.dichotomy.sign_degree(rule)],
    "Approximation": lambda name, fit: [of_polynomial(name, fit.polynomial), fit.agreement],
    "Contributions": lambda _, shares: [shares.values, shares.forcing, shares.base, shares.forcing_base],
    "Scorecard": lambda name, card: [
        of_polynomial(name, card.polynomial),
        card.scale,
        card.error,
        card.table.drop(columns="condition"),
    ],
    "MinimalNetwork": lambda _, found: [of_network(found.model), found.edges, found.proven, found.structures],
    "TreeBounds": lambda _, bounds: [bounds.average_depth, bounds.leaves, tuple(bounds)],
    "TreeMixture": lambda _, mixture: [mixture.weights_, mixture.n_iter_, list(map(of_network, mixture.trees_))],
    "CaseResult": lambda _, result: [result.decision, result.probabilities, result.utilities],
    "WeightsOfEvidence": lambda _, why: [why.prefer, why.over, why.prior, why.values, why.forcing, why.error],
    "Estimate": lambda _, estimate: [estimate.value, estimate.error],
    "Rules": lambda _, rules: [rules.table, rules.agreement, rules.recall, str(rules), rules.predict(PATIENTS[:1])],
    "Performance": lambda _, result: [result.confusion, result.accuracy, result.error, result.roc("yes")],
    "Comparison": lambda _, change: [change.disagreement, change.error, change.confusion, change.examples],
    "Conflicts": lambda _, found: [found.rows, found.nodes, found.tuned_for],
    "Simplification": lambda name, small: [of_surface(name, small.surface), small.arcs, small.recall, small.error],
    "Uncertainty": lambda _, doubt: [doubt.low, doubt.high, doubt.change, doubt.error],
}


def write(folder):
    made = values()
    for name, value in made.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, protocol=4))
    found = {name: answers(name, value) for name, value in made.items()}
    for name, value in made.items():  # A value that has been used also holds what it worked out.
        if (used := pickle.dumps(value, protocol=4)) != (folder / f"{name}.pickle").read_bytes():
            (folder / f"{name}.used.pickle").write_bytes(used)
    for name in ("tan_classifier", "multinet_classifier", "limid_surface"):
        joblib.dump(made[name], folder / f"{name}.joblib")
    libraries = {library: version(library) for library in ("numpy", "pandas", "pgmpy", "scikit-learn")}
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in {"libraries": libraries, **found}.items()]
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
