"""The web page and the API's docs. Every file that they load comes from here."""

import json
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from kinfold import terms
from kinfold.report.render import style_source

router = APIRouter(include_in_schema=False)

_OURS = Path(__file__).parents[1] / "page"
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SWAGGER_UI = ("swagger-ui.css", "swagger-ui-bundle.js")


def _page(name: str, styles: str = "") -> Response:
    policy = (
        f"default-src 'none'; script-src 'self'; style-src 'self' {styles}; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    )
    headers = {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
    return Response((_OURS / name).read_bytes(), headers=headers, media_type="text/html")


@router.get("/")
def get_page() -> Response:
    """The page parses reports, so its policy allows their stylesheet."""
    return _page("index.html", style_source())


@router.get("/docs")
def get_docs() -> Response:
    return _page("docs.html")


@router.get("/page/terms.js")
def get_terms() -> Response:
    """The page words its messages from the same tables as the reports that it shows."""
    names = ("OPTION", "PAGE_LABELS", "USES", "LEFT_OUT")
    module = "".join(f"export const {it} = {json.dumps(getattr(terms, it))};\n" for it in names)
    return Response(module, media_type=_MEDIA_TYPES[".js"])


@router.get("/page/vendor/{name}")
def get_library(name: str) -> Response:
    return _asset(_OURS / "vendor", name)


@router.get("/page/{name}")
def get_asset(name: str) -> Response:
    return _asset(files("fastapi_offline") / "static" if name in _SWAGGER_UI else _OURS, name)


def _asset(folder: Traversable, name: str) -> Response:
    media_type = _MEDIA_TYPES.get(Path(name).suffix)
    if media_type is None or name not in {file.name for file in folder.iterdir()}:
        raise HTTPException(404)
    return Response((folder / name).read_bytes(), media_type=media_type)
