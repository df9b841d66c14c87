"""The arguments that name a model and a surface, which most commands share."""

import argparse
import os
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from pgm_geometry import limits
from pgm_geometry.adapters.examples import EXAMPLES
from pgm_geometry.adapters.pgmpy_models import GaussianNetwork
from pgm_geometry.errors import DataError, ModelError, choices, listing, quoted
from pgm_geometry.io.storage import read_model
from pgm_geometry.labels.matching import Matcher, as_number, find_name
from pgm_geometry.models.multinet import Multinet, multinet_of
from pgm_geometry.polynomial.polynomial import Polynomial
from pgm_geometry.surface.build import decision_surface
from pgm_geometry.surface.decision_surface import DecisionSurface, arguments_of, surface_in


def add_model_arguments(parser: argparse.ArgumentParser, *, reads_table: bool, metavar: str = "MODEL") -> None:
    """Add MODEL and the flag for its encoding. In a command that also reads a table, ``--encoding`` is the table's."""
    parser.add_argument(
        "model", metavar=metavar, help="a model file (JSON, BIF, XMLBIF, XDSL, NET, DNE), or asia, xor or oil"
    )
    parser.add_argument(
        *(["--model-encoding"] if reads_table else ["--encoding", "--model-encoding"]),
        dest="model_encoding",
        metavar="NAME",
        help="MODEL's encoding, such as cp1251; needed unless Unicode, Windows-1252 or declared in XML",
    )


def add_surface_arguments(
    parser: argparse.ArgumentParser, *, reads_table: bool = False, metavar: str = "MODEL"
) -> None:
    """Add a model's arguments, and the flags that stand for those of `decision_surface`."""
    add_model_arguments(parser, reads_table=reads_table, metavar=metavar)
    parser.set_defaults(saved={})
    add = parser.add_argument
    add("--target", metavar="T", help="the node to decide (a diagram's only decision need not be named)")
    add(
        "--observed",
        metavar="V",
        nargs="*",
        action="extend",
        help="what is known when deciding (default: the model's observations, or else all that can be known)",
    )
    add("--evidence", metavar="V=S", nargs="+", action="extend", help="fix variable V at state S")
    add("--max-cells", metavar="N", type=int, help="the largest table to write out (default: 4194304)")
    add = parser.add_argument_group("networks").add_argument
    add("--leaves", action="store_true", help="observe every node without children, as well as those of --observed")
    add("--groups", metavar="NAME=S,S", nargs="+", action="extend", help="decide between these groups of T's states")
    add("--weights", metavar="S=W", nargs="+", action="extend", help="multiply option S's probability by W to decide")
    add = parser.add_argument_group("influence diagrams").add_argument
    add("--order", metavar="D", nargs="+", help="the order of the decisions, where the graph leaves it open")
    memory: dict[str, Any] = {"dest": "no_forgetting", "action": "store_const"}
    add("--limid", const=False, help="each decision knows only its parents (default for Hugin's files)", **memory)
    add("--no-forgetting", const=True, help="each decision also knows all that the earlier ones did", **memory)
    add("--scale", choices=["utility", "log"], help="a difference of utilities (default), or log(gain / loss)")


def add_pair_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the two options that a polynomial compares."""
    parser.add_argument("--prefer", metavar="S", help="the option that a positive value favours (default: the first)")
    parser.add_argument("--over", metavar="S", help="the option to compare it with")


def read_content(arguments: argparse.Namespace) -> Any:
    """What the file MODEL holds or, failing that, the built-in example of that name."""
    name = arguments.model
    if name in EXAMPLES and not os.path.isfile(name):
        return EXAMPLES[name]()
    if name.isalnum() and not os.path.exists(name):
        raise ModelError(f"{quoted(name)} is neither a file nor a built-in example. {choices(name, EXAMPLES)}")
    if getattr(arguments, "data", None) is not None:
        return read_model(name, encoding=arguments.model_encoding, option="--model-encoding")
    encoding = arguments.model_encoding or getattr(arguments, "encoding", None)  # With no table, it is the model's.
    return read_model(name, encoding=encoding, option="--encoding")


def read_model_argument(arguments: argparse.Namespace) -> Any:
    """The plain model or polynomial that MODEL names.

    A saved surface or classifier also fills in the flags of ``arguments`` that its options stand for.
    """
    content = read_content(arguments)
    if isinstance(content, GaussianNetwork):
        raise ModelError(f"{arguments.model} holds a Gaussian network, but the commands need discrete variables.")
    surface = surface_in(content)
    model = _with_saved_flags(surface, arguments) if isinstance(surface, DecisionSurface) else content
    model = multinet_of(model) or model
    if isinstance(model, Multinet) and arguments.leaves:
        raise ModelError(f"{arguments.model} holds several trees, whose leaves differ. Use --observed, not --leaves.")
    return model


def target_of(model: Any, arguments: argparse.Namespace) -> Hashable:
    """The target as the user wrote it, or a diagram's only decision."""
    if isinstance(model, Polynomial):
        raise ModelError(f"{arguments.model} holds a polynomial, but this command needs a network or a diagram.")
    if arguments.target is not None:
        return arguments.target
    targets = list(getattr(model, "decisions", None) or model.state_names)
    if len(targets) > 1 or not targets:
        raise ModelError(f"Say which node to decide, with --target. Valid: {listing(targets) or 'none'}.")
    return targets[0]


def surface_options(model: Any, arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `decision_surface` that the flags give.

    Evidence and weights add to those of a saved surface, and replace any of the same name. Groups replace all.
    """
    saved = arguments.saved
    groups = arguments.groups and _groups(arguments.groups, model.state_names[_target(model, arguments)])
    weights = named_numbers(arguments.weights or [], "weight", "STATE")
    evidence = assignments(arguments.evidence or [], model.state_names)
    options = {
        "observed": _with_leaves(model, arguments) if arguments.leaves else arguments.observed,
        "groups": groups or saved.get("groups"),
        "weights": _merged(
            {k: w for k, w in saved.get("weights", {}).items() if w != 1}, weights, saved.get("weights", ())
        )
        or None,
        "evidence": _merged(saved.get("evidence", {}), evidence, model.state_names) or None,
        "max_cells": arguments.max_cells,
        "order": arguments.order,
        "no_forgetting": arguments.no_forgetting,
        "scale": arguments.scale,
    }
    return {name: value for name, value in options.items() if value is not None}


def _merged(saved: dict[Any, Any], typed: dict[str, Any], names: Iterable[Hashable]) -> dict[Any, Any]:
    """The saved entries and then the typed ones, which replace any that stand for the same one of ``names``."""
    matcher = Matcher(names)
    replaced = set(map(matcher.find, typed))
    return {name: value for name, value in saved.items() if matcher.find(name) not in replaced} | typed


def _target(model: Any, arguments: argparse.Namespace) -> Hashable:
    """The target under the model's own name for it."""
    return find_name(target_of(model, arguments), model.state_names, "target")


def _with_leaves(model: Any, arguments: argparse.Namespace) -> list[Hashable]:
    """The variables of --observed, and then every leaf but the target and the model's latent nodes."""
    target = _target(model, arguments)
    if model.decisions:
        raise ModelError("--leaves applies only to networks. Say what a decision knows with --observed.")
    leaves = [node for node in model.state_names if not model.graph.succ[node]]
    return [*(arguments.observed or []), *(leaf for leaf in leaves if leaf != target and leaf not in model.latents)]


def _groups(words: Iterable[str], states: Iterable[Hashable]) -> dict[str, list[str]]:
    """Parse words of the form NAME=STATE,STATE. A name may be repeated, to add states to its group."""
    groups: dict[str, list[str]] = {}
    for word in words:
        name, _, members = word.partition("=")
        if not name or not members:
            raise DataError(f"{quoted(word)} gives no group. Write it as NAME=STATE,STATE.")
        groups.setdefault(name, []).extend(state_list(members, states))
    return groups


def state_list(text: str, states: Iterable[Hashable]) -> list[str]:
    """Split a list of states at its commas.

    A state may hold commas, as the bin "(0, 1.5]" does, so the longest run of parts that names a state is taken.
    """
    matcher, parts, found = Matcher(states), text.split(","), []
    while parts:
        lengths = range(len(parts), 0, -1)
        length = next((each for each in lengths if matcher.find(",".join(parts[:each])) is not None), 1)
        found.append(",".join(parts[:length]))
        del parts[:length]
    return found


def named_numbers(words: Iterable[str], meaning: str, key: str) -> dict[str, float]:
    """Parse words of the form NAME=NUMBER. For an error, ``meaning`` says what the number is and ``key`` the name."""
    numbers: dict[str, float] = {}
    for word in words:
        name, _, text = word.rpartition("=")
        number = as_number(text)
        if not name or number is None:
            raise DataError(f"{quoted(word)} gives no {meaning}. Write it as {key}=NUMBER.")
        numbers[name] = number
    return numbers


def experience_of(words: Sequence[str], nodes: Iterable[Hashable]) -> Any:
    """Parse words of the form NUMBER, which is for every node, and NODE=NUMBER, as the argument ``experience``."""
    for_all = [number for number in map(as_number, words) if number is not None]
    named = named_numbers([word for word in words if as_number(word) is None], "experience", "NODE")
    if for_all and not named:
        return for_all[-1]
    experience: dict[Hashable, float] = dict.fromkeys(nodes, for_all[-1]) if for_all else {}
    return experience | {find_name(name, nodes, "node"): number for name, number in named.items()}


def read_surface(arguments: argparse.Namespace, model: Any = None) -> DecisionSurface:
    """The surface that the flags describe."""
    if model is None:
        arguments = argparse.Namespace(**vars(arguments))  # One file's saved options must not reach another's surface.
        model = read_model_argument(arguments)
    return decision_surface(model, target_of(model, arguments), **surface_options(model, arguments))


def assignments(words: Iterable[str], variables: Iterable[Hashable]) -> dict[str, str]:
    """Parse words of the form V=S into a case.

    Either side may hold "=", as the state "<=50K" does, so a word is cut at the first "=" that follows a variable.
    """
    matcher, case = Matcher(variables), {}
    for word in words:
        cuts = [place for place, character in enumerate(word) if character == "="]
        if not cuts:
            raise DataError(f"{quoted(word)} gives no state. Write it as VARIABLE=STATE.")
        cut = next((place for place in cuts if matcher.find(word[:place]) is not None), cuts[0])
        if word[:cut] in case:
            raise DataError(f"{quoted(word[:cut])} is given twice. Give it one state.")
        case[word[:cut]] = word[cut + 1 :]
    return case


def _with_saved_flags(surface: DecisionSurface, arguments: argparse.Namespace) -> Any:
    """Fill in the flags that the user left out, and return the model.

    Labels would not survive as a flag's text, so `surface_options` takes evidence, groups and weights from ``saved``.
    """
    model, target, options = arguments_of(surface)
    if arguments.target is not None and find_name(arguments.target, model.state_names, "target") != target:
        raise ModelError(
            f"{arguments.model} was saved to decide {quoted(target)}. Leave out --target, or use its model's own file."
        )
    arguments.target = target
    arguments.saved = options
    defaults = {
        "observed": None if arguments.leaves else options.get("observed"),
        "order": None if arguments.no_forgetting is False else options.get("order"),
        "no_forgetting": options.get("no_forgetting"),
        "scale": options.get("scale"),
        "max_cells": min(options["max_cells"], limits.FILE_CELLS),  # Only the user may ask for more than a file holds.
    }
    for flag, value in defaults.items():
        if getattr(arguments, flag) is None:
            setattr(arguments, flag, value)
    return model
