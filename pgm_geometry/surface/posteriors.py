"""Every node's posterior, in each row of a table or in one case."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.adapters.influence_diagram import is_diagram
from pgm_geometry.adapters.pgmpy_models import read_network
from pgm_geometry.errors import ImpossibleEvidenceWarning, ModelError, warn
from pgm_geometry.inference.marginals import Marginals
from pgm_geometry.labels.encoder import Codes, Encoder
from pgm_geometry.labels.matching import Case, label_index
from pgm_geometry.models.multinet import Multinet, multinet_of
from pgm_geometry.models.network import Network, variable_list
from pgm_geometry.surface.arguments import read_evidence
from pgm_geometry.surface.decision_surface import (
    IMPOSSIBLE_CASE,
    DecisionSurface,
    model_in,
    surface_in,
    warn_of_impossible_rows,
)
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.soft_evidence import is_soft


def posteriors(
    model: Any, data: Any, *, variables: Iterable[Hashable] | None = None, evidence: Case | None = None
) -> pd.DataFrame | pd.Series:
    """The probability of every state of every node, given each row. One pass through the network gives them all.

    Parameters
    ----------
    model : DiscreteBayesianNetwork or TreeMixture
        A surface or a classifier stands for its model and its evidence.
    data : DataFrame or dict
        Rows, or one case. Blank cells and absent columns are summed out, and a number goes to the bin that holds it.
        A case may hold soft findings, as ``evidence`` does.
    variables : list of nodes, optional
        Those that are wanted. The default is all, including those that the data gives.
    evidence : dict, optional
        Findings that hold in every row. Each is a state, a set of states of which one holds, or a dict of the states'
        likelihoods, in which a state that is left out has 0.

    Returns
    -------
    DataFrame or Series
        With the data's index, and a column for each (variable, state). One case gives a Series. An impossible row is
        missing, with an `ImpossibleEvidenceWarning`.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> pg.posteriors(pg.example("asia"), {"xray": "yes", "smoke": "no"}, variables=["tub", "lung"]).round(3)
    variable  state
    tub       yes      0.148
              no       0.852
    lung      yes      0.142
              no       0.858
    Name: probability, dtype: float64
    """
    plain, surface = read_density(model), surface_in(model)
    wanted = variable_list(plain.state_names if variables is None else variables, plain.state_names, "variable")
    is_case, findings = isinstance(data, Mapping | pd.Series), [evidence]
    if isinstance(surface, DecisionSurface):
        findings.append(surface.evidence)
    encoder = Encoder(plain.state_names, notes=plain.notes, optional=plain.latents)
    if is_case:
        findings.append({name: own for name, own in data.items() if is_soft(own)})
        case = encoder.findings({name: None if is_soft(own) else own for name, own in data.items()})
        codes = Codes(pd.RangeIndex(1), {variable: np.array([code]) for variable, code in case.items()})
    else:
        codes = encoder.frame(data)

    extended, columns, rows = plain, dict(codes.columns), len(codes.index)
    contradicts = np.zeros(rows, dtype=bool)
    for own in findings:
        extended, fixed, _ = read_evidence(own, extended, target=object())
        for variable, code in fixed.items():
            if variable in columns:
                contradicts |= (columns[variable] >= 0) & (columns[variable] != code)
            columns[variable] = np.broadcast_to(code, rows)
    products = Distribution.of(extended, {}).products([*columns, *wanted])
    scopes = [{variable: len(plain.state_names[variable])} for variable in wanted]
    logs, values = Marginals(products, scopes, columns, rows).posteriors()

    impossible = contradicts | (logs == -np.inf)
    values[:, np.flatnonzero(impossible)] = np.nan
    labels = pair_index(((v, state) for v in wanted for state in plain.state_names[v]), ("variable", "state"))
    if is_case:
        if impossible[0]:
            warn(IMPOSSIBLE_CASE, ImpossibleEvidenceWarning)
        return pd.Series(values[:, 0], labels, name="probability")
    warn_of_impossible_rows(impossible, codes.index)
    return pd.DataFrame(values.T, codes.index, labels, copy=False)


def read_density(model: Any) -> Network | Multinet:
    """The plain form of a user's network or mixture. A surface or a classifier stands for its model."""
    model = model_in(model)
    if is_diagram(model):
        raise ModelError("An influence diagram has no joint distribution until its decisions are made. Give a network.")
    return multinet_of(model) or read_network(model)


def network_of(model: Any) -> Network:
    """The plain form of a user's model, which must be one network."""
    plain = read_density(model)
    if isinstance(plain, Multinet):
        raise ModelError("The model has several trees, each with its own tables. Give one network.")
    return plain


def pair_index(pairs: Iterable[tuple[Hashable, Hashable]], names: tuple[Hashable, Hashable]) -> pd.MultiIndex:
    """An index of two levels that keeps its labels as they are, and in their order."""
    numbers: tuple[dict[Hashable, int], ...] = ({}, {})
    codes = [[own.setdefault(label, len(own)) for own, label in zip(numbers, pair, strict=True)] for pair in pairs]
    return pd.MultiIndex([label_index(own) for own in numbers], np.reshape(codes, (-1, 2)).T, names=names)
