"""Tokens, API keys and passwords. They are removed from every output, and no flag keeps them.

Patterns are kept as text, so that they are compiled only when some text needs them.
"""

import re

REMOVED = "REDACTED"  # one bare word, so that JSON, YAML and URLs still parse

_HINT = re.compile(
    r"token|secret|pass|pwd|key|credential|auth|bearer|cookie|sig|@|hf_|sk[-_]|nvapi-|gh[pousr]_|pat[-_]|xox"
    r"|akia|asia|aiza|eyj|pypi-|wandb_|xai-|-u |--user|-hft|attach|login"
)
_KNOWN_SHAPES = (
    r"hf_[A-Za-z0-9]{20,}|(?:nvapi|glpat|tskey|xox[a-z])-[\w-]{16,}|(?:gh[pousr]|github_pat|dckr_pat|wandb_v1)_[\w-]{20,}"
    r"|(?<![A-Za-z0-9])(?:g?sk[-_]|pypi-|xai-)(?=[\w-]{0,40}[A-Za-z0-9]{16})[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{30,}|(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w\s+/=\\]*+-----END [A-Z ]{0,30}KEY-----|[\w\s+/=\\]*)"
)
# In each, the first group stays and the rest goes.
_KNOWN_PLACES = (
    r"(://)(?:[^\s/@:\"']{0,256}+:[^\s/\"]{1,512}|[^\s/@:\"']{16,512}+)(?=@)",
    r"(://)[\w.-]{1,80}+:(?!\d{1,5}/)[^\s\"@]{1,256}+(?=@[\w.-])",  # a password with a slash in it
    r"(?i)(proxy[\"' =]{1,3})[\w.-]{1,80}+:(?!//)[^\s\"@]{1,256}+(?=@)",
    r"(?i)([?&](?:key|sig|signature|auth|x-amz-signature|x-amz-credential)=)[^\s&\"'\\]+",
    r"(?i)(\b(?:authorization|cookie)\\?[\"']?[ \t]{0,4}[:=][ \t]{0,4}\\?[\"']?(?:(?:bearer|basic|token) )?+)"
    r"(?=[^\s\"'\\]{0,64}[\d=_]|[^\s\"'\\]{1,64}(?:$|[\n\"'\\]))[^\s\"'\\]+",
    r"(\b[Bb]earer )(?=[\w.~+/=-]{0,64}\d|[\w.~+/=-]{20})[\w.~+/=-]{6,}",
    r"(\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) [\"']?[^\s:]{1,80}:)[^\s\"']+",
    r"((?:\b(?:pro|ua) attach|\bsshpass -p| -hft|\bdocker login [^\n]{0,200}?(?<= )-p) [\"']?)[^\s\"'-][^\s\"']*",
)
_SECRET_NAME = (
    r"(?i)(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?<=[_-])(?:pass|pwd|auth)|(?-i:(?<=[A-Z0-9]_)KEY)"
    r"|(?:api|access|secret|private|auth|master|license|admin|ngc|hf)[_-]?keys?)(?![A-Za-z0-9_-])"
)
_FURTHER_KEYS = rf"(--api[-_]keys? {REMOVED})(?: \w[\w-]{{5,200}}+(?![^\s\"']))+"  # vLLM takes several
_QUOTE = r"\\?[\"']"
# NAME=v, "name": "v", name: ['v'], --name v, "--name", "v", and a YAML list with one word a line.
_SEPARATOR = (
    rf"(?:{_QUOTE})?(?P<sign>[ \t]{{0,4}}=[ \t]{{0,4}}|:(?=[ \t\"'\\])[ \t]{{0,40}}|,[ \t]{{0,4}}|\s{{1,80}}(?:- )?)"
)
_OPENING = rf"(?:\[(?={_QUOTE}))?(?P<quote>{_QUOTE})?"
_BARE_VALUE = r"[^\s\"'\\`]+"
_NOT_A_SECRET = r"(?i)(?:none|null|true|false|[<$*{\[].*|--?[a-z].*)[,;)}\]]*"
_FIGURE = r"[-+(]?\d[\d.,]*(?:e[-+]?\d+)?(?:[mµun]?s|%)?[,;)}\]]*"
_VERSION = r"\(?\d+[.:]\d[\w.+~:-]*[,;)]*"
_LONGEST_JUDGED = 200


def remove_secrets(text: str) -> str:
    if not _HINT.search(text.lower()):
        return text
    text = re.sub(_KNOWN_SHAPES, REMOVED, text)
    for place in _KNOWN_PLACES:
        text = re.sub(place, rf"\1{REMOVED}", text)
    return re.sub(_FURTHER_KEYS, r"\1", _without_named_values(text))


def is_secret_name(name: str) -> bool:
    """Whether a flag, variable or field of this name holds a secret. `ms_per_token` does not."""
    return bool(re.search(rf"{_SECRET_NAME}$", name[-40:])) and not _is_model_token(name)


def _is_model_token(name: str) -> bool:
    return bool(re.search(r"(?i)(?:per|first|output|input|inter|next|last|[be]os|pad|unk)[ _-]?token$", name[-40:]))


def _without_named_values(text: str) -> str:
    kept, done = [], 0
    for name in re.finditer(_SECRET_NAME, text):
        if name.start() >= done and (value := _value_of(name, text)):
            kept += [text[done : value.start()], REMOVED]
            done = value.end()
    return "".join([*kept, text[done:]])


def _value_of(name: re.Match[str], text: str) -> re.Match[str] | None:
    gap = re.compile(_SEPARATOR + _OPENING).match(text, name.end())
    before = text[max(0, name.start() - 60) : name.end()]
    if gap is None or _is_model_token(before):
        return None
    quote = gap["quote"] or ""
    quoted = r"[^\n\\]+" if quote.startswith("\\") else rf"(?:[^\n\\{quote}]|\\.)++"
    value = re.compile(quoted if quote else _BARE_VALUE)
    start = value.match(text, gap.end(), gap.end() + _LONGEST_JUDGED)
    if start is None:
        return None
    word = re.split(r"[^\w-]", before)[-1]
    ends_line = text[start.end() : start.end() + 1] in ("", "\n")
    is_secret = _is_secret(word, gap["sign"].strip(), start[0], bool(quote), ends_line)
    return value.match(text, gap.end()) if is_secret else None


def _is_secret(name: str, sign: str, value: str, quoted: bool, ends_line: bool) -> bool:
    """The looser the syntax, the more the value itself must look like a secret: `token` is a common word here."""
    if re.fullmatch(_NOT_A_SECRET, value) and not re.match(r"[$*][^{(]*\d", value):
        return False
    if name.startswith("--"):
        return True
    is_package = name.islower() and re.fullmatch(_VERSION, value)  # passwd=1:4.13, libsecret 0.21.4
    if is_package or (name.lower() == "token" and re.fullmatch(_FIGURE, value)):
        return False
    if sign == "=" or (sign == ":" and quoted):
        return True
    is_setting = name.isupper() or "_" in name or name.lower().endswith(("key", "password"))
    is_random = len(value) >= 8 and bool(re.search(r"\d", value)) and bool(re.search(r"[A-Za-z]", value))
    if sign == ":":
        return is_random or (is_setting and ends_line)
    return sign == "" and is_setting and is_random
