"""Statements in free text (titles, group headings, footnotes): units, a basis, and settings."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from designloop.chemistry.elements import Basis
from designloop.chemistry.formula import BASIS_PATTERN, parse_stated_basis
from designloop.parsing.fields import get_settings
from designloop.parsing.glossary import translate_terms
from designloop.parsing.headers import parse_amount_scale, parse_element_header, strip_brackets
from designloop.parsing.table import Caption, CaptionKind, Table
from designloop.readers.cells import ROOM_TEMPERATURE_PATTERN
from designloop.spec import Spec
from designloop.units import is_convertible, parse_unit

MAX_TEXT_LENGTH = 400
PROCESS_WORDS = (
    r"anneal|solution|homogeni|temper(?!at)|quench|cool|sinter|roll|forg|extru|process|treat|cold.?work|soak"
    r"|dwell|cast|atmosphere|laser|scan|hatch|route|austeniti[sz]|normali[sz]|furnace|swag|draw"
    r"|(?<![a-z])(?:ht|hip|hold(?:ing)?|held|aged?|age?ing)(?![a-z])"
)
TEST_WORDS = r"test|measur|tensile|tension|compress|charpy|impact|creep|fatigue|strain.?rate"
_OTHER_EVENT_WORDS = r"oxidi[sz]|expos|reliev|transus|melt|solidus|liquidus|^(?:stored|dried|lot|batch|heat)$"
_FILLER_WORDS = re.compile(
    rf"\w*(?:{PROCESS_WORDS}|{TEST_WORDS})\w*|\b(?:all|at|for|in|of|the|and|was|were|are|is|t"
    r"|temp\w*|time|data|results?|values?|properties|samples?|specimens?|alloys?"
    r"|performed|done|made|carried|out|notes?|air"
    r"|conditions?|elevated|high|low|hot|mechanical|strengths?|hardness)\b",
    re.IGNORECASE,
)
_AMOUNT_WORDS = re.compile(
    r"composition|amount|content|[eé]l[eé]ment|impur|trace|interstit|ch[ei]mi|analys"
    r"|zusammensetzung|gehalt|verunreinig|teneur|成分|含量|杂质|元素",
    re.IGNORECASE,
)
_GENERAL_STATEMENT = re.compile(
    r"(?i)(?:notes?:? )?(?:all .{,60}|units?\b.{,60}|(?:\w+ ){1,2}(?:are |is )?(?:given )?in \S+(?: \S+)?)"
)
_CITATION = re.compile(r"^\[\d|\bet al\b|\bdoi\b|https?:|\((?:19|20)\d\d\)", re.IGNORECASE)
_NUMBER = r"[-−+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_UNIT = r"(?:deg(?:rees?)? ?|[°º] )?[^\s\d,;:()\[\]_–-]+"
_QUANTITY = re.compile(
    rf"(?<![^\W_])(?<![.^])(?P<value>{_NUMBER}) ?(?P<unit>{_UNIT})"
    rf"|(?<![^\W_]){ROOM_TEMPERATURE_PATTERN}(?![^\W_])"
)
_RANGE = re.compile(
    rf"between {_NUMBER}.{{0,4}} and {_NUMBER}"
    rf"|(?:{_NUMBER} ?(?:°?[CFK])?|\bRT) ?(?:[-–—~…]|\.\.+|to) ?{_NUMBER}(?= ?[°℃A-Za-z])"
)


class UnitStatement(NamedTuple):
    """`Stresses in ksi` has the subject "Stresses"."""

    subject: str
    unit: str


class ScaleStatement(NamedTuple):
    """The scale of element amounts; `symbols` is empty if the clause names no element."""

    symbols: set[str]
    scale: str
    basis: Basis | None
    is_about_amounts: bool


class SettingStatement(NamedTuple):
    """A value, as cell text, for a process parameter or a test condition.

    `is_explicit` is false if no word says which setting the quantity belongs to, as in the title `600 °C`
    or `Deformed at 600 °C`.
    """

    name: str
    text: str
    is_explicit: bool


def list_statement_captions(table: Table) -> list[Caption]:
    """Return the captions that may describe the table: all but the citations below its header."""
    return [
        caption
        for caption in table.captions
        if caption.kind not in (CaptionKind.SECTION, CaptionKind.FOOTNOTE)
        or not _CITATION.search(caption.text)
    ]


def is_partial_section(caption: Caption, table: Table) -> bool:
    """Return whether a caption stands between data rows, and so applies only to those below it."""
    return (
        caption.kind == CaptionKind.SECTION and len(table) > 0 and caption.row_number > table.row_numbers[0]
    )


def is_general_statement(text: str) -> bool:
    """Return whether a text has the form of `All tests at 600 °C` or `Stresses in ksi`."""
    return bool(_GENERAL_STATEMENT.fullmatch(_normalize_text(text)))


def find_basis(text: str) -> Basis | None:
    """Return the basis that a text gives to a table. `5 at% Al series` and `O in wppm` give none."""
    return parse_stated_basis(re.sub(r"\d\s*\w+|\w*ppm\w*", "", text.replace("_", " ")))


def find_units(text: str) -> Iterator[UnitStatement]:
    """Yield the units in `Strength (ksi)`, `Strength, ksi` or `Stresses in ksi; temperatures in K`."""
    text = _normalize_text(text).rstrip(".")
    if parse_unit(strip_brackets(text)) and len(text) > 1:
        yield UnitStatement("", strip_brackets(text))
        return
    subject = ""
    pieces = re.split(r"(\bin |[,;:=]|\. | and | / |\s[(\[]|[)\]](?=\W|$))", text)
    for separator, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        unit = re.sub(
            r"^units? (?:of )?|^deg(?:rees)? (?=K)| (?:unless|except|throughout)\b.*", "", piece.strip()
        )
        unit = re.sub(r"^1,?000 (?=psi)", "k", unit).replace("kpsi", "ksi")
        # "(A)" and "(d)" more often number a series than name a unit.
        is_plausible = len(unit) > 1 or unit in "KΩ%℃" or separator == "in "
        if separator and is_plausible and not unit.isdigit() and parse_unit(unit):
            yield UnitStatement(subject, unit)
        elif embedded := _find_embedded_unit(piece.strip(), subject):
            yield embedded
        elif piece.strip():
            subject = piece.strip()


def _find_embedded_unit(text: str, subject: str) -> UnitStatement | None:
    """Match `Strength ksi` or `Temperature/K`, but no quantity, and no unit that is also an English word."""
    for match in re.finditer(r"(?:^|(?<=[^\d\s]) +|(?<=[^\W\d_]{2})[/_])(?=([^\s\d]\S*))", text):
        unit, stated_subject = match[1], text[: match.start()].strip(" -–") or subject
        is_word = unit.isascii() and unit.isalpha() and not re.fullmatch(r"(?i)[kmg]pa|[kp]si", unit)
        is_temperature = unit in "KCF" and "temp" in stated_subject.lower() and text.endswith(unit)
        is_suffix = match[0] in ("/", "_") and re.search(r"\d\s*\S*$", text[: match.start()])
        if (is_temperature or not is_word) and not is_suffix and parse_unit(unit):
            return UnitStatement(stated_subject, unit)
    return None


def find_amount_scales(text: str) -> Iterator[ScaleStatement]:
    """Yield the clauses of `Composition in wt%; O and N in ppm`. `ppm/K` and `5 at% Al` state no scale."""
    text = re.sub(r"\d\s*(?:\w*ppm|[a-z.]* ?%)|(?:ppm|%) ?(?:/|per |K|IACS)", "", _normalize_text(text))
    text = re.sub(r"fractions?\W{0,3}(?:in )?%", "%", text)
    for clause in re.findall(
        r"[^;]*?(?:\w*pp[mb]\w*(?: by (?:weight|mass))?|%|fractions?|[µμu]g/g|mg/kg)", text
    ):
        subject = re.sub(r"\w*pp[mb].*|\w+ fractions?|%|\bin\b", "", BASIS_PATTERN.sub("", clause))
        words = re.findall(r"(?<![\w-])[A-Z][a-z]*(?![\w-]| alloy| base)", subject)
        symbols = {element.symbol for element in map(parse_element_header, words) if element}
        basis: Basis | None = (
            "wt%" if re.search(r"by (?:weight|mass)|g/k?g", clause) else parse_stated_basis(clause)
        )
        is_about_amounts = bool(symbols or _AMOUNT_WORDS.search(subject) or not re.search(r"\w", subject))
        yield ScaleStatement(symbols, parse_amount_scale(clause), basis, is_about_amounts)


def find_settings(spec: Spec, text: str) -> list[SettingStatement]:
    """Return the settings in `Tensile at 600 °C`, `Annealed at 800 °C for 2 h` or `Compression`."""
    text = _RANGE.sub("", _normalize_text(text))
    text = re.sub(r"(?<![\d.,])(?<!able )1[ ,.](\d{3} ?(?:°[CF]|℃))", r"1\1", text)  # 1 050 °C
    if len(units := [c.unit for c in spec.conditions.values() if not c.choices]) == 1:
        text = re.sub(r"(?i)(?<=tested at )(-?\d+)\.?$", lambda match: f"{match[1]} {units[0]}", text)
    settings = get_settings(spec)
    statements = [
        SettingStatement(name, choice, is_explicit=True)
        for name, condition in spec.conditions.items()
        for choice in condition.choices
        if len(choice) > 3 and re.search(rf"(?<!\w){re.escape(choice)}(?!\w)", text, re.IGNORECASE)
    ]
    for quantity in _QUANTITY.finditer(text):
        unit = re.sub("^[°º]$", "°C", (quantity["unit"] or "K").rstrip("."))
        if unit in "CFK" and len(quantity["value"] or "RT") < 2:
            continue  # "series 3C"
        names = [n for n, s in settings.items() if s.unit and not s.choices and is_convertible(unit, s.unit)]
        clause_end = re.split(r"[,;]", text[quantity.end() :])[0]
        has_preposition = re.search(r"(?:\bat|@|\bT ?=) *$", text[: quantity.start()], re.IGNORECASE)
        # In `800 °C anneal, RT tensile`, a quantity qualifies the word that follows it.
        next_word = "" if has_preposition else "".join(clause_end.split()[:1])
        keywords = [
            *_find_keywords(next_word, names),
            *reversed(_find_keywords(text[: quantity.start()], names)),
            *_find_keywords(clause_end, names),
        ]
        keyword = keywords[0] if keywords else ""
        candidates = [name for name in names if keyword and _shares_stem(keyword, name)]
        if not candidates and not re.search(f"{PROCESS_WORDS}|{_OTHER_EVENT_WORDS}", keyword):
            candidates = [name for name in names if name in spec.conditions]
        if len(candidates) == 1:
            cell_text = f"{quantity['value']} {unit}" if quantity["value"] else "RT"
            follows_verb = re.search(r"\w{3}ed at *$", text[: quantity.start()])
            is_explicit = bool(keyword or (has_preposition and not follows_verb))
            statements.append(SettingStatement(candidates[0], cell_text, is_explicit))
    return list(dict.fromkeys(statements))


def states_only_settings(text: str) -> bool:
    """Return whether a line is a plain statement (`All tests at 600 °C`), and not a remark on some rows."""
    remainder = _FILLER_WORDS.sub(
        "", _QUANTITY.sub("", re.sub(r"^\(?\w[.)] |(?<=at )-?\d+\.?$", "", _normalize_text(text)))
    )
    return not re.search(r"[^\W_]|[*†]", remainder)


def find_key_values(caption: Caption) -> Iterator[tuple[str, str]]:
    """Yield the pairs in `Sample: A1; diameter = 0.5 mm`, or in cells such as `diameter | 0.5 | mm`."""
    cells = [cell.lstrip("# ").replace("：", ":") for cell in caption.cells]
    if len(cells) == 3 and parse_unit(cells[2]):
        cells = [cells[0], f"{cells[1]} {cells[2]}"]
    if len(cells) % 2 == 0 and not re.search(r"[:=] *\S", cells[0]):
        yield from zip((key.rstrip(":= ") for key in cells[::2]), cells[1::2], strict=True)
        return
    for clause in re.split(r"[;,] ", "; ".join(cells)):
        if pair := re.fullmatch(r"([^:=]+?) *[:=] *(.+)", clause):
            yield pair[1], pair[2] if "(" in pair[2] else pair[2].rstrip(")")


def _normalize_text(text: str) -> str:
    return translate_terms(text[:MAX_TEXT_LENGTH])


def _find_keywords(text: str, names: list[str]) -> list[str]:
    words = re.findall(r"[^\W\d_]+", text.lower())
    is_keyword = re.compile(f"{PROCESS_WORDS}|{TEST_WORDS}|{_OTHER_EVENT_WORDS}").search
    keywords = [word for word in words if is_keyword(word) or any(_shares_stem(word, name) for name in names)]
    # In "solution treated" and "annealing process", the first word names the step.
    return [word for word in keywords if not word.startswith(("treat", "process"))] or keywords


def _shares_stem(word: str, name: str) -> bool:
    """Return whether `aged` or `ageing` is the step in `age_temp`."""

    def get_stem(text: str) -> str:
        return re.sub(r"(?:e?ing|ed|e|s)$", "", text)[:6]

    parts = set(re.findall(r"[^\W\d_]+", name.lower())) - {"temp", "temperature", "time", "t"}
    return len(word) > 2 and not word.startswith("temperat") and get_stem(word) in set(map(get_stem, parts))
