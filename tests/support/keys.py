"""A made-up credential in each vendor's format, built when the tests run."""

import base64
import string
import textwrap
from zlib import crc32

from tests.support.detectors import ALPHANUMERIC, drawn

UPPER = string.ascii_uppercase + string.digits
BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"


def hexadecimal(length):
    return drawn(length, "0123456789abcdef")


def url_safe(length):
    return drawn(length - 4, ALPHANUMERIC + "-_") + drawn(4)


def b64(length, seed=0):
    return drawn(length, ALPHANUMERIC + "+/", seed)


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def grafana():
    body = f"glsa_{drawn(32)}"
    return f"{body}_{crc32(body.encode()).to_bytes(4, 'little').hex()}"


def age():
    """Bech32 is linear, so six more characters can be read off the remainder."""
    name, data = "age-secret-key-", drawn(52, BECH32)
    remainder = 1
    for value in [
        *(ord(c) >> 5 for c in name),
        0,
        *(ord(c) & 31 for c in name),
        *map(BECH32.index, data),
        *[0] * 6,
    ]:
        top, remainder = remainder >> 25, (remainder & 0x1FFFFFF) << 5 ^ value
        for bit, generator in enumerate([0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3]):
            remainder ^= generator if top >> bit & 1 else 0
    checksum = "".join(BECH32[(remainder ^ 1) >> shift & 31] for shift in range(25, -1, -5))
    return f"{name}1{data}{checksum}".upper()


def private_key(label="RSA PRIVATE KEY", length=200):
    return "\n".join([f"-----BEGIN {label}-----", *textwrap.wrap(b64(length), 64), f"-----END {label}-----"])


UUID = "-".join(map(hexadecimal, (8, 4, 4, 4, 12)))
KEYS = {
    "ANTHROPIC_KEY": f"sk-ant-api03-{url_safe(93)}AA",
    "OPENROUTER_KEY": f"sk-or-v1-{hexadecimal(64)}",
    "LANGFUSE_KEY": f"sk-lf-{UUID}",
    "OPENAI_KEY": f"sk-proj-{url_safe(156)}",
    "AWS_BEDROCK_KEY": f"bedrock-api-key-{b64(120)}==",
    "GROQ_KEY": f"gsk_{drawn(52)}",
    "XAI_KEY": f"xai-{drawn(80)}",
    "PERPLEXITY_KEY": f"pplx-{drawn(48)}",
    "HUGGINGFACE_TOKEN": f"hf_{drawn(34, string.ascii_letters)}",
    "REPLICATE_TOKEN": f"r8_{drawn(37)}",
    "NVIDIA_KEY": f"nvapi-{url_safe(64)}",
    "LANGSMITH_KEY": f"lsv2_pt_{hexadecimal(32)}_{hexadecimal(10)}",
    "PINECONE_KEY": f"pcsk_{drawn(6)}_{drawn(63)}",
    "TAVILY_KEY": f"tvly-dev-{drawn(32)}",
    "AWS_ACCESS_KEY": f"AKIA{drawn(16, UPPER)}",
    "GOOGLE_API_KEY": f"AIza{url_safe(35)}",
    "GOOGLE_OAUTH_SECRET": f"GOCSPX-{url_safe(28)}",
    "GOOGLE_OAUTH_TOKEN": f"ya29.{url_safe(120)}",
    "ALIBABA_ACCESS_KEY": f"LTAI{drawn(20)}",
    "DIGITALOCEAN_TOKEN": f"dop_v1_{hexadecimal(64)}",
    "HEROKU_KEY": f"HRKU-{url_safe(60)}",
    "FLY_TOKEN": f"fm2_{b64(120)}",
    "NETLIFY_TOKEN": f"nfp_{drawn(36)}",
    "TAILSCALE_KEY": f"tskey-auth-{drawn(12)}-{drawn(32)}",
    "OPENSHIFT_TOKEN": f"sha256~{url_safe(43)}",
    "DATABRICKS_TOKEN": f"dapi{hexadecimal(32)}-2",
    "SUPABASE_KEY": f"sbp_{hexadecimal(40)}",
    "PLANETSCALE_TOKEN": f"pscale_tkn_{url_safe(43)}",
    "GITHUB_TOKEN": f"ghp_{drawn(36)}",
    "GITLAB_TOKEN": f"glpat-{url_safe(27)}.01.{hexadecimal(9)}",
    "ATLASSIAN_TOKEN": f"ATATT3{url_safe(177)}={hexadecimal(8).upper()}",
    "NPM_TOKEN": f"npm_{drawn(36)}",
    "PYPI_TOKEN": f"pypi-AgEI{url_safe(150)}",
    "RUBYGEMS_KEY": f"rubygems_{hexadecimal(48)}",
    "NUGET_KEY": f"oy2{drawn(43).lower()}",
    "DOCKER_TOKEN": f"dckr_pat_{url_safe(27)}",
    "ARTIFACTORY_TOKEN": f"AKCp{drawn(69)}",
    "CIRCLECI_TOKEN": f"CCIPAT_{drawn(22)}_{hexadecimal(40)}",
    "BUILDKITE_TOKEN": f"bkua_{hexadecimal(40)}",
    "PULUMI_TOKEN": f"pul-{hexadecimal(40)}",
    "SONAR_TOKEN": f"squ_{hexadecimal(40)}",
    "POSTMAN_KEY": f"PMAK-{hexadecimal(24)}-{hexadecimal(34)}",
    "VAULT_TOKEN": f"hvs.{url_safe(95)}",
    "DOPPLER_TOKEN": f"dp.st.dev.{drawn(43)}",
    "ONEPASSWORD_TOKEN": f"ops_eyJ{drawn(250)}",
    "ONEPASSWORD_KEY": "A3-" + "-".join(drawn(size, UPPER) for size in (6, 6, 5, 5, 5, 5)),
    "AGE_SECRET_KEY": age(),
    "GRAFANA_TOKEN": grafana(),
    "GRAFANA_CLOUD_TOKEN": f"glc_eyJ{b64(100)}=",
    "SENTRY_TOKEN": f"sntryu_{hexadecimal(64)}",
    "NEW_RELIC_KEY": f"NRAK-{drawn(27, UPPER)}",
    "DYNATRACE_TOKEN": f"dt0c01.{drawn(24, UPPER)}.{drawn(64, UPPER)}",
    "SLACK_TOKEN": f"xoxb-{drawn(12, string.digits)}-{drawn(13, string.digits)}-{drawn(24)}",
    "DISCORD_TOKEN": f"{encoded('1' + drawn(18, string.digits))}.{drawn(6)}.{url_safe(38)}",
    "TELEGRAM_TOKEN": f"{drawn(10, string.digits)}:AA{url_safe(33)}",
    "TWILIO_KEY": f"SK{hexadecimal(32)}",
    "SENDGRID_KEY": f"SG.{url_safe(22)}.{url_safe(43)}",
    "MAILGUN_KEY": f"key-{hexadecimal(32)}",
    "BREVO_KEY": f"xkeysib-{hexadecimal(64)}-{drawn(16)}",
    "STRIPE_KEY": f"sk_live_{drawn(99)}",
    "WEBHOOK_SECRET": f"whsec_{drawn(32)}",
    "SQUARE_TOKEN": f"sq0csp-{url_safe(43)}",
    "SHOPIFY_TOKEN": f"shpat_{hexadecimal(32)}",
    "NOTION_TOKEN": f"ntn_{drawn(46)}",
    "LINEAR_KEY": f"lin_api_{drawn(40)}",
    "FIGMA_TOKEN": f"figd_{url_safe(40)}",
    "AIRTABLE_TOKEN": f"pat{drawn(14)}.{hexadecimal(64)}",
    "HUBSPOT_TOKEN": f"pat-na1-{UUID}",
    "MAPBOX_TOKEN": f"sk.eyJ{url_safe(60)}.{url_safe(22)}",
    "JWT": ".".join([encoded('{"alg":"HS256"}'), encoded('{"sub":"kim"}'), url_safe(43)]),
}
#: What stands before the credential, and the credential.
CUED_KEYS = {
    "AWS_SECRET_KEY": ("aws_secret_access_key = ", b64(40)),
    "AWS_SESSION_TOKEN": ('"SessionToken": "', f"IQoJ{b64(300)}="),
    "AZURE_KEY": ("AccountName=logs;AccountKey=", f"{b64(86)}=="),
    "TERRAFORM_TOKEN": (f"{drawn(14)}.atlasv1.", url_safe(67)),
    "SLACK_WEBHOOK": (
        "https://hooks.slack.com/services/",
        f"T{drawn(8, UPPER)}/B{drawn(10, UPPER)}/{drawn(24)}",
    ),
    "DISCORD_WEBHOOK": (f"https://discord.com/api/webhooks/{drawn(19, string.digits)}/", url_safe(68)),
}
