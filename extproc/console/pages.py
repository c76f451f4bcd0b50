"""The console's one HTML page, and its scripts and styles."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader

from extproc.store.tokens import Role


class Page(NamedTuple):
    name: str
    title: str
    roles: tuple[Role, ...]


_PAGES = (
    Page("activity", "Activity", tuple(Role)),
    Page("policy", "Policy", (Role.ADMIN, Role.OWNER)),
    Page("try", "Try it", (Role.ADMIN, Role.OWNER)),
    Page("agents", "Agents", (Role.ADMIN, Role.OWNER)),
    Page("tokens", "Tokens", (Role.ADMIN,)),
    Page("api", "API", tuple(Role)),
)


@cache
def _html() -> str:
    templates = Environment(loader=PackageLoader("extproc.console"), autoescape=True, trim_blocks=True)
    return templates.get_template("console.html").render(pages=_PAGES).lstrip()


def shell(status: int = 200) -> HTMLResponse:
    return HTMLResponse(_html(), status)


def install(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def console() -> HTMLResponse:
        return shell()

    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
