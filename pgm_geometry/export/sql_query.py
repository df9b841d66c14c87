"""SQL expressions that share parts, laid out as one query: a chain of SELECTs in which each shared part is a column.

A SELECT cannot read its own columns, so a value is worked out in one layer and read in later ones. The first layer has
the codes of a table's cells, and the results in the last are put beside the table's rows.
"""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from pgm_geometry import limits
from pgm_geometry.export.forms import Reading
from pgm_geometry.export.sql_dialect import Dialect
from pgm_geometry.export.sql_labels import cell_codes
from pgm_geometry.labels.matching import Matcher

_ROW_ALIAS = "table row"  # A column of the same name would be read in place of the whole row.
_KEY_RANGE = 2**31 - 1  # Some engines multiply integers in 32 bits.
_NAMES_A_LINE = 16
_UNSTORED_LAYERS = 24
_LONGEST_CHAIN = 16  # SQLite and DuckDB refuse an expression 1,000 deep, so long sums are bracketed in groups.
_DEEPEST = 7  # Values nested in one column. SQLite's parser has room for about 12 nested CASEs.
_REPEATED_SIZES = (0, 8, 32, 128, 512)  # To save layers and columns, values up to such a size are written out again.
_STAGES = 32  # A query that is too wide is spread over about this many layers.

Piece = TypeVar("Piece")


class Value:
    """An expression, made of text and of other values. One without parts is a column of the first layer."""

    __slots__ = ("operands", "parts")

    def __init__(self, parts: Iterable["Term"] = ()) -> None:
        self.parts = list(parts)
        self.operands = [part for part in self.parts if isinstance(part, Value)]


Term: TypeAlias = str | Value


def formula(template: str, *operands: Term) -> Value:
    """The value of a template in which ``{0}``, ``{1}`` and so on stand for the operands."""
    pieces = re.split(r"\{(\d+)\}", template)
    return Value(operands[int(piece)] if position % 2 else piece for position, piece in enumerate(pieces))


def joined(separator: str, terms: Sequence[Piece]) -> list[Piece | str]:
    """The terms with a separator between each two."""
    parts: list[Piece | str] = []
    for term in terms:
        parts += [separator, term]
    return parts[1:]


def bracketed_groups(operator: str, terms: Sequence[Piece], opening: str = "(") -> list[Piece | str]:
    """The parts of some terms joined by an associative operator, in groups so that the expression stays shallow."""
    if len(terms) <= _LONGEST_CHAIN:
        return joined(operator, terms)
    size = _LONGEST_CHAIN
    while size * _LONGEST_CHAIN < len(terms):
        size *= _LONGEST_CHAIN
    parts: list[Piece | str] = []
    for start in range(0, len(terms), size):
        group = bracketed_groups(operator, terms[start : start + size], opening)
        parts += [operator, *group] if len(group) == 1 else [operator, opening, *group, ")"]
    return parts[1:]


class Layer(NamedTuple):
    """One SELECT: the names of the columns that it passes on, and the expression for each new column by name."""

    kept: list[str]
    new: dict[str, str]


def _layers_for(results: Sequence[Value], given: dict[Value, str], dialect: Dialect) -> tuple[list[Layer], list[str]]:
    """The layers that work out some results, and the results' names in the last.

    The first layer holds the values of ``given``, which has the expression for each. A query that is too wide or too
    deep for the engine is a `TooLargeError`.
    """
    values = _operands_first(results)
    attempts: list[_Layout] = []
    for repeated_size in _REPEATED_SIZES:
        layout = _Layout(values, results, repeated_size, dialect.most_columns)
        if layout.size > limits.SQL_TERMS and attempts:
            break
        if layout.width <= dialect.most_columns and layout.depth + 1 <= dialect.most_layers:
            return layout.written(given)
        attempts.append(layout)
    dialect.check_size(min(layout.width for layout in attempts), dialect.most_columns, "columns")
    depth = min(layout.depth for layout in attempts if layout.width <= dialect.most_columns) + 1
    dialect.check_size(depth, dialect.most_layers, "layers of WITH")
    raise AssertionError("A layout that fits was passed over.")


def _operands_first(results: Sequence[Value]) -> list[Value]:
    """The values that the results need, each after its operands."""
    done: dict[Value, None] = {}
    pending = [(value, False) for value in reversed(results)]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            done[value] = None
        elif value not in done:
            pending.append((value, True))
            pending += [(operand, False) for operand in reversed(value.operands) if operand not in done]
    return list(done)


def _width(live: list[list[Value]]) -> int:
    return max(map(len, live))


class _Layout:
    """Which values are columns, and the layers in which each is live.

    A value that is read twice is a column, unless it has at most ``repeated_size`` terms. Each is worked out either as
    early or as late as it can be, whichever makes the widest layer narrower. If that still has over ``most_columns``,
    they are worked out in stages, depth first, so that fewer are live at once.

    Attributes
    ----------
    width, depth, size
        The most columns in a layer, the number of layers after the first, and the terms in all of them.
    """

    def __init__(self, values: list[Value], results: Sequence[Value], repeated_size: int, most_columns: int) -> None:
        self._results = results
        uses, wanted = Counter(operand for value in values for operand in value.operands), set(results)
        self._reads: dict[Value, set[Value]] = {}  # For each column, the columns that its expression reads.
        inline: dict[Value, tuple[int, int, set[Value]]] = {}  # A value's terms, nesting and columns, as read.
        self.size = 0
        for value in values:
            own = [inline[operand] for operand in value.operands]
            size = len(value.parts) // 2 + sum(each[0] for each in own)
            nesting = 1 + max((each[1] for each in own), default=0)
            reads = set().union(*(each[2] for each in own))
            is_shared = uses[value] > 1 and size > repeated_size
            if is_shared or nesting >= _DEEPEST or value in wanted or not value.parts:
                self._reads[value], inline[value] = reads, (0, 0, {value})
                self.size += size
            else:
                inline[value] = size, nesting, reads

        earliest = self._earliest_layers(stages=1)
        depth = max(earliest.values())
        latest = {column: depth if column.parts else 0 for column in self._reads}
        for column, reads in reversed(self._reads.items()):
            for other in reads:
                latest[other] = min(latest[other], latest[column] - 1)
        self._live = min(map(self._live_columns, (earliest, latest)), key=_width)
        if _width(self._live) > most_columns:
            self._live = min(self._live, self._live_columns(self._earliest_layers(_STAGES)), key=_width)
        self.width, self.depth = _width(self._live), len(self._live) - 1

    def _earliest_layers(self, stages: int) -> dict[Value, int]:
        """The first layer that can work out each column, if they start in equal stages, one layer apart."""
        layers: dict[Value, int] = {}
        for position, (column, reads) in enumerate(self._reads.items()):
            stage = position * stages // len(self._reads)
            layers[column] = 1 + max([stage, *(layers[other] for other in reads)]) if column.parts else 0
        return layers

    def _live_columns(self, first_layer: dict[Value, int]) -> list[list[Value]]:
        """The columns of each layer, given the layer that works out each."""
        depth = max(first_layer.values())
        last_layer = first_layer | dict.fromkeys(self._results, depth)
        for column, reads in self._reads.items():
            for other in reads:
                last_layer[other] = max(last_layer[other], first_layer[column] - 1)
        live: list[list[Value]] = [[] for _ in range(depth + 1)]
        for column, first in first_layer.items():
            for layer in live[first : last_layer[column] + 1]:
                layer.append(column)
        return live

    def written(self, given: dict[Value, str]) -> tuple[list[Layer], list[str]]:
        """All the layers, and the names of the results."""
        names = {value: f"c{number}" for number, value in enumerate(given, 1)}

        def text(value: Value) -> str:
            return "".join(part if isinstance(part, str) else names.get(part) or text(part) for part in value.parts)

        layers = [Layer([], dict(zip(names.values(), given.values(), strict=True)))]
        for columns in self._live[1:]:
            fresh = [column for column in columns if column not in names]
            new = {f"v{number}": text(column) for number, column in enumerate(fresh, len(names) - len(given) + 1)}
            layers.append(Layer([names[column] for column in columns if column in names], new))
            names.update(zip(fresh, new, strict=True))
        return layers, [names[result] for result in self._results]


def whole_query(
    table: Sequence[str],
    matchers: Mapping[Hashable, Matcher],
    optional: Collection[Hashable],
    reading: Reading,
    codes: Mapping[Hashable, Value],
    outputs: dict[str, Value],
    dialect: Dialect,
) -> str:
    """The query that adds some columns to a table's. Each is a function of the ``codes`` of its variables' cells.

    The table need not have a column for the ``optional`` variables.
    """
    dialect.check_size(len(matchers) + len(outputs), dialect.most_columns, "columns")
    alias = _ROW_ALIAS if dialect.unpack_row else "t"
    cells = dict(zip(codes.values(), cell_codes(matchers, optional, reading, alias, dialect), strict=True))
    # A layer with the table's own name would hide it.
    stem = "step" if table[-1].lower().startswith("layer") else "layer"
    source, reserved = dialect.source(table, alias, optional), list(outputs)
    if dialect.unpack_row:
        query = _carrying_rows(cells, outputs, source, stem, dialect)
        reserved.append(dialect.quote(alias))
    else:
        keys = _keys({codes[variable]: len(matcher.names) for variable, matcher in matchers.items()})
        query = _joining_rows(cells, outputs, keys, source, stem, dialect, renames=bool(optional))
    query += f"\n{_name_guard(table, reserved, dialect)}"
    dialect.check_size(len(query), dialect.most_characters, "characters")
    return query


def _carrying_rows(cells: dict[Value, str], outputs: dict[str, Value], source: str, stem: str, dialect: Dialect) -> str:
    """The query in which each row of the table passes through the layers as one value."""
    assert dialect.unpack_row is not None
    row = Value()
    layers, (cells_name, *columns) = _layers_for(
        [row, *outputs.values()], {row: dialect.quote(_ROW_ALIAS), **cells}, dialect
    )
    selected = [dialect.unpack_row.format(cells_name), *map("{} AS {}".format, columns, outputs)]
    return f"{_with(layers, source, stem, dialect)}\n{_select(selected)}\nFROM {stem}{len(layers) - 1}"


def _joining_rows(
    cells: dict[Value, str],
    outputs: dict[str, Value],
    keys: list[Value],
    source: str,
    stem: str,
    dialect: Dialect,
    *,
    renames: bool,
) -> str:
    """The query in which each different row of codes passes through the layers, and is then joined to the table.

    Most engines have no other way to give all the table's columns, whose names are unknown, and none of the layers'.
    An optional cell is read by its bare name, so for those the last layer ``renames`` its own columns.
    """
    layers, columns = _layers_for([*keys, *outputs.values()], cells or {Value(): "0"}, dialect)
    if renames:
        layers.append(Layer([], {dialect.quote(f"layer's {number}"): own for number, own in enumerate(columns)}))
        columns = list(layers[-1].new)
    key_names, columns, last = columns[: len(keys)], columns[len(keys) :], f"{stem}{len(layers) - 1}"
    # Some releases of SQLite expect fewer rows from each layer, and so join without an index. Grouping resets that.
    grouping = f" GROUP BY {', '.join(key_names)}" if dialect.name == "sqlite" else ""
    selected = [
        f"{dialect.quote('t')}.*",
        *(f"{last}.{column} AS {name}" for column, name in zip(columns, outputs, strict=True)),
    ]
    matches = [f"{last}.{name} = {_written(key, cells)}" for name, key in zip(key_names, keys, strict=True)]
    lines = [
        _with(layers, source, stem, dialect, distinct=True, grouping=grouping),
        _select(selected),
        f"FROM {source}",
        f"LEFT JOIN {last} ON",
        "    " + "".join(bracketed_groups("\n    AND ", matches)),
    ]
    return "\n".join(lines)


def _keys(sizes: Mapping[Value, int]) -> list[Value]:
    """Integers that together tell rows of codes apart, given each variable's number of states. Blanks count too."""
    groups: list[list[Term]] = [["0"]]
    stride = 1
    for code, size in sizes.items():
        if stride * (size + 1) > _KEY_RANGE:
            groups.append([])
            stride = 1
        groups[-1].append(formula(f"{stride} * {{0}}", code))
        stride *= size + 1
    return [Value(bracketed_groups(" + ", terms)) for terms in groups]


def _written(value: Value, cells: Mapping[Value, str]) -> str:
    """A value as one expression of the table's cells."""
    return cells.get(value) or "".join(part if isinstance(part, str) else _written(part, cells) for part in value.parts)


def _with(
    layers: list[Layer], source: str, stem: str, dialect: Dialect, distinct: bool = False, grouping: str = ""
) -> str:
    """The WITH clause. ``distinct`` applies to the first layer, and ``grouping`` ends the last."""
    definitions = []
    for number, (kept, new) in enumerate(layers):
        lines = [", ".join(kept[start : start + _NAMES_A_LINE]) for start in range(0, len(kept), _NAMES_A_LINE)]
        lines += [f"{text} AS {name}" for name, text in new.items()]
        select = _select(lines, "  ", distinct and number == 0)
        ending = (grouping if number == len(layers) - 1 else "") + f" {dialect.fence}".rstrip()
        # Planning takes a time that grows with the cube of the layers between two stored ones.
        is_stored = dialect.can_materialize and number % _UNSTORED_LAYERS == _UNSTORED_LAYERS - 1
        definitions.append(f"{stem}{number} AS {'MATERIALIZED ' * is_stored}(\n{select}\n  FROM {source}{ending}\n)")
        source = f"{stem}{number}"
    return "WITH " + ", ".join(definitions)


def _select(columns: list[str], indent: str = "", distinct: bool = False) -> str:
    return f"{indent}SELECT{' DISTINCT' * distinct}\n" + ",\n".join(f"{indent}  {column}" for column in columns)


def _name_guard(table: Sequence[str], names: Sequence[str], dialect: Dialect) -> str:
    """A WHERE clause that is always true, but fails to compile if the table has a column with one of these names.

    Without it, that column could silently be read in place of the new one, by this query or by one around it.
    """
    clash = ", ".join(f"0 AS {name}" for name in names)
    lines = [
        "/* Fails as ambiguous if the table already has one of these columns: export again with a prefix. */",
        "WHERE NOT EXISTS (",
        f"  SELECT {', '.join(names)}",
        f"  FROM {dialect.table(table, 't')}",
        f"  CROSS JOIN (SELECT {clash}{dialect.no_table}){dialect.alias}new_names",
        "  WHERE 1 = 0",
        ")",
    ]
    return "\n".join(lines)
