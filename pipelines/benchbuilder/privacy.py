"""Finds and masks personal details and secrets in text.

Patterns propose candidates, and libraries check them: numbering plans, check digits, vendors' key formats.
To stay linear on hostile text, a pattern is bounded, or can start only where its run of characters starts.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import phonenumbers
from detect_secrets.plugins.azure_storage_key import AzureStorageKeyDetector
from detect_secrets.plugins.discord import DiscordBotTokenDetector
from detect_secrets.plugins.github_token import GitHubTokenDetector
from detect_secrets.plugins.gitlab_token import GitLabTokenDetector
from detect_secrets.plugins.mailchimp import MailchimpDetector
from detect_secrets.plugins.pypi_token import PypiTokenDetector
from detect_secrets.plugins.sendgrid import SendGridDetector
from detect_secrets.plugins.slack import SlackDetector
from detect_secrets.plugins.square_oauth import SquareOAuthDetector
from detect_secrets.plugins.telegram_token import TelegramBotTokenDetector
from detect_secrets.plugins.twilio import TwilioKeyDetector
from stdnum import iban, luhn
from stdnum.us import ssn

_MAX_PASSES = 8


def find(text: str) -> list[str]:
    """The kinds of detail in `text`, sorted: any of card, email, iban, phone, secret and ssn."""
    return sorted(_scan(text)[1])


def mask(text: str) -> str:
    """`text` with each detail replaced by its kind, such as `<EMAIL>`. Masking again changes nothing."""
    return _scan(text)[0]


def _scan(text: str) -> tuple[str, set[str]]:
    kinds: set[str] = set()
    # Masking one detail can uncover another that was glued to it, so go on until nothing changes.
    for _ in range(_MAX_PASSES):
        before = text
        for rule in _RULES:
            masked = rule.pattern.sub(rule.replace, text)
            if masked != text:
                kinds.add(rule.kind)
                text = masked
        if text == before:
            return text, kinds
    # Only a text built to chain details gets here, and following its chain would take quadratic time.
    return "<SECRET>", kinds


@dataclass(frozen=True)
class _Rule:
    kind: str
    pattern: re.Pattern[str]  # its group "value" is the candidate, and the rest is context
    confirm: Callable[[str], bool]
    may_overrun: bool  # whether the candidate may have swallowed the words or numbers after it

    def replace(self, match: re.Match[str]) -> str:
        value = match["value"]
        while not self.confirm(value):
            value = value.rpartition(" ")[0] if self.may_overrun else ""
            if not value:
                return match[0]
        start = match.start("value") - match.start()
        return f"{match[0][:start]}<{self.kind.upper()}>{match[0][start + len(value) :]}"


def _rule(kind: str, pattern: str, confirm: Callable[[str], bool] = bool, may_overrun: bool = False) -> _Rule:
    # ASCII word boundaries, because Chinese and Japanese put no space before a key or a number.
    return _Rule(kind, re.compile(pattern, re.ASCII), confirm, may_overrun)


def _digits(value: str) -> str:
    return re.sub(r"[^0-9]", "", value)


def _is_filled_in(value: str) -> bool:
    return not _STAND_IN.search(value)


def _is_key(value: str) -> bool:
    """Whether letters, cases and digits alternate as in random text, and not as in a name."""
    return len(_RANDOM_STEP.findall(value)) >= 3 and not _BLANKED.search(value)


def _is_password(value: str) -> bool:
    return _is_filled_in(value) and any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_email(value: str) -> bool:
    return not _NOT_A_MAILBOX.search(value)


def _is_phone(value: str) -> bool:
    if len(_digits(value)) < 8:
        return False
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(value, "US"))
    except phonenumbers.NumberParseException:
        return False


def _is_named_phone(value: str) -> bool:
    """A number introduced as a phone number may follow any country's plan."""
    return 7 <= len(_digits(value)) <= 15 and not re.match(r"\d{4}-\d\d-\d\d\b", value)


# What people write where a password would go: a variable, a path or a placeholder.
_STAND_IN = re.compile(
    r"^[$%{<\[*/]|^(?:self|form|args|request|config|settings)\."
    r"|^(?:my|db)?.?(?:pass|pwd|secret)[a-z]*$|your|example|xxx|\.\.\.",
    re.IGNORECASE,
)
_BLANKED = re.compile(r"your|x{6}", re.IGNORECASE)
_RANDOM_STEP = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]{2}")
# Git remotes, retina images and matrix products.
_NOT_A_MAILBOX = re.compile(r"^git@|@(?:self|np|torch)\.|\.(?:png|jpe?g|gif|svg|webp|js|css|service)$")

_VENDORS = (
    AzureStorageKeyDetector,
    DiscordBotTokenDetector,
    GitHubTokenDetector,
    GitLabTokenDetector,
    MailchimpDetector,
    PypiTokenDetector,
    SendGridDetector,
    SlackDetector,
    SquareOAuthDetector,
    TelegramBotTokenDetector,
    TwilioKeyDetector,
)
_KEY_FORMATS = (
    *(pattern.pattern for vendor in _VENDORS for pattern in vendor.denylist),
    # Formats that detect-secrets lacks, or matches only in part or in quadratic time.
    r"sk-[\w-]{20}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"(?:hf|gsk|r8|npm|whsec|[sr]k_live|[sr]k_test|do[opr]_v1|shpat|ntn|lsv2_pt|lsv2_sk)_[A-Za-z0-9]{24}",
    r"(?:xai|pplx|nvapi|tvly|GOCSPX|xapp)-[\w-]{24}",
    r"github_pat_\w{22}",
    r"d(?:api|ose)[0-9a-f]{32}",  # Databricks
    r"AIza[\w-]{35}|ya29\.[\w.-]{30}",  # Google
)
# A word starts after an escape too, as pasted JSON and URLs are full of them.
_START = r"(?:\b|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_ASSIGNED = r"""\\?["']?\]?(?: {0,4}(?:=>|:=|[:=])| is)(?:\s|\\[nr]){0,4}+"""
_NUMBER_START = r"(?<![\w+])(?<!\d[.-])"
_NUMBER_END = r"(?!\w|[.-]\d)"

# Secrets come first: a URL's password also looks like the start of an e-mail address.
_RULES = (
    _rule(
        "secret",
        r"(?P<value>-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z0-9 ]{0,40}-----"
        r"|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,}+)++))",  # a paste that stops short of the footer
    ),
    _rule("secret", r"(?P<value>eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w.-]*[\w-])"),
    _rule("secret", rf"{_START}(?=[\w.:/=-]{{20}})(?P<value>(?:{'|'.join(_KEY_FORMATS)})[\w-]*)", _is_key),
    _rule("secret", r"(?P<value>A[KS]IA[A-Z0-9]{16})\b", _is_filled_in),  # AWS
    _rule("secret", r"://[^\s:/@]{0,128}+:(?P<value>[^\s/]{1,128})@(?=[\w\[])", _is_filled_in),
    _rule("secret", r"(?i:bearer|basic|token) {1,4}(?P<value>[\w.~+/-]{16,}+=*)", _is_key),
    _rule(
        "secret",
        rf"""(?i:(?:api|access|secret|private|auth|subscription)[ _-]?key|secret|token){_ASSIGNED}"""
        r"""\\?["']?(?P<value>[\w.~+/-]{16,}+=*)(?!\()""",
        _is_key,
    ),
    # Unquoted in code, the right-hand side is a variable, so only literals, settings and prose count.
    _rule(
        "secret",
        rf"""(?i:password|passwd|pwd)(?:{_ASSIGNED}\\?["']|=|: | is )"""
        r"""(?P<value>[^\s"'\\()\[\]<>;,]{6,128}+)(?![(\[])""",
        _is_password,
    ),
    _rule(
        "email",
        r"(?:(?<![\w.%+-])(?!(?<=\\)[nrt])|(?<=\\[nrt]))"  # the n of a quoted "\n@app.route" is no mailbox
        r"(?P<value>[\w.%+-]++@(?:[A-Za-z0-9-]{1,63}+\.){1,8}"
        r"(?:(?:com|org|net|edu|gov)\b|[A-Za-z]{2,24}+(?![\w(]|\.\w)))",  # a@b.dot(c) is code
        _is_email,
    ),
    _rule("iban", r"\b(?P<value>[A-Z]{2}\d\d(?: ?[A-Z0-9]){11,30})\b", iban.is_valid, may_overrun=True),
    _rule(
        "card",
        rf"(?=\d){_NUMBER_START}(?P<value>"
        r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|35\d\d|6[0245]\d\d)(?P<gap>[ -]?)\d{4}(?P=gap)\d{4}(?P=gap)\d{4}"
        rf"|3[47]\d\d[ -]?\d{{6}}[ -]?\d{{5}}|3[068]\d\d[ -]?\d{{6}}[ -]?\d{{4}}){_NUMBER_END}",
        lambda value: luhn.is_valid(_digits(value)),
    ),
    _rule("ssn", rf"(?=\d){_NUMBER_START}(?P<value>\d{{3}}-\d\d-\d{{4}}){_NUMBER_END}", ssn.is_valid),
    # A bare run of digits is far more often an id or a timestamp, so a phone number needs a country code,
    # North American punctuation or a word that introduces it.
    _rule(
        "phone",
        r"(?P<value>\+(?<![\w)]\+)[1-9](?:[ .()-]{0,2}\d){7,16})(?!\d)",
        _is_phone,
        may_overrun=True,
    ),
    _rule(
        "phone",
        rf"(?=[\d(]){_NUMBER_START}(?P<value>(?:1[ .-]?)?"
        rf"(?:\(\d{{3}}\) ?\d{{3}}[ .-]?|\d{{3}}-\d{{3}}-|\d{{3}}\.\d{{3}}\.)\d{{4}}){_NUMBER_END}",
        _is_phone,
    ),
    _rule(
        "phone",
        r"\b(?i:(?:tele|cell)?phone|tel|mobile|whatsapp|fax"
        r"|my (?:number|cell)|(?:call|text|reach|contact) (?:me|us))"
        r"""(?i:[ _.:=#"']|number|no|is|at|on){1,10}(?P<value>[+(]{0,2}\d(?:[ .()-]{0,2}\d){6,16})(?!\w)""",
        _is_named_phone,
        may_overrun=True,
    ),
)
