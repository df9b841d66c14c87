"""The functions of an exported Python module, as pieces of source. They import nothing, not even ``math``."""

SCORE = '''
def score(case):
    """The polynomial's value: infinite where a zero forces it, and NaN if the case is impossible."""
    return _total(_TABLES, _codes(case, STATES))
'''

TABLES = """
def _total(tables, codes):
    total = 0.0
    for variables, values in tables:
        cell = 0
        for variable in variables:
            cell = cell * len(STATES[variable]) + codes[variable]
        total += values[cell]
    return total
"""

DECIDE_BY_PROBABILITY = '''
def decide(case):
    """The best of OPTIONS, or None if the case is impossible. An unknown state is a ValueError."""
    scores = [_product(own, _wide(weight)) for own, weight in zip(_joint(case), _WEIGHTS)]
    best = max(scores)
    if best == _ZERO:
        return None
    return next(option for option, score in zip(OPTIONS, scores) if _ratio(score, best) >= 1 - _TIE)


def probabilities(case):
    """A dict of each option's probability given the case. All are NaN if the case is impossible."""
    joint = _joint(case)
    peak = max(joint)
    if peak == _ZERO:
        return dict.fromkeys(OPTIONS, _NAN)
    odds = [_ratio(own, peak) for own in joint]
    total = sum(odds)
    return {option: own / total for option, own in zip(OPTIONS, odds)}


def _joint(case):
    return [_ZERO] if _contradicts(case) else _outputs(_JOINT, _codes(case, STATES))
'''

DECIDE_BY_UTILITY = '''
def decide(case):
    """The best of OPTIONS, or None if the case is impossible. An unknown state is a ValueError."""
    scores = None if _contradicts(case) else _expected(_AFFECTED, _codes(case, STATES))
    if scores is None:
        return None
    best, best_margin = max(scores, key=lambda pair: pair[0])
    return next(option for option, (score, margin) in zip(OPTIONS, scores) if score + margin >= best - best_margin)
'''

UTILITIES = '''
def utilities(case):
    """A dict of each option's expected utility given the case. All are NaN if the case is impossible."""
    scores = None if _contradicts(case) else _expected(_AFFECTED + _UNAFFECTED, _codes(case, UTILITY_STATES))
    return {option: _NAN if scores is None else scores[i][0] for i, option in enumerate(OPTIONS)}
'''

NO_UTILITIES = '''
def utilities(case):
    """The expected utilities were too large to export, so this raises ValueError."""
    raise ValueError(_REFUSAL)
'''

EXPECTATIONS = '''
def _expected(expectations, codes):
    """Each option's expectation with its margin for round-off, or None if the case is impossible."""
    count = len(OPTIONS)
    totals, margins = [0.0] * count, [0.0] * count
    for base, circuit in expectations:
        outputs = _outputs(circuit, codes)
        # A second set of outputs serves a case that contradicts the policy of an earlier decision.
        outputs = outputs[: 4 * count] if outputs[0] != _ZERO else outputs[-4 * count :]
        if outputs[0] == _ZERO:
            return None
        for i in range(count):
            weight, excess, shortfall, error = outputs[i::count]
            totals[i] += base + _ratio(excess, weight) - _ratio(shortfall, weight)
            margins[i] += _ratio(error, weight)
    return [(total if abs(total) > margin else 0.0, margin) for total, margin in zip(totals, margins)]
'''

CIRCUITS = '''
def _contradicts(case):
    """Whether the case gives a variable another state than the evidence does."""
    for variable, (states, code) in _EVIDENCE.items():
        if any(_code(variable, states, case[key]) not in (-1, code) for key in _keys(case, variable)):
            return True
    return False


def _outputs(circuit, codes):
    """Run a circuit, in which each operation (a, b, c) appends values[a] * values[b] + values[c]."""
    constants, tables, operations, outputs, may_underflow = circuit
    inputs = list(constants)
    for axes, rows in tables:
        inputs += rows[sum((codes.get(variable, 0) + shift) * stride for variable, shift, stride in axes)]
    if not may_underflow:
        values = list(inputs)
        for a, b, c in operations:
            values.append(values[a] * values[b] + values[c])
        if all(values[node] < _INF for node in outputs):
            return [_wide(values[node]) for node in outputs]
    values = [_wide(value) for value in inputs]
    for a, b, c in operations:
        values.append(_sum(_product(values[a], values[b]), values[c]))
    return [values[node] for node in outputs]


# A wide number (n, x) stands for x * _BASE**n, with 1 <= x < _BASE. It never underflows, and sorts as its value does.
_BASE = 2.0**256
_ZERO = (-_INF, 0.0)


def _wide(x, n=0):
    if x == 0:
        return _ZERO
    while x < 1:
        x, n = x * _BASE, n - 1
    while x >= _BASE:
        x, n = x / _BASE, n + 1
    return n, x


def _product(first, second):
    return _wide(first[1] * second[1], first[0] + second[0])


def _sum(first, second):
    low, high = (first, second) if first < second else (second, first)
    return high if low == _ZERO else _wide(high[1] + low[1] * _BASE ** (low[0] - high[0]), high[0])


def _ratio(top, bottom):
    if top == _ZERO:
        return 0.0
    steps = top[0] - bottom[0]
    half = _BASE ** (steps // 2)
    return top[1] / bottom[1] * _BASE ** (steps % 2) * half * half
'''

COMPLETE_CASES = """
def _codes(case, variables):
    codes = {}
    for variable, states in variables.items():
        keys = _keys(case, variable)
        if len(keys) != 1:
            raise ValueError("The case must give one state for %r." % (variable,))
        label = case[keys[0]]
        codes[variable] = _code(variable, states, label)
        if codes[variable] < 0:
            raise ValueError("%r is not a state of %r, and no blanks are allowed." % (label, variable))
    return codes
"""

PARTIAL_CASES = '''
def _codes(case, variables):
    """The position of each variable's state, or -1 if it is blank or left out."""
    codes = dict.fromkeys(variables, -1)
    strays = [name for name in case.keys() if name not in _NAMES and _folded(name) not in _FOLDED_NAMES]
    if strays and variables and len(strays) == len(case.keys()):
        raise ValueError("%r is not a variable. Valid: %r." % (strays[0], tuple(variables)))
    for variable, states in variables.items():
        keys = _keys(case, variable)
        if len(keys) > 1:
            raise ValueError("The case must give at most one state for %r." % (variable,))
        if keys:
            codes[variable] = _code(variable, states, case[keys[0]])
        for name in () if keys else strays:
            if _is_near(_folded(name), _folded(variable)):
                raise ValueError("%r is not a variable. Did you mean %r?" % (name, variable))
    return codes


def _is_near(first, second):
    """Whether two names have the same digits, and 70% of their characters in a common subsequence."""
    if list(filter(str.isdigit, first)) != list(filter(str.isdigit, second)):
        return False
    common = [0] * (len(second) + 1)
    for a in first:
        before = list(common)
        for i, b in enumerate(second):
            common[i + 1] = before[i] + 1 if a == b else max(common[i], before[i + 1])
    return 20 * common[-1] >= 7 * (len(first) + len(second))


_FOLDED_NAMES = set(map(_folded, _NAMES))
'''

LABELS = '''
def _keys(case, variable):
    if variable in case:
        return [variable]
    return [name for name in case.keys() if name not in _NAMES and _folded(name) == _folded(variable)]


def _code(variable, states, label):
    """The position of the state that a label stands for, or -1 if it is a blank."""
    notes, positions = _NOTES[variable], {state: i for i, state in enumerate(states)}
    is_plain_number = notes.get("is_numeric") and not isinstance(label, (str, bool)) and _number(label) is not None
    if label in positions and not is_plain_number:
        return positions[label]
    if label is None or type(label).__name__ == "NAType" or label != label or not _folded(label):
        return -1
    if any(_folded(marker) == _folded(label) or _same_number(marker, label) for marker in notes.get("markers", ())):
        return -1
    number = _number(_without_spelling(label, notes.get("unit", ""), notes.get("has_comma")))
    bins = _bins(notes, float(label) if getattr(label, "dtype", None) == "float32" else number)
    fits = bins if is_plain_number and bins else _named(notes, states, label, number) or bins
    if len(fits) == 1:
        return fits[0]
    if "unknown" in notes:
        return notes["unknown"]
    hint = " It is no number either." if notes.get("is_numeric") and number is None else ""
    raise ValueError("%r is not a state of %r.%s Valid: %r." % (label, variable, hint, states))


def _named(notes, states, label, number):
    """The states that fit a label, by the first rule that any meets: by text or caption, or as a number or a time."""
    is_spelt = number is not None and _number(label) is None
    return (
        [i for i, state in enumerate(states) if str(state).strip() == str(label).strip()]
        or [i for i, state in enumerate(states) if _folded(state) == _folded(label)]
        or sorted({i for i, text in notes.get("texts", ()) if _folded(text) == _folded(label)})
        or [i for i, state in enumerate(states) if _same_number(state, number if is_spelt else label)]
        or [i for i, *moment in notes.get("moments", ()) if _is_moment(label, *moment)]
        or [i for twin, i in notes.get("twins", ()) if twin == number]
    )


def _folded(label):
    """A label's text, without letter case or the apostrophe that keeps a spreadsheet from running it."""
    text = str(label).strip().casefold()
    return text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text


def _without_spelling(label, unit, has_comma):
    """A number such as "$1,250" or "1.250,5" as plain text. Any other label is left as it is."""
    if not isinstance(label, str) or not ((unit and unit in label) or (has_comma and "," in label)):
        return label
    label = label.replace("(", "-").replace(")", "") if unit else label
    text, kept = label.replace(unit, "", 1) + " ", ""
    for i, mark in enumerate(text[:-1]):
        is_between_thousands = text[i - 1].isdigit() and text[i + 1 : i + 4].isdigit() and not text[i + 4].isdigit()
        if not (is_between_thousands and (mark.isspace() or mark == ("." if has_comma else ","))):
            kept += "." if has_comma and mark == "," else mark
    return kept


def _number(label):
    if isinstance(label, str):
        label = label.strip().replace(chr(0x2212), "-")
        if set(label) - set("0123456789+-.eE"):
            return None
    for kind in (int, float):
        try:
            return kind(str(label))
        except ValueError:
            pass
    return {"True": 1, "False": 0}.get(str(label))


def _same_number(state, label):
    """Two texts such as "007" and "7" are different codes, though they spell one number."""
    texts = [text.strip() for text in (state, label) if isinstance(text, str)]
    padded = len(texts) == 2 and any(len(text) > 1 and text.isdigit() and text[0] == "0" for text in texts)
    return not padded and _number(label) is not None and _number(label) == _number(state)


def _is_moment(label, text, seconds):
    """A state with a time zone is known by its seconds since 1970, and a date is its midnight."""
    if seconds is None:
        day, _, time = str(label).strip().replace("T", " ").partition(" ")
        return day == text[:10] and time.rstrip("0:.") == text[11:].rstrip("0:.")
    return getattr(label, "tzinfo", None) is not None and abs(label.timestamp() - seconds) < 1e-6


def _bins(notes, number):
    """The intervals that hold a number. A 4-byte float next to an edge is binned as its alias."""
    intervals = () if number is None else notes.get("bins", ())
    number = dict(notes.get("aliases", ())).get(number, number)
    return [
        i
        for i, low, high, with_low, with_high in intervals
        if low < number < high or (with_low and number == low) or (with_high and number == high)
    ]
'''
