"""What one cell of text could be: nothing, a number, a date or a word."""

import math
import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

# In a file's labels, only these spellings are missing: "Na" is sodium, and "Nan" is a name.
MISSING = {"", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "#N/A", "<NA>", "NaT", "\\N"}
MISSING |= {"NaN", "nan", "NAN", "NULL", "null", "Null"}
# Among numbers these mean "no value" too, whatever their letter case.
NO_NUMBER = {marker.casefold().removesuffix(".") for marker in MISSING}
NO_NUMBER |= {"-", "--", "---", "–", "—", ".", "..", "...", ":", "none", "missing"}
NO_NUMBER |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_CURRENCY = r"(?:[A-Z]{1,2})?\$|[£¥€₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|Rs\.?|kr\.?|zł"
# Other letters joined to digits make a label: 3G, 2WD, 720p.
_UNIT = r"(?:[nµμumcdk]?[mgsl]|[mµμdk]L|[mkMG][WVAJN]|[kMG]?(?:Wh|Hz|Pa|bps)|hPa|dB|Nm|mAh|mmHg|h"
_UNIT += r"|(?i:kg|[kcm]m|ml|[kmgt]i?b|lbs?|oz|in|(?:sq)?ft|sqm|yd|mi|ha|cc|gal|m?mol|k?cal|[mk]ph"
_UNIT += r"|mpg|[rb]pm|ppm|psi|m?bar|b?hp|px|deg|(?:sec|min|hr|hour|day|week|month|yr|year)s?))"
_NUMERAL = re.compile(
    rf"""(?P<bracket>\()? (?P<sign>[-+])?
    (?: (?P<before>{_CURRENCY}) [ ]? (?P<late_sign>[-+])? )?
    (?P<digits> [.,]?\d (?:[\d.,' ]*[\d.])? ) (?P<exponent> [eE][-+]?\d+ | D[-+]\d+ )?
    (?: [ ]? (?: (?P<after>{_CURRENCY})
               | (?P<unit> [%‰] | °[ ]?[CF]? | {_UNIT} [23²³]? (?:/\w{{1,4}})?
                         | (?(before)|(?<=[ ])) [^\W\d_][\w/]{{0,7}} ) ) )?
    (?P<trailing_minus>-)? (?(bracket)\))""",
    re.VERBOSE,
)
_DIGITS = {  # by decimal mark; 12,34,567 is how India groups
    ".": re.compile(r"(\d*|[1-9]\d{0,2}((,\d{3})+|([ ']\d{3})+)|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}((\.\d{3})+|([ ']\d{3})+))(,\d+)?"),
}
_PLAIN = re.compile(r"-?\d+([.,]\d+)?")
_MONTH = r"(jan(uary?)?|feb(ruary?)?|mar(ch)?|apr(il)?|may|ju(n[ei]?|l[iy]?)|aug(ust)?|sept?"
_MONTH += r"|oct(ober)?|nov|dec|(sept|nov|dec)ember)\.?"
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? "
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?"
_DATE = re.compile(
    rf"({_WEEKDAY})?(\d{{4}}(?P<a>[-/.])\d\d?(?P=a)\d\d?|(19|20)\d\d[-/][01]\d"
    rf"|\d\d?(?P<b>[-/.])\d\d?(?P=b)(\d\d|\d{{4}})|\d\d?[- ]{_MONTH}|\d{{8}}t\d{{6}}"
    rf"|(\d\d?[- ])?{_MONTH}[- ,]+(\d\d?,? )?\d{{2,4}})(,?[ t]{_TIME})?"
    rf"|({_WEEKDAY}){_MONTH} \d\d? {_TIME} ([a-z]{{3,4}} )?\d{{4}}|{_TIME}",
    re.IGNORECASE,
)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u200e\u200f\ufeff]")
_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | str.maketrans("−–’", "--'")


class Kind(Enum):
    EMPTY = auto()
    MISSING = auto()
    VALUE = auto()  # a number or a date
    NUMBERLIKE = auto()  # "12 kg", "1.2x", "2nd floor": could be data, a typo or a name
    WORD = auto()


class Numeral(NamedTuple):
    """A number as someone wrote it. Its value depends on which mark is the decimal one."""

    sign: str
    digits: str
    exponent: str
    currency: str
    unit: str

    def allows(self, decimal: str) -> bool:
        return _DIGITS[decimal].fullmatch(self.digits) is not None

    def value(self, decimal: str) -> float:
        whole, _, fraction = self.digits.partition(decimal)
        whole = "".join(filter(str.isdigit, whole))
        return float(f"{self.sign}{whole}.{fraction}{self.exponent}")

    @property
    def shows(self) -> str | None:
        """Return the decimal mark, if only one fits: "1,5" shows a comma, "1,500" shows none."""
        point, comma = self.allows("."), self.allows(",")
        return None if point == comma else "." if point else ","


def tidy(text: str) -> str:
    """Remove the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


@lru_cache(maxsize=1024)
def fold(text: str) -> str:
    """Return a key that is equal for two spellings of one name or label."""
    key = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return key.removesuffix(".") if key[-2:-1].isalpha() else key


def parse_numeral(text: str) -> Numeral | None:
    match = _NUMERAL.fullmatch(tidy(text).translate(_TO_ASCII))
    if match is None:
        return None
    part = match.groupdict("")
    signs = part["bracket"] + part["sign"] + part["late_sign"] + part["trailing_minus"]
    sign = "" if signs in ("", "+") else "-"
    exponent = part["exponent"].replace("D", "e")  # Fortran
    numeral = Numeral(sign, part["digits"], exponent, part["before"] or part["after"], part["unit"])
    return numeral if len(signs) <= 1 and (numeral.allows(".") or numeral.allows(",")) else None


def is_infinite(text: str) -> bool:
    return fold(text).lstrip("+-") in ("inf", "infinity", "∞")


def is_date(text: str) -> bool:
    return _DATE.fullmatch(tidy(text)) is not None


def kind_of(text: str) -> Kind:
    if _PLAIN.fullmatch(text):
        return Kind.VALUE
    key = fold(text)
    if key in NO_NUMBER:
        return Kind.MISSING if key else Kind.EMPTY
    numeral = parse_numeral(text)
    if (numeral and not numeral.unit[:1].isalpha()) or is_date(text) or is_infinite(text):
        return Kind.VALUE
    return Kind.NUMBERLIKE if re.match(r"[-+<>~]?[.,]?\d", key) else Kind.WORD


def as_text(cell: object) -> str:
    """Return any cell as text; 2.0 is "2", as a spreadsheet shows it."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)
