"""A polynomial with the labels that a picture of it needs: a title, captions, a unit, and the meaning of each sign."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from pgm_geometry.labels.notes import NO_NOTES, Notes
from pgm_geometry.plot.style import all_names, short, short_names
from pgm_geometry.polynomial.polynomial import Polynomial, origin_of, tables_of
from pgm_geometry.polynomial.wording import UNITS, shown_options, shown_state_names, shown_variables
from pgm_geometry.surface.decision_surface import DecisionSurface, as_polynomial, rule_of, surface_in
from pgm_geometry.surface.rule import Rule


@dataclass(frozen=True)
class Sides:
    """What a picture's numbers compare: the options that positive and negative ones favour, a title, and a unit.

    The defaults are for a polynomial that does not know what it decides.
    """

    positive: str = "r > 0"
    negative: str = "r < 0"
    title: str = "r"
    unit: str = ""

    @classmethod
    def between(cls, target: Hashable, prefer: Hashable, over: Hashable, unit: str, notes: Notes = NO_NOTES) -> "Sides":
        """The sides of two options. The target is None if it is not known."""
        shown = shown_options(target, [prefer, over], notes)
        positive, negative = short_names(shown.values(), 24).values()
        subject = "" if target is None else f"{short(notes.name(target))}: "
        return cls(positive, negative, f"{subject}{positive} over {negative}", unit)

    @classmethod
    def of_scores(cls, rule: Rule, pair: tuple[int, int]) -> "Sides":
        """The sides of a difference of two options' scores."""
        return cls.between(rule.target, rule.options[pair[0]], rule.options[pair[1]], rule.unit, rule.notes)

    @classmethod
    def of(cls, value: Polynomial | DecisionSurface, prefer: Hashable = None, over: Hashable = None) -> "Sides":
        """The sides of a polynomial, or of a surface's. That is by default its first option over its second."""
        if isinstance(surface_in(value), DecisionSurface):
            rule = rule_of(value)
            sides = cls.of_scores(rule, rule.find_pair(prefer, over))
            return replace(sides, unit=UNITS[rule.scale]) if rule.scale == "gain" else sides
        origin = origin_of(as_polynomial(value))
        unit = UNITS.get(origin.scale, "")
        return cls.between(None, origin.options[0], origin.options[1], unit) if origin.options else cls(unit=unit)

    @property
    def meaning(self) -> str:
        """A phrase for a scale of numbers: their unit, and the option that a positive one favours."""
        favours = "" if self.positive == Sides.positive else f"; positive favours {self.positive}"
        return (self.unit or "r") + favours


@dataclass(frozen=True)
class LabelledPolynomial:
    """A polynomial whose variables and states are named as they are shown, and what it compares."""

    polynomial: Polynomial
    sides: Sides

    @classmethod
    def of(cls, polynomial: Polynomial, sides: Sides) -> "LabelledPolynomial":
        """Give a polynomial's variables and states the captions of its own notes."""
        notes = origin_of(polynomial).notes
        names = shown_variables(polynomial.variables, notes)
        tables = [replace(own, variables=tuple(names[v] for v in own.variables)) for own in tables_of(polynomial)]
        return cls(Polynomial(tables, shown_state_names(polynomial.state_names, notes)), sides)

    @classmethod
    def from_argument(cls, value: Polynomial | DecisionSurface) -> "LabelledPolynomial":
        """Check and label a user's argument. A surface gives the polynomial of its first option over its second."""
        return cls.of(as_polynomial(value), Sides.of(value))

    @property
    def user_text(self) -> str:
        """Every name that may be drawn, for choosing fonts."""
        return all_names(self.polynomial.state_names, self.sides.title)
