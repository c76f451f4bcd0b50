"""The formats in which vendors issue credentials."""

import re
from collections.abc import Callable
from functools import partial

from extproc.checks.secrets import checksums
from extproc.checks.shapes import Shape, Span, before

_ALNUM = "[A-Za-z0-9]"
_HEX = "[0-9a-f]"
_B64 = "[A-Za-z0-9+/]"
_URL64 = r"[\w-]"

#: Credentials that announce themselves.
PREFIXED = {
    # Models
    "ANTHROPIC_KEY": rf"sk-ant-{_URL64}{{20,}}",
    "OPENROUTER_KEY": rf"sk-or-v1-{_HEX}{{64}}",
    "LANGFUSE_KEY": r"sk-lf-[0-9a-f-]{36}",
    "OPENAI_KEY": rf"sk-(?:proj|svcacct|admin|None)-{_URL64}{{20,}}|sk-{_ALNUM}{{20,}}",
    "AWS_BEDROCK_KEY": rf"(?:ABSKQmVkcm9ja0FQSUtleS|bedrock-api-key-){_B64}{{40,}}={{0,2}}",
    "GROQ_KEY": rf"gsk_{_ALNUM}{{48,}}",
    "XAI_KEY": rf"xai-{_ALNUM}{{70,}}",
    "PERPLEXITY_KEY": rf"pplx-{_ALNUM}{{48,}}",
    "HUGGINGFACE_TOKEN": rf"(?:hf|api_org)_{_ALNUM}{{34,}}",
    "REPLICATE_TOKEN": rf"r8_{_ALNUM}{{37}}",
    "NVIDIA_KEY": rf"nvapi-{_URL64}{{60,}}",
    "LANGSMITH_KEY": rf"lsv2_(?:pt|sk)_{_HEX}{{32}}_{_HEX}{{10}}",
    "PINECONE_KEY": rf"pcsk_{_ALNUM}{{5,7}}_{_ALNUM}{{50,}}",
    "TAVILY_KEY": rf"tvly-(?:dev-|prod-)?{_ALNUM}{{32,}}",
    # Clouds
    "AWS_ACCESS_KEY": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "GOOGLE_API_KEY": rf"AIza{_URL64}{{35}}",
    "GOOGLE_OAUTH_SECRET": rf"GOCSPX-{_URL64}{{28}}",
    "GOOGLE_OAUTH_TOKEN": rf"ya29\.(?:[a-z]\.)?{_URL64}{{30,}}",
    "ALIBABA_ACCESS_KEY": rf"LTAI{_ALNUM}{{12,20}}",
    "DIGITALOCEAN_TOKEN": rf"do[opr]_v1_{_HEX}{{64}}",
    "HEROKU_KEY": rf"HRKU-{_URL64}{{36,}}",
    "FLY_TOKEN": rf"fo1_{_URL64}{{43}}|fm[12][ar]?_{_B64}{{100,}}={{0,2}}",
    "NETLIFY_TOKEN": rf"nf[pcoub]_{_ALNUM}{{36}}",
    "TAILSCALE_KEY": rf"tskey-[a-z]{{3,7}}-{_ALNUM}{{8,}}-{_ALNUM}{{20,}}",
    "OPENSHIFT_TOKEN": rf"sha256~{_URL64}{{43}}",
    "DATABRICKS_TOKEN": rf"dapi{_HEX}{{32}}(?:-\d)?",
    "SUPABASE_KEY": rf"sbp_{_HEX}{{40}}|sb_secret_{_URL64}{{31,}}",
    "PLANETSCALE_TOKEN": r"pscale_(?:tkn|pw|oauth)_[\w.=-]{31,}[\w=-]",
    # Code, packages and builds
    "GITHUB_TOKEN": rf"gh[pousr]_{_ALNUM}{{30,}}|github_pat_\w{{22,}}",
    "GITLAB_TOKEN": (
        rf"gl(?:pat|oas|dt|rtr?|cbt|ptt|ft|imt|agent|soat|ffct)-{_URL64}{{20,}}(?:(?:\.[0-9a-z]{{2}})?\.[0-9a-z]{{9}})?"
        rf"|GR1348941{_URL64}{{20}}"
    ),
    "ATLASSIAN_TOKEN": r"AT[AC]TT3[\w=-]{100,}",
    "NPM_TOKEN": rf"npm_{_ALNUM}{{36}}",
    "PYPI_TOKEN": rf"pypi-AgE{_URL64}{{50,}}",
    "RUBYGEMS_KEY": rf"rubygems_{_HEX}{{48}}",
    "NUGET_KEY": r"oy2[a-z0-9]{43}",
    "DOCKER_TOKEN": rf"dckr_[po]at_{_URL64}{{27,}}",
    "ARTIFACTORY_TOKEN": rf"AKCp{_ALNUM}{{69}}|cmVmdGtu{_ALNUM}{{56}}",
    "CIRCLECI_TOKEN": rf"CCIP(?:AT|RJ)_{_ALNUM}{{20,24}}_{_HEX}{{40}}",
    "BUILDKITE_TOKEN": rf"bkua_{_HEX}{{40}}",
    "PULUMI_TOKEN": rf"pul-{_HEX}{{40}}",
    "SONAR_TOKEN": rf"sq[apu]_{_HEX}{{40}}",
    "POSTMAN_KEY": rf"PMAK-{_HEX}{{24}}-{_HEX}{{34}}",
    # Secret stores
    "VAULT_TOKEN": rf"hv[sbr]\.(?:{_URL64}{{80,}}|{_ALNUM}{{24}})",
    "DOPPLER_TOKEN": rf"dp\.(?:pt|ct|sa|scim|audit|st(?:\.[a-z0-9_-]{{2,35}})?)\.{_ALNUM}{{40,44}}",
    "ONEPASSWORD_TOKEN": r"ops_eyJ[\w+/-]{100,}={0,2}",
    "ONEPASSWORD_KEY": r"A3-[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}",
    "AGE_SECRET_KEY": r"AGE-SECRET-KEY-1[02-9AC-HJ-NP-Z]{58}",
    # Monitoring
    "GRAFANA_TOKEN": rf"glsa_{_ALNUM}{{32}}_{_HEX}{{8}}",
    "GRAFANA_CLOUD_TOKEN": rf"glc_eyJ{_B64}{{32,}}={{0,2}}",
    "SENTRY_TOKEN": rf"sntry[ua]_{_HEX}{{64}}|sntrys_eyJ{_B64}{{20,}}={{0,2}}_{_B64}{{43}}",
    "NEW_RELIC_KEY": r"NRAK-[A-Z0-9]{27}",
    "DYNATRACE_TOKEN": r"dt0[cs]\d\d\.[A-Z0-9]{24}\.[A-Z0-9]{64}",
    # Messages and mail
    "SLACK_TOKEN": r"(?:xoxe\.)?xox[abceoprs]-[A-Za-z0-9-]{10,}|xapp-\d-[A-Za-z0-9-]{20,}",
    "DISCORD_TOKEN": rf"[MNO][DTjz]{_ALNUM}{{22,24}}\.{_URL64}{{6}}\.{_URL64}{{27,38}}",
    "TELEGRAM_TOKEN": rf"(?:bot)?\d{{8,10}}:AA{_URL64}{{33}}",
    "TWILIO_KEY": rf"SK{_HEX}{{32}}",
    "SENDGRID_KEY": rf"SG\.{_URL64}{{22}}\.{_URL64}{{43}}",
    "MAILGUN_KEY": rf"key-{_HEX}{{32}}",
    "BREVO_KEY": rf"x(?:key|smtp)sib-{_HEX}{{64}}-{_ALNUM}{{16}}",
    # Payments and shops
    "STRIPE_KEY": rf"[sr]k_(?:live|test)_{_ALNUM}{{24,}}",
    "WEBHOOK_SECRET": rf"whsec_{_B64}{{32,}}={{0,2}}",
    "SQUARE_TOKEN": rf"sq0(?:atp|csp)-{_URL64}{{22,}}",
    "SHOPIFY_TOKEN": r"shp(?:at|ca|pa|ss)_[0-9A-Fa-f]{32}",
    # Work tools
    "NOTION_TOKEN": rf"ntn_{_ALNUM}{{46}}|secret_{_ALNUM}{{43}}",
    "LINEAR_KEY": rf"lin_api_{_ALNUM}{{40}}",
    "FIGMA_TOKEN": rf"figd_{_URL64}{{40,}}",
    "AIRTABLE_TOKEN": rf"pat{_ALNUM}{{14}}\.{_HEX}{{64}}",
    "HUBSPOT_TOKEN": r"pat-(?:na|eu|ap)\d-[0-9a-f-]{36}",
    "MAPBOX_TOKEN": rf"sk\.eyJ{_URL64}{{20,}}\.{_URL64}{{20,}}",
    # Encrypted (five parts), signed or unsigned. Encoded JSON seldom holds `-` or `_`; allowing the header
    # any number would let hostile text send RE2 to its end from every `eyJ`.
    "JWT": (
        rf"eyJ{_ALNUM}{{8,}}(?:[_-]{_ALNUM}*){{0,4}}\."
        rf"(?:{_URL64}*\.{_URL64}{{16,}}\.{_URL64}+\.{_URL64}{{16,}}"
        rf"|{_URL64}{{3,}}\.{_URL64}+|eyJ{_URL64}+\.)"
    ),
}

#: Credentials known by what stands before them: that cue, and the value.
CUED = {
    "AWS_SECRET_KEY": (
        r"""(?i:aws_?secret_?key|secret[_ ]?access[_ ]?key)["']? {0,8}[=: ] {0,8}["']?""",
        f"{_B64}{{40}}",
    ),
    "AWS_SESSION_TOKEN": (
        r"""(?i:session_?token)["']? {0,8}[=: ] {0,8}["']?""",
        f"(?:IQoJ|F[wQ]oG){_B64}{{100,}}=*",
    ),
    "AZURE_KEY": (r"(?:Account|SharedAccess)Key=", f"{_B64}{{43,86}}={{1,2}}"),
    "TERRAFORM_TOKEN": (r"\.atlasv1\.", rf"{_URL64}{{60,}}"),
    "SLACK_WEBHOOK": (
        r"hooks\.slack\.com/(?:services|workflows|triggers)/",
        rf"[TE][A-Z0-9]{{8,}}(?:/[A-Z0-9]{{9,}}){{1,2}}/{_ALNUM}{{24,32}}",
    ),
    "DISCORD_WEBHOOK": (r"discord(?:app)?\.com/api/webhooks/\d{17,20}/", rf"{_URL64}{{60,}}"),
}

# GitHub's tokens have a checksum too, but a made-up one is how most people first try a guardrail. So have npm's,
# but no formula has been held to a real token, and a wrong one would let every real token through.
_CHECKSUMS: dict[str, Callable[[str], bool]] = {
    "GRAFANA_TOKEN": checksums.grafana,
    "AGE_SECRET_KEY": checksums.bech32,
}

_WORD_START = r"(?:\b|_|%[0-9A-Fa-f]{2})"
_JOINED_RIGHT = r"[+/_-][\w+/-]{0,31}"
_RIGHT = re.compile(f"(?:{_JOINED_RIGHT})?", re.ASCII)
_LEFT_REVERSED = re.compile(r"(?:[.+/_-][\w+/-]*)?", re.ASCII)
_CHANGE_OF_CLASS = re.compile(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")
_UNBROKEN = re.compile(f"{_ALNUM}{{28}}")
_ALNUM_NEXT = re.compile(_ALNUM)
_PLACEHOLDER = re.compile(r"(?i:[_-]your[_-][a-z_-]+\Z)")


def _whole(match: re.Match[str]) -> Span | None:
    return None if _ALNUM_NEXT.match(match.string, match.end()) else match.span("value")


def _token(checksum: Callable[[str], bool] | None, match: re.Match[str]) -> Span | None:
    if _PLACEHOLDER.search(match["value"][:64]) or (checksum and not checksum(match["value"])):
        return None
    return None if _is_in_base64(match) else _whole(match)


def _is_in_base64(match: re.Match[str]) -> bool:
    """Return whether punctuation joins the match to random text, rather than to a path or a name."""
    left, right = _LEFT_REVERSED.match(before(match)[::-1]), _RIGHT.match(match.string, match.end())
    around = (left[0][::-1] if left else "") + (right[0] if right else "")
    if len(around) < 16 or around == around.lower():
        return False
    is_jumbled = around != around.upper() and len(_CHANGE_OF_CLASS.findall(around)) >= len(around) / 7
    return is_jumbled or bool(_UNBROKEN.search(around))


def _uncounted(pattern: str) -> str:
    """RE2 reads a tail backwards, from every place in every format. Long counts would exhaust its cache."""
    return re.sub(r"\{\d{2,}(?:,\d*)?\}", "+", pattern)


SHAPES = [
    *(
        Shape(
            name,
            pattern,
            partial(_token, _CHECKSUMS.get(name)),
            _WORD_START,
            _JOINED_RIGHT,
            _uncounted(pattern),
        )
        for name, pattern in PREFIXED.items()
    ),
    *(Shape(name, pattern, _whole, cue, held=_uncounted(pattern)) for name, (cue, pattern) in CUED.items()),
]
