"""Translation of German, French and Chinese table terms into the English keywords that the parsers match."""

import re
from functools import lru_cache

_TERMS = {
    "test temperature": r"températures? d(?:['’]essai|e test|e mesure)",
    "room temperature": r"raumtemperatur|température ambiante|室温|常温",
    "temperature": r"temperatur(?:en)?\b|températures?|温度",
    "tensile": r"\w*zug(?:versuch|prüfung)\w*|\btraction\b|拉伸",
    "compression": r"\w*druckversuch\w*|压缩",
    "test": r"\b(?:prüf|versuchs|mess)(?=temp)|prüfung(?:en)?|geprüft|\bessais?\b|\btestée?s?|试验|测试|实验",
    "measured": r"\bgemessen\w*|\bmesurée?s?|实测值?",
    "solution": r"lösungs(?:ge)?glüh(?:t\b|en|ung)?|mise en solution|固溶",
    "annealing": r"\b(?:ge)?glüh(?:t\b|en|ung)?|\brecuite?s?|退火",
    "ageing": r"\bauslager(?:ungs?|n)?|\bausgelagert|\bvieilli\w*|时效",
    "tempering": r"\banlass(?:en)?|\bangelassen|\brevenus?\b|回火",
    "quenching": r"\babgeschreckt|\btremp(?:e|ée?s?)\b|淬火",
    "treated": r"\bwärmebehand\w+|\btraitement|\btraitée?s?|热?处理",
    "mean": r"\bmittelwerte?|\bdurchschnitt|\bmoyennes?|平均值?|均值",
    "standard deviation": r"\bst(?:andard|d\.?[ -]?)?abw[\w.]*|\b[ée]cart[- ]type|标准偏?差",
    "total": r"\bsumme\b|合计|总计",
    "max": r"最大值",
    "min": r"最小值",
    "unit": r"\beinheit(?:en)?\b|\bunités?\b|单位",
    "all": r"\balle\b|\btou(?:te)?s(?: les)?\b|所有",
    "and": r"\bund\b|\bet\b(?! al\b)|和",
    "at": r"\bbei\b|\bà\b|在",
    "in": r"(?-i:\ben\b)",
}
_TERM = re.compile("|".join(f"({pattern})" for pattern in _TERMS.values()), re.IGNORECASE)
_KEYWORDS = tuple(_TERMS)
_IDEOGRAPHS = re.compile(r"[\u4e00-\u9fff]+")
_PUNCTUATION = str.maketrans(
    dict(zip("：，、；（）％。", (": ", ", ", ", ", "; ", " (", ")", "%", ". "), strict=True))
)


@lru_cache(maxsize=8192)
def translate_terms(text: str) -> str:
    """Return `text` with the known terms in English, and with spaces around Chinese words."""
    translated = _TERM.sub(lambda match: f" {_KEYWORDS[(match.lastindex or 0) - 1]} ", text)
    translated = _IDEOGRAPHS.sub(r" \g<0> ", translated.translate(_PUNCTUATION))
    return (
        text if translated == text else re.sub(r"(?<=[(\[]) | (?=[)\],;:])", "", " ".join(translated.split()))
    )
