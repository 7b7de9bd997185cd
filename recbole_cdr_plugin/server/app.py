"""The routes."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from anyio import to_thread
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST

from recbole_cdr_plugin.core import __version__
from recbole_cdr_plugin.core.errors import CdrError
from recbole_cdr_plugin.server.bodies import Predict, Question, Recommend
from recbole_cdr_plugin.server.guard import Guard
from recbole_cdr_plugin.server.metrics import Measured, exposition
from recbole_cdr_plugin.server.watching import Watcher

ANSWERS_AT_ONCE = 4  # so that a large request holds up no small one, and many cannot fill the memory


def make_app(watcher: Watcher, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = ANSWERS_AT_ONCE
        threading.Thread(target=watcher.watch, daemon=True).start()
        yield
        watcher.stopped.set()

    documented = [Depends(HTTPBearer(auto_error=False))] if token else []
    app = FastAPI(
        title="cdr serve", version=__version__, lifespan=lifespan, redoc_url=None, dependencies=documented
    )

    def answer(method: str, question: Question) -> Response:
        loaded = watcher.loaded
        frame = getattr(loaded.recommender, method)(**question.arguments())
        rows = [dict(zip(frame, row)) for row in frame.to_numpy(object).tolist()]
        content = {"rows": rows, "model_id": loaded.facts["model_id"], **frame.attrs}
        return Response(msgspec.json.encode(content), media_type="application/json")

    @app.post("/recommend")
    async def recommend(question: Recommend) -> Response:
        """Each user's best items, as `rows` of user_id, rank, item_id, score, basis, title and because."""
        return await to_thread.run_sync(answer, "recommend", question)

    @app.post("/predict")
    async def predict(question: Predict) -> Response:
        """Ratings, as `rows` of user_id, item_id, prediction and basis."""
        return await to_thread.run_sync(answer, "predict", question)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """The model that answers. `reload_error` says why the folder's newer files do not."""
        return {
            "status": "ok",
            **watcher.loaded.facts,
            "run": str(watcher.folder),
            "reload_error": watcher.error,
        }

    @app.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(exposition(), media_type=CONTENT_TYPE_LATEST)

    for kind in (CdrError, UnicodeError):
        app.add_exception_handler(kind, _refused)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_middleware(Guard, token=token)
    app.add_middleware(Measured)
    return app


async def _refused(_: Request, error: Exception) -> Response:
    return _cause(str(error).replace("The DataFrame", "A table"))


async def _malformed(_: Request, error: Any) -> Response:
    """One line, without the input. Of a union's alternatives, the one that came nearest speaks."""
    first = max(error.errors(), key=lambda found: (found["type"] == "too_long", len(found["loc"])))
    field = first["loc"][1] if len(first["loc"]) > 1 and isinstance(first["loc"][1], str) else "The body"
    return _cause(f"{field[:60]}: {first['msg']}.")


def _cause(text: str) -> Response:
    return JSONResponse({"detail": text.encode(errors="replace").decode()}, 422)
