"""What differs between SQL engines: quoting, casts, the rules for names, and limits."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pgm_geometry import limits
from pgm_geometry.errors import ModelError, choices, quoted
from pgm_geometry.export.forms import check_distinct, native
from pgm_geometry.extras import require

_NUMERAL = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9][0-9]?[0-9]?)? *$"


def ascii_lower(text: str) -> str:
    """Text with only its ASCII letters in lower case."""
    return re.sub("[A-Z]", lambda match: match[0].lower(), text)


@dataclass(frozen=True)
class Dialect:
    """How one engine spells things. In a template, ``{0}`` stands for the operand.

    Attributes
    ----------
    name, title
        The dialect's name in sqlglot, and the engine's in messages.
    as_text, as_number, as_double
        Templates for a cell of any type as text, for such a cell as a double, and for a literal as a double.
    as_truth
        Prepares a cell for ``as_text`` if its states are booleans.
    padded, contains
        Text with a letter at each end, and the condition that text holds ``{1}``, a run of classes such as ``[^0-9]``.
    log, greatest, infinity, booleans
        The natural log, the name of the maximum of several values, and literals.
    alias, no_table
        What comes before a table's alias, and what ends a SELECT that reads no table.
    trim
        Removes outer white space.
    plain_minus
        Replaces Unicode's minus sign by a hyphen. It is spelt in ASCII, which every client and database can take.
    bytewise
        Makes text compare by its characters, whatever its column's collation. ``pads`` says that trailing spaces
        are still ignored.
    is_number, is_moment
        Conditions for casting a cell to a number or a point in time, where the cast would else fail or guess.
    is_empty
        The condition that text has no characters.
    is_nan
        The condition that a cell is a floating-point NaN, if the engine has those.
    has_regex
        Whether REGEXP_REPLACE may be used.
    writes_exponents
        Whether a small whole number in a column of doubles may be cast to text with an exponent.
    has_lists
        Whether to write many numbers as one list, because the engine is slow to plan an expression for each.
    local_time, instant
        Conditions that a cell is a point in time without a zone, or with one. ``{1}`` stands for its ISO form, which
        is in UTC for an instant, and ``{2}`` for its seconds since 1970.
    typed, suffix
        Make a literal such as ``1e0`` a double, by a template or by a letter that every such literal needs.
    widens_decimals
        Whether a double times a plain decimal is known to be a double, with none of the decimal's digits lost.
    unicode_prefix
        Comes before a string literal that is not ASCII.
    fence
        Ends a SELECT whose expressions the engine must not copy into each place that reads them.
    can_materialize
        Whether a layer of WITH should be marked MATERIALIZED now and then.
    longest_list
        The most literals in one IN, if a longer list is costly.
    unpack_row
        Spreads a value that holds a whole row into its columns, if the engine has such values.
    joins_naturally
        Whether a NATURAL JOIN can supply a column that the table may lack, whatever its type if it has one.
    ordinary_name
        The pattern of the names that the engine stores in upper case, if any.
    forbidden
        The pattern of what a column's name cannot hold.
    name_length, name_bytes
        The longest name, in characters and in bytes.
    name_key
        Gives the same text for two names that are one column.
    """

    name: str
    title: str
    as_text: str
    as_number: str
    as_double: str
    trim: str
    log: str
    padded: str
    booleans: tuple[str, str]
    contains: str = "REGEXP_LIKE({0}, '{1}')"
    as_truth: str = "{0}"
    plain_minus: str = "REPLACE({0}, CHR(8722), '-')"
    alias: str = " AS "
    bytewise: str = "{0}"
    pads: bool = False
    is_number: str | None = None
    is_moment: str | None = None
    is_empty: str = "{0} = ''"
    is_nan: str | None = None
    has_regex: bool = False
    writes_exponents: bool = False
    has_lists: bool = False
    widens_decimals: bool = False
    local_time: str | None = None
    instant: str | None = None
    typed: str = "{0}"
    suffix: str = ""
    infinity: str = "1.797e308"
    greatest: str = "GREATEST"
    unicode_prefix: str = ""
    no_table: str = ""
    fence: str = ""
    can_materialize: bool = False
    longest_list: int | None = None
    unpack_row: str | None = None
    joins_naturally: bool = False
    ordinary_name: str | None = None
    forbidden: str | None = None
    name_length: int | None = None
    name_bytes: int | None = None
    name_key: Callable[[str], str] = ascii_lower
    most_columns: int = 2**15
    most_layers: int = 256
    most_characters: int | None = None

    def is_one_of(self, subject: str, literals: Sequence[str]) -> str:
        """The condition that an expression equals one of some literals."""
        step = self.longest_list or len(literals)
        lists = [literals[start : start + step] for start in range(0, len(literals), step)]
        tests = [f"{subject} IN ({', '.join(own)})" if own[1:] else f"{subject} = {own[0]}" for own in lists]
        return f"({' OR '.join(tests)})" if tests[1:] else tests[0]

    # Literals.

    def number(self, value: float) -> str:
        """A literal with all of a float's digits. Its exponent keeps most engines from reading a decimal."""
        text = repr(float(value))
        return (text if "e" in text else f"{text}e0") + self.suffix

    def double(self, value: float) -> str:
        """A float, which may be infinite, as a double in every engine."""
        if math.isinf(value):
            return "-" * bool(value < 0) + self.infinity
        return self.typed.format(self.number(value))

    def coefficient(self, value: float) -> str:
        """A positive float that multiplies a double, as briefly as the engine allows: these fill a large query."""
        return repr(value).lstrip("0") if self.widens_decimals else self.double(value)

    def number_list(self, values: Iterable[float]) -> str:
        """A list of doubles, in an engine that `has_lists`. As text, it is one expression."""
        return f"'[{','.join(repr(value).removeprefix('0') for value in values)}]'::DOUBLE[]"

    def string(self, text: str, prefix: bool = True) -> str:
        """A string literal."""
        literal = _expressions().Literal.string(text).sql(self.name)
        return self.unicode_prefix + literal if prefix and not text.isascii() else literal

    def options(self, options: Sequence[Hashable]) -> list[str]:
        """The options as literals of one type: booleans, integers or floats if every option is one, otherwise text."""
        values: list[Any] = [native(option) for option in options]
        kinds = set(map(type, values))
        if kinds == {bool}:
            return [self.booleans[value] for value in values]
        if kinds == {int}:
            return list(map(str, values))
        if kinds == {float} and all(map(math.isfinite, values)):
            return list(map(self.number, values))
        check_distinct(options, map(str, values), "are the same text in SQL")
        # MySQL's prefix would give the result a collation that may clash with the connection's.
        return [self.string(str(value), prefix=self.name != "mysql") for value in values]

    # Names.

    def quote(self, name: str) -> str:
        """A name as an identifier. An ordinary one is spelled as the engine stores it."""
        return _expressions().to_identifier(self._stored(name), quoted=True).sql(self.name)

    def table(self, parts: Sequence[str], alias: str) -> str:
        """A table's name, from its parts, with an alias."""
        return ".".join(map(self.quote, parts)) + self.alias + self.quote(alias)

    def columns(self, variables: Iterable[Hashable], alias: str) -> dict[Hashable, str]:
        """Each variable's column in the table with this alias."""
        names = {variable: _checked_name(variable) for variable in variables}
        keys = (self.name_key(name) for name in names.values())
        check_distinct(names, keys, "would be one column, as SQL ignores letter case")
        keys = (self.name_key(self._shortened(name)) for name in names.values())
        check_distinct(names, keys, f"would be one column, as {self.title} shortens long names")
        return {variable: f"{self.quote(alias)}.{self.quote(name)}" for variable, name in names.items()}

    def optional_cell(self, variable: Hashable, alias: str) -> str:
        """A variable's cell, which is NULL if the table has no such column. An untested engine needs the column."""
        name = _checked_name(variable)
        if self.joins_naturally:
            return self.quote(name)
        if self.name == "postgres":
            return f"(TO_JSON({self.quote(alias)}) ->> {self.string(self._shortened(name))})"
        if self.name == "duckdb":  # Its names ignore letter case, and the keys of JSON do not.
            row = f"TO_JSON({self.quote(alias)})"
            place = f"LIST_POSITION(JSON_KEYS(LOWER({row})), LOWER({self.string(name)}))"
            return f"JSON_EXTRACT_STRING({row}, '$.*')[{place}]"
        return f"{self.quote(alias)}.{self.quote(name)}"

    def source(self, parts: Sequence[str], alias: str, optional: Iterable[Hashable]) -> str:
        """The `table`, with whatever `optional_cell` needs to read some variables."""
        nulls = ", ".join(f"NULL AS {self.quote(str(variable))}" for variable in optional)
        supplied = f" NATURAL LEFT JOIN (SELECT {nulls}) AS absent" if nulls and self.joins_naturally else ""
        return self.table(parts, alias) + supplied

    def new_columns(self, wanted: Iterable[str], variables: Iterable[Hashable]) -> list[str]:
        """Identifiers for new columns, made legal and short enough, with a number after any that repeats another.

        One that is the name of a variable's column is a `ModelError`.
        """
        columns = {self.name_key(self._shortened(str(variable))): variable for variable in variables}
        chosen: dict[str, str] = {}
        for name in map(_checked_name, wanted):
            legal = re.sub(self.forbidden, "_", name) if self.forbidden else name
            free, number = self._shortened(legal), 1
            while (key := self.name_key(free)) in chosen:
                number += 1
                free = self._shortened(legal, f" {number}")
            if key in columns:
                raise ModelError(
                    f"The result {quoted(free)} would have the name of the table's column {quoted(columns[key])}. "
                    "Give the results a prefix, such as 'model_'."
                )
            chosen[key] = self.quote(free)
        return list(chosen.values())

    def _stored(self, name: str) -> str:
        return name.upper() if self.ordinary_name and re.fullmatch(self.ordinary_name, name) else name

    def _shortened(self, name: str, ending: str = "") -> str:
        """A name with an ending, cut before that ending if it is too long."""
        if self.name_length is not None:
            name = name[: self.name_length - len(ending)]
        if self.name_bytes is not None:
            name = name.encode()[: self.name_bytes - len(ending)].decode(errors="ignore")
        return name + ending

    def check_size(self, size: int, most: int | None, unit: str) -> None:
        """Refuse a query with more of something than the engine allows."""
        remedy = "Allow no blanks (blanks=False, or --no-blanks), observe fewer variables, or export Python."
        limits.check_limit(
            size, most or size, "The query needs", unit, remedy, limit_name=f"the limit for {self.title}"
        )


def _checked_name(name: Hashable) -> str:
    """A name as the text of an SQL identifier, which cannot be empty or hold a NUL."""
    text = str(name)
    if not text or "\0" in text:
        raise ModelError(f"{quoted(name)} cannot be the name of an SQL column. Rename it.")
    return text


def _expressions() -> Any:
    return require("sqlglot.expressions", "export", "to_sql")


def _postgres_type_in(types: str) -> str:
    return f"PG_TYPEOF({{0}}) = ANY('{{{{{types}}}}}'::REGTYPE[])"


_SPARK = {
    "contains": "{0} RLIKE '{1}'",
    "plain_minus": r"REPLACE({0}, '\u2212', '-')",
    "writes_exponents": True,
    "suffix": "D",
    "infinity": "CAST('Infinity' AS DOUBLE)",
    "name_key": str.lower,
}
_ENGINES: dict[str, dict[str, Any]] = {
    "sqlite": {
        "title": "SQLite",
        # A cast would make any text 0. Compared with a cast, a cell becomes a number only if it spells one.
        "as_number": "{0}",
        "trim": "TRIM({0}, CHAR(9, 10, 13, 32, 160))",
        "bytewise": "{0} COLLATE BINARY",
        "plain_minus": "REPLACE({0}, CHAR(8722), '-')",
        "local_time": "JULIANDAY({0}) = JULIANDAY('{1}')",
        "instant": "JULIANDAY({0}) = JULIANDAY('{1}')",
        "infinity": "9e999",
        "greatest": "MAX",
        "contains": "{0} GLOB '*{1}*'",
        "widens_decimals": True,
        "fence": "LIMIT -1 OFFSET 0",
        "joins_naturally": True,
        "most_columns": 2000,
    },
    "duckdb": {
        "title": "DuckDB",
        "trim": "TRIM(TRIM({0}, CHR(9) || CHR(10) || CHR(13) || ' '))",
        "bytewise": "{0} COLLATE C",
        # Its cast would take text such as 1_000 or inf for a number.
        "is_number": "TYPEOF({0}) <> 'VARCHAR' OR NOT REGEXP_MATCHES(CAST({0} AS VARCHAR), '[_nN]')",
        "is_nan": "TYPEOF({0}) IN ('FLOAT', 'DOUBLE') AND ISNAN(TRY_CAST({0} AS DOUBLE))",
        "has_regex": True,
        "local_time": "TRY_CAST({0} AS TIMESTAMP) = TIMESTAMP '{1}'",
        "instant": "TRY_CAST({0} AS TIMESTAMPTZ) = TIMESTAMPTZ '{1}+00'",
        "infinity": "CAST('Infinity' AS DOUBLE)",
        "contains": "REGEXP_MATCHES({0}, '{1}')",
        "has_lists": True,
        "can_materialize": True,
        "longest_list": 4,  # Before version 2, each longer list becomes a join, which is very slow to plan.
        "unpack_row": "UNNEST({0})",
    },
    "postgres": {
        "title": "PostgreSQL",
        "as_number": "{0}::TEXT::FLOAT8",  # A boolean has no cast to a double, and the query would not compile.
        "contains": "{0} ~ '{1}'",
        "widens_decimals": True,
        "trim": "BTRIM({0}, E' \\t\\n\\r' || CHR(160))",
        "bytewise": '{0} COLLATE "C"',
        "plain_minus": r"REGEXP_REPLACE({0}, E'\\u2212', '-', 'g')",
        "is_number": _postgres_type_in("float8,float4,numeric,int8,int4") + f" OR CAST({{0}} AS TEXT) ~ '{_NUMERAL}'",
        "is_moment": _postgres_type_in("date,timestamp,timestamptz"),
        "is_nan": _postgres_type_in("float8,float4,numeric") + " AND CAST({0} AS TEXT) = 'NaN'",
        "has_regex": True,
        "local_time": "CAST(CAST({0} AS TEXT) AS TIMESTAMP) = TIMESTAMP '{1}'",
        "instant": "CAST(CAST({0} AS TEXT) AS TIMESTAMPTZ) = TIMESTAMPTZ '{1}+00'",
        "typed": "{0}::FLOAT8",
        "infinity": "'Infinity'::FLOAT8",
        "fence": "OFFSET 0",
        "can_materialize": True,
        "unpack_row": "({0}).*",
        "name_bytes": 63,
        "most_columns": 1664,
    },
    "mysql": {
        "title": "MariaDB and MySQL",
        "as_text": "CAST({0} AS CHAR CHARACTER SET utf8mb4)",
        "trim": "REGEXP_REPLACE({0}, '^[[:space:]]+|[[:space:]]+$', '')",
        "bytewise": "CAST({0} AS BINARY)",
        "plain_minus": "REPLACE({0}, _utf8mb4 X'E28892', '-')",
        "is_number": f"CHARSET({{0}}) = 'binary' OR CAST({{0}} AS CHAR) REGEXP '{_NUMERAL}'",
        "is_moment": "CHARSET({0}) = 'binary'",
        "has_regex": True,
        "local_time": "CAST({0} AS DATETIME(6)) = TIMESTAMP '{1}'",
        "instant": "UNIX_TIMESTAMP({0}) = {2}",
        "contains": "{0} REGEXP '{1}'",
        "widens_decimals": True,
        "unicode_prefix": "_utf8mb4",
        "fence": "LIMIT 18446744073709551615",
        "joins_naturally": True,
        "forbidden": r"[\U00010000-\U0010ffff]|\s\Z",
        "name_bytes": 255,
        "name_key": str.lower,
        "most_columns": 4096,
        "most_layers": 64,
    },
    "tsql": {
        "title": "SQL Server",
        "as_text": "CAST({0} AS NVARCHAR(MAX))",
        "bytewise": "{0} COLLATE Latin1_General_BIN2",
        "plain_minus": "REPLACE({0} COLLATE Latin1_General_BIN2, NCHAR(8722), '-')",
        "pads": True,
        "is_number": "TRIM(CAST({0} AS NVARCHAR(MAX))) <> ''",  # Its cast makes empty text 0.
        "contains": "{0} LIKE '%{1}%'",
        "booleans": ("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
        "unicode_prefix": "N",
        "forbidden": r" \Z",
        "name_length": 128,
        "name_key": str.lower,
        "most_columns": 4096,
    },
    "oracle": {
        "as_text": "TO_CHAR({0})",
        "as_number": "TO_BINARY_DOUBLE({0} DEFAULT NULL ON CONVERSION ERROR)",
        "as_double": "TO_BINARY_DOUBLE({0})",
        "plain_minus": r"REPLACE({0}, UNISTR('\2212'), '-')",
        "is_empty": "{0} IS NULL",
        "booleans": ("0", "1"),
        "suffix": "d",
        "infinity": "BINARY_DOUBLE_INFINITY",
        "alias": " ",
        "no_table": " FROM DUAL",
        "ordinary_name": r"[A-Za-z][A-Za-z0-9_$#]*",
        "forbidden": '"',
        "name_bytes": 128,
        "most_columns": 1000,
    },
    "bigquery": {
        "title": "BigQuery",
        "contains": "REGEXP_CONTAINS({0}, '{1}')",
        "infinity": "CAST('inf' AS FLOAT64)",
        "forbidden": r"[^\w\u0300-\u036f\u0900-\u0e4e &%=+:'<>#|-]",  # The two ranges are combining marks.
        "name_length": 300,
        "most_characters": 2**20,
    },
    "snowflake": {
        "as_number": "CAST({0} AS DOUBLE)",  # Its TRY_CAST takes only text.
        "is_number": "TRY_TO_DOUBLE(CAST({0} AS VARCHAR)) IS NOT NULL",
        "contains": "REGEXP_INSTR({0}, '{1}') > 0",
        "typed": "'{0}'::DOUBLE",  # A bare literal may be fixed-point, which holds only 38 digits.
        "infinity": "CAST('inf' AS DOUBLE)",
        "ordinary_name": r"[A-Za-z_][A-Za-z0-9_$]*",
        "name_length": 255,
    },
    "spark": _SPARK,
    "databricks": _SPARK,
    "trino": {"writes_exponents": True, "infinity": "INFINITY()", "name_key": str.lower},
    "redshift": {
        "as_truth": "CAST({0} AS INTEGER)",  # A boolean has no cast to text.
        "as_number": "CAST({0} AS DOUBLE PRECISION)",
        "is_number": f"CAST({{0}} AS VARCHAR) ~ '{_NUMERAL}'",
        "contains": "{0} ~ '{1}'",
        "pads": True,
        "typed": "'{0}'::FLOAT8",
        "infinity": "'Infinity'::FLOAT8",
        "name_bytes": 127,
        "most_columns": 1600,
    },
}


def find_dialect(name: str) -> Dialect:
    """A dialect by its name: sqlglot's spellings, with what is known of the engine laid over them."""
    sqlglot, exp = require("sqlglot", "export", "to_sql"), _expressions()
    if not isinstance(name, str) or name not in _ENGINES:
        raise ValueError(f"There is no SQL dialect {quoted(name)}. {choices(name, _ENGINES)}")

    def template(text: str) -> str:
        # Where a dialect has no TRY_CAST, sqlglot writes CAST, and would log that.
        written = sqlglot.parse_one(text).sql(name, unsupported_level=sqlglot.ErrorLevel.IGNORE)
        return written.replace("operand", "{0}")

    spelled = Dialect(
        name,
        title=name.title(),
        as_text=template("CAST(operand AS TEXT)"),
        as_number=template("TRY_CAST(operand AS DOUBLE)"),
        as_double=template("CAST(operand AS DOUBLE)"),
        trim=template("TRIM(operand)"),
        log=template("LN(operand)"),
        padded=template("('x' || operand || 'x')"),
        booleans=(exp.false().sql(name), exp.true().sql(name)),
    )
    return replace(spelled, **_ENGINES[name])
