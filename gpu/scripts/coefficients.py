"""Derives every constant of the GPU's float functions, and writes them to src/math/coefficients.rs.

    pip install mpmath && python3 gpu/scripts/coefficients.py && cargo fmt

Each polynomial is a weighted minimax fit, found by Lawson's iteration on least squares. Its coefficients are then rounded
to the float type one at a time, and the rest are fitted again after each, so that they make up for that rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mpmath import mp, mpf

mp.dps = 120

Function = Callable[[mpf], mpf]

NODES = 150
ROUNDS = 20


@dataclass(frozen=True)
class Format:
    name: str
    bits: int

    def round(self, value: mpf) -> mpf:
        return mpf(value, prec=self.bits)

    def parts(self, value: mpf, count: int) -> list[mpf]:
        """Floats of falling size whose sum is nearest to the value."""
        parts: list[mpf] = []
        for _ in range(count):
            parts.append(self.round(value - sum(parts)))
        return parts

    def literal(self, value: mpf) -> str:
        """The shortest decimal that reads back as the value."""
        texts = (f"{float(value):.{digits}e}" for digits in range(17))
        return next(text for text in texts if self.round(mpf(text)) == value).replace("e+", "e").replace("e00", "e0")


SINGLE, DOUBLE = Format("f32", 24), Format("f64", 53)


@dataclass(frozen=True)
class Fit:
    """A polynomial for `function` on an interval. `weight` turns its error into the relative error of the result."""

    name: str
    doc: str
    function: Function
    weight: Function
    # For f32 and for f64. A type that has no use for the fit has no terms.
    terms: tuple[int, int]
    ends: tuple[mpf, mpf]
    start: mpf = mpf(0)
    # With this, the fit is a ratio. Its denominator starts with 1, and has one more term than its numerator.
    is_ratio: bool = False

    def solve(self, form: Format) -> tuple[list[mpf], mpf]:
        """The coefficients, from the constant term up and with a denominator's last, and the greatest weighted error."""
        terms, end = self.terms[form is DOUBLE], self.ends[form is DOUBLE]
        below = terms if self.is_ratio else 0
        turns = ((1 - mp.cospi((node + mpf(0.5)) / NODES)) / 2 for node in range(NODES))
        # A ratio's interval is long, and its function changes fastest at the start.
        nodes = [self.start + (end - self.start) * (turn**2 if self.is_ratio else turn) for turn in turns]
        values, weights = [self.function(x) for x in nodes], [abs(self.weight(x)) for x in nodes]
        columns = [[x**power for x in nodes] for power in range(terms)]
        columns += [[-y * x ** (power + 1) for x, y in zip(nodes, values)] for power in range(below)]

        def denominators(found: list[mpf]) -> list[mpf]:
            return [mp.polyval([*found[terms:][::-1], 1], x) for x in nodes]

        def errors(found: list[mpf]) -> list[mpf]:
            points = zip(nodes, values, weights, denominators(found))
            return [abs(w * (mp.polyval(found[:terms][::-1], x) / q - y)) for x, y, w, q in points]

        found, emphasis = [mpf(0)] * len(columns), [mpf(1)] * NODES
        for attempt in range(ROUNDS):
            scales = [e * (w / q) ** 2 for e, w, q in zip(emphasis, weights, denominators(found))]
            scaled = [[s * c for s, c in zip(scales, column)] for column in columns]
            gram = mp.matrix([[mp.fdot(row, column) for column in columns] for row in scaled])
            right = mp.matrix([mp.fdot(row, values) for row in scaled])
            found = list(mp.lu_solve(gram, right))
            # The first rounds only settle the denominator.
            if attempt >= 3:
                emphasis = [e * error for e, error in zip(emphasis, errors(found))]
                emphasis = [e / max(emphasis) for e in emphasis]

        free = sorted(range(len(found)), key=lambda index: index % terms)
        while free:
            fixed = free.pop(0)
            found[fixed] = form.round(found[fixed])
            right -= gram[:, fixed] * found[fixed]
            if free:
                rest = mp.lu_solve([[gram[i, j] for j in free] for i in free], [right[i] for i in free])
                for index, value in zip(free, rest):
                    found[index] = value
        return found, max(errors(found))


def both(end: float | mpf) -> tuple[mpf, mpf]:
    return mpf(end), mpf(end)


def odd(name: str, text: str, function: Function, terms: tuple[int, int], end: float | mpf) -> Fit:
    """A fit for an odd function whose slope at zero is 1."""
    root = mp.sqrt
    return Fit(
        name,
        f"`{text}(x) = x + x^3 P(x^2)`, for `|x|` up to {mp.nstr(mpf(end), 3)}.",
        lambda z: (function(root(z)) - root(z)) / root(z) ** 3,
        lambda z: root(z) ** 3 / function(root(z)),
        terms,
        both(mpf(end) ** 2),
    )


def even(name: str, text: str, function: Function, terms: tuple[int, int], end: mpf) -> Fit:
    """A fit for an even function that is 1 at zero."""
    return Fit(
        name,
        f"`{text}(x) = 1 + x^2 P(x^2)`, for `|x|` up to {mp.nstr(end, 3)}.",
        lambda z: (function(mp.sqrt(z)) - 1) / z,
        lambda z: z / function(mp.sqrt(z)),
        terms,
        both(end**2),
    )


# A reduction finds its multiple with a rounded constant, so the remainder can pass its interval a little.
HALF_LN_2 = mp.ln2 / 2 * mpf(1.001)
QUARTER_PI = mp.pi / 4 * mpf(1.005)
# The greatest `(m - 1) / (m + 1)` of a mantissa `m` between the square roots of 1/2 and 2.
RATIO = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * mpf(1.0001)


def erfcx(x: mpf) -> mpf:
    return mp.erfc(x) * mp.exp(x * x)


FITS = [
    Fit(
        "EXP",
        "`exp(x) = 1 + x + x^2 P(x)`, for `|x|` up to ln(2)/2.",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        (5, 10),
        both(HALF_LN_2),
        -HALF_LN_2,
    ),
    odd("SINH", "sinh", mp.sinh, (3, 5), HALF_LN_2),
    even("COSH", "cosh", mp.cosh, (3, 5), HALF_LN_2),
    odd("TANH", "tanh", mp.tanh, (7, 0), 1),
    Fit(
        "LN",
        "`ln(1 + x) = x + x^2 P(x)`, for `1 + x` between the square roots of 1/2 and 2.",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        (9, 0),
        both(mp.sqrt(2) - 1),
        mp.sqrt(0.5) - 1,
    ),
    odd("ATANH", "atanh", mp.atanh, (0, 7), RATIO),
    Fit(
        "ATANH_REST",
        f"`atanh(x) = x + x^3 / 3 + x^5 P(x^2)`, for `|x|` up to {mp.nstr(RATIO, 3)}.",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        (3, 7),
        both(RATIO**2),
    ),
    odd("SIN", "sin", mp.sin, (3, 6), QUARTER_PI),
    even("COS", "cos", mp.cos, (4, 7), QUARTER_PI),
    odd("TAN", "tan", mp.tan, (6, 14), QUARTER_PI),
    odd("ASIN", "asin", mp.asin, (5, 12), 0.5),
    odd("ATAN", "atan", mp.atan, (8, 20), 1),
    Fit(
        "ERF_NEAR",
        "`erf(x) = x + x P(x^2)`, for `|x|` up to 1.",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        (7, 0),
        both(1),
    ),
    Fit(
        "ERF_FAR",
        "`erf(x) = 1 - 2^P(x - 1)`, for `x` from 1 to 4.",
        lambda x: mp.log(mp.erfc(x + 1), 2),
        lambda x: mp.ln2 * mp.erfc(x + 1) / mp.erf(x + 1) + mpf(2) ** -24,
        (7, 0),
        both(3),
    ),
    Fit(
        "ERF",
        "`erf(x) = 1 - exp(-x - x P(x))`, for `x` from 0 to 6.",
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * (mp.erfc(x) / mp.erf(x) + mpf(2) ** -52),
        (0, 24),
        both(6),
    ),
    Fit(
        "ERFC",
        "`erfc(x) = exp(-x^2) / (1 + x (sqrt(pi) - P(x) / Q(x)))`, until that underflows. This is `P`.",
        lambda x: mp.sqrt(mp.pi) - (1 / erfcx(x) - 1) / x,
        lambda x: x * erfcx(x),
        (4, 10),
        (mpf(10.25), mpf(27.5)),
        is_ratio=True,
    ),
]

# The name, the words for it, the value and the number of parts.
CONSTANTS = [
    ("LN_2", "ln(2)", mp.ln2, 2),
    ("LOG2_E", "log2(e)", 1 / mp.ln2, 2),
    ("LOG10_2", "log10(2)", mp.log10(2), 2),
    ("LOG10_E", "log10(e)", 1 / mp.ln10, 2),
    ("THIRD", "1/3", mpf(1) / 3, 2),
    ("SQRT_PI", "sqrt(pi)", mp.sqrt(mp.pi), 2),
    ("HALF_PI", "pi/2", mp.pi / 2, 3),
]

# The words of 2/pi that the reduction of the greatest f64 reads.
WORDS = 20


def main() -> None:
    declarations: list[str] = []
    definitions: dict[Format, list[str]] = {SINGLE: [], DOUBLE: []}

    def define(form: Format, name: str, values: list[mpf], is_slice: bool) -> None:
        kind = "&[Self] = &" if is_slice else f"[Self; {len(values)}] = "
        definitions[form].append(f"const {name}: {kind}[{', '.join(map(form.literal, values))}];")

    for name, text, value, count in CONSTANTS:
        declarations += [f"/// {text}, as a sum of floats of falling size.", f"const {name}: [Self; {count}];"]
        for form in definitions:
            define(form, name, form.parts(value, count), is_slice=False)

    for fit in FITS:
        declarations += [f"/// {fit.doc}", f"const {fit.name}: &[Self]{'' if all(fit.terms) else ' = &[]'};"]
        if fit.is_ratio:
            declarations += [f"/// The `Q` of [`Self::{fit.name}`].", f"const {fit.name}_DENOMINATOR: &[Self];"]
        for form, terms in zip(definitions, fit.terms):
            if terms:
                found, error = fit.solve(form)
                print(f"{fit.name} {form.name}: the relative error is 2^{mp.nstr(mp.log(error, 2), 3)}")
                define(form, fit.name, found[:terms], is_slice=True)
                if fit.is_ratio:
                    define(form, f"{fit.name}_DENOMINATOR", [mpf(1), *found[terms:]], is_slice=True)

    with mp.workprec(64 * WORDS + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (WORDS - 1)))
    words = (f"0x{bits >> 64 * word & 2**64 - 1:019_x}" for word in reversed(range(WORDS)))
    lines = [
        "//! The constants of the float functions. `scripts/coefficients.py` writes this file.",
        "#![allow(clippy::approx_constant)]",
        "",
        "/// A polynomial's coefficients start with its constant term. One that a type has no use for is empty.",
        "pub trait Coefficients: Sized + 'static {",
        *declarations,
        "}",
    ]
    for form, body in definitions.items():
        lines += ["", f"impl Coefficients for {form.name} {{", *body, "}"]
    lines += ["", "/// The bits of 2/pi, from the most significant. The first word is its whole part."]
    lines += [f"pub static TWO_OVER_PI: [u64; {WORDS}] = [{', '.join(words)}];", ""]
    (Path(__file__).parent.parent / "src/math/coefficients.rs").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
