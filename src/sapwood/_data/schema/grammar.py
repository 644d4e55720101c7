"""How text spells numbers and dates, in patterns that both `re` and polars understand."""

#: With more distinct values than this, numbers or dates make poor categories.
FEW_VALUES = 20
#: Text among numbers is a slip up to this share, and beyond it a category, like "5more".
STRAY_SHARE = 0.1

#: A missing value in any column.
MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", r"\N")
#: Also a missing value, in any case, among numbers, dates or booleans. Among text it is a category.
NO_QUANTITY = (
    r"(?i)^(n[./]?a\.?|<na>|[+-]?nan|nat|null|none|nil|missing|\\n|[-–—.?]+"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!))$"
)

# Any number, given its whole part, its decimal mark and its words.
_NUMBER = r"[-+]?(({whole}({mark}[0-9]*)?|{mark}[0-9]+)(e[-+]?[0-9]+)?|{words})"
_GROUPED = "([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
#: A number as programs write it. Digits with a leading zero are a code, such as 007.
PLAIN_NUMBER = _NUMBER.format(whole="(0|[1-9][0-9]*)", mark=r"\.", words="nan|inf")
#: Each decimal mark, and what may group the digits beside it.
MARKS = {"point": (r"\.", "[, ']"), "comma": (",", "[. ']")}
#: A number as people write it, given one of MARKS.
NUMBER = _NUMBER.format(whole=_GROUPED, mark="{mark}", words="inf(inity)?")
#: A decimal fraction, or thousands.
TWO_READINGS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"

_DAY, _YEAR, _NAME = "[0-9]{1,2}", "[0-9]{4}", r"[a-z]{3,9}\.?"
#: Dates in lower case, with their fields. {} is the day and the month, in either order.
DATES = {
    rf"{_YEAR}[-/.年] ?{_DAY}[-/.月] ?{_DAY}日?": "%Y %m %d",
    rf"{_DAY}\. ?{_DAY}\. ?{_YEAR}": "%d %m %Y",
    r"[0-9]{2}\.[0-9]{2}\.[0-9]{2}": "%d %m %y",
    rf"{_DAY}[-/]{_DAY}[-/]{_YEAR}": "{} %Y",
    rf"{_DAY}/{_DAY}/[0-9]{{2}}": "{} %y",
    rf"{_DAY}[- ]{_NAME},?[- ]{_YEAR}": "%d %B %Y",
    rf"{_DAY}[- ]{_NAME}[- ][0-9]{{2}}": "%d %B %y",
    rf"{_NAME} {_DAY},? {_YEAR}": "%B %d %Y",
}
#: A short year first, as in 24/01/15. That is mostly a date in another order too.
YEAR_FIRST = rf"[0-9]{{2}}[-/.]{_DAY}[-/.]{_DAY}"
ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
LIKE_A_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\w+[-/. ]\w+[-/., ]+(19|20)\d\d)([T ].*)?"
