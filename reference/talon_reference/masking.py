"""Finds the credentials in a text, and hides them and nothing else."""

import bisect
import functools
import re
from collections.abc import Iterable, Iterator

from talon_reference.held_secrets import HeldSecrets

MASK = "[REDACTED]"
Span = tuple[int, int]
_WORD_LENGTH = 24

# Terminal codes, raw or as a program would quote them, and characters that take up no room.
_INVISIBLE = (
    r"(?:\x1b|\\x1[bB]|\\033|\\u001[bB]|\\e)(?:\[[0-?]*[@-~]|\(B)"
    r"|[\x00-\x08\x0e-\x1a\x7f\xad\u200b-\u200f\u2060\ufeff]"
)
_DECORATION = re.compile(f"(?:{_INVISIBLE})+")
_BOX_LINES = re.compile(r"[\u2500-\u257f]")
_DECORATION_OR_SPACE = re.compile(rf"(?:{_INVISIBLE}|\s|{_BOX_LINES.pattern})+")
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_KEY_BEGINS = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
_KEY_BODY = r"(?s:(?:(?!-----).){0,8192})"
_BY_FORM = re.compile(
    r"gh[pousr]_[A-Za-z0-9]{20,}|ghs_\d+_[\w-]{8,}(?:\.[\w-]+)*|github_pat_\w{20,}"
    rf"|{_WORD_START}(?:sk-(?:(?:ant|proj|or|svcacct|admin)-|(?=[\w-]{{0,32}}?[A-Z]|[\w-]{{0,32}}?\w{{16}}))"
    r"[\w-]{16,}|[sr]k_(?:live|test)_\w{16,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,}|(?:xox[abprs]|glpat|pypi-AgE)-?[\w-]{20,})"
    r"|(?<![\w-])eyJ[\w-]{8,}\.[\w-]+\.[\w-]+"
    # To its end, whatever a logger has put before each line; or else as far as it looks like a key.
    rf"|{_KEY_BEGINS}(?:{_KEY_BODY}-----END [A-Z ]{{0,31}}-----|[\w\s+/=\\]*)"
)
_AFTER_A_KEY_BEGINS = re.compile(rf"{_KEY_BEGINS}{_KEY_BODY}")
_LINE_OF_A_KEY = re.compile(r"[A-Za-z0-9+/]{60,}")
_BY_PLACE = re.compile(
    r"://[^\s/:@]*:(?P<password>[^\s/@]+)@"
    r"|(?i:bearer) (?P<bearer>[\w.~+/=-]{20,})"
    r"|(?i:token|secret|password|(?:api|access|secret|private)[_-]?key|authorization)"
    r"[\"']?[ \t]*(?P<sign>[=:])[ \t]*(?i:bearer |basic |token )?(?P<value>\S+)"
)
# Quick tests that spare most texts the slow patterns above. Add a new form to its sign too.
_SIGN_OF_DECORATION = re.compile(r"[\\\x00-\x08\x0e-\x1b\x7f-\U0010ffff]")
_SIGN_OF_A_FORM = re.compile(
    r"gh[pousr]_|github_pat_|sk[-_]|rk_|A[KS]IA|AIza|npm_|hf_|xox|glpat|pypi-|eyJ|-----BEGIN"
)
_SIGN_OF_A_PLACE = re.compile(r"@|bearer|token|secret|password|key|author")
_DUMMY = re.compile(r"AKIA\w+EXAMPLE|.{0,16}?(.)\1{15,}")
# What follows `token =` in code, and what follows `token:` in a sentence.
_CODE = re.compile(r"[\w.]+[(\[]|[$<{=*]|(?:None|True|False|null|true|false|\d{1,7})\W*$")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]{0,14}[.,;:?!)]*$")


def mask(text: str, held: HeldSecrets) -> str:
    """`held` has the forms of the agent's own secrets, which may look like anything."""
    if len(text) > _WORD_LENGTH:
        return mask_part("", text, "", held, may_go_on=False)
    return _mask_word(text, held)


@functools.lru_cache(maxsize=1024)
def _mask_word(word: str, held: HeldSecrets) -> str:
    """Keys and statuses come again with every job."""
    return mask_part("", word, "", held, may_go_on=False)


def mask_part(
    before: str, part: str, after: str, held: HeldSecrets, *, may_go_on: bool = True
) -> str:
    """Gives `part` alone, also without its share of a secret that reaches into a neighbour.

    A program's output `may_go_on`, and so may end in the middle of a secret.
    """
    text, part_end = before + part + after, len(before) + len(part)
    pieces, shown_from = [], len(before)
    for start, end in sorted(_spans(text, held, may_go_on)):
        if shown_from <= start < part_end:
            pieces += [text[shown_from:start], MASK]
        if start < part_end:
            shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:part_end]])


def forms_in(text: str, held: HeldSecrets) -> set[str]:
    return held.found_in(_squeezed(_plain(text)))


def credentials_in(text: str) -> Iterator[str]:
    """Of each token or key of a well-known form, its longest piece. Dummies are left out."""
    for found in _by_form(text):
        piece = max(re.findall(r"[\w+/=-]+", found[0]), key=len)
        if len(piece) >= 20 and not _DUMMY.fullmatch(piece):
            yield piece


def _plain(text: str) -> str:
    return _DECORATION.sub("", text) if _SIGN_OF_DECORATION.search(text) else text


def _squeezed(plain: str) -> str:
    return "".join((plain if plain.isascii() else _BOX_LINES.sub("", plain)).split())


def _by_form(text: str) -> Iterable[re.Match[str]]:
    return _BY_FORM.finditer(text) if _SIGN_OF_A_FORM.search(text) else ()


def _spans(text: str, held: HeldSecrets, may_go_on: bool) -> Iterator[Span]:
    squeezed = _squeezed(plain := _plain(text))
    found = (re.finditer(re.escape(form), squeezed) for form in held.found_in(squeezed))
    spans = [match.span() for matches in found for match in matches]
    if may_go_on and (length := held.begun_at_end_of(squeezed)):
        spans.append((len(squeezed) - length, len(squeezed)))
    if spans:
        yield from _with_gaps(spans, _DECORATION_OR_SPACE.finditer(text))
    if credentials := list(_credentials(plain)):
        yield from _with_gaps(credentials, _DECORATION.finditer(text))
    if plain != text:
        # A colour code may also be all that parts a key from the word before it.
        spaced = _DECORATION.sub(lambda found: " " * len(found[0]), text)
        yield from (match.span() for match in _by_form(spaced))


def _credentials(text: str) -> Iterator[Span]:
    yield from (match.span() for match in _by_form(text))
    for key in _AFTER_A_KEY_BEGINS.finditer(text):  # its end may be missing, or yet to come
        yield from (line.span() for line in _LINE_OF_A_KEY.finditer(text, *key.span()))
    for match in _BY_PLACE.finditer(text) if _SIGN_OF_A_PLACE.search(text.casefold()) else ():
        value = match["value"] or ""
        if not (_CODE.match(value) or (match["sign"] == ":" and _PLAIN_WORD.match(value))):
            yield match.span(match.lastgroup or 0)


def _with_gaps(spans: list[Span], gaps: Iterator[re.Match[str]]) -> Iterator[Span]:
    """Turns places in a text from which the gaps were cut into places in the whole text."""
    cut_at, cut_so_far = [0], [0]
    for gap in gaps:
        cut_at.append(gap.start() - cut_so_far[-1])
        cut_so_far.append(cut_so_far[-1] + len(gap[0]))

    def whole(place: int) -> int:
        return place + cut_so_far[bisect.bisect_right(cut_at, place) - 1]

    yield from ((whole(start), whole(end - 1) + 1) for start, end in spans)
